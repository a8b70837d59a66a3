#include "host/embedded/context.h"

#include <utility>

#include "host/core/error.h"
#include "host/embedded/adapter.h"
#include "host/embedded/device_features.h"
#include "host/embedded/pipeline_store.h"
#include "host/embedded/query_facts.h"
#include "host/spirv/rewrites.h"

namespace anygemm::host {

Context::Context(const ContextInfo& info) {
  const Adapter adapter(info.physical_device);
  if (info.device == VK_NULL_HANDLE) throw Error(Failure::invalid_argument, "device is null");
  if (info.create_info == nullptr) throw Error(Failure::invalid_argument, "device_create_info is null");
  if (info.create_info->sType != VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO) {
    throw Error(Failure::invalid_argument, "device_create_info is not a VkDeviceCreateInfo");
  }
  require_baseline(adapter);
  enabled_ = enabled_features(adapter, *info.create_info);
  if (!enabled_.contains(DeviceFeature::buffer_device_address)) {
    throw Error(Failure::unsupported, "the device was created without the feature bufferDeviceAddress");
  }
  facts_ = query_facts(adapter, enabled_);
  Quirks quirks = quirks_for(facts_);
  quirks.keep_loops_rolled = quirks.keep_loops_rolled || info.keep_loops_rolled;
  store_ = std::make_shared<PipelineStore>(
      info, std::move(quirks),
      info.capture_statistics && enabled_.contains(DeviceFeature::pipeline_statistics));
}

CompiledPlan Context::prepare(const Request& request, const PlanOptions& options) const {
  return prepare(request, options, plan_request(request, facts_, options));
}

CompiledPlan Context::prepare(const Request& request, const PlanOptions& options, Plan plan) const {
  return {store_, request, options, std::move(plan)};
}

std::shared_ptr<const spirv::InspectedModule> Context::load_module(std::span<const uint32_t> words) const {
  const auto refuse_for_lack_of = [](const std::string& feature) {
    throw Error(Failure::unsupported, "spirv needs " + feature + ", which is not enabled on this device");
  };
  std::shared_ptr<const spirv::InspectedModule> module = store_->intern(words);
  // A driver need not refuse a module that declares a capability which it lacks, and may crash on it.
  for (const uint32_t capability : module->capabilities) {
    const std::optional<DeviceFeature> feature = feature_of_capability(capability);
    if (feature && !enabled_.contains(*feature)) refuse_for_lack_of(feature_name(*feature));
    if (capability == spirv::kDenormPreserve.capability && !facts_.preserves_f16_subnormals)
      refuse_for_lack_of("shaderDenormPreserveFloat16");
  }
  return module;
}

size_t Context::compiled_pipelines() const { return store_->compiled(); }

bool Context::has_compiled(const PipelineKey& key) const { return store_->has(key); }

}  // namespace anygemm::host
