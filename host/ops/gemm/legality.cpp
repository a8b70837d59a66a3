#include "host/ops/gemm/legality.h"

#include <algorithm>

#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

using std::to_string;

constexpr uint32_t kMaxTileSide = 8192;
// Beyond this a kernel spills on every device, and takes the compiler minutes.
constexpr uint64_t kMaxLoadRegisters = 192;

// An input that the caller has packed suits only the kernels that read that order.
std::string packing_fault(const Kernel& kernel, const Gemm& gemm) {
  for (const auto& [input, reads_fragments] :
       {std::pair{&gemm.a, kernel.a_packed}, std::pair{&gemm.b, kernel.b_packed}}) {
    const std::optional<MmaType> type = mma_type_of(input->packing);
    if (type && gemm.has_fixed_order_at(Determinism::portable))
      return input->name() +
             " is packed for floating-point matrix units; pack it for a portable GEMM instead";
    if (type && (!reads_fragments || kernel.mma_type != *type)) {
      return input->name() + " is packed for " + std::string(mma_type_name(*type)) +
             " matrix units, so it needs a matrix kernel, and the other input must have that type or allow "
             "narrowing to it";
    }
  }
  const bool quantizes = reads_quantized_activations(kernel, gemm) && is_quantized(gemm.a.type);
  if (!is_quantized_activations(gemm.b.packing)) {
    if (!quantizes || gemm.groups.empty() || !gemm.narrowing.int8) return {};
    return "it reads b as 8-bit activations, which must be packed beforehand in a grouped GEMM";
  }
  if (gemm.b.packing != activation_packing(gemm) ||
      (gemm.determinism == Determinism::portable && !gemm.narrowing.int8)) {
    return "b is packed as 8-bit activations for another level of determinism, or another narrowing";
  }
  return quantizes
             ? ""
             : "b is packed as 8-bit activations, which need quantized weights and a kernel that reads them";
}

std::string shape_fault(const Kernel& kernel, const KernelFamily& family, const Gemm& gemm) {
  const Extent tile = kernel.tile();
  if (std::max({tile.m, tile.n, tile.k}) > kMaxTileSide)
    return "no side of a tile may be longer than " + to_string(kMaxTileSide);
  if (kernel.stages > 2) return "a kernel has 1 or 2 stages (-b)";
  if (is_quantized(gemm.a.type) && tile.k % kSubBlockLength != 0)
    return "quantized weights are read 32 at a time, so the tile must be a multiple of 32 along K";
  if (kernel.scheduling_barrier != 0 && !family.has_scheduling_barrier)
    return "this family has no scheduling barrier (-f) for these inputs";
  if (kernel.pipelined_at == 0) return {};
  if (!family.can_pipeline) return "this family has no software pipelining (-o) for these inputs";
  return kernel.stages == 2 ? "" : "software pipelining (-o) needs 2 stages (-b2)";
}

std::string limit_fault(const Footprint& footprint, const Target& target) {
  struct Need {
    uint64_t amount;
    const char* what;
    uint64_t limit;
  };
  const uint64_t iterations = footprint.item_iterations + footprint.least_steps * footprint.step_iterations;
  for (const Need& need : {
           Need{footprint.threads, "invocations in a workgroup", target.facts.max_invocations},
           Need{footprint.shared_bytes, "bytes of shared memory", target.facts.shared_memory_bytes},
           Need{footprint.accumulators, "accumulators for each invocation", target.quirks.max_accumulators},
           Need{footprint.load_registers, "registers for loads", kMaxLoadRegisters},
           Need{iterations, "loop iterations", target.quirks.max_loop_iterations},
       }) {
    if (need.amount > need.limit)
      return "it needs " + to_string(need.amount) + " " + need.what + "; the device allows " +
             to_string(need.limit);
  }
  return {};
}

}  // namespace

std::string why_illegal(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (gemm.is_f64() && !target.facts.float64) return "f64 needs the device feature shaderFloat64";
  const KernelFamily& family = family_of(kernel, gemm);
  std::string fault = packing_fault(kernel, gemm);
  if (fault.empty()) fault = shape_fault(kernel, family, gemm);
  if (fault.empty()) fault = family.fault(kernel, gemm, target);
  if (fault.empty()) fault = order_fault(kernel, gemm);
  return fault.empty() ? limit_fault(family.footprint(kernel, gemm, target), target) : fault;
}

}  // namespace anygemm::host
