// The vector family, shaders/gemm/vector.comp: a GEMV for up to about 8 columns. Its invocations spread along
// K, and read the weights straight from memory.
#include <bit>

#include "host/ops/gemm/families/common.h"

namespace anygemm::host {
namespace {

// clang-format off
constexpr std::array kDense{
    vector_kernel(8, {1, 1, 128}, {4, 1, 1}),
    vector_kernel(8, {4, 1, 32}, {4, 1, 1}),
    vector_kernel(8, {1, 1, 128}, {4, 2, 1}),
    vector_kernel(8, {4, 1, 32}, {4, 4, 1}),
    vector_kernel(4, {4, 1, 32}, {4, 8, 1}),
    vector_kernel(4, {32, 1, 4}, {4, 1, 1}),
    vector_kernel(8, {4, 1, 64}, {4, 1, 1}),
    vector_kernel(8, {8, 1, 16}, {8, 1, 1}),
    vector_kernel(4, {32, 1, 8}, {2, 4, 1}),
    vector_kernel(4, {16, 1, 8}, {4, 4, 1}),
};
constexpr std::array kQuantized{
    vector_kernel(32, {4, 1, 64}, {2, 1, 1}),
    vector_kernel(32, {4, 1, 32}, {2, 1, 1}),
    vector_kernel(32, {8, 1, 16}, {2, 2, 1}),
    vector_kernel(32, {4, 1, 32}, {2, 2, 1}),
    vector_kernel(32, {8, 1, 16}, {2, 4, 1}),
    vector_kernel(32, {16, 1, 8}, {2, 8, 1}),
};
// clang-format on

constexpr std::array kCosts{KernelCosts{.name = "vector",
                                        .arithmetic_factor = 3.9,
                                        .shared_ops_per_byte = 1.1,
                                        .staging_ops_per_value = 0.63,
                                        .dequantize_ops_per_weight = 7.9,
                                        .step_ops_per_invocation = 10,
                                        .load_wait_seconds = 5.9e-07,
                                        .tile_seconds = 1.1e-06,
                                        .output_factor = 1.1,
                                        .extra_registers = 24,
                                        .unaligned_factor = 2.3},
                            KernelCosts{.name = "vector_quantized",
                                        .arithmetic_factor = 1.4,
                                        .shared_ops_per_byte = 0.46,
                                        .staging_ops_per_value = 2.7,
                                        .dequantize_ops_per_weight = 11,
                                        .step_ops_per_invocation = 29,
                                        .load_wait_seconds = 4.7e-07,
                                        .tile_seconds = 1.1e-06,
                                        .output_factor = 1.1,
                                        .extra_registers = 48,
                                        .unaligned_factor = 2}};

bool has_second_costs(const Kernel& /*kernel*/, const Gemm& gemm) { return is_quantized(gemm.a.type); }

void candidates(const Gemm& gemm, const Target& /*target*/, KernelLists& lists) {
  if (gemm.has_fixed_order_at(Determinism::portable)) return;
  if (!is_quantized(gemm.a.type)) {
    append(lists.rest, kDense);
  } else if (!gemm.a.is_in_fragments()) {
    append(lists.first, kQuantized);
  }
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& /*target*/) {
  constexpr uint32_t kMaxRunBytes = 32;
  for (const auto& [input, count] :
       {std::pair{&gemm.a, kernel.fragments.m}, std::pair{&gemm.b, kernel.fragments.n}}) {
    if (!input->is_row_major &&
        (!std::has_single_bit(count) || count * element_bytes(input->type) > kMaxRunBytes)) {
      return "it would load " + std::to_string(count) + " elements of " + input->name() +
             " at once, but a load must be a power of two of them, and at most " +
             std::to_string(kMaxRunBytes) + " bytes";
    }
  }
  return vector_shape_fault(kernel, gemm);
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  const Extent tile = kernel.tile();
  const uint64_t results = uint64_t{kernel.fragments.m} * kernel.fragments.n;
  Footprint footprint{.threads = kernel.grid_size(), .accumulators = results * gemm.accumulator_bytes() / 4};
  uint64_t beside_epilogue = code_table_bytes(gemm);
  const auto add_block = [&](const Storage& input, uint32_t rows) {
    add_reads(footprint, input, uint64_t{rows} * kernel.mma_shape.k,
              input.is_row_major ? std::min(kernel.mma_shape.k, 8U) : rows);
  };
  add_block(gemm.a, kernel.fragments.m);
  if (is_quantized(gemm.a.type)) {
    footprint.load_registers *= 2;
    add_reads(footprint, gemm.b, divide_up(uint64_t{tile.n} * tile.k, footprint.threads),
              gemm.b.is_row_major ? 4 : tile.n);
    beside_epilogue +=
        uint64_t{kernel.stages} * tile.n * kernel.grid.k * (kSubBlockLength + 4) * sizeof(float);
  } else {
    add_block(gemm.b, kernel.fragments.n);
  }
  add_epilogue(footprint, target, beside_epilogue, kernel.fragments.n, [&](uint64_t columns) {
    return ((tile.m * columns) | 1U) * kernel.grid.k * gemm.accumulator_bytes();
  });
  footprint.step_iterations += kernel.mma_shape.k * (3 * results + uint64_t{2} * kernel.fragments.m);
  footprint.item_iterations =
      (results + tile.n) * (quad_iterations(gemm) + 64) + footprint.step_iterations * 3;
  return footprint;
}

uint64_t other_registers(const Tiling& tiling) {
  const uint64_t accumulators = tiling.footprint.accumulators;
  return is_quantized(tiling.gemm.a.type) ? 32 + 2 * accumulators : 28 + accumulators / 2;
}

uint32_t interleave_k(const Kernel& kernel, const Gemm& gemm) {
  return family_of(Family::scalar).interleave_k(kernel, gemm);
}

// Each invocation along K takes one interleaved partial sum.
std::vector<Kernel> variants(Kernel kernel, const Gemm& gemm) {
  const Order order = order_of(kernel, gemm);
  if (kernel.grid.k == 1 || order.interleave == 0) return {};
  kernel.mma_shape.k = order.interleave_k;
  kernel.grid = {kernel.grid_size() / order.interleave, 1, order.interleave};
  return {kernel};
}

}  // namespace

extern const KernelFamily kVectorFamily{.id = Family::vector,
                                        .name = "vector",
                                        .candidates = candidates,
                                        .fault = fault,
                                        .footprint = footprint_of,
                                        .other_registers = other_registers,
                                        .costs = kCosts,
                                        .has_second_costs = has_second_costs,
                                        .reads_inputs_as_stored = true,
                                        .gives_bits_of = Family::scalar,
                                        .interleave_k = interleave_k,
                                        .batch_variants = variants};

}  // namespace anygemm::host
