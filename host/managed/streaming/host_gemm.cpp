#include "host/managed/streaming/host_gemm.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <tuple>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/cpu/reference/stored.h"
#include "host/managed/streaming/copy_pool.h"
#include "host/managed/vulkan/memory.h"
#include "host/managed/vulkan/transfers.h"

namespace anygemm::host {
namespace {

// Calls visit(host offset, offset in the part, bytes) for each contiguous run among the `bytes` that start
// `position` into the packed block.
template <typename Visit>
void for_each_run(Block block, uint64_t position, uint64_t bytes, const Visit& visit) {
  for (size_t axis = 0; axis < block.count.size(); ++axis) {
    if (block.count.at(axis) != 1 && block.stride.at(axis) != block.line_bytes) break;
    block.line_bytes *= block.count.at(axis);
    block.count.at(axis) = 1;
  }
  uint64_t line = position / block.line_bytes;
  uint64_t into_line = position % block.line_bytes;
  for (uint64_t done = 0; done < bytes; ++line, into_line = 0) {
    const uint64_t matrix = line / block.count[0];
    const uint64_t offset = block.offset + line % block.count[0] * block.stride[0] +
                            matrix % block.count[1] * block.stride[1] +
                            matrix / block.count[1] * block.stride[2];
    const uint64_t run = std::min(block.line_bytes - into_line, bytes - done);
    visit(offset + into_line, done, run);
    done += run;
  }
}

uint64_t copied_bytes(const Problem& problem) {
  const Piece whole{.m = {0, problem.m},
                    .n = {0, problem.n},
                    .k = {0, problem.k},
                    .batch = {{{0, problem.batch_count[0]}, {0, problem.batch_count[1]}}}};
  uint64_t bytes = 0;
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::d})
    bytes = saturating_add(bytes, block_of(problem, operand, whole).packed_bytes());
  return bytes;
}

// Device buffers for the largest piece of a problem, through which all its pieces pass.
class PieceBuffers {
 public:
  PieceBuffers(Device& device, CopyPool& pool, const Problem& problem, const Piece& largest)
      : device_(device), pool_(pool), problem_(problem), largest_(largest) {
    for (const Operand operand : kStagedOperands) {
      const uint64_t bytes = block_of(problem, operand, largest).packed_bytes();
      if (bytes != 0) held(operand).buffer = device.allocate(bytes);
    }
    if (const uint64_t bytes = partial_sum_bytes(problem, largest); bytes != 0)
      partial_sums_ = device.allocate(bytes);
  }

  [[nodiscard]] const Piece& largest() const { return largest_; }

  // Uploads what the piece reads, and returns the operands of problem_of(piece).
  Operands load(const Piece& piece, const Operands& host) {
    const bool last = ends_sum(problem_, piece);
    Operands operands;
    for (const Operand input :
         {Operand::a, Operand::b, Operand::a_scales, Operand::a_zeros, Operand::b_scales, Operand::ids}) {
      operands[input] = upload(input, piece, host);
    }
    operands[Operand::c] = starts_sum(piece) ? upload(Operand::c, piece, host) : partial_sums_.span();
    operands[Operand::d] = last ? held(Operand::d).buffer.span() : partial_sums_.span();
    if (last) operands[Operand::bias] = upload(Operand::bias, piece, host);
    return operands;
  }

  // With `defers`, the piece may not reach the host until finish_storing().
  void store(const Piece& piece, const Span& host_d, bool defers) {
    const Block block = block_of(problem_, Operand::d, piece);
    const Consumer scatter = [this, block, host_d](uint64_t position, std::span<const std::byte> part) {
      pool_.run(part.size(), [&](uint64_t first, uint64_t size) {
        for_each_run(block, position + first, size, [&](uint64_t offset, uint64_t in_share, uint64_t bytes) {
          std::memcpy(bytes_at(host_d, offset), &part[first + in_share], bytes);
        });
      });
    };
    const Buffer& buffer = held(Operand::d).buffer;
    if (defers && block.packed_bytes() <= Transfers::kMostDeferredBytes) {
      finish_ = [scatter, collect = device_.begin_download(buffer, block.packed_bytes())] {
        collect(scatter);
      };
    } else {
      device_.download(buffer, 0, block.packed_bytes(), scatter);
    }
  }

  void finish_storing() {
    if (finish_) std::exchange(finish_, nullptr)();
  }

 private:
  struct Held {
    Buffer buffer;
    Block block;  // What the buffer holds now.
  };

  Held& held(Operand operand) { return held_.at(static_cast<size_t>(operand)); }

