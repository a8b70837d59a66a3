# shellcheck shell=bash
# Debian's llama.cpp and ggml, with the newer C library that they need, and ggml's sources, whose private
# headers the plugin is built with.

# shellcheck source=scripts/lib/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

fill_llama() {
  unpack_debian forky "$1" llama.cpp-tools llama.cpp-tools-extra llama.cpp-tests libllama0 libllama-dev \
    libggml0 libggml0-backend-vulkan libggml0-backend-rpc \
    libc6 libstdc++6 libgcc-s1 libgomp1 libssl3t64 libzstd1 zlib1g
  unpack_debian_source forky "$1/source" ggml
  # The plugin needs only the headers and the version, of 20 MB.
  mkdir -p "$1/ggml/src"
  mv "$1"/source/{CMakeLists.txt,include} "$1/ggml"
  mv "$1"/source/src/*.h "$1/ggml/src"
  rm -r "$1/source"

  # ggml looks for backends beside the running program, which is the loader. Stock Vulkan stays out of that
  # folder: it would list every GPU a second time.
  mkdir "$1/bin"
  cp --dereference "$1/ld.so" "$1/bin/ld.so"
  ln -sr "$1"/libraries/ggml/backends*/libggml-{cpu-*,rpc}.so "$1/bin"
  mkdir "$1/bin-vulkan"
  cp --no-dereference "$1"/bin/* "$1/bin-vulkan"
  ln -sr "$1"/libraries/ggml/backends*/libggml-vulkan.so "$1/bin-vulkan"
}

# Fetches it, and sets $llama_option to the CMake option that builds the plugin for it.
# shellcheck disable=SC2034 # The callers use it.
provide_llama() {
  if [[ -d $deps/llama ]] || debian_mirror >/dev/null; then
    provide llama fill_llama
    llama_option=-DANYGEMM_LLAMA_CPP=$deps/llama
  else
    say "llama.cpp comes from a Debian mirror, and there is none: building without its plugin."
    llama_option=-DANYGEMM_LLAMA_CPP=
  fi
}
