# shellcheck shell=bash
# The newest ggml that Debian has, for the benchmark's peer, with the newer C library that it needs.

# shellcheck source=scripts/lib/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

# A new major version has new package names, and may reach any of these suites first.
ggml_suites=(forky sid experimental trixie-backports)

# vulkan_backends_in SUITE: prints the name and the version of each package of ggml's Vulkan backend.
vulkan_backends_in() {
  open_suite "$1"
  { apt-cache --config-file "$deps/apt/$1/apt.conf" show '?name(^libggml[0-9]+-backend-vulkan$)' 2>/dev/null || true; } |
    awk '$1 == "Package:" { name = $2 } $1 == "Version:" { print name, $2 }'
}

fill_ggml() {
  local suite name version newest=0 source='' backend
  for suite in "${ggml_suites[@]}"; do
    # A suite that the mirror lacks is reported, and the others are still searched.
    while read -r name version; do
      if dpkg --compare-versions "$version" gt "$newest"; then newest=$version source=$suite backend=$name; fi
    done < <(vulkan_backends_in "$suite")
  done
  [[ -n $source ]] || die "none of these Debian suites has ggml's Vulkan backend: ${ggml_suites[*]}"
  say "The newest ggml is $newest, in Debian $source"
  unpack_debian "$source" "$1" "$backend" "${backend%-backend-vulkan}" libggml-dev
  # The peer program also loads lavapipe and llama.cpp's ggml, and sid's C library is new enough for all of them.
  unpack_debian sid "$1" libc6 libstdc++6 libgcc-s1 libgomp1
}

# fill_ggml_at_end head|tail FOLDER: the oldest or the newest ggml, with its tests and its sources.
fill_ggml_at_end() {
  local suite version
  read -r version suite < <(for suite in "${ggml_suites[@]}"; do
    open_suite "$suite"
    { apt-cache --config-file "$deps/apt/$suite/apt.conf" show libggml-dev 2>/dev/null || true; } |
      awk -v suite="$suite" '$1 == "Version:" { print $2, suite }'
  done | sort --version-sort | "$1" -n 1) || die "none of these Debian suites has ggml: ${ggml_suites[*]}"
  say "Fetching ggml $version from Debian $suite"
  unpack_debian "$suite" "$2" "libggml${version%%.*}"
  unpack_debian sid "$2" libc6 libstdc++6 libgcc-s1 libgomp1
  unpack_debian_source "$suite" "$2/source" ggml
}
fill_oldest_ggml() { fill_ggml_at_end head "$1"; }
fill_newest_ggml() { fill_ggml_at_end tail "$1"; }

# Fetches it, and sets $ggml_option to the CMake option that builds the peer.
# shellcheck disable=SC2034 # The callers use it.
provide_ggml() {
  if [[ -d $deps/ggml-newest ]] || debian_mirror >/dev/null; then
    provide ggml-newest fill_ggml
    ggml_option=-DANYGEMM_GGML_ROOT=$deps/ggml-newest
  else
    say "ggml comes from a Debian mirror, and there is none: building without that peer."
    ggml_option=-DANYGEMM_GGML_ROOT=
  fi
}
