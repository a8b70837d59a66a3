# shellcheck shell=bash
# Debian packages of any suite, unpacked into a folder without root and without touching the system.
# Source this file; it sets $root (the repository) and $deps (the ignored folder that is filled).

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
deps=$root/.deps
debian_keyring=/usr/share/keyrings/debian-archive-keyring.gpg

say() { printf '%s\n' "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# quietly COMMAND...: shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) && return
  say "$output"
  return 1
}

# Prints ANYGEMM_DEBIAN_MIRROR, or else the mirror in this system's apt sources. Fails if there is neither.
debian_mirror() {
  have apt-get || return 1
  local mirror=${ANYGEMM_DEBIAN_MIRROR:-} codename
  # shellcheck disable=SC2016 # apt expands this field itself.
  local list=(apt-get indextargets --format '$(REPO_URI)' 'Identifier: Packages' 'Component: main')
  [[ -n $mirror ]] || mirror=$("${list[@]}" 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  # Before the first `apt-get update` origins are unknown, but the suite's name tells.
  if [[ -z $mirror ]] && grep -qsx 'ID=debian' /etc/os-release; then
    codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    mirror=$("${list[@]}" --no-release-info "Release: $codename" | sed -n 1p)
  fi
  [[ -n $mirror ]] && printf '%s\n' "${mirror%/}"
}

# private_apt SUITE ARGUMENTS...: apt-get for one suite, on a system where nothing is installed.
private_apt() {
  local state=$deps/apt/$1
  shift
  quietly apt-get --config-file "$state/apt.conf" --yes "$@"
}

# open_suite SUITE [deb-src]: gives private_apt its sources and fresh package lists.
open_suite() {
  local suite=$1 state=$deps/apt/$1 mirror kind
  mirror=$(debian_mirror) ||
    die "dependencies are missing, and fetching them takes apt and a Debian mirror. Set ANYGEMM_DEBIAN_MIRROR, or install a Vulkan SDK: see docs/building.md"
  [[ -r $debian_keyring ]] || die "Debian's packages cannot be verified: install debian-archive-keyring"
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/empty"
  : >"$state/status"
  for kind in deb "${@:2}"; do
    echo "$kind [signed-by=$debian_keyring] $mirror $suite main"
  done >"$state/sources.list"
  cat >"$state/apt.conf" <<EOF
#clear APT::Update;
#clear APT::Default-Release;
#clear DPkg;
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/empty";
Dir::Etc::Preferences "$state/empty/none";
Dir::Etc::PreferencesParts "$state/empty";
Dir::State "$state";
Dir::State::Lists "$state/lists";
Dir::State::status "$state/status";
Dir::Cache "$state";
Dir::Cache::Archives "$state/archives";
APT::Install-Recommends "false";
Acquire::Languages "none";
Acquire::Retries "3";
Debug::NoLocking "true";
EOF
  private_apt "$suite" update --error-on=any || die "cannot read Debian $suite from $mirror"
}

# unpack_debian [--with-dependencies] SUITE FOLDER PACKAGE...
# With dependencies the folder gets the suite's own C library. Start its programs with
# FOLDER/ld.so --library-path FOLDER/libraries PROGRAM.
unpack_debian() {
  local download=(download) package
  if [[ $1 == --with-dependencies ]]; then
    download=(install --download-only)
    shift
  fi
  local suite=$1 folder=$2 archives=$deps/apt/$1/archives
  shift 2
  open_suite "$suite"
  rm -f "$archives"/*.deb
  (cd "$archives" && private_apt "$suite" "${download[@]}" "$@") || die "cannot download $* from Debian $suite"
  mkdir -p "$folder"
  for package in "$archives"/*.deb; do
    dpkg-deb --extract "$package" "$folder"
    rm "$package"
  done
  rm -rf "$folder"/usr/share/{doc,man,locale}
  local loader
  for loader in "$folder"/{,usr/}lib/*-linux-*/ld-linux*.so.*; do
    [[ -f $loader ]] || continue
    ln -sfr "$loader" "$folder/ld.so"
    ln -sfnr "$folder/usr/lib/$(basename "${loader%/*}")" "$folder/libraries"
  done
}

# unpack_debian_source SUITE FOLDER PACKAGE: the upstream sources of the suite's version of a source package.
unpack_debian_source() {
  local suite=$1 folder=$2 package=$3 archives=$deps/apt/$1/archives
  open_suite "$suite" deb-src
  rm -f "$archives/$package"_*.orig.tar.*
  (cd "$archives" && private_apt "$suite" source --download-only --tar-only "$package") ||
    die "cannot download the sources of $package from Debian $suite"
  mkdir -p "$folder"
  tar --extract --no-same-owner --strip-components 1 --directory "$folder" --file "$archives/$package"_*.orig.tar.*
  rm "$archives/$package"_*.orig.tar.*
}

# provide NAME FUNCTION: unless .deps/NAME exists, calls FUNCTION with a folder to fill and renames that
# into place, so that an interrupted download is never taken for a finished one.
provide() {
  local folder=$deps/$1 fill=$2
  [[ -d $folder ]] && return
  mkdir -p "$deps"
  (
    flock 9
    [[ -d $folder ]] && exit
    say "Fetching $1 into $folder"
    rm -rf "$folder.partial"
    mkdir -p "$folder.partial"
    "$fill" "$folder.partial"
    mv "$folder.partial" "$folder"
  ) 9>"$deps/lock"
}
