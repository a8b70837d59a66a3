#include "host/spirv/inspection.h"

#include <algorithm>
#include <array>
#include <set>
#include <string>
#include <utility>

#include "host/spirv/instructions.h"

namespace anygemm::spirv {
namespace {

constexpr uint32_t kMagic = 0x07230203;
constexpr uint32_t kVersionOfVulkan12 = 0x00010500;
constexpr uint32_t kMostIds = 4194303;  // SPIR-V's universal limit.
constexpr uint32_t kComputeModel = 5;
constexpr uint32_t kDescriptorSetDecoration = 34;

// Ranges of the capabilities whose instructions prune() can tell apart by whether they have a result.
constexpr auto kPrunableCapabilities = std::to_array<std::pair<uint32_t, uint32_t>>({
    {0, 1},        // Matrix, Shader.
    {9, 11},       // Float16, Float64, Int64.
    {22, 22},      // Int16.
    {39, 39},      // Int8.
    {61, 68},      // Subgroup operations.
    {4433, 4435},  // 16-bit storage.
    {4448, 4450},  // 8-bit storage.
    {4464, 4468},  // Float controls.
    {5116, 5118},  // bfloat16.
    {5345, 5347},  // The Vulkan memory model, device addresses.
    {6016, 6019},  // Integer dot products.
    {6022, 6022},  // Cooperative matrices.
    {6912, 6912},  // f16 dot products.
});

void check_header(std::span<const uint32_t> module) {
  if (module.size() < kHeaderWords || module[0] != kMagic)
    refuse_module("does not start with SPIR-V's magic number, in this machine's byte order");
  if (module[1] > kVersionOfVulkan12) refuse_module("is newer than SPIR-V 1.5; compile it for Vulkan 1.2");
  if (module[kIdBoundWord] > kMostIds) refuse_module("has more ids than SPIR-V allows");
}

void check_entry_point(std::span<const Instruction> all) {
  const auto entry = std::ranges::find(all, Op::entry_point, &Instruction::op);
  if (std::ranges::count(all, Op::entry_point, &Instruction::op) != 1 || (*entry)[0] != kComputeModel ||
      entry->text(2) != "main") {
    refuse_module("must have one entry point: a compute shader named main");
  }
  const bool is_defined = std::ranges::any_of(all, [&](const Instruction& instruction) {
    return instruction.op() == Op::function && instruction[1] == (*entry)[1];
  });
  if (!is_defined || all.back().op() != Op::function_end) refuse_module("is cut short");
}

// Pruning takes one pass, so a block must come after all that branch to it, apart from loops' back edges.
bool branches_only_forward(std::span<const Instruction> all) {
  std::set<uint32_t> passed;
  uint32_t block = 0;
  for (const Instruction& instruction : all) {
    if (instruction.op() == Op::label) block = instruction[0];
    if (instruction.op() == Op::label) passed.insert(block);
    if (instruction.op() == Op::loop_merge) passed.erase(block);
    for (const uint32_t target : branch_targets(instruction)) {
      if (passed.contains(target)) return false;
    }
  }
  return true;
}

bool is_prunable(std::span<const Instruction> all, std::span<const uint32_t> capabilities) {
  const auto is_known = [](uint32_t capability) {
    return std::ranges::any_of(kPrunableCapabilities, [&](const auto& range) {
      return capability >= range.first && capability <= range.second;
    });
  };
  const bool has_int64 = std::ranges::count(capabilities, kInt64Capability) != 0;
  // These name ids in ways that pruning does not follow. A switch on 64 bits has literals of two words.
  const auto is_opaque = [&](const Instruction& instruction) {
    const Op op = instruction.op();
    return op == Op::group_decorate || op == Op::decorate_id || op == Op::decorate_string ||
           (op == Op::import_extended && instruction.text(1) != kStandardInstructions) ||
           (op == Op::switch_branch && has_int64);
  };
  return std::ranges::all_of(capabilities, is_known) && std::ranges::none_of(all, is_opaque) &&
         branches_only_forward(all);
}

}  // namespace

InspectedModule inspect(std::span<const uint32_t> module) {
  check_header(module);
  const std::vector<Instruction> all = instructions_of(module);
  check_entry_point(all);

  InspectedModule inspected{.words = {module.begin(), module.end()}};
  for (const Instruction& instruction : all) {
    if (instruction.op() == Op::capability) inspected.capabilities.push_back(instruction[0]);
    if (instruction.op() == Op::decorate && instruction[1] == kDescriptorSetDecoration)
      refuse_module("uses a descriptor; pass device addresses in the push constants instead");
  }
  inspected.is_prunable = is_prunable(all, inspected.capabilities);
  return inspected;
}

}  // namespace anygemm::spirv
