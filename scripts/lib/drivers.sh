# shellcheck shell=bash
# Vulkan drivers that need no GPU. Those that run on the CPU each have a folder of .deps, with their manifest in
# driver.json.

# shellcheck source=scripts/lib/debian.sh
source "$(dirname "${BASH_SOURCE[0]}")/debian.sh"

# A manifest's bare library name could load another copy of the driver; a path is relative to the manifest.
write_lavapipe_manifest() {
  local folder=$1 library=libraries/libvulkan_lvp.so
  [[ -f $folder/$library ]] || die "the package no longer holds $library"
  printf '{"file_format_version": "1.0.0", "ICD": {"library_path": "./%s", "api_version": "1.3.0"}}\n' \
    "$library" >"$folder/driver.json"
}

# Also holds the loader and the validation layers that every driver is run with. From sid, because it takes
# Mesa 26.2 to run the 16x16x16 matrix shapes of real GPUs.
fill_lavapipe() {
  unpack_debian --with-dependencies sid "$1" mesa-vulkan-drivers libvulkan1 vulkan-validationlayers
  write_lavapipe_manifest "$1"
}

fill_lavapipe_25() {
  unpack_debian --with-dependencies trixie "$1" mesa-vulkan-drivers
  write_lavapipe_manifest "$1"
}

fill_lavapipe_22() {
  unpack_debian --with-dependencies bookworm "$1" mesa-vulkan-drivers
  write_lavapipe_manifest "$1"
}

fill_swiftshader() {
  unpack_debian bookworm "$1/package" chromium-common
  mv "$1/package/usr/lib/chromium/libvk_swiftshader.so" "$1"
  mv "$1/package/usr/lib/chromium/vk_swiftshader_icd.json" "$1/driver.json"
  rm -r "$1/package"
}

# Stand-ins for kernel drivers, on which the GPU drivers in lavapipe's folder compile, and compute nothing.
fill_compilers() {
  local driver
  unpack_debian sid "$1" mesa-drm-shim
  ln -sr "$1"/usr/lib/*-linux-* "$1/libraries"
  for driver in radeon nouveau freedreno asahi; do
    printf '{"file_format_version": "1.0.0", "ICD": {"library_path": "%s", "api_version": "1.3.0"}}\n' \
      "../lavapipe/libraries/libvulkan_$driver.so" >"$1/$driver.json"
  done
}

# provide_driver lavapipe|lavapipe-25|lavapipe-22|swiftshader|compilers
provide_driver() {
  provide lavapipe fill_lavapipe
  provide "$1" "fill_${1//-/_}"
}

# use_flush_layer lavapipe-flush|lavapipe-flush-default: has the programs that are started next load the layer of
# tests/flush. ANYGEMM_FLUSH_LAYER names its folder, for a build that is not in build/.
use_flush_layer() {
  local folder=${ANYGEMM_FLUSH_LAYER:-$root/build/tests/flush} mode=always
  # The loader would go on without it.
  [[ -f $folder/libanygemm_flush_layer.so ]] || die "$1 needs the target anygemm_flush_layer: run scripts/test"
  [[ $1 == lavapipe-flush ]] || mode=by-default
  export ANYGEMM_FLUSH_F16=$mode VK_INSTANCE_LAYERS=VK_LAYER_ANYGEMM_flush
  export VK_LAYER_PATH=$folder${VK_LAYER_PATH:+:$VK_LAYER_PATH}
}
