#include "host/embedded/pipeline_store.h"

#include <span>
#include <string_view>

#include "host/core/error.h"
#include "host/spirv/instructions.h"
#include "host/spirv/module_store.h"
#include "host/spirv/prune.h"
#include "host/spirv/rewrites.h"
#include "host/spirv/word_pairs.h"

namespace anygemm::host {
namespace {

double value_of(const VkPipelineExecutableStatisticKHR& statistic) {
  // NVIDIA's driver 580 sets bit 36 of this size.
  if (std::string_view(static_cast<const char*>(statistic.name)) == "Local Memory Size" &&
      statistic.format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR) {
    return static_cast<uint32_t>(statistic.value.u64);
  }
  switch (statistic.format) {
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR:
      return statistic.value.b32;
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_INT64_KHR:
      return static_cast<double>(statistic.value.i64);
    case VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_UINT64_KHR:
      return static_cast<double>(statistic.value.u64);
    default:
      return statistic.value.f64;
  }
}

}  // namespace

std::vector<uint32_t> final_spirv(const PipelineKey& key, const Quirks& quirks) try {
  std::vector<uint32_t> words = key.custom_module
                                    ? key.custom_module->words
                                    : spirv::find_module(spirv::library_modules(), key.module).unpack();
  if (!key.custom_module || key.custom_module->is_prunable) words = spirv::prune(words, key.constants);
  if (key.drops_rounding_mode) words = spirv::without_float_control(words, spirv::kRoundToNearestEven);
  if (quirks.keeps_f16_subnormals_unasked)
    words = spirv::without_float_control(words, spirv::kDenormPreserve);
  if (quirks.keep_loops_rolled || (key.is_long && quirks.keep_long_kernels_rolled))
    spirv::keep_loops_rolled(words);
  if (quirks.adds_word_pairs) words = spirv::with_word_pairs_added(words);
  return words;
} catch (const std::out_of_range&) {
  spirv::refuse_module("names an id that it does not define");
}

PipelineStore::PipelineStore(const ContextInfo& info, Quirks quirks, bool capture_statistics)
    : device_owner_(info.device_owner),
      device_(info.device),
      cache_(info.pipeline_cache),
      quirks_(std::move(quirks)),
      capture_statistics_(capture_statistics),
      entry_points_(entry_points(info.physical_device, info.device)),
      calls_{.bind_pipeline = ANYGEMM_FIND(entry_points_, vkCmdBindPipeline),
             .push_constants = ANYGEMM_FIND(entry_points_, vkCmdPushConstants),
             .pipeline_barrier = ANYGEMM_FIND(entry_points_, vkCmdPipelineBarrier),
             .dispatch = ANYGEMM_FIND(entry_points_, vkCmdDispatch)},
      destroy_pipeline_(ANYGEMM_FIND(entry_points_, vkDestroyPipeline)) {
  const VkPushConstantRange range{.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT, .size = sizeof(Dispatch::push)};
  const VkPipelineLayoutCreateInfo layout{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &range};
  layout_ = ANYGEMM_CREATE(entry_points_, device_, PipelineLayout, layout);
}

PipelineStore::~PipelineStore() {
  for (const auto& [key, entry] : entries_) {
    if (entry.pipeline != VK_NULL_HANDLE) destroy_pipeline_(device_, entry.pipeline, nullptr);
  }
}

VkPipeline PipelineStore::get(const PipelineKey& key) {
  Entry& entry = [&]() -> Entry& {
    const std::scoped_lock lock(mutex_);
    return entries_[key];
  }();
  const std::scoped_lock lock(entry.compiling);
  if (entry.pipeline == VK_NULL_HANDLE) {
    entry.pipeline = compile(key);
    ++compiled_;
  }
  return entry.pipeline;
}

std::shared_ptr<const spirv::InspectedModule> PipelineStore::intern(std::span<const uint32_t> words) {
  const std::scoped_lock lock(mutex_);
  const auto [first, last] = custom_modules_.equal_range(words.size());
  for (auto known = first; known != last; ++known) {
    if (std::ranges::equal(known->second->words, words)) return known->second;
  }
  return custom_modules_
      .emplace(words.size(), std::make_shared<spirv::InspectedModule>(spirv::inspect(words)))
      ->second;
}

bool PipelineStore::has(const PipelineKey& key) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return false;
  const std::unique_lock idle(found->second.compiling, std::try_to_lock);
  return idle && found->second.pipeline != VK_NULL_HANDLE;
}

VkPipeline PipelineStore::compile(const PipelineKey& key) const {
  const std::vector<uint32_t> spirv = final_spirv(key, quirks_);
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = spirv.size() * sizeof(uint32_t),
                                        .pCode = spirv.data()};
  const auto shader = ANYGEMM_CREATE(entry_points_, device_, ShaderModule, source);

  constexpr uint32_t kWord = sizeof(uint32_t);
  std::vector<VkSpecializationMapEntry> map;
  map.reserve(key.constants.size());
  for (uint32_t id = 0; id < key.constants.size(); ++id) {
    map.push_back({.constantID = id, .offset = id * kWord, .size = kWord});
  }
  const VkSpecializationInfo constants{.mapEntryCount = static_cast<uint32_t>(map.size()),
                                       .pMapEntries = map.data(),
                                       .dataSize = key.constants.size() * kWord,
                                       .pData = key.constants.data()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = key.required_subgroup_size};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .module = shader.get(),
                                             .pName = "main",
                                             .pSpecializationInfo = &constants},
                                   .layout = layout_.get()};
  if (key.required_subgroup_size != 0) info.stage.pNext = &subgroup;
  if (key.full_subgroups) info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  if (capture_statistics_) info.flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR;

  VkPipeline pipeline = VK_NULL_HANDLE;
  const VkResult result =
      ANYGEMM_FIND(entry_points_, vkCreateComputePipelines)(device_, cache_, 1, &info, nullptr, &pipeline);
  if (result != VK_SUCCESS) throw error_from(result, "vkCreateComputePipelines for " + key.module);
  return pipeline;
}

std::vector<Statistic> PipelineStore::statistics(VkPipeline pipeline) const {
  // A compute pipeline has one stage, and so its first executable is the kernel.
  const VkPipelineExecutableInfoKHR executable{.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR,
                                               .pipeline = pipeline};
  using Item = VkPipelineExecutableStatisticKHR;
  const auto list = ANYGEMM_FIND(entry_points_, vkGetPipelineExecutableStatisticsKHR);
  const auto items =
      enumerate<Item>("vkGetPipelineExecutableStatisticsKHR",
                      [&](uint32_t* count, Item* into) { return list(device_, &executable, count, into); },
                      {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
  std::vector<Statistic> statistics;
  statistics.reserve(items.size());
  for (const Item& item : items) {
    statistics.push_back({.name = static_cast<const char*>(item.name), .value = value_of(item)});
  }
  return statistics;
}

}  // namespace anygemm::host
