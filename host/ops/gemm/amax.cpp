#include "host/ops/gemm/amax.h"

#include <algorithm>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

bool is_rounded(const Kernel& kernel, const Storage& input) {
  return kernel.mma_type == MmaType::f16 && !kernel.split_f16 && input.type != Type::f16;
}

// shaders/gemm/load/row_slots.glsl
uint64_t row_slots(const Storage& input, uint64_t rows, uint64_t k, uint64_t threads) {
  constexpr uint64_t kRunLength = 8;
  const uint64_t runs_across = divide_up(input.is_row_major ? k : rows, kRunLength);
  const uint64_t runs = divide_up((input.is_row_major ? rows : k) * runs_across, threads);
  if (input.is_row_major) return runs;
  return kRunLength * (threads % runs_across == 0 ? 1 : runs);
}

}  // namespace

bool has_stored_amax(const Storage& input, Packing packing) {
  return packing == Packing::f16_fragments && input.type != Type::f16 && !is_quantized(input.type);
}

uint64_t amax_slots(uint64_t k) { return std::min(divide_up(k, kAmaxChunkLength), kMostAmaxSlots); }

uint64_t stored_amax_bytes(const Storage& input) {
  constexpr uint64_t kRowsOfACacheLine = 32;
  return round_up(input.rows, kRowsOfACacheLine) * amax_slots(input.columns) * sizeof(float);
}

uint64_t amax_registers(const Kernel& kernel, const Gemm& gemm, uint64_t threads) {
  const Extent tile = kernel.tile();
  const auto slots = [&](const Storage& input, bool packed, uint64_t rows) -> uint64_t {
    if (!is_rounded(kernel, input)) return 0;
    if (!is_quantized(input.type)) return packed ? 0 : row_slots(input, rows, tile.k, threads);
    return packed && threads % rows == 0 ? 1 : divide_up(rows * tile.k / kSubBlockLength, threads);
  };
  return slots(gemm.a, kernel.a_packed, tile.m) + slots(gemm.b, kernel.b_packed, tile.n);
}

uint64_t amax_words(const Kernel& kernel, const Gemm& gemm) {
  if (!is_rounded(kernel, gemm.a) && !is_rounded(kernel, gemm.b)) return 0;
  return kernel.tile().m + std::max(kernel.tile().n, kernel.mma_shape.n);
}

}  // namespace anygemm::host
