#include "host/ops/gemm/order.h"

#include "host/ops/gemm/legality.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/portable.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

using std::to_string;

// On an H100, ten quantized products ran at 0.97 of their speed at the run level with 8, and 0.85 with 4.
constexpr uint32_t kStrands = 8;

// The depth that the family's fastest kernels give a worker in a step.
uint32_t strand_step(const Kernel& kernel, const Gemm& gemm) {
  const bool quantized = is_quantized(gemm.a.type);
  if (kernel.family == Family::matrix) return kernel.mma_shape.k * (quantized ? 8 : 4);
  if (kernel.family == Family::dot) return 2 * kSubBlockLength;
  return quantized ? kSubBlockLength : 16;
}

std::string batch_fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (kernel.family == Family::matrix &&
      (kernel.mma_type != usable_mma_type(gemm, target) ||
       kernel.mma_shape != main_mma_shape(target.facts, kernel.mma_type))) {
    return "the batch level keeps to one matrix unit";
  }
  const Order order = order_of(kernel, gemm);
  if (order.strands == 0) {
    return kernel.grid.k == 1 ? "" : "at the batch level so short a k has one worker";
  }
  if (kernel.mma_shape.k * kernel.fragments.k == order.strand_step &&
      (kernel.grid.k == 1 || kernel.grid.k == order.strands))
    return {};
  return "at the batch level this family has 1 or " + to_string(order.strands) +
         " workers along k, with steps of " + to_string(order.strand_step);
}

std::string portable_fault(const Kernel& kernel, const Gemm& gemm) {
  const uint32_t depth = kernel.tile().k;
  if (kernel.family == Family::matrix && kernel.mma_type != MmaType::int8)
    return "float matrix units are not portable";
  if (gemm.has_portable_activations() == (kernel.family == Family::scalar)) {
    return gemm.has_portable_activations() ? "at the portable level, leave to narrow to int8 must be used"
                                           : "at the portable level this family takes 8-bit activations";
  }
  if (kernel.family != Family::vector) {
    return kChunkLength % depth == 0 ? "" : "its step does not divide a chunk of " + to_string(kChunkLength);
  }
  if (depth % kChunkLength != 0) return "its step is not whole chunks of " + to_string(kChunkLength);
  if (kernel.fragments.m > 4 || kernel.stages != 1 ||
      kernel.fragments.m * kernel.fragments.n > kernel.grid.k) {
    return "a portable vector kernel has one buffer, at most 4 rows a worker, and an invocation for each sum";
  }
  return {};
}

}  // namespace

Order order_of(const Kernel& kernel, const Gemm& gemm) {
  if (gemm.has_fixed_order_at(Determinism::portable)) return {.chunk_length = kChunkLength};
  if (!gemm.has_fixed_order_at(Determinism::batch) || gemm.k < kLeastInterleavedK) return {};
  return {.strands = kStrands, .strand_step = strand_step(kernel, gemm)};
}

std::string order_fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (gemm.has_fixed_order_at(Determinism::portable)) return portable_fault(kernel, gemm);
  return gemm.has_fixed_order_at(Determinism::batch) ? batch_fault(kernel, gemm, target) : "";
}

}  // namespace anygemm::host
