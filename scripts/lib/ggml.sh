# shellcheck shell=bash
# Debian's ggml, for the benchmark's peer, with the newer C library that it needs.

# shellcheck source=scripts/lib/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

fill_ggml() {
  unpack_debian forky "$1" libggml0 libggml-dev libggml0-backend-vulkan libc6 libstdc++6 libgcc-s1 libgomp1
}

# Fetches it, and sets $ggml_option to the CMake option that builds the peer.
# shellcheck disable=SC2034 # The callers use it.
provide_ggml() {
  if [[ -d $deps/ggml ]] || debian_mirror >/dev/null; then
    provide ggml fill_ggml
    ggml_option=-DANYGEMM_GGML_ROOT=$deps/ggml
  else
    say "ggml comes from a Debian mirror, and there is none: building without that peer."
    ggml_option=-DANYGEMM_GGML_ROOT=
  fi
}
