#!/usr/bin/env bash
# try-deb.sh PACKAGE: checks a .deb, installs it as truly as this machine allows, multiplies, and leaves the
# system as it was. It works in the current folder, which must be outside the checkout.
set -euo pipefail
# shellcheck source=scripts/lib/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/debian.sh"
package=$1
export PATH=/usr/sbin:/usr/bin:/sbin:/bin DEBIAN_FRONTEND=noninteractive GALLIVM_PERF=nopt

check_package() {
  local depends contents name
  depends=$(dpkg-deb --field "$package" Depends | sed 's/ ([^)]*)//g; s/, /\n/g' | sort | xargs)
  [[ $depends == "libc6 libgcc-s1 libstdc++6 libvulkan1" ]] || die "the package depends on: $depends"
  [[ $(dpkg-deb --field "$package" Recommends) == *vulkan-icd* ]] || die "the package recommends no driver"
  contents=$(dpkg-deb --contents "$package")
  for name in man/man1/anygemm.1.gz doc/anygemm/copyright zsh/vendor-completions/_anygemm; do
    [[ $contents == *" ./usr/share/$name"* ]] || die "the package lacks $name"
  done
  if grep -v ' root/root ' <<<"$contents"; then die "the files above do not belong to root"; fi
}

# multiply PREFIX [LAUNCHER...]: with the command, and with a program that links the library.
multiply() {
  local prefix=$1 flags
  shift
  "$@" "$prefix/bin/anygemm" multiply --random 96,80,200 --check || die "the package's command failed"
  read -ra flags < <(pkg-config --cflags --libs anygemm)
  cc -std=c99 host_pointers.c "${flags[@]}" -o with-deb
  quietly "$@" ./with-deb || die "a program failed on the package's library"
}

in_linker_cache() { grep -qE '=> (/usr)?/lib/.*libanygemm\.so\.0' <<<"$(ldconfig --print-cache)"; }

multiply_installed() {
  in_linker_cache || die "the package did not trigger ldconfig"
  multiply /usr "$@"
}

purge() {
  quietly dpkg --purge anygemm || die "cannot remove the package"
  if in_linker_cache || [[ -e /usr/bin/anygemm ]]; then die "the package leaves files behind"; fi
}

# In a mount namespace of its own. Whatever apt writes goes to memory, and an empty folder covers the checkout.
try_in_overlay() {
  local folder
  mkdir layers
  mount --types tmpfs layers layers
  # Containers mount these two by themselves, and an overlay would hide them.
  cp /etc/{hosts,resolv.conf} layers 2>/dev/null || true
  for folder in usr etc var; do
    mkdir -p "layers/$folder"/{upper,work}
    mount --types overlay overlay "/$folder" \
      --options "lowerdir=/$folder,upperdir=$PWD/layers/$folder/upper,workdir=$PWD/layers/$folder/work"
  done
  find layers -maxdepth 1 -type f -exec cp --remove-destination {} /etc \;
  for folder in "$(realpath "$deps")" "$root"; do mount --types tmpfs hidden "$folder"; done
  [[ ! -e $deps ]] || die ".deps is still in reach"

  local install=(apt-get install --yes --no-install-recommends --reinstall --allow-downgrades
    "$package" mesa-vulkan-drivers)
  "${install[@]}" >/dev/null 2>&1 || { quietly apt-get update; quietly "${install[@]}"; } ||
    die "apt cannot install the package"
  multiply_installed env --ignore-environment "XDG_CACHE_HOME=$PWD/layers/cache" GALLIVM_PERF=nopt
  purge
}

can_overlay() { ((EUID == 0)) && grep -qw overlay /proc/filesystems && unshare --mount true 2>/dev/null; }

if [[ ${2:-} == in-namespace ]]; then
  try_in_overlay
  exit
fi
check_package
on_lavapipe=("$root/scripts/with-driver" lavapipe-22)
if can_overlay; then
  unshare --mount --propagation private "$0" "$package" in-namespace
  say "apt installed the package and the system's driver in an overlay, with the checkout hidden"
elif ((EUID == 0)) && ! dpkg --status anygemm &>/dev/null; then
  trap purge EXIT
  quietly dpkg --install "$package" || die "dpkg cannot install the package"
  multiply_installed "${on_lavapipe[@]}"
  say "dpkg installed the package. Without mount namespaces, the driver came from .deps"
else
  quietly apt-get install --simulate "$package" || die "apt cannot meet the package's dependencies"
  dpkg-deb --extract "$package" deb
  pkgconfig=$(find "$PWD/deb" -name pkgconfig)
  PKG_CONFIG_LIBDIR=$pkgconfig LD_LIBRARY_PATH=${pkgconfig%/*} multiply deb/usr "${on_lavapipe[@]}"
  say "The package was only unpacked: installing it takes root, and a system without anygemm"
fi
