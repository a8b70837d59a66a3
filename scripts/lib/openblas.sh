# shellcheck shell=bash
# Debian's OpenBLAS, the benchmark's peer on the CPU.

# shellcheck source=scripts/lib/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

# The benchmark loads it beside the system's C library, so it comes from the oldest suite in use.
fill_openblas() {
  unpack_debian --with-dependencies bookworm "$1" libopenblas0-pthread
  mkdir "$1/peer"
  find "$1"/usr/lib \( -name 'libopenblas*.so*' -o -name 'libgfortran.so*' -o -name 'libquadmath.so*' \) \
    -exec ln -sr {} "$1/peer" \;
}

# Fetches it into $deps/openblas/peer, unless there is no Debian mirror.
provide_openblas() {
  if debian_mirror >/dev/null; then provide openblas fill_openblas; fi
}
