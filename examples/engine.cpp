// An engine that owns its Vulkan device records a GEMM into its own command buffer.
// The four numbered steps are all that concerns anygemm; the rest stands in for the engine.
#include <volk.h>

#include <algorithm>
#include <anygemm.hpp>
#include <array>
#include <iostream>
#include <span>
#include <string>

namespace {

constexpr uint32_t kSize = 64;
constexpr size_t kElements = size_t{kSize} * kSize;
constexpr uint64_t kMatrixBytes = kElements * sizeof(float);

void check(VkResult result) {
  if (result < VK_SUCCESS) throw std::runtime_error("Vulkan error " + std::to_string(result));
}

uint32_t compute_family(VkPhysicalDevice gpu) {
  std::array<VkQueueFamilyProperties, 16> families{};
  auto count = static_cast<uint32_t>(families.size());
  vkGetPhysicalDeviceQueueFamilyProperties(gpu, &count, families.data());
  for (uint32_t index = 0; index < count; ++index) {
    if ((families.at(index).queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) return index;
  }
  throw std::runtime_error("the device has no compute queue");
}

// Mapped memory keeps the example short. Real weights belong in device-local memory.
struct MappedBuffer {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  VkDeviceAddress address = 0;
  void* data = nullptr;
};

MappedBuffer create_buffer(VkPhysicalDevice gpu, VkDevice device, VkDeviceSize bytes) {
  MappedBuffer made;
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  check(vkCreateBuffer(device, &info, nullptr, &made.buffer));

  VkMemoryRequirements needs{};
  VkPhysicalDeviceMemoryProperties kinds{};
  vkGetBufferMemoryRequirements(device, made.buffer, &needs);
  vkGetPhysicalDeviceMemoryProperties(gpu, &kinds);
  const VkMemoryPropertyFlags mapped =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  uint32_t kind = 0;  // Vulkan promises that there is one.
  while ((needs.memoryTypeBits >> kind & 1) == 0 ||
         (kinds.memoryTypes[kind].propertyFlags & mapped) != mapped) {
    ++kind;
  }
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                        .pNext = &flags,
                                        .allocationSize = needs.size,
                                        .memoryTypeIndex = kind};
  check(vkAllocateMemory(device, &allocation, nullptr, &made.memory));
  check(vkBindBufferMemory(device, made.buffer, made.memory, 0));
  check(vkMapMemory(device, made.memory, 0, VK_WHOLE_SIZE, 0, &made.data));
  const VkBufferDeviceAddressInfo address{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                          .buffer = made.buffer};
  made.address = vkGetBufferDeviceAddress(device, &address);
  return made;
}

template <typename Recorder>
void run_commands(VkDevice device, uint32_t family, const Recorder& record) {
  VkCommandPool pool = VK_NULL_HANDLE;
  const VkCommandPoolCreateInfo pool_info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                          .queueFamilyIndex = family};
  check(vkCreateCommandPool(device, &pool_info, nullptr, &pool));
  VkCommandBuffer commands = VK_NULL_HANDLE;
  const VkCommandBufferAllocateInfo allocation{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1};
  check(vkAllocateCommandBuffers(device, &allocation, &commands));
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  check(vkBeginCommandBuffer(commands, &begin));
  record(commands);
  check(vkEndCommandBuffer(commands));

  VkQueue queue = VK_NULL_HANDLE;
  vkGetDeviceQueue(device, family, 0, &queue);
  const VkSubmitInfo submission{
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
  check(vkQueueSubmit(queue, 1, &submission, VK_NULL_HANDLE));
  check(vkQueueWaitIdle(queue));
  vkDestroyCommandPool(device, pool, nullptr);
}

size_t count_wrong(std::span<const float> a, std::span<const float> b, std::span<const float> d) {
  size_t wrong = 0;
  for (size_t i = 0; i < kElements; ++i) {
    float sum = 0;
    for (size_t k = 0; k < kSize; ++k) sum += a[i / kSize * kSize + k] * b[k * kSize + i % kSize];
    if (d[i] != std::max(sum, 0.0F)) ++wrong;
  }
  return wrong;
}

size_t multiply(const anygemm_vulkan& vulkan, uint32_t family) {
  // 2. Make a context, once.
  const anygemm::Context context(vulkan);

  // 3. Plan each GEMM, and give it the workspace that it asks for.
  anygemm_problem problem = anygemm_problem_init(ANYGEMM_F32, kSize, kSize, kSize);
  problem.activation = ANYGEMM_ACTIVATION_RELU;
  const anygemm::Plan plan = context.plan(problem);
  const anygemm_plan_info info = plan.info();

  const MappedBuffer memory =
      create_buffer(vulkan.physical_device, vulkan.device, 3 * kMatrixBytes + info.workspace_bytes);
  const std::span matrices(static_cast<float*>(memory.data), 3 * kElements);
  for (size_t i = 0; i < matrices.size(); ++i) matrices[i] = static_cast<float>(i * i % 7) - 2;

  anygemm_operands operands = anygemm_operands_init();
  operands.a = {memory.address, kMatrixBytes};
  operands.b = {memory.address + kMatrixBytes, kMatrixBytes};
  operands.d = {memory.address + 2 * kMatrixBytes, kMatrixBytes};
  operands.workspace = {memory.address + 3 * kMatrixBytes, info.workspace_bytes};

  run_commands(vulkan.device, family, [&](VkCommandBuffer commands) {
    // 4. Record. The barriers around a GEMM are the engine's; submitting is one for the host's writes.
    plan.record(commands, operands);
    const VkMemoryBarrier to_host{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                  .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT,
                                  .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &to_host, 0, nullptr, 0, nullptr);
  });

  const size_t wrong = count_wrong(matrices.first(kElements), matrices.subspan(kElements, kElements),
                                   matrices.last(kElements));
  std::cout << info.kernel << ": " << wrong << " of " << kElements << " elements are wrong\n";
  vkDestroyBuffer(vulkan.device, memory.buffer, nullptr);
  vkFreeMemory(vulkan.device, memory.memory, nullptr);
  return wrong;
}

size_t run_engine() {
  check(volkInitialize());
  anygemm_vulkan vulkan = anygemm_vulkan_init();
  vulkan.api_version = VK_API_VERSION_1_2;
  vulkan.get_instance_proc_addr = vkGetInstanceProcAddr;
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .apiVersion = vulkan.api_version};
  const VkInstanceCreateInfo instance_info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                           .pApplicationInfo = &application};
  check(vkCreateInstance(&instance_info, nullptr, &vulkan.instance));
  volkLoadInstance(vulkan.instance);
  uint32_t gpu_count = 1;
  check(vkEnumeratePhysicalDevices(vulkan.instance, &gpu_count, &vulkan.physical_device));

  // 1. Before making the device, add the extensions and features that anygemm can use.
  anygemm::Requirements requirements(vulkan);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = compute_family(vulkan.physical_device),
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
  VkDeviceCreateInfo device_info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                 .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queue_info};
  requirements.merge_into(device_info);
  check(vkCreateDevice(vulkan.physical_device, &device_info, nullptr, &vulkan.device));
  vulkan.device_create_info = &device_info;

  const size_t wrong = multiply(vulkan, queue_info.queueFamilyIndex);
  vkDestroyDevice(vulkan.device, nullptr);
  vkDestroyInstance(vulkan.instance, nullptr);
  return wrong;
}

}  // namespace

int main() {
  try {
    return run_engine() == 0 ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
