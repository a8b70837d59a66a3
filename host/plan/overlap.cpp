#include "host/plan/overlap.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/plan/region.h"

namespace anygemm::host {
namespace {

using std::to_string;

constexpr size_t kGroupsOnStack = 64;
// Blocks of one matrix take some tens for each operand.
constexpr uint64_t kBudgetPerGroup = 1024;

constexpr std::array kArrays{Operand::a,
                             Operand::b,
                             Operand::c,
                             Operand::d,
                             Operand::bias,
                             Operand::a_scales,
                             Operand::a_zeros,
                             Operand::b_scales,
                             Operand::ids,
                             Operand::mask,
                             Operand::sinks,
                             Operand::norm_weights,
                             Operand::expert_weights,
                             Operand::residual,
                             Operand::result};

std::string name_of(Operand operand) { return std::string(operand_name(operand)); }

[[noreturn]] void refuse(const std::string& fault) { throw Error(Failure::invalid_argument, fault); }

uint64_t used_bytes(const OperandNeeds& needs, const Operands& operands, Operand operand) {
  if (operand == Operand::marks) return operands[operand].address != 0 ? sizeof(uint32_t) : 0;
  return needs.bytes.at(static_cast<size_t>(operand));
}

Region region_of(const OperandNeeds& needs, const Operands& operands, Operand operand) {
  return {operands[operand].address, used_bytes(needs, operands, operand), needs.axes_of(operand)};
}

bool meets_triangle(const Region& vector, uint64_t d_address, const OperandNeeds::Triangle& triangle) {
  for (uint64_t line = 0; line < triangle.side; ++line) {
    const uint64_t first = triangle.ends_at_diagonal ? 0 : line;
    const uint64_t count = triangle.ends_at_diagonal ? line + 1 : triangle.side - line;
    uint64_t budget = kOverlapBudget;
    const Region part{d_address + line * triangle.stride + first * triangle.element_bytes,
                      count * triangle.element_bytes};
    if (share_a_byte(vector, part, budget)) return true;
  }
  return false;
}

void check_pair(const OperandNeeds& needs, const Operands& operands, Operand operand, Operand output) {
  const uint64_t address = operands[operand].address;
  const uint64_t output_address = operands[output].address;
  const uint64_t bytes = used_bytes(needs, operands, operand);
  if (bytes == 0 || address >= output_address + used_bytes(needs, operands, output) ||
      output_address >= address + bytes) {
    return;
  }
  if (output == Operand::result && operand == Operand::residual && address == output_address) return;
  if (output == Operand::d && address == output_address && !needs.is_attention) {
    if (operand != Operand::c) refuse(name_of(operand) + " is also the output d; only c may be");
    if (!needs.c_lies_like_d) refuse("c is also the output d, but differs in type size or layout");
    return;
  }
  const Region region = region_of(needs, operands, operand);
  uint64_t budget = kOverlapBudget;
  if (!share_a_byte(region, region_of(needs, operands, output), budget)) return;
  if (output == Operand::d && needs.triangle.side != 0 &&
      !meets_triangle(region, output_address, needs.triangle))
    return;
  const bool is_scratch = output == Operand::workspace || output == Operand::marks;
  const bool is_c = operand == Operand::c && output == Operand::d && !needs.is_attention;
  refuse(needs.name_of(operand) + " overlaps " + (is_scratch ? "the " : "") + needs.name_of(output) +
         (is_c ? "; it must be the same matrix, or lie apart" : ""));
}

// Encloses regions: an address range and, if there is a stride, a range of addresses modulo that stride. For
// blocks of one matrix those are the rows and the columns.
struct Bounds {
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t stride = 0;
  uint64_t column = 0;
  uint64_t width = 0;

  static Bounds of(const Region& region) {
    const Bounds range{region.address, region.address + region.bytes};
    const uint64_t stride = region.axes[0].stride;
    if (stride == 0 || region.axes[1].count != 1) return range;
    return {range.begin, range.end, stride, region.address % stride, region.run_bytes()};
  }

  [[nodiscard]] Bounds at_stride(uint64_t other) const {
    return other == stride ? *this : Bounds{begin, end, other, begin % other, end - begin};
  }

  [[nodiscard]] Bounds joined(const Bounds& other) const {
    const Bounds x = at_stride(std::max(stride, other.stride));
    const Bounds y = other.at_stride(x.stride);
    const uint64_t first = std::min(x.column, y.column);
    return {std::min(begin, other.begin), std::max(end, other.end), x.stride, first,
            std::max(saturating_add(x.column - first, x.width), saturating_add(y.column - first, y.width))};
  }

