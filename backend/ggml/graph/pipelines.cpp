#include "backend/ggml/graph/pipelines.h"

#include <vector>

#include "host/spirv/module_store.h"
#include "host/spirv/rewrites.h"

namespace anygemm::spirv {
ModuleStore ggml_modules();
}

namespace anygemm::plugin {
namespace {

bool offers_denorm_preserve(const Vulkan& vulkan) {
  VkPhysicalDeviceFloatControlsProperties floats{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                         .pNext = &floats};
  vulkan.instance_call<PFN_vkGetPhysicalDeviceProperties2>("vkGetPhysicalDeviceProperties2")(
      vulkan.physical_device, &properties);
  return floats.shaderDenormPreserveFloat16 != VK_FALSE;
}

}  // namespace

Pipelines::Pipelines(const Vulkan& vulkan, const anygemm_shader_facts& facts)
    : vulkan_(vulkan), facts_(facts), offers_denorm_preserve_(offers_denorm_preserve(vulkan)) {
  const VkPushConstantRange range{.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                  .size = kPushWords * sizeof(uint32_t)};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  check(vulkan.vkCreatePipelineLayout(vulkan.device, &info, nullptr, &layout_), "vkCreatePipelineLayout");
}

Pipelines::~Pipelines() {
  for (const auto& [kernel, pipeline] : pipelines_)
    vulkan_.vkDestroyPipeline(vulkan_.device, pipeline, nullptr);
  vulkan_.vkDestroyPipelineLayout(vulkan_.device, layout_, nullptr);
}

VkPipeline Pipelines::get(const Kernel& kernel) {
  VkPipeline& pipeline = pipelines_[kernel];
  if (pipeline == VK_NULL_HANDLE) pipeline = compile(kernel);
  return pipeline;
}

VkPipeline Pipelines::compile(const Kernel& kernel) const {
  constexpr uint32_t kWord = sizeof(uint32_t);
  std::vector<uint32_t> spirv = spirv::find_module(spirv::ggml_modules(), kernel.module).unpack();
  if (!offers_denorm_preserve_) spirv = spirv::without_float_control(spirv, spirv::kDenormPreserve);
  if (facts_.keep_loops_rolled != 0) spirv::keep_loops_rolled(spirv);

  std::vector<VkSpecializationMapEntry> entries;
  entries.reserve(kernel.constants.size());
  for (uint32_t id = 0; id < kernel.constants.size(); ++id) entries.push_back({id, id * kWord, kWord});
  const VkSpecializationInfo constants{static_cast<uint32_t>(entries.size()), entries.data(),
                                       sizeof kernel.constants, kernel.constants.data()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo subgroup{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = facts_.matrix_subgroup_size};
  VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                   .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                             .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                             .pName = "main",
                                             .pSpecializationInfo = &constants},
                                   .layout = layout_};
  if (kernel.uses_matrix_units) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    if (facts_.can_require_subgroup_size != 0) info.stage.pNext = &subgroup;
  }

  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = spirv.size() * kWord,
                                        .pCode = spirv.data()};
  check(vulkan_.vkCreateShaderModule(vulkan_.device, &source, nullptr, &info.stage.module),
        "vkCreateShaderModule");
  VkPipeline pipeline = VK_NULL_HANDLE;
  const VkResult result =
      vulkan_.vkCreateComputePipelines(vulkan_.device, vulkan_.pipeline_cache, 1, &info, nullptr, &pipeline);
  vulkan_.vkDestroyShaderModule(vulkan_.device, info.stage.module, nullptr);
  check(result, "vkCreateComputePipelines");
  return pipeline;
}

}  // namespace anygemm::plugin
