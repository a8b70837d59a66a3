// A caller's own kernels, through the C API.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fstream>
#include <nlohmann/json.hpp>

#include "host/embedded/pipeline_store.h"
#include "host/spirv/module_store.h"
#include "tests/api/fixture.h"
#include "tests/plan/spirv_tools.h"
#include "tests/runtime/helpers.h"
#include "tests/support/device.h"

namespace anygemm::spirv {
ModuleStore api_test_modules();
}

namespace anygemm::test {
namespace {

constexpr uint32_t kWorkgroupSize = 8;
constexpr uint32_t kRounds = 3;
constexpr uint32_t kItems = 1000;

std::vector<uint32_t> module_named(std::string_view name) {
  return spirv::find_module(spirv::api_test_modules(), name).unpack();
}

// items.comp, on rows that start as zeros.
struct Items {
  explicit Items(Device& on) : device(on), rows(on.allocate(sizeof(uint32_t) * kWorkgroupSize * kItems)) {
    const std::vector<uint32_t> zeros(size_t{kWorkgroupSize} * kItems);
    device.upload(rows, 0, zeros.data(), zeros.size() * sizeof(uint32_t));
    arguments.rows = rows.span().address;
  }

  [[nodiscard]] anygemm_kernel kernel() const {
    anygemm_kernel result = anygemm_kernel_init("items", module.data(), module.size() * sizeof(uint32_t));
    result.constants = constants.data();
    result.constant_count = static_cast<uint32_t>(constants.size());
    result.argument_bytes = sizeof arguments;
    result.items = kItems;
    result.seconds = 1e-3;
    result.item_iterations = kRounds;
    return result;
  }

  [[nodiscard]] anygemm_operands operands() const {
    anygemm_operands result = anygemm_operands_init();
    result.arguments = &arguments;
    result.argument_bytes = sizeof arguments;
    return result;
  }

  [[nodiscard]] bool ran(uint32_t times) const {
    std::vector<uint32_t> found(size_t{kWorkgroupSize} * kItems);
    device.download(rows, 0, found.data(), found.size() * sizeof(uint32_t));
    for (uint32_t index = 0; index < found.size(); ++index) {
      uint32_t value = index;
      for (uint32_t turn = 0; turn < kRounds; ++turn) {
        value = (value * arguments.factor) + 1;
        if (constants[2] != 0) break;
        value ^= turn;
      }
      if (found[index] != times * value) return false;
    }
    return true;
  }

