// Fails the first Vulkan call of a device's life, then the second, and so on. The driver below the shim is a
// software one, and stays healthy. The shim counts objects, at a fraction of the validation layers' cost.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "host/managed/streaming/host_gemm.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {
namespace {

using namespace host;

// Their names start so, and they return no VkResult.
bool cannot_fail(std::string_view name) {
  const auto starts = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{
          "vkCmd", "vkDestroy", "vkFreeMemory", "vkUnmapMemory", "vkGetDeviceProcAddr", "vkGetDeviceQueue",
          "vkGetBufferDeviceAddress", "vkGetBufferMemoryRequirements", "vkGetImageMemoryRequirements",
          "vkGetPhysicalDeviceFeatures", "vkGetPhysicalDeviceMemoryProperties",
          "vkGetPhysicalDeviceProperties", "vkGetPhysicalDeviceQueueFamilyProperties"},
      starts);
}

class FaultInjector {
 public:
  explicit FaultInjector(VkResult fault) : fault_(fault) {
#define ANYGEMM_INJECT(name)                                          \
  hooked_.emplace(#name);                                             \
  ANYGEMM_REPLACE(shim_, name, [this](auto real, auto... arguments) { \
    return fails(#name) ? fault_ : real(arguments...);                \
  })
#define ANYGEMM_INJECT_AND_COUNT(create, destroy)                         \
  hooked_.emplace(#create);                                               \
  ANYGEMM_REPLACE(shim_, create, [this](auto real, auto... arguments) {   \
    const VkResult result = fails(#create) ? fault_ : real(arguments...); \
    if (result == VK_SUCCESS) ++live_objects_;                            \
    return result;                                                        \
  });                                                                     \
  ANYGEMM_REPLACE(shim_, destroy, [this](auto real, auto... arguments) {  \
    --live_objects_;                                                      \
    real(arguments...);                                                   \
  })
    ANYGEMM_INJECT_AND_COUNT(vkCreateInstance, vkDestroyInstance);
    ANYGEMM_INJECT_AND_COUNT(vkCreateDevice, vkDestroyDevice);
    ANYGEMM_INJECT_AND_COUNT(vkCreatePipelineCache, vkDestroyPipelineCache);
    ANYGEMM_INJECT_AND_COUNT(vkCreatePipelineLayout, vkDestroyPipelineLayout);
    ANYGEMM_INJECT_AND_COUNT(vkCreateShaderModule, vkDestroyShaderModule);
    ANYGEMM_INJECT_AND_COUNT(vkCreateComputePipelines, vkDestroyPipeline);
    ANYGEMM_INJECT_AND_COUNT(vkCreateCommandPool, vkDestroyCommandPool);
    ANYGEMM_INJECT_AND_COUNT(vkCreateFence, vkDestroyFence);
    ANYGEMM_INJECT_AND_COUNT(vkCreateQueryPool, vkDestroyQueryPool);
    ANYGEMM_INJECT_AND_COUNT(vkCreateBuffer, vkDestroyBuffer);
    ANYGEMM_INJECT_AND_COUNT(vkAllocateMemory, vkFreeMemory);
#undef ANYGEMM_INJECT_AND_COUNT
    ANYGEMM_INJECT(vkEnumerateInstanceVersion);
    ANYGEMM_INJECT(vkEnumerateInstanceExtensionProperties);
    ANYGEMM_INJECT(vkEnumeratePhysicalDevices);
    ANYGEMM_INJECT(vkEnumerateDeviceExtensionProperties);
    ANYGEMM_INJECT(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR);
    ANYGEMM_INJECT(vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV);
    ANYGEMM_INJECT(vkGetPipelineCacheData);
    ANYGEMM_INJECT(vkAllocateCommandBuffers);
    ANYGEMM_INJECT(vkBindBufferMemory);
    ANYGEMM_INJECT(vkMapMemory);
    ANYGEMM_INJECT(vkResetCommandPool);
    ANYGEMM_INJECT(vkBeginCommandBuffer);
    ANYGEMM_INJECT(vkEndCommandBuffer);
    ANYGEMM_INJECT(vkResetFences);
    ANYGEMM_INJECT(vkQueueSubmit);
    ANYGEMM_INJECT(vkGetQueryPoolResults);
    // The allocator looks these up, and has no use for them here.
    ANYGEMM_INJECT(vkBindBufferMemory2);
    ANYGEMM_INJECT(vkCreateImage);
    ANYGEMM_INJECT(vkBindImageMemory);
    ANYGEMM_INJECT(vkBindImageMemory2);
    ANYGEMM_INJECT(vkFlushMappedMemoryRanges);
    ANYGEMM_INJECT(vkInvalidateMappedMemoryRanges);
#undef ANYGEMM_INJECT
    // The work is always waited for, so that the calls do not depend on timing, and a lost device has
    // stopped.
    hooked_.emplace("vkWaitForFences");
    ANYGEMM_REPLACE(
        shim_, vkWaitForFences,
        [this](auto real, VkDevice on, uint32_t count, const VkFence* fences, VkBool32 all, uint64_t) {
          const VkResult result = real(on, count, fences, all, UINT64_MAX);
          return fails("vkWaitForFences") ? fault_ : result;
        });
  }

  void fail_call(int turn) {
    calls_left_ = turn;
    failed_call_.clear();
  }
  // Empty if the turn never came.
  [[nodiscard]] const std::string& failed_call() const { return failed_call_; }

  [[nodiscard]] int live_objects() const { return live_objects_; }

  void check_no_function_escaped() {
    for (const std::string& name : shim_.names_looked_up()) {
      CAPTURE(name);
      CHECK((cannot_fail(name) || hooked_.contains(name)));
    }
  }

 private:
  // Memory comes back. A device that is lost stays so.
  bool fails(const char* name) {
    if (calls_left_-- == 0) failed_call_ = name;
    return calls_left_ == -1 || (fault_ == VK_ERROR_DEVICE_LOST && !failed_call_.empty());
  }

  Shim shim_;
  VkResult fault_;
  std::set<std::string> hooked_;
  int live_objects_ = 0;
  int calls_left_ = -2;
  std::string failed_call_;
};

// Opens a device, self-tests a kernel, multiplies on host memory, and closes with work in flight.
class Life {
 public:
  Life() {
    require(Feature::software_driver);
    options_.self_test = options_.disk_cache = true;
    options_.instance.validation = Validation::off;
    options_.cache_directory = cache_.path();
    collect_warnings(options_, warnings_);
  }

  void check_every_turn(VkResult fault, Failure expected) {
    FaultInjector injector(fault);
    std::set<std::string> failed_calls;
    int errors = 0;
    for (int turn = 0; turn == 0 || !injector.failed_call().empty(); ++turn) {
      injector.fail_call(turn);
      const std::optional<Error> error = live(expected == Failure::out_of_memory);
      CAPTURE(turn, injector.failed_call(), error ? error->what() : "no error");
      // Some faults are not failures: the allocator and the host GEMM try again, and a cache is optional.
      // The allocator calls any failure to get memory a lack of it.
      const bool gets_memory =
          injector.failed_call() == "vkAllocateMemory" || injector.failed_call() == "vkMapMemory";
      if (error)
        CHECK((error->failure() == expected || (gets_memory && error->failure() == Failure::out_of_memory)));
      CHECK(std::ranges::none_of(warnings_, [](const std::string& text) {
        return text.find("hung") != std::string::npos || text.find("self-test") != std::string::npos;
      }));
      CHECK(injector.live_objects() == 0);
      errors += error ? 1 : 0;
      failed_calls.insert(injector.failed_call());
    }
    injector.check_no_function_escaped();
    CHECK(errors >= 80);
    for (const char* name :
         {"vkCreateInstance", "vkCreateComputePipelines", "vkAllocateMemory", "vkWaitForFences"})
      CHECK(failed_calls.contains(name));
  }

 private:
  std::optional<Error> live(bool stays_usable) {
    for (const auto& file : cache_.files()) std::filesystem::remove(file);
    std::optional<Device> opened;
    std::optional<Error> fault;
    try {
      multiply(opened.emplace(options_));
    } catch (const Error& error) {
      fault = error;
    }
    if (!opened) return fault;
    if (fault && stays_usable) multiply(*opened);
    try {
      opened->wait();
      CHECK(opened->counters().allocated_bytes == 0);
      opened->submit([](VkCommandBuffer) {}, 0);
    } catch (const Error& error) {
      fault = error;
    }
    return fault;
  }

  void multiply(Device& on) {
    std::vector<std::byte> output = case_.bytes(Operand::d);
    try {
      multiply_on_host_memory(on, case_.problem(), case_.host_operands(output), tiny_kernel());
    } catch (const Error&) {
      CHECK((output == case_.bytes(Operand::d)));
      throw;
    }
    CHECK(case_.verdict(output).passed);
  }

  ScratchFolder cache_;
  DeviceOptions options_ = Shim::options();
  std::vector<std::string> warnings_;
  Case case_{plain_problem(6, 5, 16)};
};

TEST_CASE_METHOD(Life, "running out of memory at any call is an error, and the device goes on",
                 "[.][every-call]") {
  check_every_turn(VK_ERROR_OUT_OF_DEVICE_MEMORY, Failure::out_of_memory);
}

TEST_CASE_METHOD(Life, "losing the device at any call is an error, and another can be opened",
                 "[.][every-call]") {
  check_every_turn(VK_ERROR_DEVICE_LOST, Failure::device_lost);
}

}  // namespace
}  // namespace anygemm::test
