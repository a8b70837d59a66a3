#include "host/embedded/module_support.h"

#include <array>
#include <utility>

#include "host/core/error.h"
#include "host/device/quirks.h"
#include "host/spirv/rewrites.h"

namespace anygemm::host {
namespace {

using enum DeviceFeature;

// From the Vulkan specification's table of SPIR-V capabilities.
constexpr auto kFeatureOfCapability = std::to_array<std::pair<uint32_t, DeviceFeature>>({
    {9, float16},
    {10, float64},
    {11, int64},
    {22, int16},
    {39, int8},
    {4433, storage_16bit},
    {4448, storage_8bit},
    {5116, bfloat16},
    {5118, bfloat16_matrix},
    {5345, memory_model},
    {5346, memory_model_device_scope},
    {6019, integer_dot_product},
    {6022, cooperative_matrix},
});

}  // namespace

ModuleSupport::ModuleSupport(const Adapter& adapter, const FeatureSet& enabled, const DeviceFacts& facts) {
  for (const auto& [capability, feature] : kFeatureOfCapability) {
    if (!enabled.contains(feature)) lacking_[capability] = feature_name(feature);
  }
  const auto floats = adapter.query<VkPhysicalDeviceFloatControlsProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
  if (floats.shaderDenormPreserveFloat16 == VK_FALSE && !quirks_for(facts).keeps_f16_subnormals_unasked)
    lacking_[spirv::kDenormPreserve.capability] = "shaderDenormPreserveFloat16";
}

void ModuleSupport::check(const spirv::InspectedModule& module) const {
  for (const uint32_t capability : module.capabilities) {
    if (const auto found = lacking_.find(capability); found != lacking_.end())
      throw Error(Failure::unsupported,
                  "spirv needs " + found->second + ", which is not enabled on this device");
  }
}

bool ModuleSupport::preserves_f16_subnormals() const {
  return !lacking_.contains(spirv::kDenormPreserve.capability);
}

}  // namespace anygemm::host
