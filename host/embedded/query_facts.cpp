#include "host/embedded/query_facts.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "host/core/error.h"
#include "host/device/quirks.h"
#include "host/embedded/calls.h"

namespace anygemm::host {
namespace {

using enum DeviceFeature;

DeviceKind kind_of(VkPhysicalDeviceType type) {
  using enum DeviceKind;
  constexpr std::array kByNumber{other, integrated, discrete, virtual_gpu, software};
  const auto number = static_cast<size_t>(type);
  return number < kByNumber.size() ? kByNumber.at(number) : other;
}

bool has_1_3_or(const Adapter& adapter, const char* extension) {
  return adapter.api_version() >= VK_API_VERSION_1_3 || adapter.offers(extension);
}

uint32_t count_compute_units(const Adapter& adapter) {
  if (adapter.offers(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    return adapter
        .query<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
        .shaderSMCount;
  }
  // The second AMD extension leaves out the units that are fused off; the first counts them.
  if (adapter.offers(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
    return adapter
        .query<VkPhysicalDeviceShaderCoreProperties2AMD>(
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD)
        .activeComputeUnitCount;
  }
  if (adapter.offers(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) {
    const auto cores = adapter.query<VkPhysicalDeviceShaderCorePropertiesAMD>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD);
    return cores.shaderEngineCount * cores.shaderArraysPerEngineCount * cores.computeUnitsPerShaderArray;
  }
  if (adapter.offers(VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME)) {
    return adapter
        .query<VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM>(
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM)
        .shaderCoreCount;
  }
  return 0;
}

void add_subgroup_control(const Adapter& adapter, const FeatureSet& features, DeviceFacts& facts) {
  facts.min_subgroup_size = facts.subgroup_size;
  facts.max_subgroup_size = facts.subgroup_size;
  if (!has_1_3_or(adapter, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) return;
  const auto control = adapter.query<VkPhysicalDeviceSubgroupSizeControlProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
  facts.min_subgroup_size = control.minSubgroupSize;
  facts.max_subgroup_size = control.maxSubgroupSize;
  facts.max_subgroups = control.maxComputeWorkgroupSubgroups;
  facts.full_subgroups = features.contains(full_subgroups);
  facts.choose_subgroup_size = features.contains(subgroup_size_control) &&
                               (control.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
}

// For an entry of either list of matrix shapes. Empty for one that no kernel could use.
template <typename Entry>
std::optional<MmaType> mma_type_of(const Entry& entry, const FeatureSet& features) {
  if (entry.scope != VK_SCOPE_SUBGROUP_KHR || entry.saturatingAccumulation != VK_FALSE ||
      entry.AType != entry.BType || entry.CType != entry.ResultType) {
    return std::nullopt;
  }
  const auto is = [&](VkComponentTypeKHR input, VkComponentTypeKHR sum) {
    return entry.AType == input && entry.CType == sum;
  };
  if (is(VK_COMPONENT_TYPE_FLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR)) return MmaType::f16;
  if (is(VK_COMPONENT_TYPE_BFLOAT16_KHR, VK_COMPONENT_TYPE_FLOAT32_KHR) &&
      features.contains(bfloat16_matrix)) {
    return MmaType::bf16;
  }
  if (is(VK_COMPONENT_TYPE_SINT8_KHR, VK_COMPONENT_TYPE_SINT32_KHR) && features.contains(int8) &&
      features.contains(storage_8bit)) {
    return MmaType::int8;
  }
  return std::nullopt;
}

std::vector<MatrixShape> list_matrix_shapes(const Adapter& adapter, const FeatureSet& features) {
  for (const DeviceFeature needed :
       {cooperative_matrix, float16, storage_16bit, memory_model_device_scope, full_subgroups}) {
    if (!features.contains(needed)) return {};
  }
  const auto properties = adapter.query<VkPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_PROPERTIES_KHR);
  if ((properties.cooperativeMatrixSupportedStages & VK_SHADER_STAGE_COMPUTE_BIT) == 0) return {};
  const auto subgroups = adapter.query<VkPhysicalDeviceSubgroupProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  constexpr VkSubgroupFeatureFlags kNeeded = VK_SUBGROUP_FEATURE_VOTE_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  if ((subgroups.supportedOperations & kNeeded) != kNeeded) return {};

  using Entry = VkCooperativeMatrixPropertiesKHR;
  const auto list =
      ANYGEMM_FIND(entry_points(adapter.device()), vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR);
  const auto entries = enumerate<Entry>(
      "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR",
      [&](uint32_t* count, Entry* items) { return list(adapter.device().handle, count, items); },
      {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  std::vector<MatrixShape> shapes;
  for (const Entry& entry : entries) {
    const std::optional<MmaType> type = mma_type_of(entry, features);
    if (!type) continue;
    const MatrixShape shape{.type = *type, .m = entry.MSize, .n = entry.NSize, .k = entry.KSize};
    if (std::ranges::find(shapes, shape) == shapes.end()) shapes.push_back(shape);
  }
  return shapes;
}

// The granularities come in a list of their own, which need not agree with the fixed shapes.
bool multiples_work(const Adapter& adapter, const FeatureSet& features,
                    const std::vector<MatrixShape>& shapes) {
  if (shapes.empty() || !features.contains(flexible_matrix_dimensions)) return false;
  using Entry = VkCooperativeMatrixFlexibleDimensionsPropertiesNV;
  const auto list = ANYGEMM_FIND(entry_points(adapter.device()),
                                 vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV);
  const auto entries = enumerate<Entry>(
      "vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV",
      [&](uint32_t* count, Entry* items) { return list(adapter.device().handle, count, items); },
      {.sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_FLEXIBLE_DIMENSIONS_PROPERTIES_NV});
  const auto divides = [](uint32_t granularity, uint32_t size) {
    return granularity != 0 && size % granularity == 0;
  };
  return std::ranges::all_of(shapes, [&](const MatrixShape& shape) {
    return std::ranges::any_of(entries, [&](const Entry& entry) {
      return mma_type_of(entry, features) == shape.type && divides(entry.MGranularity, shape.m) &&
             divides(entry.NGranularity, shape.n) && divides(entry.KGranularity, shape.k);
    });
  });
}

}  // namespace

std::string baseline_shortfall(const Adapter& adapter) {
  if (adapter.properties().apiVersion < VK_API_VERSION_1_2) {
    return "has Vulkan " + version_text(adapter.properties().apiVersion) + ", and 1.2 is needed";
  }
  if (adapter.api_version() < VK_API_VERSION_1_2) {
    return "belongs to an instance of Vulkan " + version_text(adapter.api_version()) + ", and 1.2 is needed";
  }
  if (!offered_features(adapter).contains(buffer_device_address))
    return "lacks the feature bufferDeviceAddress";
  return {};
}

void require_baseline(const Adapter& adapter) {
  const std::string shortfall = baseline_shortfall(adapter);
  if (!shortfall.empty()) throw Error(Failure::unsupported, adapter.name() + " " + shortfall);
}

DeviceFacts query_facts(const Adapter& adapter, const FeatureSet& features) {
  const VkPhysicalDeviceProperties& properties = adapter.properties();
  const VkPhysicalDeviceLimits& limits = properties.limits;
  DeviceFacts facts;
  facts.name = adapter.name();
  facts.kind = kind_of(properties.deviceType);
  facts.vendor_id = properties.vendorID;
  facts.device_id = properties.deviceID;
  facts.driver_version = properties.driverVersion;
  facts.shared_memory_bytes = limits.maxComputeSharedMemorySize;
  facts.max_invocations = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]);
  facts.max_workgroups = limits.maxComputeWorkGroupCount[0];
  if (adapter.api_version() < VK_API_VERSION_1_2) return facts;

  const auto driver =
      adapter.query<VkPhysicalDeviceDriverProperties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
  facts.driver_id = static_cast<uint32_t>(driver.driverID);
  facts.driver_info = static_cast<const char*>(driver.driverInfo);

  const auto core = adapter.query<VkPhysicalDeviceVulkan11Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
  facts.subgroup_size = core.subgroupSize;
  facts.max_allocation_bytes = core.maxMemoryAllocationSize;
  if (has_1_3_or(adapter, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) {
    const auto buffers = adapter.query<VkPhysicalDeviceMaintenance4Properties>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES);
    facts.max_allocation_bytes = std::min<uint64_t>(facts.max_allocation_bytes, buffers.maxBufferSize);
  }
  facts.compute_units = count_compute_units(adapter);
  add_subgroup_control(adapter, features, facts);

  facts.float64 = features.contains(float64);
  // Where all sizes must round alike, a mode for f32 alone is not allowed beside the f16 of the matrix
  // kernels.
  const auto floats = adapter.query<VkPhysicalDeviceFloatControlsProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
  facts.rounds_to_nearest = floats.shaderRoundingModeRTEFloat32 != VK_FALSE &&
                            floats.roundingModeIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  facts.int8_dot_product = features.contains(integer_dot_product) &&
                           adapter.query<VkPhysicalDeviceShaderIntegerDotProductProperties>(
                                      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)
                                   .integerDotProduct4x8BitPackedSignedAccelerated != VK_FALSE;
  facts.matrix_shapes = list_matrix_shapes(adapter, features);
  // Matrix units that flush subnormals would change f16 inputs, and real weights' small scales, unasked.
  facts.preserves_f16_subnormals =
      floats.shaderDenormPreserveFloat16 != VK_FALSE || quirks_for(facts).keeps_f16_subnormals_unasked;
  if (!facts.preserves_f16_subnormals)
    std::erase_if(facts.matrix_shapes, [](const MatrixShape& shape) { return shape.type == MmaType::f16; });
  facts.f16_dot_product = features.contains(f16_dot_product) && facts.preserves_f16_subnormals;
  facts.flexible_matrix_shapes = multiples_work(adapter, features, facts.matrix_shapes);
  return facts;
}

}  // namespace anygemm::host
