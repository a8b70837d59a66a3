#include "host/plan/order.h"

#include "host/plan/legality.h"
#include "host/plan/portable.h"
#include "host/plan/shader_interface.h"
#include "host/plan/units.h"

namespace anygemm::host {
namespace {

using std::to_string;

// On an H100, ten quantized products ran at 0.97 of their speed at the run level with 8, and 0.85 with 4.
constexpr uint32_t kStrands = 8;

// The depth that the family's fastest kernels give a worker in a step.
uint32_t strand_step(const Kernel& kernel, const Product& product) {
  const bool quantized = is_quantized(product.a.type);
  if (kernel.family == Family::matrix) return kernel.unit.k * (quantized ? 8 : 4);
  if (kernel.family == Family::dot) return 2 * kSliceLength;
  return quantized ? kSliceLength : 16;
}

std::string batch_fault(const Kernel& kernel, const Product& product, const Target& target) {
  if (kernel.family == Family::matrix && (kernel.unit_type != usable_unit(product, target) ||
                                          kernel.unit != main_unit(target.facts, kernel.unit_type))) {
    return "the batch level keeps to one matrix unit";
  }
  const Order order = order_of(kernel, product);
  if (order.strands == 0) {
    return kernel.workers.k == 1 ? "" : "at the batch level so short a k has one worker";
  }
  if (kernel.unit.k * kernel.repeat.k == order.strand_step &&
      (kernel.workers.k == 1 || kernel.workers.k == order.strands))
    return {};
  return "at the batch level this family has 1 or " + to_string(order.strands) +
         " workers along k, with steps of " + to_string(order.strand_step);
}

std::string portable_fault(const Kernel& kernel, const Product& product) {
  const uint32_t depth = kernel.tile().k;
  if (kernel.family == Family::matrix && kernel.unit_type != UnitType::int8)
    return "float matrix units are not portable";
  if (product.has_portable_records() == (kernel.family == Family::scalar)) {
    return product.has_portable_records() ? "at the portable level, leave to narrow to int8 must be used"
                                          : "at the portable level this family takes 8-bit activations";
  }
  if (kernel.family != Family::vector) {
    return kChunkLength % depth == 0 ? "" : "its step does not divide a chunk of " + to_string(kChunkLength);
  }
  if (depth % kChunkLength != 0) return "its step is not whole chunks of " + to_string(kChunkLength);
  if (kernel.repeat.m > 4 || kernel.buffers != 1 || kernel.repeat.m * kernel.repeat.n > kernel.workers.k) {
    return "a portable vector kernel has one buffer, at most 4 rows a worker, and an invocation for each sum";
  }
  return {};
}

}  // namespace

Order order_of(const Kernel& kernel, const Product& product) {
  if (product.has_sums_at(Determinism::portable)) return {.chunk_length = kChunkLength};
  if (!product.has_sums_at(Determinism::batch) || product.k < kLeastStrandedDepth) return {};
  return {.strands = kStrands, .strand_step = strand_step(kernel, product)};
}

std::string order_fault(const Kernel& kernel, const Product& product, const Target& target) {
  if (product.has_sums_at(Determinism::portable)) return portable_fault(kernel, product);
  return product.has_sums_at(Determinism::batch) ? batch_fault(kernel, product, target) : "";
}

}  // namespace anygemm::host
