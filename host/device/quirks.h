// The rates of each GPU architecture and the faults of each driver. No other code looks at vendor, device or
// driver identifiers.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "host/device/facts.h"

namespace anygemm::host {

// The resources that the workgroups on one compute unit share, which limit its occupancy.
struct ComputeUnitResources {
  uint32_t registers = 65536;  // 32-bit registers.
  uint32_t threads = 2048;
  uint32_t shared_kibibytes = 0;  // Zero: four times what one workgroup may have.
};

// What is known of a device beyond what it reports. The defaults suit an unknown GPU.
struct Quirks {
  bool avoid_matrix_units = false;    // They are listed, but crash, are emulated or lose to plain code.
  uint32_t matrix_subgroup_size = 0;  // The size at which matrix units run best; zero for the default.
  uint32_t max_accumulators = 64;     // The most that an invocation holds without spilling or hanging.
  // The register_demand beyond which the driver's compiler spills. Zero where that is not known, and for
  // NVIDIA's own driver, whose spills the cost model weighs by measurements.
  uint32_t register_limit = 0;
  // Uniform values take whole registers too, and a loop may hold its accumulators twice. So the K loop does
  // not prefetch, weights are not prepacked, and workgroups are large.
  bool has_scarce_registers = false;
  // The invocations that an untuned kernel leaves room for on a compute unit. Zero where the cost model has
  // been fitted to timings, and may trade occupancy for larger tiles.
  uint32_t least_occupancy = 0;
  // Quantized weights run faster, or in fewer registers, on its int8 matrix units than on its f16 ones.
  bool prefers_int8_matrices = false;
  bool converts_bytes = false;              // From a byte of a word to a float takes one fast instruction.
  uint32_t max_loop_iterations = 1U << 24;  // For one invocation, over all loops of a dispatch.
  bool keep_loops_rolled = false;           // Unrolled shaders take the driver too long to compile.
  bool keep_long_kernels_rolled = false;    // The same, but only for attention and custom kernels.
  bool adds_word_pairs = false;             // The driver crashes on joining two words in any other way.
  // A subgroup barrier must be reached by the whole workgroup. None is needed, as the lanes run in lockstep.
  bool avoid_subgroup_barriers = false;
  // The driver does not offer DenormPreserve for f16, but keeps subnormals anyway.
  bool keeps_f16_subnormals_unasked = false;
  bool child_frees_parents_device = false;  // When a forked child runs the driver's exit handlers.

  // Lanes hold copies of each other's operand elements, so fragments cannot be packed lane by lane.
  bool lanes_copy_operands = false;
  // The matrix units swap the second and third registers of an A fragment.
  bool swap_middle_words = false;
  // The neighbouring lanes that take the elements of a row of an f16 A fragment in turn. Zero if its layout
  // is another or not known: formats with a codebook are then not prepacked.
  uint32_t fragment_row_lanes = 0;

  // Rough rates for the cost model. A compute unit is an SM, a CU, an Xe core or a CPU thread.
  uint32_t assumed_compute_units = 16;  // Used where the facts give no count.
  ComputeUnitResources room;
  double scalar_flops_per_unit = 2.0e11;
  double matrix_flops_per_unit = 6.0e11;
  double memory_bytes_per_second_per_unit = 6.0e9;

  std::vector<std::string_view> reasons;  // The symptom behind each row that matched.
};

Quirks quirks_for(const DeviceFacts& facts);

// Whether the two are products of one chip, as the H100 and the H200 are, under one driver. They then share
// their tuning tables.
bool share_chip_and_driver(const DeviceFacts& x, const DeviceFacts& y);

}  // namespace anygemm::host
