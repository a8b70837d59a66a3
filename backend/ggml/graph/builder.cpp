#include "backend/ggml/graph/builder.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

namespace anygemm::plugin {
namespace {

constexpr uint64_t kMebibyte = uint64_t{1} << 20U;
// A plan that needs more fills the device by itself.
constexpr uint64_t kSmallWorkspaceBytes = 8 * kMebibyte;
// A command is compared with so many before it. It is taken to depend on all that are older.
constexpr size_t kWindow = 16;
// The share of the device's memory bandwidth that a simple kernel is taken to reach.
constexpr double kMemoryEfficiency = 0.5;

bool any_overlap(std::span<const Range> some, std::span<const Range> others) {
  for (const Range& range : some) {
    if (range.begin == range.end) continue;
    for (const Range& other : others) {
      if (range.overlaps(other)) return true;
    }
  }
  return false;
}

}  // namespace

const std::shared_ptr<const Buffer>& Scratch::take(ScratchUse use, uint64_t bytes) {
  const bool is_small = bytes <= kSmallWorkspaceBytes;
  const bool takes_turns = use == ScratchUse::workspace && is_small;
  auto& buffer = buffers_.at(takes_turns ? kUses + turn_++ % kSmallWorkspaces : static_cast<size_t>(use));
  if (!buffer || buffer->span().bytes < bytes) {
    buffer.reset();
    ++version_;
    const uint64_t room = is_small ? std::bit_ceil(bytes) : divide_up(bytes, kMebibyte) * kMebibyte;
    buffer = std::make_shared<Buffer>(device_.allocate(room));
  }
  return buffer;
}

void Scratch::release() {
  buffers_ = {};
  ++version_;
}

uint64_t Scratch::bytes() const {
  uint64_t total = 0;
  for (const auto& buffer : buffers_) total += buffer ? buffer->span().bytes : 0;
  return total;
}

Launch Builder::memory_bound(uint64_t items, uint64_t bytes, uint64_t item_iterations) const {
  return {items, static_cast<double>(bytes) / (kMemoryEfficiency * facts_.memory_bytes_per_second),
          item_iterations};
}

Range Builder::scratch(ScratchUse use, uint64_t bytes) {
  if (is_warming_up()) return {0, bytes};
  const std::shared_ptr<const Buffer>& buffer = scratch_.take(use, bytes);
  if (std::ranges::find(program_.scratch, buffer) == program_.scratch.end())
    program_.scratch.push_back(buffer);
  return Range::of({buffer->span().address, bytes});
}

View Builder::scratch(ScratchUse use, ggml_type type, const std::array<uint64_t, 4>& extent) {
  return {type, extent, scratch(use, View(type, extent, 0).bytes()).begin};
}

void Builder::add(std::shared_ptr<CachedPlan> plan, std::vector<anygemm_operands> groups) {
  if (!plan) return;
  const anygemm_plan_info& info = plan->usual().info;
  if (info.workspace_bytes != 0)
    groups.front().workspace = scratch(ScratchUse::workspace, info.workspace_bytes).span();
  Command command{.plan = std::move(plan), .groups = std::move(groups)};
  const auto note = [](std::vector<Range>& ranges, std::initializer_list<anygemm_span> spans) {
    for (const anygemm_span& span : spans) {
      if (span.bytes != 0) ranges.push_back(Range::of(span));
    }
  };
  for (const anygemm_operands& group : command.groups) {
    note(command.reads, {group.a, group.b, group.c, group.bias, group.ids, group.mask, group.sinks,
                         group.norm_weights, group.expert_weights, group.residual});
    note(command.writes, {group.d, group.workspace, group.result});
  }
  place(std::move(command));
}

std::vector<Command> Builder::take_over(Program earlier) {
  program_.scratch = std::move(earlier.scratch);
  program_.is_prompt = earlier.is_prompt;
  return std::move(earlier.commands);
}

void Builder::place(Command command) {
  std::vector<Command>& commands = program_.commands;
  const size_t first = commands.size() - std::min(commands.size(), kWindow);
  if (first != 0) least_level_ = std::max(least_level_, commands[first - 1].level + 1);
  command.level = least_level_;
  for (size_t index = commands.size(); index-- > first;) {
    const Command& earlier = commands[index];
    if (earlier.level >= command.level &&
        (any_overlap(earlier.writes, command.reads) || any_overlap(command.writes, earlier.reads) ||
         any_overlap(command.writes, earlier.writes))) {
      command.level = earlier.level + 1;
    }
  }
  commands.push_back(std::move(command));
}

void Builder::name_since(size_t command, const ggml_tensor* node, const std::string& label) {
  for (Command& each : std::span(program_.commands).subspan(command)) {
    each.node = node;
    each.label = label;
  }
}

Program Builder::finish() {
  program_.order.resize(program_.commands.size());
  std::iota(program_.order.begin(), program_.order.end(), 0);
  std::ranges::stable_sort(program_.order, {},
                           [&](uint32_t index) { return program_.commands[index].level; });
  return std::move(program_);
}

}  // namespace anygemm::plugin
