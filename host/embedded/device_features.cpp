#include "host/embedded/device_features.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "host/core/error.h"
#include "host/embedded/calls.h"

namespace anygemm::host {
namespace {

using enum DeviceFeature;

constexpr uint32_t kNeverCore = std::numeric_limits<uint32_t>::max();

// Where a flag lies.
struct Place {
  VkStructureType structure;
  size_t offset;
};

struct FeatureRow {
  DeviceFeature feature;
  const char* name;
  Place own;  // In the structure that introduced it.
  // In VkPhysicalDeviceVulkan1xFeatures, which may not share a chain with the former.
  std::optional<Place> combined;
  const char* extension = nullptr;  // Null: core in Vulkan 1.2.
  uint32_t core_since = kNeverCore;
  std::optional<DeviceFeature> prerequisite;  // An earlier row.
};

#define ANYGEMM_FLAG(flag, Structure, TYPE) \
#flag, Place { VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##TYPE, offsetof(VkPhysicalDevice##Structure, flag) }
#define ANYGEMM_FLAG_1_0(flag)                                                                   \
#flag, Place {                                                                                 \
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,                                                \
        offsetof(VkPhysicalDeviceFeatures2, features) + offsetof(VkPhysicalDeviceFeatures, flag) \
  }
#define ANYGEMM_FLAG_1_X(minor, flag, Structure, TYPE)             \
  ANYGEMM_FLAG(flag, Structure, TYPE), Place {                     \
    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_##minor##_FEATURES, \
        offsetof(VkPhysicalDeviceVulkan1##minor##Features, flag)   \
  }

constexpr auto kFeatures = std::to_array<FeatureRow>({
    {buffer_device_address,
     ANYGEMM_FLAG_1_X(2, bufferDeviceAddress, BufferDeviceAddressFeatures, BUFFER_DEVICE_ADDRESS_FEATURES)},
    {float64, ANYGEMM_FLAG_1_0(shaderFloat64)},
    {float16, ANYGEMM_FLAG_1_X(2, shaderFloat16, ShaderFloat16Int8Features, SHADER_FLOAT16_INT8_FEATURES)},
    {int8, ANYGEMM_FLAG_1_X(2, shaderInt8, ShaderFloat16Int8Features, SHADER_FLOAT16_INT8_FEATURES)},
    {int16, ANYGEMM_FLAG_1_0(shaderInt16)},
    {int64, ANYGEMM_FLAG_1_0(shaderInt64)},
    {storage_16bit,
     ANYGEMM_FLAG_1_X(1, storageBuffer16BitAccess, 16BitStorageFeatures, 16BIT_STORAGE_FEATURES)},
    {storage_8bit, ANYGEMM_FLAG_1_X(2, storageBuffer8BitAccess, 8BitStorageFeatures, 8BIT_STORAGE_FEATURES)},
    {memory_model,
     ANYGEMM_FLAG_1_X(2, vulkanMemoryModel, VulkanMemoryModelFeatures, VULKAN_MEMORY_MODEL_FEATURES)},
    {memory_model_device_scope,
     ANYGEMM_FLAG_1_X(2, vulkanMemoryModelDeviceScope, VulkanMemoryModelFeatures,
                      VULKAN_MEMORY_MODEL_FEATURES),
     nullptr, kNeverCore, memory_model},
    {integer_dot_product,
     ANYGEMM_FLAG_1_X(3, shaderIntegerDotProduct, ShaderIntegerDotProductFeatures,
                      SHADER_INTEGER_DOT_PRODUCT_FEATURES),
     VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, VK_API_VERSION_1_3},
    {f16_dot_product,
     ANYGEMM_FLAG(shaderMixedFloatDotProductFloat16AccFloat32, ShaderMixedFloatDotProductFeaturesVALVE,
                  SHADER_MIXED_FLOAT_DOT_PRODUCT_FEATURES_VALVE),
     std::nullopt, VK_VALVE_SHADER_MIXED_FLOAT_DOT_PRODUCT_EXTENSION_NAME, kNeverCore, float16},
    {subgroup_size_control,
     ANYGEMM_FLAG_1_X(3, subgroupSizeControl, SubgroupSizeControlFeatures, SUBGROUP_SIZE_CONTROL_FEATURES),
     VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, VK_API_VERSION_1_3},
    {full_subgroups,
     ANYGEMM_FLAG_1_X(3, computeFullSubgroups, SubgroupSizeControlFeatures, SUBGROUP_SIZE_CONTROL_FEATURES),
     VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME, VK_API_VERSION_1_3},
    {cooperative_matrix,
     ANYGEMM_FLAG(cooperativeMatrix, CooperativeMatrixFeaturesKHR, COOPERATIVE_MATRIX_FEATURES_KHR),
     std::nullopt, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME, kNeverCore, memory_model},
    {bfloat16, ANYGEMM_FLAG(shaderBFloat16Type, ShaderBfloat16FeaturesKHR, SHADER_BFLOAT16_FEATURES_KHR),
     std::nullopt, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME, kNeverCore, cooperative_matrix},
    {bfloat16_matrix,
     ANYGEMM_FLAG(shaderBFloat16CooperativeMatrix, ShaderBfloat16FeaturesKHR, SHADER_BFLOAT16_FEATURES_KHR),
     std::nullopt, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME, kNeverCore, bfloat16},
    {flexible_matrix_dimensions,
     ANYGEMM_FLAG(cooperativeMatrixFlexibleDimensions, CooperativeMatrix2FeaturesNV,
                  COOPERATIVE_MATRIX_2_FEATURES_NV),
     std::nullopt, VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME, kNeverCore, cooperative_matrix},
    {pipeline_statistics,
     ANYGEMM_FLAG(pipelineExecutableInfo, PipelineExecutablePropertiesFeaturesKHR,
                  PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR),
     std::nullopt, VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME},
});

// Its macro is among the beta extensions. A device that offers it must have it enabled.
constexpr const char* kPortabilitySubset = "VK_KHR_portability_subset";

bool needs_extension(const FeatureRow& row, const Adapter& adapter) {
  return row.extension != nullptr && adapter.api_version() < row.core_since;
}

bool contains(std::span<const char* const> names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::span<const char* const> extensions_of(const VkDeviceCreateInfo& info) {
  if (info.enabledExtensionCount != 0 && info.ppEnabledExtensionNames == nullptr) {
    throw Error(Failure::invalid_argument, "the VkDeviceCreateInfo's ppEnabledExtensionNames is null");
  }
  return {info.ppEnabledExtensionNames, info.enabledExtensionCount};
}

// Chains are walked by copying bytes, because their structures are not objects of one type.
const std::byte* find_flag(const void* chain, const std::optional<Place>& place) {
  while (place && chain != nullptr) {
    VkBaseInStructure header;
    std::memcpy(&header, chain, sizeof header);
    if (header.sType == place->structure) return static_cast<const std::byte*>(chain) + place->offset;
    chain = header.pNext;
  }
  return nullptr;
}

const std::byte* find_flag(const VkDeviceCreateInfo& info, const FeatureRow& row) {
  if (row.own.structure == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2 && info.pEnabledFeatures != nullptr) {
    return reinterpret_cast<const std::byte*>(info.pEnabledFeatures) +
           (row.own.offset - offsetof(VkPhysicalDeviceFeatures2, features));
  }
  const std::byte* combined = find_flag(info.pNext, row.combined);
  return combined != nullptr ? combined : find_flag(info.pNext, row.own);
}

bool is_set(const std::byte* flag) {
  VkBool32 value = VK_FALSE;
  if (flag != nullptr) std::memcpy(&value, flag, sizeof value);
  return value != VK_FALSE;
}

// The caller of merge lends its chain for writing, though Vulkan declares it const.
void set(const std::byte* flag) {
  constexpr VkBool32 kTrue = VK_TRUE;
  if (!is_set(flag)) std::memcpy(const_cast<std::byte*>(flag), &kTrue, sizeof kTrue);
}

template <typename Predicate>
FeatureSet features_where(const Predicate& holds) {
  FeatureSet features;
  for (const FeatureRow& row : kFeatures) {
    if ((!row.prerequisite || features.contains(*row.prerequisite)) && holds(row))
      features.insert(row.feature);
  }
  return features;
}

}  // namespace

const char* feature_name(DeviceFeature feature) {
  return std::ranges::find(kFeatures, feature, &FeatureRow::feature)->name;
}

std::optional<DeviceFeature> feature_of_capability(uint32_t capability) {
  // From the Vulkan specification's table of SPIR-V capabilities.
  constexpr auto kNeeds = std::to_array<std::pair<uint32_t, DeviceFeature>>({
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
      {6912, f16_dot_product},
  });
  for (const auto& [number, feature] : kNeeds) {
    if (number == capability) return feature;
  }
  return std::nullopt;
}

FeatureSet offered_features(const Adapter& adapter) {
  FeatureStorage storage;
  VkPhysicalDeviceFeatures2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  for (const FeatureRow& row : kFeatures) {
    if (needs_extension(row, adapter) && !adapter.offers(row.extension)) continue;
    if (find_flag(&all, row.own) == nullptr) all.pNext = &storage.add_structure(row.own.structure, all.pNext);
  }
  ANYGEMM_FIND(entry_points(adapter.device()), vkGetPhysicalDeviceFeatures2)(adapter.device().handle, &all);
  return features_where([&](const FeatureRow& row) { return is_set(find_flag(&all, row.own)); });
}

FeatureSet enabled_features(const Adapter& adapter, const VkDeviceCreateInfo& info) {
  const auto extensions = extensions_of(info);
  return features_where([&](const FeatureRow& row) {
    return is_set(find_flag(info, row)) &&
           (!needs_extension(row, adapter) || contains(extensions, row.extension));
  });
}

std::vector<const char*> extensions_for(const Adapter& adapter, const FeatureSet& features) {
  std::vector<const char*> names;
  for (const FeatureRow& row : kFeatures) {
    if (features.contains(row.feature) && needs_extension(row, adapter) && !contains(names, row.extension)) {
      names.push_back(row.extension);
    }
  }
  if (adapter.offers(kPortabilitySubset)) names.push_back(kPortabilitySubset);
  return names;
}

void FeatureStorage::merge(const Adapter& adapter, const FeatureSet& features, VkDeviceCreateInfo& info) {
  const auto own_extensions = extensions_of(info);
  if (contains(own_extensions, VK_EXT_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME)) {
    throw Error(Failure::unsupported,
                "VK_EXT_buffer_device_address cannot be enabled beside Vulkan 1.2's bufferDeviceAddress");
  }
  auto& extensions = extension_lists_.emplace_back(own_extensions.begin(), own_extensions.end());
  for (const char* name : extensions_for(adapter, features)) {
    if (!contains(extensions, name)) extensions.push_back(name);
  }
  info.enabledExtensionCount = static_cast<uint32_t>(extensions.size());
  info.ppEnabledExtensionNames = extensions.data();

  if (info.pEnabledFeatures != nullptr) {
    VkPhysicalDeviceFeatures2& copy = add_structure(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, nullptr);
    copy.features = *info.pEnabledFeatures;
    info.pEnabledFeatures = &copy.features;
  }
  for (const FeatureRow& row : kFeatures) {
    if (!features.contains(row.feature)) continue;
    if (find_flag(info, row) == nullptr) info.pNext = &add_structure(row.own.structure, info.pNext);
    set(find_flag(info, row));
  }
}

VkPhysicalDeviceFeatures2& FeatureStorage::add_structure(VkStructureType type, const void* next) {
  return structures_.emplace_back(VkPhysicalDeviceFeatures2{.sType = type, .pNext = const_cast<void*>(next)});
}

}  // namespace anygemm::host
