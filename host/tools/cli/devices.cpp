#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <nlohmann/json.hpp>
#include <vector>

#include "host/core/error.h"
#include "host/device/choice.h"
#include "host/device/facts_json.h"
#include "host/device/quirks.h"
#include "host/managed/listing.h"
#include "host/ops/gemm/planner.h"
#include "host/tools/cli/commands.h"
#include "host/tools/common/report.h"

// `anygemm devices`: lists each device's limits, and the kernels that it gets for some typical GEMMs.

namespace anygemm::host {
namespace {

struct TypicalGemm {
  Type type;
  std::array<uint64_t, 3> sizes;
};

constexpr std::array<TypicalGemm, 7> kTypicalGemms{{{Type::f32, {4096, 4096, 4096}},
                                                    {Type::f16, {4096, 4096, 4096}},
                                                    {Type::bf16, {4096, 4096, 4096}},
                                                    {Type::f64, {4096, 4096, 4096}},
                                                    {Type::f16, {256, 256, 256}},
                                                    {Type::f16, {4096, 32, 14336}},
                                                    {Type::f16, {4096, 1, 14336}}}};

struct Assignment {
  Problem problem;
  std::string kernel;
  std::string unsupported;
};

std::vector<Assignment> assignments(const DeviceListing& device) {
  std::vector<Assignment> all;
  if (!device.unusable.empty()) return all;
  for (const auto& [type, sizes] : kTypicalGemms) {
    Assignment& one = all.emplace_back();
    one.problem = {.m = sizes[0],
                   .n = sizes[1],
                   .k = sizes[2],
                   .a = {.type = type},
                   .b = {.type = type},
                   .d = {.type = type == Type::f64 ? Type::f64 : Type::f32}};
    try {
      one.kernel = make_plan(one.problem, device.facts).kernel;
    } catch (const Error& error) {
      one.unsupported = error.what();
    }
  }
  return all;
}

// With the patch level, which the function of this name in calls.h leaves out.
std::string version_text(uint32_t version) {
  return fmt::format("{}.{}.{}", VK_API_VERSION_MAJOR(version), VK_API_VERSION_MINOR(version),
                     VK_API_VERSION_PATCH(version));
}

Json device_json(const DeviceListing& device) {
  Json kernels = Json::array();
  for (const Assignment& one : assignments(device)) {
    kernels.push_back({{"problem", problem_json(one.problem)},
                       {"kernel", text_or_null(one.kernel)},
                       {"unsupported", text_or_null(one.unsupported)}});
  }
  return {{"index", device.index},
          {"name", device.facts.name},
          {"driver", device.driver_name},
          {"vulkan_version", version_text(device.api_version)},
          {"memory_bytes", device.memory_bytes},
          {"unusable", text_or_null(device.unusable)},
          {"facts", facts_to_json(device.facts)},
          {"quirks", quirks_for(device.facts).reasons},
          {"kernels", kernels}};
}

void print_device(const DeviceListing& device) {
  constexpr int kIndent = 3;
  const auto field = [](std::string_view label, std::string_view value) {
    print_field(label, value, kIndent);
  };
  const DeviceFacts& facts = device.facts;
  fmt::print("{}: {} ({})\n", device.index, facts.name, facts_to_json(facts).at("kind").get<std::string>());
  field("driver", fmt::format("{} {}, Vulkan {}", device.driver_name, facts.driver_info,
                              version_text(device.api_version)));
  if (!device.unusable.empty()) {
    field("unusable", device.unusable);
    return;
  }
  field("memory", fmt::format("{}, up to {} in one buffer", bytes_text(device.memory_bytes),
                              bytes_text(facts.max_allocation_bytes)));
  field("workgroups",
        fmt::format("{} invocations, {} of shared memory, up to {} in a dispatch", facts.max_invocations,
                    bytes_text(facts.shared_memory_bytes), facts.max_workgroups));
  field("subgroup size", facts.min_subgroup_size == facts.max_subgroup_size
                             ? std::to_string(facts.subgroup_size)
                             : fmt::format("{} ({} to {})", facts.subgroup_size, facts.min_subgroup_size,
                                           facts.max_subgroup_size));
  if (facts.compute_units != 0) field("compute units", std::to_string(facts.compute_units));
  field("f64", facts.float64 ? "yes" : "no");

  field("matrix units", mma_shapes_text(facts));
  std::vector<std::string_view> dots;
  if (facts.int8_dot_product) dots.emplace_back("int8");
  if (facts.f16_dot_product) dots.emplace_back("f16");
  field("dot products", dots.empty() ? "none" : fmt::format("{}", fmt::join(dots, ", ")));
  for (const std::string_view reason : quirks_for(facts).reasons) field("quirk", reason);

  std::string_view label = "kernels";
  for (const Assignment& one : assignments(device)) {
    const Problem& problem = one.problem;
    field(label, fmt::format("{:<5}{:<16}{}", info(problem.a.type).name,
                             fmt::format("{}x{}x{}", problem.m, problem.n, problem.k),
                             one.kernel.empty() ? "unsupported" : one.kernel));
    label = "";
  }
}

std::vector<DeviceListing> selected_devices(const std::string& selector) {
  if (selector == kReferenceDevice) return {};
  std::vector<DeviceListing> devices = list_devices(instance_options());
  if (selector.empty() && !devices.empty()) return devices;
  std::vector<DeviceFacts> facts;
  facts.reserve(devices.size());
  for (const DeviceListing& device : devices) facts.push_back(device.facts);
  return {devices.at(choose_device(facts, selector))};
}

}  // namespace

ExitStatus run_devices(const CommonOptions& common) {
  const std::vector<DeviceListing> devices = selected_devices(common.device);
  if (common.json) {
    Json list = Json::array();
    for (const DeviceListing& device : devices) list.push_back(device_json(device));
    print_json({{"devices", list}});
    return ExitStatus::done;
  }
  for (const DeviceListing& device : devices) {
    if (&device != &devices.front()) fmt::print("\n");
    print_device(device);
  }
  if (common.device == kReferenceDevice)
    fmt::print("{}: the f64 reference, which needs no Vulkan\n", kReferenceDevice);
  return ExitStatus::done;
}

}  // namespace anygemm::host