  Device& device;
  Buffer rows;
  std::vector<uint32_t> module = module_named("items");
  std::array<uint32_t, 3> constants{kWorkgroupSize, kRounds, 0};
  struct {
    uint64_t rows = 0;
    uint32_t factor = 37;
    uint32_t padding = 0;
  } arguments;
};

TEST_CASE_METHOD(ApiFixture, "a kernel plan runs each item once, however it is cut",
                 "[device][api][subgroups]") {
  Items items(device);
  // Any value but zero is true. Optimising puts phis in the loops' headers, where glslang has none.
  items.constants[2] = GENERATE(0U, 2U);
  if (GENERATE(false, true)) items.module = module_named("items_optimised");
  anygemm_kernel kernel = items.kernel();

  device.enqueue(device.kernel_plan(kernel), items.operands());
  CHECK(items.ran(1));

  anygemm_plan_options options = anygemm_plan_options_init();
  options.slice_seconds = kernel.seconds / 4;
  options.load_percent = 50;
  kernel.workgroups_per_unit = 1;
  const Plan sliced(device.context(), kernel, options);
  const anygemm_plan_info info = sliced.info();
  CHECK(std::string(info.kernel) == "items");
  CHECK(info.workspace_bytes == 0);
  CHECK(info.slice_count >= 8);
  CHECK(info.marks <= info.slice_count * shader_facts(device.context()).compute_units);
  for (uint64_t slice = 0; slice < info.slice_count; ++slice) {
    CHECK(sliced.slice_info(slice).estimated_seconds <= options.slice_seconds);
    device.submit_paced(
        "slices", [&](anygemm_recording* recording) { sliced.add_slice(recording, slice, items.operands()); },
        0);
  }
  CHECK(items.ran(2));

  // The device cuts this one, and cuts the rest again when it proves quick.
  kernel.seconds = 1;
  device.enqueue(device.kernel_plan(kernel), items.operands());
  CHECK(items.ran(3));

  kernel.items = 0;
  CHECK(device.kernel_plan(kernel).info().slice_count == 0);
}

TEST_CASE("a custom kernel keeps to a driver's loop limit", "[api]") {
  host::DeviceFacts facts;
  facts.driver_id = VK_DRIVER_ID_MESA_LLVMPIPE;
  const uint64_t limit = host::quirks_for(facts).max_loop_iterations;
  host::CustomKernel kernel{.name = "long",
                            .constants = {8},
                            .items = 5000,
                            .item_iterations = limit / 4,
                            .workgroups_per_unit = 1};
  uint32_t next = 0;
  for (const host::Dispatch& dispatch : host::make_custom_plan(kernel, facts).dispatches) {
    CHECK(dispatch.push[2] == next);
    next = dispatch.push[3];
    CHECK(next - dispatch.push[2] <= 3 * dispatch.workgroups);
  }
  CHECK(next == kernel.items);
  kernel.item_iterations = limit;
  check_fails([&] { host::make_custom_plan(kernel, facts); }, host::Failure::unsupported, "item_iterations");
}

TEST_CASE("a caller's module is pruned and worked round, and stays valid", "[api][spirv-val]") {
  const std::vector<uint32_t> words = module_named(GENERATE("items", "items_optimised"));
  host::PipelineKey key{.custom_module = std::make_shared<spirv::InspectedModule>(spirv::inspect(words))};
  const auto compiled = [&](uint32_t stops_early, const host::Quirks& quirks) {
    key.constants = {kWorkgroupSize, kRounds, stops_early};
    const std::vector<uint32_t> result = host::final_spirv(key, quirks);
    CHECK(passes_spirv_val(result));
    return result.size();
  };
  CHECK(compiled(1, {}) < words.size());
  CHECK(compiled(0, {.adds_word_pairs = true}) > compiled(0, {}));
}

// No driver sees these. Under the sanitizers, this shows that nothing is read past the module's end.
TEST_CASE("a damaged module is refused or rewritten, with no other exception", "[api]") {
  const std::vector<uint32_t> whole = module_named("items_optimised");
  size_t refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    for (const uint32_t damage : {0x1U, 0x10000U, 0x8000U}) {
      std::vector<uint32_t> words = whole;
      words[at] ^= damage;
      try {
        const host::PipelineKey key{
            .custom_module = std::make_shared<spirv::InspectedModule>(spirv::inspect(words)),
            .constants = {kWorkgroupSize, kRounds, 1}};
        host::final_spirv(key, {.keep_loops_rolled = true, .adds_word_pairs = true});
      } catch (const host::Error& error) {
        CHECK(error.failure() == host::Failure::invalid_argument);
        ++refused;
      }
    }
  }
  CHECK(refused > 0);
}

TEST_CASE_METHOD(ApiFixture, "a bad kernel is refused by the field at fault", "[device][api]") {
  Items items(device);
  anygemm_kernel kernel = items.kernel();
  const auto refuses = [&](const std::string& words, anygemm_status expected = ANYGEMM_INVALID_ARGUMENT) {
    anygemm_plan* plan = nullptr;
    check_refusal(anygemm_create_kernel_plan(device.context(), &kernel, nullptr, &plan, &error), words,
                  expected);
    CHECK(plan == nullptr);
    kernel = items.kernel();
  };
  kernel.name = nullptr;
  refuses("kernel.name");
  kernel.spirv_bytes -= 1;
  refuses("multiple of 4");
  kernel.constant_count = 0;
  refuses("workgroup size");
  kernel.argument_bytes = ANYGEMM_MAX_ARGUMENT_BYTES + 1;
  refuses("argument_bytes");
  kernel.items = uint64_t{1} << 32U;
  refuses("kernel.items");
  kernel.seconds = -1;
  refuses("kernel.seconds");
  for (size_t words = 0; words < items.module.size(); ++words) {
    kernel.spirv_bytes = words * sizeof(uint32_t);
    if (words != 0 && items.module[words - 1] == 0x10038) continue;  // The end of a function.
    refuses("spirv ");
  }

  const std::vector<uint32_t> with_descriptor = module_named("items_with_descriptor");
  kernel = items.kernel();
  kernel.spirv = with_descriptor.data();
  kernel.spirv_bytes = with_descriptor.size() * sizeof(uint32_t);
  refuses("descriptor");

  const Plan plan = device.kernel_plan(kernel);
  anygemm_operands operands = items.operands();
  operands.argument_bytes -= 4;
  check_refusal(anygemm_enqueue(device.get(), plan.get(), &operands, &error), "the plan takes 16");
  CHECK(items.ran(0));

  items.constants[0] = shader_facts(device.context()).max_invocations + 1;
  refuses("this device allows", ANYGEMM_UNSUPPORTED);
  if (has(Feature::float64)) return;
  items.constants[0] = kWorkgroupSize;
  items.module = module_named("items_f64");
  kernel = items.kernel();
  refuses("shaderFloat64", ANYGEMM_UNSUPPORTED);
}

TEST_CASE("a trace shows added slices, and one event for each run of a label", "[device][api]") {
  const ScratchFolder folder;
  const std::string path = (folder.path() / "trace.json").string();
  {
    anygemm_device_options options = anygemm_device_options_init();
    options.trace_file = path.c_str();
    ApiFixture traced(options);
    Items items(traced.device);
    const Plan plan = traced.device.kernel_plan(items.kernel());
    REQUIRE(plan.info().slice_count == 1);
    const auto record = [&](anygemm_recording* recording) {
      for (const char* label : {"first", "first", "second", static_cast<const char*>(nullptr)})
        plan.add_slice(recording, 0, items.operands(), label);
    };
    traced.device.submit_paced("labelled", record, 0);
  }

  std::map<std::string, std::vector<std::string>> names;
  const nlohmann::json trace = nlohmann::json::parse(std::ifstream(path));
  for (const nlohmann::json& event : trace.at("traceEvents"))
    names[event.value("cat", "")].push_back(event.at("name"));
  CHECK(names["kernel"] == std::vector<std::string>(4, "items"));
  CHECK(names["label"] == std::vector<std::string>{"first", "second"});
}

}  // namespace
}  // namespace anygemm::test
