// Tests the C API's embedded layer: contexts, plans and recording into an engine's command buffers.
#include <catch2/catch_test_macros.hpp>
#include <deque>
#include <future>
#include <string>

#include "host/ops/tuning/table.h"
#include "tests/api/fixture.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

// A secondary command buffer in a pool of its own, as each of an engine's threads would have.
class EngineCommands {
 public:
  explicit EngineCommands(const anygemm_vulkan& vulkan) : vulkan_(vulkan) {
    const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                       .queueFamilyIndex = vulkan.queue_family};
    REQUIRE(function<PFN_vkCreateCommandPool>("vkCreateCommandPool")(vulkan.device, &pool, nullptr, &pool_) ==
            VK_SUCCESS);
    const VkCommandBufferAllocateInfo allocation{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                                 .commandPool = pool_,
                                                 .level = VK_COMMAND_BUFFER_LEVEL_SECONDARY,
                                                 .commandBufferCount = 1};
    REQUIRE(function<PFN_vkAllocateCommandBuffers>("vkAllocateCommandBuffers")(vulkan.device, &allocation,
                                                                               &commands_) == VK_SUCCESS);
    const VkCommandBufferInheritanceInfo nothing{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
    const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                         .flags = VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
                                         .pInheritanceInfo = &nothing};
    REQUIRE(function<PFN_vkBeginCommandBuffer>("vkBeginCommandBuffer")(commands_, &begin) == VK_SUCCESS);
  }
  EngineCommands(const EngineCommands&) = delete;
  EngineCommands& operator=(const EngineCommands&) = delete;
  ~EngineCommands() {
    function<PFN_vkDestroyCommandPool>("vkDestroyCommandPool")(vulkan_.device, pool_, nullptr);
  }

  [[nodiscard]] VkCommandBuffer get() const { return commands_; }
  void end() const {
    REQUIRE(function<PFN_vkEndCommandBuffer>("vkEndCommandBuffer")(commands_) == VK_SUCCESS);
  }
  void run(Device& device) const {
    const auto execute = function<PFN_vkCmdExecuteCommands>("vkCmdExecuteCommands");
    device.submit([&](VkCommandBuffer primary) { execute(primary, 1, &commands_); }, 0);
    device.wait();
  }

 private:
  template <typename Function>
  Function function(const char* name) const {
    return reinterpret_cast<Function>(vulkan_.get_instance_proc_addr(vulkan_.instance, name));
  }

  anygemm_vulkan vulkan_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;
};

// The managed device stands in for an engine's: the context knows it by its handles alone.
struct EmbeddedFixture : ApiFixture {
  anygemm_vulkan vulkan = device.vulkan();
  Context context{vulkan};
};

// The planner's own kernel for a problem, made to cut k in two so that it needs a workspace.
std::string split_kernel(const Context& context, const anygemm_problem& problem) {
  const Plan plan = context.plan(problem);
  const std::string name = plan.info().kernel;
  return name.substr(0, name.find('/')) + "/split2";
}

TEST_CASE_METHOD(EmbeddedFixture, "A context takes a tuning table as bytes", "[api][device]") {
  const std::string kernel = "scalar-u4x4x4-w4x2x1-r1x1x1-b1/split1";
  const Case test_case(plain_problem(24, 20, 16));
  const anygemm_problem problem = public_problem(test_case.problem());
  const auto chosen = [&] { return std::string(context.plan(problem).info().kernel); };
  const std::string untuned = chosen();
  const std::string table = host::format_tuning(
      {{{host::parse_shape(context.plan(problem).info().shape), {host::parse_kernel(kernel)}}}},
      test::device().facts());
  context.set_tuning(table.data(), table.size());
  CHECK(chosen() == kernel);
  const CaseInBuffers buffers(device, test_case);
  const Plan plan = context.plan(problem);
  device.submit([&](VkCommandBuffer commands) { plan.record(commands, buffers.operands); }, 0);
  buffers.check_result(test_case);

  check_refusal(anygemm_set_tuning(context.get(), table.data(), table.size() - 4, &error),
                "table is damaged");
  check_refusal(anygemm_set_tuning(context.get(), nullptr, 1, &error), "table is null");
  CHECK(chosen() == kernel);
  context.set_tuning(nullptr, 0);
  CHECK(chosen() != kernel);
  CHECK(untuned != kernel);
}

TEST_CASE_METHOD(EmbeddedFixture, "Requirements join an engine's own wishes", "[api][device]") {
  Requirements requirements(vulkan);
  const std::vector<const char*> features = requirements.features();
  CHECK(std::count(features.begin(), features.end(), std::string("bufferDeviceAddress")) == 1);

  VkPhysicalDeviceVulkan12Features own{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                       .imagelessFramebuffer = VK_TRUE};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .pNext = &own};
  requirements.merge_into(info);
  CHECK(own.imagelessFramebuffer == VK_TRUE);
  CHECK(own.bufferDeviceAddress == VK_TRUE);
  CHECK(info.enabledExtensionCount == requirements.extensions().size());
}

