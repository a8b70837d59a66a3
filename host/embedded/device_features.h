#pragma once

#include <deque>
#include <optional>
#include <set>
#include <vector>

#include "host/embedded/adapter.h"
#include "host/embedded/vulkan.h"

// The Vulkan features that kernels can use: which are offered, which are enabled, and how to enable them.
namespace anygemm::host {

// The features that some kernel uses. Each has a row in the table in device_features.cpp.
enum class DeviceFeature {
  buffer_device_address,
  float64,
  float16,
  int8,
  int16,
  int64,  // For one work-round only: see Quirks::adds_word_pairs.
  storage_16bit,
  storage_8bit,
  memory_model,
  memory_model_device_scope,
  integer_dot_product,
  f16_dot_product,
  subgroup_size_control,
  full_subgroups,
  cooperative_matrix,
  bfloat16,
  bfloat16_matrix,
  flexible_matrix_dimensions,
  pipeline_statistics,  // For tuning only, so no part of the requirements.
};

using FeatureSet = std::set<DeviceFeature>;

const char* feature_name(DeviceFeature feature);
// The feature that a SPIR-V capability needs, if it is one of these. Any other is the caller's to enable.
std::optional<DeviceFeature> feature_of_capability(uint32_t capability);

// Both leave out a feature whose prerequisite is missing. The adapter is Vulkan 1.2 or later.
FeatureSet offered_features(const Adapter& adapter);
FeatureSet enabled_features(const Adapter& adapter, const VkDeviceCreateInfo& info);

// What a device with these features must enable.
std::vector<const char*> extensions_for(const Adapter& adapter, const FeatureSet& features);

// Holds what is added to a VkDeviceCreateInfo, at addresses that never change.
class FeatureStorage {
 public:
  // See Requirements::merge_into.
  void merge(const Adapter& adapter, const FeatureSet& features, VkDeviceCreateInfo& info);

  // A zeroed feature structure of any type in the table: each is a header and flags, and none has more.
  VkPhysicalDeviceFeatures2& add_structure(VkStructureType type, const void* next);

 private:
  std::deque<VkPhysicalDeviceFeatures2> structures_;
  std::deque<std::vector<const char*>> extension_lists_;
};

}  // namespace anygemm::host
