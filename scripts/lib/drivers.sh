# shellcheck shell=bash
# Vulkan drivers that need no GPU. Those that run on the CPU each have a folder of .deps, with their manifest in
# driver.json.

# shellcheck source=scripts/lib/intel_shim.sh
source "$(dirname "${BASH_SOURCE[0]}")/intel_shim.sh"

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

# write_compiler_manifest FOLDER MESA_DRIVER
write_compiler_manifest() {
  printf '{"file_format_version": "1.0.0", "ICD": {"library_path": "%s", "api_version": "1.3.0"}}\n' \
    "../lavapipe/libraries/libvulkan_$2.so" >"$1/$2.json"
}

# Stand-ins for kernel drivers, on which the GPU drivers in lavapipe's folder compile, and compute nothing.
fill_compilers() {
  local driver
  unpack_debian sid "$1" mesa-drm-shim
  ln -sr "$1"/usr/lib/*-linux-* "$1/libraries"
  for driver in radeon nouveau freedreno asahi; do write_compiler_manifest "$1" "$driver"; done
}

# provide_driver lavapipe|lavapipe-25|lavapipe-22|swiftshader|compilers|intel-shim
provide_driver() {
  provide lavapipe fill_lavapipe
  provide "$1" "fill_${1//-/_}"
}

# use_test_layer flush|dot2: has the programs that are started next load the layer in that folder of tests/.
# ANYGEMM_LAYER_FOLDER names where it was built, for a build that is not in build/.
use_test_layer() {
  local folder=${ANYGEMM_LAYER_FOLDER:-$root/build/tests/$1}
  # The loader would go on without it.
  [[ -f $folder/libanygemm_$1_layer.so ]] || die "this driver needs the target anygemm_$1_layer: run scripts/test"
  export VK_INSTANCE_LAYERS=VK_LAYER_ANYGEMM_$1 VK_LAYER_PATH=$folder${VK_LAYER_PATH:+:$VK_LAYER_PATH}
}

# use_flush_layer lavapipe-flush|lavapipe-flush-default
use_flush_layer() {
  use_test_layer flush
  export ANYGEMM_FLUSH_F16=always
  [[ $1 == lavapipe-flush ]] || ANYGEMM_FLUSH_F16=by-default
}
