# shellcheck shell=bash
# The stand-in for Intel's kernel driver, which Debian does not package. It is built from Debian's sources of Mesa.

# shellcheck source=scripts/lib/build.sh
source "$(dirname "${BASH_SOURCE[0]}")/build.sh"

install_mesa_build_tools() {
  local package missing=()
  for package in bison flex libdrm-dev libexpat1-dev pkg-config python3-mako python3-packaging python3-yaml zlib1g-dev; do
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  install_system_packages "${missing[@]}"
}

fill_intel_shim() {
  local work=$1/work target=src/intel/tools/libintel_noop_drm_shim.so
  install_build_tools
  install_mesa_build_tools
  unpack_debian_source forky "$work/mesa" mesa
  unpack_debian forky "$work/meson" meson
  # Mesa insists on finding its compilers of OpenCL C, which the shim does not need.
  printf "[binaries]\nmesa_clc = 'false'\nvtn_bindgen2 = 'false'\n" >"$work/native.ini"
  (
    # Only the system's Python has those packages.
    export PATH=/usr/bin:/bin PYTHONPATH=$work/meson/usr/lib/python3/dist-packages
    quietly python3 "$work/meson/usr/bin/meson" setup "$work/build" "$work/mesa" --native-file "$work/native.ini" \
      --buildtype=plain --auto-features=disabled -Dtools=drm-shim,intel -Dvulkan-drivers= -Dgallium-drivers= \
      -Dplatforms= -Dglx=disabled -Dopengl=false -Dexpat=enabled -Dzlib=enabled -Dmesa-clc=system \
      -Dprecomp-compiler=system && quietly ninja -C "$work/build" "$target"
  ) || die "cannot build Intel's shim"
  mkdir "$1/libraries"
  mv "$work/build/$target" "$1/libraries"
  rm -r "$work"
  write_compiler_manifest "$1" intel
}