  [[nodiscard]] bool may_meet(const Bounds& other) const {
    if (begin >= other.end || other.begin >= end) return false;
    if (stride == 0) return true;
    const Bounds y = other.at_stride(stride);
    const uint64_t ahead = y.column >= column ? y.column - column : y.column + stride - column;
    return ahead < width || stride - ahead < y.width;
  }
};

// A bounding volume hierarchy of the groups' outputs. The middle node of a span is the root of its tree.
struct Node {
  Bounds own;
  Bounds tree;
  size_t group = 0;
};

// NOLINTNEXTLINE(misc-no-recursion): at most 21 deep, here and below.
Bounds build_tree(std::span<Node> nodes) {
  const size_t half = nodes.size() / 2;
  const auto middle = nodes.begin() + static_cast<std::ptrdiff_t>(half);
  const auto address = [](const Node& node) { return node.own.begin; };
  std::ranges::nth_element(nodes, middle, {}, address);
  // Where the halves share their rows, only the columns can tell them apart.
  if (std::ranges::min_element(nodes.first(half + 1), {}, address)->own.end > middle->own.begin) {
    std::ranges::nth_element(nodes, middle, {}, [](const Node& node) {
      return std::tie(node.own.stride, node.own.column, node.own.begin);
    });
  }
  middle->tree = middle->own;
  for (const std::span<Node> side : {nodes.first(half), nodes.subspan(half + 1)}) {
    if (!side.empty()) middle->tree = middle->tree.joined(build_tree(side));
  }
  return middle->tree;
}

const OperandNeeds& needs_of_group(const Plan& plan, size_t group) {
  return group == 0 ? plan.needs : plan.later_groups[group - 1];
}

struct Query {
  const Plan& plan;
  size_t group;
  Region region;
  Bounds bounds;

  // Another group whose D shares a byte with the region.
  // NOLINTNEXTLINE(misc-no-recursion)
  std::optional<size_t> find_in(std::span<const Node> nodes, uint64_t& budget) const {
    if (nodes.empty() || budget == 0) return std::nullopt;
    const size_t half = nodes.size() / 2;
    const Node& node = nodes[half];
    if (!node.tree.may_meet(bounds)) return std::nullopt;
    --budget;
    if (node.group != group && node.own.may_meet(bounds)) {
      const Region d{node.own.begin, node.own.end - node.own.begin,
                     needs_of_group(plan, node.group).axes_of(Operand::d)};
      if (share_a_byte(region, d, budget)) return node.group;
    }
    const std::optional<size_t> found = find_in(nodes.first(half), budget);
    return found ? found : find_in(nodes.subspan(half + 1), budget);
  }
};

}  // namespace

void check_operands_are_apart(const OperandNeeds& needs, const Operands& operands) {
  for (const Operand output :
       {Operand::workspace, Operand::marks, Operand::d, Operand::result, Operand::a, Operand::a_scales}) {
    const bool is_written = needs.unpacks || (output != Operand::a && output != Operand::a_scales);
    if (!is_written || used_bytes(needs, operands, output) == 0) continue;
    for (const Operand operand : kArrays) {
      if (operand != output) check_pair(needs, operands, operand, output);
    }
    if (output == Operand::marks) check_pair(needs, operands, Operand::workspace, output);
  }
}

void check_groups_are_apart(const Plan& plan, const std::function<Operands(size_t group)>& read) {
  const size_t count = plan.later_groups.size() + 1;
  std::array<Node, kGroupsOnStack> on_stack;
  std::vector<Node> on_heap(count > kGroupsOnStack ? count : 0);
  std::span<Node> nodes = on_heap.empty() ? std::span<Node>(on_stack) : on_heap;
  size_t outputs = 0;
  for (size_t group = 0; group < count; ++group) {
    const Region d = region_of(needs_of_group(plan, group), read(group), Operand::d);
    if (d.bytes != 0) nodes[outputs++] = {.own = Bounds::of(d), .group = group};
  }
  if (outputs == 0) return;
  nodes = nodes.first(outputs);
  build_tree(nodes);

  uint64_t budget = kOverlapBudget;
  for (size_t group = 0; group < count; ++group) {
    budget += kBudgetPerGroup;
    const Operands operands = read(group);
    for (const Operand operand : kArrays) {
      const Region region = region_of(needs_of_group(plan, group), operands, operand);
      if (region.bytes == 0) continue;
      if (const std::optional<size_t> other =
              Query{plan, group, region, Bounds::of(region)}.find_in(nodes, budget)) {
        refuse("group " + to_string(group) + ": " + name_of(operand) + " overlaps d of group " +
               to_string(*other));
      }
    }
  }
}

}  // namespace anygemm::host
