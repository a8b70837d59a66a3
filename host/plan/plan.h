#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/plan/operands.h"
#include "host/spirv/inspection.h"

// A plan is all that the runtime knows of an operation: pipelines, and dispatches of them that are cut into
// slices of bounded time. Making one is a pure function of a problem and a device's facts.
namespace anygemm::host {

// One compute pipeline. It never depends on m, n, k or a stride.
struct PipelineKey {
  std::string module;  // A name in the library's module store, or that of a custom kernel.
  std::shared_ptr<const spirv::InspectedModule> custom_module;
  std::vector<uint32_t> constants;  // Element i is specialization constant i; 0 is the workgroup size.
  bool full_subgroups = false;
  uint32_t required_subgroup_size = 0;  // Zero: none is required.
  bool drops_rounding_mode = false;     // The module asks for one that this pipeline does not need.
  bool is_long = false;                 // Unrolled, it takes some drivers too long to compile.

  // The numbers of the constants that depend on how the work is cut, or zero where the module has none.
  uint32_t one_item_constant = 0;   // True if every item has a workgroup. PlanBuilder sets its value.
  uint32_t resumable_constant = 0;  // True if a dispatch can stop and resume inside an item.

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads <=>.
  auto operator<=>(const PipelineKey&) const = default;
};

// Every pipeline has this many words of push constants, and no descriptors.
inline constexpr size_t kPushWords = 32;
// Operands::arguments are copied there from this word on.
inline constexpr size_t kFirstArgumentWord = 4;

// The recorder stores an operand's address plus `offset` in words `word` (low) and `word + 1` (high).
struct AddressPatch {
  uint32_t word = 0;
  Operand operand = Operand::a;
  uint64_t offset = 0;
  uint32_t group = 0;  // Whose operands, in a grouped GEMM. The workspace and the marks are group 0's.
};

struct Dispatch {
  uint32_t pipeline = 0;    // Index into Plan::pipelines.
  uint32_t workgroups = 0;  // Along x. If Operand::marks is given, each adds 1 to that word as it ends.
  // Needs a compute-to-compute memory barrier after the plan's earlier dispatches, even those of an
  // earlier slice. Never set on the first one: the caller orders a plan against its own work.
  bool barrier_before = false;
  std::array<uint32_t, kPushWords> push{};
  std::vector<AddressPatch> patches;
};

// Consecutive dispatches that fit the time budget. Slices run in order, and may be submitted apart.
struct Slice {
  size_t first_dispatch = 0;
  size_t dispatch_count = 0;
  double seconds = 0;           // Estimated, with PlanOptions::slowness applied.
  double fallback_seconds = 0;  // The part of those that only rare inputs take.
  // Set if the rest can be planned again from here: earlier slices have prepared the inputs and finished this
  // many tiles, and no tile is half done.
  std::optional<uint64_t> tiles_before;
};

// The most dispatches that a plan lists, beside one for each group. They take about 400 MB.
inline constexpr uint64_t kMaxDispatches = uint64_t{1} << 20U;

// Which dispatches a plan lists. A window is a run of a few thousand, so work of any size can be planned a
// window at a time in bounded memory.
enum class Listing {
  whole,            // More than kMaxDispatches are refused.
  whole_or_window,  // More than that give the first window.
  window,
};

struct PlanOptions {
  uint64_t workspace_limit = std::numeric_limits<uint64_t>::max();
  // A kernel's name as a plan prints it, with or without its "/splitN"; or a family ("scalar", "vector",
  // "matrix"). Empty: the planner chooses.
  std::string forced_kernel;
  std::vector<std::string> avoided_kernels;  // Names without a split, or families.
  // For choosing the kernel of a fusion's GEMMs.
  bool may_split_tail = true;
  bool has_norm = false;
  // These change no bit of the result.
  bool keeps_long_table = false;  // So that a small GEMM takes the pipelines of one with large strides.
  double slice_seconds = 0;       // The time budget of one slice. Zero: one slice.
  double slowness = 1;            // Measured time over the time that a plan with slowness 1 estimates.
  uint32_t load_percent = 100;    // Caps the workgroups in flight.
  // If not zero, a GEMM with more rows and more columns than this is cut so that no slice has more tiles
  // than this many columns would. A routed GEMM has a column for each token.
  uint64_t max_batch = 0;
  // Plans only the rest of a GEMM, from a slice with this Slice::tiles_before. The kernel must be forced
  // to that slice's Plan::kernel, and the limit must be its Plan::workspace_bytes.
  std::optional<uint64_t> tiles_done;
  Listing listing = Listing::whole;
  // A dispatch's number: the Plan::window_end of a plan with otherwise equal options.
  uint64_t window_start = 0;

  // Such a plan has only group 0's needs, as the operands were checked before the GEMM began.
  [[nodiscard]] bool continues() const { return tiles_done || window_start != 0; }
};

struct Plan {
  std::string kernel;              // Forcing this name gives this plan again.
  std::string shape;               // As `anygemm tune` reads it; empty for what it cannot tune.
  bool is_tuned = false;           // A tuning table chose the kernel.
  std::array<uint32_t, 3> tile{};  // Its M, N and K.
  uint32_t split = 1;              // The split-K factor, of all tiles or of the tail wave.
  uint64_t workspace_bytes = 0;
  uint64_t workgroups = 0;         // Of all dispatches.
  bool exceeds_max_batch = false;  // So its slices are meant to be submitted apart.
  double seconds = 0;              // Estimated, of all dispatches but those that only rare inputs need.
  // Rare inputs may take this many times the estimate, so slices are that much shorter than the budget.
  double headroom = 1;
  bool skips_work = false;  // Its data may make it any amount faster, so a fast run says nothing of the next.
  OperandNeeds needs;       // Of group 0, in a grouped GEMM.
  std::vector<OperandNeeds> later_groups;
  std::vector<PipelineKey> pipelines;  // Of all dispatches.
  uint64_t dispatch_count = 0;         // Listed or not.
  uint64_t window_end = 0;             // The number of the first dispatch after those listed.
  std::vector<Dispatch> dispatches;
  std::vector<Slice> slices;  // Of the listed dispatches. None for an empty problem.

  [[nodiscard]] bool is_whole() const { return dispatches.size() == dispatch_count; }
};

}  // namespace anygemm::host
