# shellcheck shell=bash
# What the tests of libanygemm_blas.so run: Netlib's testers, Debian's NumPy on the reference BLAS, and an OpenBLAS
# with 64-bit integers.

# shellcheck source=scripts/lib/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

# They run beside the system's C library or a driver's newer one, so they come from the oldest suite in use.
# Python comes too, because Debian's NumPy is built for that suite's.
fill_blas_testers() {
  unpack_debian bookworm "$1" libblas-test libblas3 liblapack3 libgfortran5 libquadmath0 \
    python3-numpy python3.11-minimal libpython3.11-minimal libpython3.11-stdlib libexpat1 libffi8 zlib1g
  local testers=("$1"/usr/lib/*-linux-*/blas)
  ln -sr "${testers[0]}" "$1/testers"
  mkdir "$1/libraries"
  find "$1"/{,usr/}lib/*-linux-*/ -name 'lib*.so.*' -exec ln -sr {} "$1/libraries" \;
}

# It finds its Fortran runtime among the testers' libraries.
fill_openblas64() {
  unpack_debian bookworm "$1" libopenblas64-0-pthread
  ln -sr "$1"/usr/lib/*-linux-*/openblas64-pthread "$1/libraries"
}

# Fetches them into $deps/blas and $deps/openblas64.
provide_blas_testers() {
  provide blas fill_blas_testers
  provide openblas64 fill_openblas64
}
