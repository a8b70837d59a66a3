#pragma once

#include <map>
#include <string_view>

// The constants of the cost model. Each name gives its unit:
//   ops      operations at the device's scalar rate, so that the cost carries over roughly to other GPUs
//   factor   a multiplier of the time that the comment names
//   seconds, registers, invocations
// scripts/fit_cost_model.py fits them to measurements; docs/internals/planner.md says how.
namespace anygemm::host {

// The costs of one family's main kernel. The values are in the family's own file.
struct KernelCosts {
  std::string_view name;
  double arithmetic_factor;          // Of the time at the device's peak rate for these operands.
  double shared_ops_per_byte;        // Reading an operand from shared memory or the first cache.
  double staging_ops_per_value;      // Loading a dense value and storing it to shared memory.
  double dequantize_ops_per_weight;  // Loading and dequantizing a weight.
  double step_ops_per_invocation;    // The overhead of one step of the K loop.
  double load_wait_seconds;          // The latency of a step's loads.
  double tile_seconds;               // Starting a tile, and its epilogue.
  double output_factor;              // Of the time to write the tile at memory's rate.
  double extra_registers;            // Of an invocation, beside its accumulators and loads.
  double unaligned_factor;           // Of the latency and the staging, for an unaligned input.

  // The rest apply only to kernels that have the feature.
  double pipelined_factor = 1;                   // Of a step, with software pipelining.
  double pipelined_unaligned_factor = 1;         // The same, with an unaligned input.
  double int8_staging_factor = 1;                // Of the staging, for i8 that is contiguous along K.
  double int8_transposed_factor = 1;             // The same, for i8 that is not.
  double packed_ops_per_value = 0;               // Reading a packed dense operand straight into registers.
  double copied_ops_per_byte = 0;                // Reading packed B from shared memory.
  double split_f16_factor = 1;                   // Of the arithmetic.
  double prepacked_ops_per_scale = 0;            // Dequantizing one scale of prepacked weights.
  double high_bits_ops_per_weight = 0;           // Added for a prepacked weight of 5 or 6 bits.
  double dequantize_registers_per_fragment = 0;  // For each fragment of prepacked weights along M.
  double scaling_ops_per_dot = 0;                // Converting, scaling and adding a sub-block's dot product.
};

// The costs that all families share. The defaults are the values in use.
struct SharedCosts {
  double launch_seconds = 2.9e-06;           // A dispatch and its barrier.
  double cache_rate_factor = 4;              // The last cache's rate, as a multiple of memory's.
  double memory_factor = 1.1;                // Of the time to read the inputs at memory's rate.
  double memory_wait_seconds = 1.9e-07;      // Added latency when no other workgroup has cached A.
  double half_rate_invocations = 83;         // A compute unit with so many in flight reaches half its rate.
  double spill_factor_per_register = 0.014;  // The share of a step added by each register that spills.
  double epilogue_ops_per_accumulator = 42;
  double pass_seconds = 8.5e-08;        // Starting a reduce or pack pass, beside its launch.
  double reduce_factor = 1;             // Of the time to move the partial sums at memory's rate.
  double pack_factor = 0.98;            // Of the time that a pack pass states for its items.
  double route_load_seconds = 3.7e-07;  // One round of loads while sorting columns by expert.
  // These multiply the arithmetic at the portable level, which may not fuse a multiplication and an addition.
  double portable_factor = 2;
  double portable_16_bit_factor = 1.2;  // Fusing is allowed where both inputs have 16 bits.
  double portable_int8_factor = 1.25;   // With quantized activations.
};

// Costs to try in place of the built-in ones.
struct TrialCosts {
  SharedCosts shared;
  std::map<std::string_view, KernelCosts> kernels;  // By name. It must have every family's.
};

}  // namespace anygemm::host
