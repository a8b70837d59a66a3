#include "backend/ggml/graph/builder.h"

#include <algorithm>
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

Range range_of(const anygemm_span& span) { return {span.address, span.address + span.bytes}; }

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
  const std::shared_ptr<const Buffer>& buffer = scratch_.take(use, bytes);
  if (std::ranges::find(program_.scratch, buffer) == program_.scratch.end())
    program_.scratch.push_back(buffer);
  return range_of({buffer->span().address, bytes});
}

View Builder::scratch(ScratchUse use, ggml_type type, const std::array<uint64_t, 4>& extent) {
  return {type, extent, scratch(use, View(type, extent, 0).bytes()).begin};
}

void Builder::add(std::shared_ptr<CachedPlan> plan, anygemm_operands operands) {
  const uint64_t workspace_bytes = plan->usual().info.workspace_bytes;
  if (workspace_bytes != 0) operands.workspace = scratch(ScratchUse::workspace, workspace_bytes).span();
  place({std::move(plan), operands},
        {range_of(operands.a), range_of(operands.b), range_of(operands.c), range_of(operands.bias),
         range_of(operands.ids), range_of(operands.mask), range_of(operands.sinks)},
        {range_of(operands.d), range_of(operands.workspace)});
}

void Builder::place(Command command, Ranges reads, Ranges writes) {
  Access access;
  size_t count = 0;
  for (const Range& range : reads) {
    if (range.begin != range.end) access.reads.at(count++) = range;
  }
  count = 0;
  for (const Range& range : writes) access.writes.at(count++) = range;

  const size_t first = accesses_.size() - std::min(accesses_.size(), kWindow);
  if (first != 0) least_level_ = std::max(least_level_, program_.commands[first - 1].level + 1);
  command.level = least_level_;
  for (size_t index = accesses_.size(); index-- > first;) {
    const Access& earlier = accesses_[index];
    if (program_.commands[index].level >= command.level &&
        (any_overlap(earlier.writes, reads) || any_overlap(writes, earlier.reads) ||
         any_overlap(writes, earlier.writes))) {
      command.level = program_.commands[index].level + 1;
    }
  }
  program_.commands.push_back(std::move(command));
  accesses_.push_back(access);
}

bool Builder::is_written_since(size_t command, const Range& range) const {
  return std::ranges::any_of(std::span(accesses_).subspan(command), [&](const Access& access) {
    return any_overlap(access.writes, {&range, 1});
  });
}

void Builder::label_since(size_t command, const std::string& label) {
  for (Command& each : std::span(program_.commands).subspan(command)) each.label = label;
}

Program Builder::finish() {
  std::ranges::stable_sort(program_.commands, {}, &Command::level);
  return std::move(program_);
}

}  // namespace anygemm::plugin
