#include "host/ops/gemm/order.h"

#include <algorithm>

#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/portable.h"

namespace anygemm::host {

using std::to_string;

Order order_of(const Kernel& kernel, const Gemm& gemm) {
  // On an H100, ten quantized GEMMs ran at 0.97 of their speed at the run level with 8, and 0.85 with 4.
  constexpr uint32_t kInterleave = 8;
  if (gemm.has_fixed_order_at(Determinism::portable)) return {.chunk_length = kChunkLength};
  if (!gemm.has_fixed_order_at(Determinism::batch) || gemm.k < kLeastInterleavedK) return {};
  const auto interleave_k = family_of(kernel, gemm).interleave_k;
  return interleave_k != nullptr ? Order{kInterleave, interleave_k(kernel, gemm)} : Order{};
}

std::string order_fault(const Kernel& kernel, const Gemm& gemm) {
  if (!gemm.has_fixed_order()) return {};
  const KernelFamily& family = family_of(kernel, gemm);
  if (gemm.determinism == Determinism::portable)
    return family.is_portable ? "" : "this family is not portable with these types and this narrowing";
  if (family.interleave_k == nullptr) return "this family does not add in the order of the batch level";
  const Order order = order_of(kernel, gemm);
  if (order.interleave == 0) {
    if (kernel.grid.k == 1) return {};
    return "at the batch level, a k below " + to_string(kLeastInterleavedK) +
           " needs a grid (-w) of 1 along K";
  }
  if (kernel.mma_shape.k * kernel.fragments.k == order.interleave_k &&
      (kernel.grid.k == 1 || kernel.grid.k == order.interleave)) {
    return {};
  }
  return "at the batch level, this family's grid (-w) must be 1 or " + to_string(order.interleave) +
         " along K, and its MMA shape (-u) times its fragments (-r) must be " +
         to_string(order.interleave_k) + " along K";
}

std::string chunk_fault(const Kernel& kernel, const Gemm& gemm) {
  if (!gemm.has_fixed_order_at(Determinism::portable) || kChunkLength % kernel.tile().k == 0) return {};
  return "at the portable level, its tile's length along K must divide " + to_string(kChunkLength);
}

std::vector<Kernel> batch_variants(Kernel kernel, const Gemm& gemm) {
  if (const auto own = family_of(kernel, gemm).batch_variants) return own(kernel, gemm);
  const Order order = order_of(kernel, gemm);
  std::vector<Kernel> variants;
  if (order.interleave != 0) {
    kernel.fragments.k = order.interleave_k / kernel.mma_shape.k;
    kernel.pipelined_at = std::min(kernel.pipelined_at, kernel.fragments.k);
    if (kernel.grid.k > 1 && kernel.grid.m * kernel.grid.n <= 2) {
      variants.emplace_back(kernel).grid.k = order.interleave;
      variants.back().stages = 1;
    }
  }
  kernel.grid.k = 1;
  if (kernel.grid_size() > 1) variants.push_back(kernel);
  return variants;
}

Family batch_family(Family family) { return family_of(family).gives_bits_of.value_or(family); }

}  // namespace anygemm::host
