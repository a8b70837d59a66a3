#include "host/embedded/requirements.h"

#include "host/embedded/adapter.h"
#include "host/embedded/device_features.h"
#include "host/embedded/query_facts.h"

namespace anygemm::host {

struct Requirements::State {
  explicit State(const PhysicalDevice& device) : adapter(device) {
    require_baseline(adapter);
    wanted = offered_features(adapter);
    wanted.erase(DeviceFeature::pipeline_statistics);
    extensions = extensions_for(adapter, wanted);
    for (const DeviceFeature feature : wanted) feature_names.push_back(feature_name(feature));
    facts = query_facts(adapter, wanted);
  }

  Adapter adapter;
  FeatureSet wanted;
  std::vector<const char*> extensions;
  std::vector<const char*> feature_names;
  DeviceFacts facts;
  FeatureStorage storage;
};

Requirements::Requirements(const PhysicalDevice& device) : state_(std::make_unique<State>(device)) {}
Requirements::~Requirements() = default;

const std::vector<const char*>& Requirements::extensions() const { return state_->extensions; }
const std::vector<const char*>& Requirements::features() const { return state_->feature_names; }
const DeviceFacts& Requirements::facts() const { return state_->facts; }

void Requirements::merge_into(VkDeviceCreateInfo& info) {
  state_->storage.merge(state_->adapter, state_->wanted, info);
}

}  // namespace anygemm::host
