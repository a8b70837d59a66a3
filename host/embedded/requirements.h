#pragma once

#include <vector>

#include "host/device/facts.h"
#include "host/embedded/query_facts.h"

// What an engine should enable for anygemm when it creates its VkDevice.
namespace anygemm::host {

// The extensions and features that the kernels can use and one device offers.
class Requirements {
 public:
  // Throws for a null handle, and for a device below the baseline, naming what it lacks.
  explicit Requirements(const PhysicalDevice& device) : adapter_(device) {
    require_baseline(adapter_);
    wanted_ = offered_features(adapter_);
    wanted_.erase(DeviceFeature::pipeline_statistics);
    extensions_ = extensions_for(adapter_, wanted_);
    for (const DeviceFeature feature : wanted_) features_.push_back(feature_name(feature));
  }
  Requirements(const Requirements&) = delete;
  Requirements& operator=(const Requirements&) = delete;

  // Names as the Vulkan specification spells them. The strings are static.
  [[nodiscard]] const std::vector<const char*>& extensions() const { return extensions_; }
  [[nodiscard]] const std::vector<const char*>& features() const { return features_; }

  // The device with all of them enabled.
  [[nodiscard]] DeviceFacts facts() const { return query_facts(adapter_, wanted_); }

  // Adds them all to `info`, and takes nothing away. Flags are set in place in the structures of its pNext
  // chain; the structures that it lacks, a copy of pEnabledFeatures and the extension list lie in this
  // object, which must outlive every use of `info`.
  void merge_into(VkDeviceCreateInfo& info) { storage_.merge(adapter_, wanted_, info); }

 private:
  Adapter adapter_;
  FeatureSet wanted_;
  std::vector<const char*> extensions_;
  std::vector<const char*> features_;
  FeatureStorage storage_;
};

}  // namespace anygemm::host
