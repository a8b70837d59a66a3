#include "host/embedded/context.h"

#include <utility>

#include "host/core/error.h"
#include "host/embedded/adapter.h"
#include "host/embedded/device_features.h"
#include "host/embedded/module_support.h"
#include "host/embedded/pipeline_store.h"
#include "host/embedded/query_facts.h"

namespace anygemm::host {

Context::Context(const ContextInfo& info) {
  const Adapter adapter(info.physical_device);
  if (info.device == VK_NULL_HANDLE) throw Error(Failure::invalid_argument, "device is null");
  if (info.create_info == nullptr) throw Error(Failure::invalid_argument, "device_create_info is null");
  if (info.create_info->sType != VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO) {
    throw Error(Failure::invalid_argument, "device_create_info is not a VkDeviceCreateInfo");
  }
  require_baseline(adapter);
  const FeatureSet enabled = enabled_features(adapter, *info.create_info);
  if (!enabled.contains(DeviceFeature::buffer_device_address)) {
    throw Error(Failure::unsupported, "the device was created without the feature bufferDeviceAddress");
  }
  facts_ = query_facts(adapter, enabled);
  module_support_ = std::make_shared<ModuleSupport>(adapter, enabled, facts_);
  Quirks quirks = quirks_for(facts_);
  quirks.keep_loops_rolled = quirks.keep_loops_rolled || info.keep_loops_rolled;
  store_ = std::make_shared<PipelineStore>(
      info, std::move(quirks),
      info.capture_statistics && enabled.contains(DeviceFeature::pipeline_statistics));
}

void Context::replace_facts(DeviceFacts facts) { facts_ = std::move(facts); }

CompiledPlan Context::prepare(const Request& request, const PlanOptions& options) const {
  return prepare(request, options, plan_request(request, facts_, options));
}

CompiledPlan Context::prepare(const Request& request, const PlanOptions& options, Plan plan) const {
  return {store_, request, options, std::move(plan)};
}

std::shared_ptr<const spirv::InspectedModule> Context::load_module(std::span<const uint32_t> words) const {
  std::shared_ptr<const spirv::InspectedModule> module = store_->intern(words);
  module_support_->check(*module);
  return module;
}

bool Context::preserves_f16_subnormals() const { return module_support_->preserves_f16_subnormals(); }

size_t Context::compiled_pipelines() const { return store_->compiled(); }

bool Context::has_compiled(const PipelineKey& key) const { return store_->has(key); }

}  // namespace anygemm::host
