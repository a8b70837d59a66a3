# shellcheck shell=bash
# The cross builds for Windows and arm64 Linux that .ci/cross and .ci/emulated share.

# shellcheck source=scripts/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"
# shellcheck source=scripts/lib/llama.sh
source "$(dirname "${BASH_SOURCE[0]}")/llama.sh"

# The oldest kind of arm64 CPU, so that a newer instruction is an error.
# shellcheck disable=SC2034 # The callers use it.
qemu=(qemu-aarch64 -cpu cortex-a53)

# Installs the compilers and qemu, and builds what the cross builds take from the native one.
prepare_cross_builds() {
  local missing=()
  install_build_tools
  have x86_64-w64-mingw32-g++-posix || missing+=(g++-mingw-w64-x86-64-posix)
  have aarch64-linux-gnu-g++ || missing+=(g++-aarch64-linux-gnu)
  have qemu-aarch64 || missing+=(qemu-user)
  install_system_packages "${missing[@]}"
  # Even where the system has an SDK: its /usr/include is not for other targets.
  provide_sdk
  provide llama fill_llama
  [[ -f $build/build.ninja ]] || configure
  quietly cmake --build "$build" --target anygemm_shaders anygemm_ggml_kernels anygemm-write-manual ||
    die "cannot build what the cross builds reuse"
}

# cross_build PRESET WITH_COMMAND PREFIX [TARGET...]: builds, mostly unoptimised, and installs into PREFIX, with those
# other targets in its bin/. The build for Windows has the plugin, for Debian's ggml.
cross_build() {
  local preset=$1 with_command=$2 prefix=$3 folder=$build/cross/$1 target
  local options=("-DANYGEMM_SHADERS_FROM=$build" "-DANYGEMM_BUILD_TOOLS=$with_command" -DANYGEMM_WARNINGS_AS_ERRORS=ON
    "-DCMAKE_PROJECT_anygemm_INCLUDE=$root/cmake/QuickBuild.cmake")
  [[ $preset != windows-* ]] || options+=("-DANYGEMM_LLAMA_CPP=$deps/llama")
  shift 3
  quietly cmake -S "$root" --preset "$preset" -B "$folder" "${options[@]}" || die "cannot configure for $preset"
  quietly cmake --build "$folder" --target all "$@" || die "cannot build for $preset"
  quietly cmake --install "$folder" --prefix "$prefix" || die "cannot install for $preset"
  for target in "$@"; do install -D --target-directory "$prefix/bin" "$folder/bin/$target"*; done
  [[ $with_command == OFF || -s $prefix/share/man/man1/anygemm.1 ]] || die "the man page was not installed for $preset"
}
