#include "host/ops/gemm/registers.h"

#include <algorithm>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/mma.h"

namespace anygemm::host {
namespace {

// Each function gives what a kernel needs beside its sums and its loads in flight: addresses, offsets, and
// the operands of one multiplication.

// Without the instruction, each row's slice is held with a register for each byte.
uint64_t unpacked_slices(uint64_t rows, const Target& target) {
  return target.facts.int8_dot_product ? 0 : rows * kSubBlockLength;
}

uint64_t beside_scalar(const Tiling& tiling) {
  // An overlapped step converts and stores the next one while its own operands are live.
  const uint64_t publishing = tiling.kernel.pipelined_at != 0 ? 16 : 0;
  return (is_quantized(tiling.gemm.a.type) ? 48 : 28) + tiling.footprint.accumulators / 6 + publishing;
}

uint64_t beside_dot(const Tiling& tiling) {
  const Gemm& gemm = tiling.gemm;
  const bool reads_bytes = gemm.is_int8() && !(gemm.a.rows_are_lines && gemm.b.rows_are_lines);
  const uint64_t loads = tiling.footprint.load_registers;
  const uint64_t rows = uint64_t{4} * tiling.kernel.fragments.m;
  return 16 * rows + (reads_bytes ? loads * 8 / 5 : loads / 3) + unpacked_slices(rows, tiling.target);
}

uint64_t beside_vector(const Tiling& tiling) {
  const uint64_t rows = tiling.kernel.fragments.m;
  if (tiling.gemm.has_portable_activations())
    return 12 + 16 * rows + unpacked_slices(rows, tiling.target) * (rows - 1) / 3;
  const uint64_t sums = tiling.footprint.accumulators;
  return is_quantized(tiling.gemm.a.type) ? 32 + 2 * sums : 28 + sums / 2;
}

uint64_t beside_matrix(const Tiling& tiling) {
  const Kernel& kernel = tiling.kernel;
  const Footprint& footprint = tiling.footprint;
  if (tiling.gemm.has_portable_activations())
    return 40 + footprint.accumulators + footprint.load_registers * 7 / 10;
  const uint64_t copies = tiling.target.quirks.lanes_copy_operands ? 2 : 1;
  const uint64_t line_bytes = uint64_t{kernel.mma_shape.k} * element_bytes(element_type(kernel.mma_type));
  const uint64_t fragment_rows = uint64_t{kernel.fragments.m} * kernel.mma_shape.m + kernel.mma_shape.n;
  const uint64_t fragments = fragment_rows * line_bytes / 4 / tiling.target.matrix_subgroup_size();
  const uint64_t offsets = (footprint.load_registers - footprint.fragment_registers) * 5 / 12;
  return 16 + copies * fragments + (copies - 1) * footprint.fragment_registers + offsets +
         footprint.watch_registers;
}

uint64_t beside_sums_and_loads(const Tiling& tiling) {
  switch (tiling.kernel.family) {
    case Family::scalar:
      return beside_scalar(tiling);
    case Family::dot:
      return beside_dot(tiling);
    case Family::vector:
      return beside_vector(tiling);
    default:
      return beside_matrix(tiling);
  }
}

}  // namespace

uint64_t register_demand(const Tiling& tiling) {
  const Footprint& footprint = tiling.footprint;
  // A portable tile has its totals and its redone sums too. NVIDIA's compiler leaves those in memory.
  const bool has_totals =
      tiling.gemm.has_fixed_order_at(Determinism::portable) && tiling.kernel.family != Family::vector;
  const uint64_t totals = has_totals ? 2 * footprint.accumulators + 12 : 0;
  return footprint.accumulators + totals + footprint.load_registers + beside_sums_and_loads(tiling);
}

uint64_t register_room(const Tiling& tiling) {
  const Quirks& quirks = tiling.target.quirks;
  if (quirks.register_limit == 0) return kSaturated;
  return std::min<uint64_t>(quirks.register_limit, quirks.room.registers / tiling.footprint.threads);
}

}  // namespace anygemm::host
