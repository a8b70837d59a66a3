// A Vulkan layer that gives a device the f16 dot product of VK_VALVE_shader_mixed_float_dot_product, which no
// software driver has. It rewrites that instruction as plain f32 arithmetic.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string>
#include <vector>

#include "host/spirv/instructions.h"
#include "host/tools/layer/vulkan_layer.h"

namespace anygemm::layer {
namespace {

using spirv::Instruction;
using spirv::Op;
using Features = VkPhysicalDeviceShaderMixedFloatDotProductFeaturesVALVE;

constexpr auto kFeatures = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_MIXED_FLOAT_DOT_PRODUCT_FEATURES_VALVE;
constexpr uint32_t kCapability = 6912;
constexpr auto kMixedDot = static_cast<Op>(6916);
constexpr auto kConvert = static_cast<Op>(115);
constexpr auto kAdd = static_cast<Op>(129);
constexpr auto kDot = static_cast<Op>(148);

// The library would answer an error by choosing another kernel, and the test would pass.
[[noreturn]] void fail(const char* why) {
  std::fprintf(stderr, "VK_LAYER_ANYGEMM_dot2: %s\n", why);
  std::abort();
}

std::vector<uint32_t> with_plain_dots(std::span<const uint32_t> module) {
  const std::vector<Instruction> all = spirv::instructions_of(module);
  std::vector<uint32_t> words(module.begin(), module.begin() + spirv::kHeaderWords);
  const auto emit = [&](Op op, std::initializer_list<uint32_t> operands) {
    words.push_back(spirv::first_word(op, operands.size()));
    words.insert(words.end(), operands);
  };
  for (const Instruction& one : all) {
    if (one.op() == Op::capability && one[0] == kCapability) continue;
    if (one.op() == Op::extension && one.text(0) == "SPV_VALVE_mixed_float_dot_product") continue;
    if (one.op() != kMixedDot) {
      words.insert(words.end(), one.words.begin(), one.words.end());
      continue;
    }
    const auto pair = std::ranges::find_if(all, [&](const Instruction& type) {
      return type.op() == Op::type_vector && type[1] == one[0] && type[2] == 2;
    });
    if (pair == all.end()) fail("a module does not declare vec2");
    const uint32_t first = words[spirv::kIdBoundWord];
    words[spirv::kIdBoundWord] += 3;
    emit(kConvert, {(*pair)[0], first, one[2]});
    emit(kConvert, {(*pair)[0], first + 1, one[3]});
    emit(kDot, {one[0], first + 2, first, first + 1});
    emit(kAdd, {one[0], one[1], first + 2, one[4]});
  }
  return words;
}

VKAPI_ATTR VkResult VKAPI_CALL list_extensions(VkPhysicalDevice device, const char* layer, uint32_t* count,
                                               VkExtensionProperties* extensions) {
  const auto list = next_of(device).list_extensions;
  if (layer != nullptr) return list(device, layer, count, extensions);
  uint32_t below = 0;
  list(device, nullptr, &below, nullptr);
  std::vector<VkExtensionProperties> all(below + 1,
                                         {VK_VALVE_SHADER_MIXED_FLOAT_DOT_PRODUCT_EXTENSION_NAME, 1});
  list(device, nullptr, &below, all.data());
  *count = extensions != nullptr ? std::min(*count, below + 1) : below + 1;
  if (extensions != nullptr) std::copy_n(all.begin(), *count, extensions);
  return *count <= below ? VK_INCOMPLETE : VK_SUCCESS;
}

VKAPI_ATTR void VKAPI_CALL get_features2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* features) {
  next_of(device).get_features2(device, features);
  if (auto* own = find_in_chain<Features>(features->pNext, kFeatures))
    own->shaderMixedFloatDotProductFloat16AccFloat32 = VK_TRUE;
}

// The driver would refuse a feature that it lacks. The loader drops the extension's name.
VKAPI_ATTR VkResult VKAPI_CALL create_plain_device(VkPhysicalDevice physical_device,
                                                   const VkDeviceCreateInfo* info,
                                                   const VkAllocationCallbacks* allocator, VkDevice* device) {
  auto* own = find_in_chain<Features>(info->pNext, kFeatures);
  if (own == nullptr || own->shaderMixedFloatDotProductFloat16AccFloat32 == VK_FALSE)
    fail("the device is created without the f16 dot product");
  own->shaderMixedFloatDotProductFloat16AccFloat32 = VK_FALSE;
  const VkResult result = create_device(physical_device, info, allocator, device);
  own->shaderMixedFloatDotProductFloat16AccFloat32 = VK_TRUE;
  return result;
}

VKAPI_ATTR VkResult VKAPI_CALL create_module(VkDevice device, const VkShaderModuleCreateInfo* given,
                                             const VkAllocationCallbacks* allocator, VkShaderModule* module) {
  const std::vector<uint32_t> words = with_plain_dots({given->pCode, given->codeSize / sizeof(uint32_t)});
  VkShaderModuleCreateInfo info = *given;
  info.pCode = words.data();
  info.codeSize = words.size() * sizeof(uint32_t);
  return DEVICE_CALL(device, vkCreateShaderModule)(device, &info, allocator, module);
}

}  // namespace

PFN_vkVoidFunction instance_hook(std::string_view name) {
  if (name == "vkEnumerateDeviceExtensionProperties") return erased(list_extensions);
  if (name == "vkGetPhysicalDeviceFeatures2") return erased(get_features2);
  return name == "vkCreateDevice" ? erased(create_plain_device) : nullptr;
}

PFN_vkVoidFunction device_hook(std::string_view name) {
  return name == "vkCreateShaderModule" ? erased(create_module) : nullptr;
}

}  // namespace anygemm::layer
