# shellcheck shell=bash
# Gets what a build needs, and configures the release preset in build/.

# shellcheck source=scripts/lib/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

build=$root/build

# install_system_packages PACKAGE...: the only step that changes the system, and only with its own packages.
install_system_packages() {
  (($# > 0)) || return 0
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get --yes --no-install-recommends)
  have apt-get || die "install what Debian calls $*, and run this again"
  if ((EUID != 0)); then
    have sudo || die "as root, run: apt-get install $*"
    apt=(sudo "${apt[@]}")
  fi
  say "Installing $*"
  # One broken third-party source fails the update, but need not stop the installation.
  quietly "${apt[@]}" update || true
  quietly "${apt[@]}" install "$@" || die "cannot install $*"
}

have_vulkan_loader() {
  ! have apt-get || [[ $(PATH=$PATH:/sbin:/usr/sbin ldconfig --print-cache) == *libvulkan.so.1* ]]
}

install_build_tools() {
  local missing=()
  have "${CXX:-c++}" || missing+=(g++)
  have cmake || missing+=(cmake)
  have ninja || missing+=(ninja-build)
  have_vulkan_loader || missing+=(libvulkan1)
  install_system_packages "${missing[@]}"
}

# The shader tools keep their C library in a folder of their own, out of the compiler's and linker's sight.
fill_sdk() {
  local tool
  unpack_debian forky "$1" libvulkan-dev libvulkan-volk-dev libvulkan-memory-allocator-dev \
    libcli11-dev nlohmann-json3-dev libfmt-dev '?and(?name(^libfmt[0-9]+$),?not(?virtual))'
  # This build of Catch2 is static, and links with g++ 12 and everything later.
  unpack_debian bookworm-backports "$1" libcatch2-dev
  unpack_debian --with-dependencies forky "$1/tools" glslang-tools spirv-tools
  mkdir -p "$1/usr/bin"
  for tool in glslang spirv-val spirv-opt spirv-dis; do
    cat >"$1/usr/bin/$tool" <<'EOF'
#!/bin/sh
tools=${0%/*}/../../tools
exec "$tools/ld.so" --library-path "$tools/libraries" "$tools/usr/bin/${0##*/}" "$@"
EOF
    chmod +x "$1/usr/bin/$tool"
  done
}

fill_zstd() { unpack_debian_source forky "$1" libzstd; }

provide_sdk() {
  provide sdk fill_sdk
  provide sdk/usr/src/zstd fill_zstd
}

# configure CMAKE_OPTION...: CMake's own checks decide whether the system's SDK is complete and new enough.
# The tests have dependencies of their own, so they are left out until an option has asked for them.
# No option may change how the command is compiled, or a second script would rebuild it. .ci/no-rebuild checks that.
# shellcheck disable=SC2120 # The options are optional.
configure() {
  local tests=OFF complaint
  if grep -qsxE 'ANYGEMM_BUILD_TESTS:BOOL=(ON|TRUE)' "$build/CMakeCache.txt"; then tests=ON; fi
  local cmake=(cmake -S "$root" -B "$build" --preset release "-DANYGEMM_BUILD_TESTS:BOOL=$tests" "$@")
  complaint=$("${cmake[@]}" 2>&1) && return
  debian_mirror >/dev/null || say "$complaint"
  provide_sdk
  # Afresh, because the cache remembers the tools that were too old.
  quietly "${cmake[@]}" --fresh || die "CMake cannot configure the build"
}

# The kinds of the devices that anygemm can use with this system's own drivers, one a line.
device_kinds() {
  { "$build/bin/anygemm" devices --json 2>/dev/null || true; } |
    { grep -oE '"kind": *"[a-z]+"' || true; } | cut -d '"' -f 4
}

# lists_a_gpu KINDS
lists_a_gpu() { [[ -n $1 ]] && grep -qvx software <<<"$1"; }
