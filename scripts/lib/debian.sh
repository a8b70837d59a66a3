# shellcheck shell=bash
# Debian packages of any suite, unpacked into a folder without root and without touching the system.
# Source this file; it sets $root (the repository) and $deps (the ignored folder that is filled).

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
deps=$root/.deps
keyring_path=usr/share/keyrings/debian-archive-keyring.gpg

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

# Prints the Debian mirror in this system's apt sources. Fails if there is none.
system_debian_mirror() {
  local mirror codename
  # shellcheck disable=SC2016 # apt expands this field itself.
  local list=(apt-get indextargets --format '$(REPO_URI)' 'Identifier: Packages' 'Component: main')
  mirror=$("${list[@]}" 'Origin: Debian' 'Label: Debian' | sed -n 1p)
  # Before the first `apt-get update` origins are unknown, but the suite's name tells.
  if [[ -z $mirror ]] && grep -qsx 'ID=debian' /etc/os-release; then
    codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    mirror=$("${list[@]}" --no-release-info "Release: $codename" | sed -n 1p)
  fi
  [[ -n $mirror ]] && printf '%s\n' "$mirror"
}

# Ubuntu's own archive has packages with Debian's keys, and with the address of Debian's main mirror.
fill_debian_archive() {
  local archives=$deps/apt/system/archives
  write_apt_config system </dev/null
  # One broken third-party source fails the update, but need not stop the download.
  private_apt system update || true
  (cd "$archives" && private_apt system download debian-archive-keyring python-apt-common) ||
    die "this system's apt sources lack Debian's keys. On Ubuntu, enable the component universe"
  extract_packages "$archives" "$1"
}

# Prints ANYGEMM_DEBIAN_MIRROR, or else this system's mirror, or else Debian's main one. Fails if none is known.
debian_mirror() {
  have apt-get || return 1
  local mirror=${ANYGEMM_DEBIAN_MIRROR:-}
  if [[ -z $mirror ]] && ! mirror=$(system_debian_mirror); then
    provide debian-archive fill_debian_archive || return 1
    # A bare system has no certificates, and it is the signatures that protect the packages.
    mirror=$(sed -n '/^BaseURI: */{s///;s/^https:/http:/;p;q}' \
      "$deps/debian-archive/usr/share/python-apt/templates/Debian.info")
  fi
  [[ -n $mirror ]] && printf '%s\n' "${mirror%/}"
}

# Ubuntu 24.04 has Debian's keys only up to bookworm's. Those vouch for trixie's package, which has later ones.
fill_debian_keyring() {
  local trusted_keys=/$keyring_path
  if [[ ! -r $trusted_keys ]]; then
    provide debian-archive fill_debian_archive || exit
    trusted_keys=$deps/debian-archive/$keyring_path
  fi
  unpack_debian trixie "$1" debian-archive-keyring
}

# Prints the file of keys that Debian's suites are verified with.
debian_keyring() {
  if [[ -n ${trusted_keys:-} ]]; then
    echo "$trusted_keys"
  elif [[ -r /$keyring_path ]] && system_debian_mirror >/dev/null; then
    echo "/$keyring_path"
  else
    provide debian-keyring fill_debian_keyring && echo "$deps/debian-keyring/$keyring_path"
  fi
}

# private_apt SUITE ARGUMENTS...: apt-get for one suite, on a system where nothing is installed.
private_apt() {
  local state=$deps/apt/$1
  shift
  quietly apt-get --config-file "$state/apt.conf" --yes "$@"
}

# write_apt_config SUITE: gives private_apt a state of its own, and the settings on standard input.
write_apt_config() {
  local state=$deps/apt/$1
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$state/empty"
  : >"$state/status"
  cat >"$state/apt.conf" <<EOF
#clear APT::Update;
#clear APT::Default-Release;
#clear DPkg;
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
$(cat)
EOF
}

# open_suite SUITE[:ARCHITECTURE] [deb-src]: gives private_apt its sources and fresh package lists.
open_suite() {
  local suite=${1%:*} state=$deps/apt/$1 architecture mirror keyring kind
  mirror=$(debian_mirror) ||
    die "dependencies are missing, and fetching them takes apt and a Debian mirror. Set ANYGEMM_DEBIAN_MIRROR, or install a Vulkan SDK: see docs/building.md"
  keyring=$(debian_keyring) || die "Debian's packages cannot be verified: install debian-archive-keyring"
  if [[ $1 == *:* ]]; then architecture=${1#*:}; else architecture=$(dpkg --print-architecture); fi
  write_apt_config "$1" <<EOF
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/empty";
Dir::Etc::Trusted "$state/empty/none";
Dir::Etc::TrustedParts "$state/keys";
#clear APT::Architectures;
APT::Architecture "$architecture";
APT::Architectures "$architecture";
EOF
  # Not with signed-by, which takes no path with a space.
  install -D --mode 644 "$keyring" "$state/keys/debian.gpg"
  for kind in deb "${@:2}"; do
    echo "$kind $mirror $suite main"
  done >"$state/sources.list"
  private_apt "$1" update --error-on=any || die "cannot read Debian $suite from $mirror"
}

# extract_packages ARCHIVES FOLDER: unpacks the downloaded packages, and deletes them.
extract_packages() {
  local package
  mkdir -p "$2"
  for package in "$1"/*.deb; do
    dpkg-deb --extract "$package" "$2" || die "cannot unpack $package"
    rm "$package"
  done
  rm -rf "$2"/usr/share/{doc,man,locale}
}

# unpack_debian [--with-dependencies] SUITE[:ARCHITECTURE] FOLDER PACKAGE...
# With dependencies the folder gets the suite's own C library. Start its programs with
# FOLDER/ld.so --library-path FOLDER/libraries PROGRAM.
unpack_debian() {
  local download=(download)
  if [[ $1 == --with-dependencies ]]; then
    download=(install --download-only)
    shift
  fi
  local suite=$1 folder=$2 archives=$deps/apt/$1/archives
  shift 2
  open_suite "$suite"
  rm -f "$archives"/*.deb
  (cd "$archives" && private_apt "$suite" "${download[@]}" "$@") || die "cannot download $* from Debian $suite"
  extract_packages "$archives" "$folder"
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
  # A bare system has no xz for tar to call.
  /usr/lib/apt/apt-helper cat-file "$archives/$package"_*.orig.tar.* |
    tar --extract --no-same-owner --strip-components 1 --directory "$folder"
  rm "$archives/$package"_*.orig.tar.*
}

# provide NAME FUNCTION: unless .deps/NAME exists, calls FUNCTION with a folder to fill and renames that
# into place, so that an interrupted download is never taken for a finished one.
provide() {
  local folder=$deps/$1 fill=$2
  [[ -d $folder ]] && return
  mkdir -p "$deps"
  (
    # A FUNCTION may need another folder first.
    [[ -n ${holds_lock:-} ]] || flock 9
    holds_lock=yes
    [[ -d $folder ]] && exit
    say "Fetching $1 into $folder"
    rm -rf "$folder.partial"
    mkdir -p "$folder.partial"
    "$fill" "$folder.partial"
    mv "$folder.partial" "$folder"
  ) 9>"$deps/lock"
}
