#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/device/target.h"
#include "host/ops/gemm/costs.h"
#include "host/ops/gemm/footprint.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

// All that the planner knows of one kernel family, which is one shader. Each family fills this record in a
// file of its own, and family.cpp lists them. docs/internals/adding-a-family.md walks through it.
namespace anygemm::host {

class KeyBuilder;
class NameCodec;
struct Tiling;

// The kernels of `first` are listed before those of any family's `rest`. The order only breaks ties.
struct KernelLists {
  std::vector<Kernel> first;
  std::vector<Kernel> rest;
};

// The defaults below, which suit a family that has a plain tile and no knob of its own.
void spell_plain_name(NameCodec& name, Kernel& kernel);
std::string module_for_types(const Kernel& kernel, const Gemm& gemm);
uint32_t accumulator_bytes_of(const Kernel& kernel, const Gemm& gemm);

struct KernelFamily {
  // Names. Families may share a name: the first of them defines its grammar and neighbours, and a later one
  // takes over the GEMMs that it selects.
  Family id;
  std::string_view name;
  bool (*takes_over)(const Gemm&) = nullptr;
  void (*spell)(NameCodec&, Kernel&) = spell_plain_name;

  // Features.
  bool uses_matrix_units = false;
  bool quantizes_activations = false;  // It reads a float B as 8-bit activations, which a first pass writes.
  bool multiplies_halves = false;      // It takes its inputs as 16-bit floats, of the kernel's MMA type.
  // It takes a few columns in one dispatch, with the arguments of host/ops/gemv. It has no argument table and
  // no split-K, and cannot stop along K.
  bool is_gemv = false;
  bool can_pipeline = false;
  bool has_scheduling_barrier = false;

  // Adds the kernels that are worth estimating for a GEMM. They need not be legal.
  void (*candidates)(const Gemm&, const Target&, KernelLists&);
  // Adds the kernels that the tuner tries next, beyond those with another tile or other stages.
  void (*neighbours)(const Kernel&, KernelLists&) = nullptr;
  // Why the shader cannot run this kernel, or nothing. legality.cpp makes the checks that all families share.
  std::string (*fault)(const Kernel&, const Gemm&, const Target&);

  // Only legal kernels reach the functions from here on, except for those of the batch level. They are called
  // for every kernel and split that is estimated, so they should be cheap.
  Footprint (*footprint)(const Kernel&, const Gemm&, const Target&);
  // The 32-bit values that an invocation has alive beside its accumulators and loads, erring upwards. They
  // follow the counts of Mesa's compilers, and .ci/compilers checks that no plan spills there.
  uint64_t (*other_registers)(const Tiling&);

  // Costs: one set, or two if `has_second_costs` chooses between them.
  std::span<const KernelCosts> costs;
  bool (*has_second_costs)(const Kernel&, const Gemm&) = nullptr;
  uint32_t (*operand_bytes)(const Kernel&, const Gemm&) = accumulator_bytes_of;  // As it is multiplied.
  bool reads_inputs_as_stored = false;  // No converted copy goes through shared memory.
  bool fetches_bytes = false;           // The model counts one byte from memory for each input value.

  // The pipeline key: the module, and any specialization constants beyond those of pipeline_keys.cpp.
  std::string (*module)(const Kernel&, const Gemm&) = module_for_types;
  void (*set_constants)(KeyBuilder&, const Tiling&) = nullptr;

  // The order of summation; see order.h.
  bool is_portable = false;
  // The batch level keeps to the family with the highest rank, which must not depend on M or N, and to those
  // that give the same bits.
  uint32_t (*batch_rank)(const Gemm&, const Target&) = nullptr;
  std::optional<Family> gives_bits_of;
  // The length of K that an interleaved partial sum takes at a time. Null: it cannot run at the batch level.
  uint32_t (*interleave_k)(const Kernel&, const Gemm&) = nullptr;
  // The variants of a candidate that add in the batch level's order. Null: those of order.cpp.
  std::vector<Kernel> (*batch_variants)(Kernel, const Gemm&) = nullptr;
  bool can_fold = false;  // One workgroup can take all the interleaved partial sums, one after another.
};

std::span<const KernelFamily* const> kernel_families();
// The first family that has this name.
const KernelFamily& family_of(Family id);
// The family that runs this kernel for this GEMM.
const KernelFamily& family_of(const Kernel& kernel, const Gemm& gemm);

}  // namespace anygemm::host
