#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "host/device/target.h"
#include "host/ops/attention/problem.h"

// The kernels of attention: their parameters, their names, and which of them a problem and a device allow.
// shaders/attention/arguments.glsl explains rows, tiles, steps, chunks and items.
namespace anygemm::host {

struct AttentionKernel {
  bool is_fixed_point = false;  // Of the levels batch and portable; see fixed_point.h.
  bool uses_matrix_units = false;
  uint32_t step = 0;  // The keys of one step.

  // shaders/attention/matrix.comp
  MmaType mma_type = MmaType::f16;
  uint32_t mma_m = 0;
  uint32_t mma_n = 0;
  uint32_t mma_k = 0;
  uint32_t row_groups = 0;
  uint32_t value_groups = 0;
  uint32_t row_fragments = 0;
  uint32_t resident_fragments = 0;
  bool shares_weights = false;

  // shaders/attention/scalar.comp, and both fixed-point kernels
  uint32_t threads = 0;
  uint32_t tile_rows = 0;
  uint32_t teams = 0;
  bool uses_dot2 = false;  // shaders/attention/scalar/dot2.glsl

  [[nodiscard]] uint32_t rows() const {
    return uses_matrix_units && !is_fixed_point ? row_groups * row_fragments * mma_m : tile_rows;
  }
  [[nodiscard]] std::string_view family() const { return uses_matrix_units ? "matrix" : "scalar"; }

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads <=>.
  auto operator<=>(const AttentionKernel&) const = default;
};

// A kernel, and into how many chunks the keys are split. Zero leaves that to the planner.
struct AttentionChoice {
  AttentionKernel kernel;
  uint32_t split = 0;
};

// attention-matrix-TYPE-uMxNxK-wROW_GROUPSxVALUE_GROUPS-rROW_FRAGMENTS-kSTEP-qRESIDENT[-shared]
// attention-scalar-tTHREADS-rROWS-kSTEP-vTEAMS[-dot2]
// attention-fixed-matrix-uMxNxK-tTHREADS-rROWS-kSTEP-vVALUE_GROUPS
// attention-fixed-scalar-tTHREADS-rROWS-kSTEP-vTEAMS
std::string name_of(const AttentionKernel& kernel);
std::string name_of(const AttentionChoice& choice);             // With "/splitN", if it has a split.
AttentionChoice parse_attention_kernel(std::string_view name);  // Throws Error.

inline constexpr uint32_t kLeastStep = 8;
inline constexpr uint32_t kMostScalarRows = 16;
// The classes of steps, the table of IQ4_NL and a few flags.
inline constexpr uint32_t kSmallSharedBytes = 352;
// Addresses, indices and the fragments in flight.
inline constexpr uint32_t kOtherRegisters = 48;

bool all_powers_of_two(std::initializer_list<uint32_t> numbers);
// Of so many elements of the cache, as a scalar kernel loads them.
uint32_t piece_registers(Type type, uint32_t elements);

// What one workgroup takes.
struct AttentionFootprint {
  uint32_t threads = 0;
  uint32_t shared_bytes = 0;
  uint32_t accumulators = 0;  // Of one invocation, as are the registers.
  uint32_t registers = 0;
  uint32_t streamed_bytes = 0;  // Of the queries that it keeps in the workspace.
  uint32_t state_bytes = 0;     // That it saves when it stops.
  // Bounds on the iterations of one invocation, with all loops rolled.
  uint64_t step_iterations = 0;
  uint64_t item_iterations = 0;
};

AttentionFootprint footprint_of(const AttentionKernel& kernel, const Attention& attention,
                                const Target& target);

// Empty if it can run.
std::string why_illegal(const AttentionKernel& kernel, const Attention& attention, const Target& target);

// The legal kernels among which the planner and the tuner choose. There is always one.
std::vector<AttentionKernel> attention_kernels(const Attention& attention, const Target& target);

}  // namespace anygemm::host