  Span upload(Operand operand, const Piece& piece, const Operands& host) {
    const Block block = block_of(problem_, operand, piece);
    Held& target = held(operand);
    if (block != target.block) {
      const auto gather = [&](uint64_t position, std::span<std::byte> part) {
        pool_.run(part.size(), [&](uint64_t first, uint64_t size) {
          for_each_run(block, position + first, size,
                       [&](uint64_t offset, uint64_t in_share, uint64_t bytes) {
                         std::memcpy(&part[first + in_share], bytes_at(host[operand], offset), bytes);
                       });
        });
      };
      device_.upload(target.buffer, 0, block.packed_bytes(), gather);
      target.block = block;
    }
    return target.buffer.span();
  }

  Device& device_;
  CopyPool& pool_;
  const Problem& problem_;
  Piece largest_;
  std::array<Held, kOperandCount> held_;
  Buffer partial_sums_;
  std::function<void()> finish_;
};

// The memory that the buffers leave free. The present workspace is not counted: a larger one would replace
// it.
uint64_t room_for_workspace(const Device& device) {
  const DeviceCounters counters = device.counters();
  const uint64_t buffers =
      counters.allocated_bytes - std::min(counters.allocated_bytes, counters.workspace_bytes);
  const uint64_t total = device.memory_limits().total_bytes;
  return (total - std::min(total, buffers)) / kAllocationGranule * kAllocationGranule;
}

// Other programs hold memory too, so only an allocation tells how much is free.
PieceBuffers make_buffers(Device& device, CopyPool& pool, const Problem& problem,
                          const std::optional<Panels>& panels) {
  // The last quarter is left to the workspace and the driver.
  MemoryLimits limits = device.memory_limits();
  limits.total_bytes -= limits.total_bytes / 4;
  while (true) {
    Piece largest = largest_piece(problem, limits);
    if (panels) largest = first_panel(problem, largest, *panels);
    try {
      return {device, pool, problem, largest};
    } catch (const Error& error) {
      if (error.failure() != Failure::out_of_memory) throw;
    }
    limits.total_bytes = footprint_bytes(problem, largest) / 2;
  }
}

// Whether two pieces can share a plan. Planning can take as long as multiplying a panel.
bool are_alike(const Problem& problem, const Piece& x, const Piece& y) {
  const auto outline = [&](const Piece& piece) {
    return std::tuple(piece.m.count, piece.n.count, piece.k.count, starts_sum(piece),
                      ends_sum(problem, piece), piece.batch);
  };
  return outline(x) == outline(y);
}

// Without `panels`, each piece is waited for and timed.
HostGemmReport multiply(Device& device, const Problem& problem, Operands host, PlanOptions options,
                        const std::optional<Panels>& panels) {
  host[Operand::marks] = {};
  validate_plain(problem, host);
  if (is_empty(problem)) return {};

  CopyPool pool(CopyPool::threads_for(copied_bytes(problem)));
  PieceBuffers buffers = make_buffers(device, pool, problem, panels);
  options.workspace_limit = std::min(options.workspace_limit, room_for_workspace(device));
  options.listing = Listing::window;
  std::optional<CompiledPlan> prepared;
  Piece prepared_piece;
  const auto prepare = [&](const Piece& piece) -> const CompiledPlan& {
    if (prepared && are_alike(problem, piece, prepared_piece)) return *prepared;
    prepared_piece = piece;
    return prepared.emplace(device.prepare(problem_of(problem, piece), options));
  };
  // A forced kernel may suit one piece and not the next. That must be found before anything is written.
  const bool is_cut = !is_whole(problem, buffers.largest());
  if (is_cut) for_each_piece(problem, buffers.largest(), prepare);

  HostGemmReport report;
  for_each_piece(problem, buffers.largest(), [&](const Piece& piece) {
    const CompiledPlan& compiled = prepare(piece);
    const Operands operands = buffers.load(piece, host);
    if (panels) {
      device.enqueue(compiled, operands);
    } else {
      report.device_seconds += device.run(compiled, operands);
    }
    buffers.finish_storing();
    if (ends_sum(problem, piece)) buffers.store(piece, host[Operand::d], panels && is_cut);
    if (report.pieces++ == 0) report.kernel = compiled.plan().kernel;
  });
  buffers.finish_storing();
  return report;
}

}  // namespace

HostGemmReport multiply_on_host_memory(Device& device, const Problem& problem, const Operands& operands,
                                       const PlanOptions& options) {
  return multiply(device, problem, operands, options, std::nullopt);
}

HostGemmReport stream_host_gemm(Device& device, const Problem& problem, const Operands& operands,
                                const PlanOptions& options, const Panels& panels) {
  return multiply(device, problem, operands, options, panels);
}

}  // namespace anygemm::host