TEST_CASE_METHOD(EmbeddedFixture, "A context uses only what the engine enabled", "[api][device]") {
  VkPhysicalDeviceVulkan12Features least{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .pNext = &least};
  vulkan.device_create_info = &info;
  anygemm_context* refused = nullptr;
  check_refusal(anygemm_create_context(&vulkan, &refused, &error), "bufferDeviceAddress",
                ANYGEMM_UNSUPPORTED);

  least.bufferDeviceAddress = VK_TRUE;
  const Context baseline(vulkan);
  CHECK(baseline.capabilities() == 0);
  CHECK(shader_facts(baseline.get()).f16_matrix_shape[0] == 0);
  CHECK(shader_facts(baseline.get()).shared_memory_bytes == test::device().facts().shared_memory_bytes);
  const anygemm_problem f64 = anygemm_problem_init(ANYGEMM_F64, 4, 4, 4);
  anygemm_plan* plan = nullptr;
  check_refusal(anygemm_create_plan(baseline.get(), &f64, nullptr, &plan, &error), "shaderFloat64",
                ANYGEMM_UNSUPPORTED);
}

TEST_CASE_METHOD(EmbeddedFixture, "Recorded commands replay on new data", "[api][device]") {
  const Case first(plain_problem(21, 35, 4096), {.seed = 1});
  const Case second(first.problem(), {.seed = 2});
  const anygemm_problem problem = public_problem(first.problem());
  const std::string kernel = split_kernel(context, problem);
  anygemm_plan_options options = anygemm_plan_options_init();
  options.forced_kernel = kernel.c_str();
  const Plan plan = context.plan(problem, options);
  const anygemm_plan_info info = plan.info();
  CHECK(info.kernel == kernel);
  CHECK(info.a_bytes == 21 * 4096 * 4);
  CHECK(info.c_bytes == 0);
  REQUIRE(info.workspace_bytes > 0);

  CaseInBuffers uploaded(device, first, info.workspace_bytes);
  const EngineCommands commands(vulkan);
  anygemm_operands short_workspace = uploaded.operands;
  --short_workspace.workspace.bytes;
  check_refusal(anygemm_record(plan.get(), commands.get(), &short_workspace, &error),
                "workspace is too small");
  plan.record(commands.get(), uploaded.operands);
  commands.end();

  commands.run(device);
  uploaded.check_result(first);
  uploaded.upload(second);
  commands.run(device);
  uploaded.check_result(second);
}

TEST_CASE_METHOD(EmbeddedFixture, "A plan keeps to the least workspace, and no less will do",
                 "[api][device]") {
  const Case test_case(plain_problem(70, 40, 4096));
  const anygemm_problem problem = public_problem(test_case.problem());
  const std::string kernel = split_kernel(context, problem);
  anygemm_plan_options options = anygemm_plan_options_init();
  options.forced_kernel = kernel.c_str();
  options.workspace_limit = context.least_workspace(problem, options);
  const Plan plan = context.plan(problem, options);
  CHECK(plan.info().least_workspace_bytes == options.workspace_limit);
  CHECK(plan.info().workspace_bytes <= options.workspace_limit);
  const CaseInBuffers uploaded(device, test_case, options.workspace_limit);
  device.submit([&](VkCommandBuffer commands) { plan.record(commands, uploaded.operands); }, 0);
  uploaded.check_result(test_case);

  --options.workspace_limit;
  anygemm_plan* refused = nullptr;
  check_refusal(anygemm_create_plan(context.get(), &problem, &options, &refused, &error), "workspace_limit");
}

TEST_CASE_METHOD(EmbeddedFixture, "An avoided family is not planned", "[api][device]") {
  const anygemm_problem problem = anygemm_problem_init(ANYGEMM_F32, 64, 64, 64);
  const std::string chosen = context.plan(problem).info().kernel;
  const std::string family = chosen.substr(0, chosen.find('-'));
  const char* const avoided = family.c_str();
  anygemm_plan_options options = anygemm_plan_options_init();
  options.avoided_kernels = &avoided;
  options.avoided_kernel_count = 1;
  CHECK_FALSE(std::string(context.plan(problem, options).info().kernel).starts_with(family));
}

TEST_CASE_METHOD(EmbeddedFixture, "Eight threads plan and record at once", "[api][device]") {
  constexpr uint64_t kThreads = 8;
  const host::Problem shape = plain_problem(19, 23, 31);
  const anygemm_problem problem = public_problem(shape);
  const Plan shared = Context(vulkan).plan(problem);  // It outlives that context.
  std::deque<Case> cases;
  std::deque<CaseInBuffers> uploads;
  std::deque<EngineCommands> commands;
  for (uint64_t i = 0; i < kThreads; ++i) {
    uploads.emplace_back(device, cases.emplace_back(shape, CaseOptions{.seed = i}),
                         shared.info().workspace_bytes);
    commands.emplace_back(vulkan);
  }

  std::vector<std::future<void>> threads;
  threads.reserve(kThreads);
  for (uint64_t i = 0; i < kThreads; ++i) {
    threads.push_back(std::async(std::launch::async, [&, i] {
      const Plan own = context.plan(problem);
      (i % 2 == 0 ? own : shared).record(commands[i].get(), uploads[i].operands);
    }));
  }
  for (std::future<void>& thread : threads) thread.get();
  for (uint64_t i = 0; i < kThreads; ++i) {
    commands[i].end();
    commands[i].run(device);
    uploads[i].check_result(cases[i]);
  }
}

}  // namespace
}  // namespace anygemm::test
