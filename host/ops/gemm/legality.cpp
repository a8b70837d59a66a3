#include "host/ops/gemm/legality.h"

#include <algorithm>
#include <bit>

#include "host/ops/gemm/footprint.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/gemm/split_f16.h"

namespace anygemm::host {
namespace {

using std::has_single_bit;
using std::to_string;

constexpr uint32_t kMaxRunBytes = 32;
constexpr uint32_t kMaxTileSide = 8192;
// Beyond this a kernel spills on every device, and takes the compiler minutes.
constexpr uint64_t kMaxLoadRegisters = 192;
// A kernel with a fence reaches a whole step of packed A by offsets, which must stay well below 2^31.
constexpr uint64_t kMaxFencedStepBytes = uint64_t{1} << 30U;

std::string name_of(const Storage& input) { return std::string(operand_name(input.operand)); }

// The scalar and the dot kernels.
std::string tile_fault(const Kernel& kernel) {
  const uint32_t depth = kernel.family == Family::dot ? kSubBlockLength : 4;
  if (kernel.mma_shape != Extent{4, 4, depth}) return "this family's unit is 4x4x" + to_string(depth);
  if (kernel.grid.k != 1) return "this family has one worker along k";
  if (!has_single_bit(kernel.grid.m) || !has_single_bit(kernel.grid.n))
    return "this family's workers are powers of two";
  return {};
}

std::string dot_fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (!target.facts.int8_dot_product && !gemm.has_portable_activations())
    return "the device has no fast int8 dot product (VK_KHR_shader_integer_dot_product)";
  if (gemm.is_int8()) return tile_fault(kernel);
  if (!is_quantized(gemm.a.type)) return "it takes quantized or i8 weights";
  return gemm.narrowing.int8 || is_quantized_activations(gemm.b.packing)
             ? tile_fault(kernel)
             : "narrowing b to int8 is not allowed";
}

std::string vector_fault(const Kernel& kernel, const Gemm& gemm) {
  if (kernel.mma_shape.m != 1 || kernel.mma_shape.n != 1 || kernel.grid.n != 1 || kernel.fragments.k != 1) {
    return "a vector kernel has units of 1x1, one worker along n, and one unit a step";
  }
  if (kernel.mma_shape.k < 4 || !has_single_bit(kernel.mma_shape.k))
    return "its depth is a power of two, 4 or more";
  if (is_quantized(gemm.a.type) && kernel.mma_shape.k != kSubBlockLength)
    return "quantized weights are read 32 at a time";
  for (const auto& [input, fragments] :
       {std::pair{&gemm.a, kernel.fragments.m}, std::pair{&gemm.b, kernel.fragments.n}}) {
    if (!input->rows_are_lines && !gemm.has_portable_activations() &&
        (!has_single_bit(fragments) || fragments * element_bytes(input->type) > kMaxRunBytes)) {
      return "it reads " + to_string(fragments) + " elements of " + name_of(*input) +
             " at once; that must be a power of two, and at most " + to_string(kMaxRunBytes) + " bytes";
    }
  }
  return {};
}

std::string unit_input_fault(MmaType type, const Storage& input, uint32_t unit_rows, const Gemm& gemm) {
  if (type == MmaType::int8 && gemm.has_portable_activations()) return {};
  const Type element = element_type(type);
  const bool may_narrow =
      (type == MmaType::f16 && gemm.narrowing.f16) || (type == MmaType::bf16 && gemm.narrowing.bf16);
  if (gemm.is_f64() || gemm.is_int8() != (type == MmaType::int8) ||
      (is_quantized(input.type) && type != MmaType::f16)) {
    return "its matrix unit is of another type";
  }
  if (input.is_in_fragments() && !is_quantized(input.type)) return {};
  if (input.type != element && !may_narrow) {
    return name_of(input) + " is " + std::string(info(input.type).name) + ", and narrowing to " +
           std::string(info(element).name) + " is not allowed";
  }
  if (!input.rows_are_lines && unit_rows * element_bytes(element) % 16 != 0)
    return "its unit is too narrow for " + name_of(input) + "'s layout";
  return {};
}

std::string unit_fault(MmaType type, Extent mma_shape, const Target& target) {
  const DeviceFacts& facts = target.facts;
  if (!device_has_mma(facts, type, mma_shape)) {
    return "the device has no such " + std::string(mma_type_name(type)) +
           " matrix unit (VK_KHR_cooperative_matrix)";
  }
  if (target.quirks.avoid_matrix_units) return "this driver's matrix units are known to be slow or faulty";
  for (const uint32_t side : {mma_shape.m, mma_shape.n, mma_shape.k}) {
    if (!has_single_bit(side) || side < 8 || side > kPackSide) return "a unit's sides are 8, 16, 32 or 64";
  }
  if (mma_shape.k * element_bytes(element_type(type)) % 16 != 0)
    return "a unit's depth is whole 16-byte words";
  if (facts.choose_subgroup_size && kPassThreads / target.matrix_subgroup_size() > facts.max_subgroups)
    return "the device allows too few subgroups in a workgroup";
  return {};
}

std::string unit_inputs_fault(MmaType type, Extent mma_shape, const Gemm& gemm) {
  std::string fault = unit_input_fault(type, gemm.a, mma_shape.m, gemm);
  return fault.empty() ? unit_input_fault(type, gemm.b, mma_shape.n, gemm) : fault;
}

std::string route_fault(const Kernel& kernel, Side side, const Gemm& gemm, const Target& target) {
  const bool is_a = side == Side::a;
  const Storage& input = is_a ? gemm.a : gemm.b;
  if (!(is_a ? kernel.a_packed : kernel.b_packed)) return {};
  const bool is_direct = is_a || !kernel.b_copied;
  if (is_direct && (is_a ? kernel.fragments.m : kernel.fragments.n) * kernel.planes() > kMaxPackedRepeat)
    return "a subgroup takes at most " + to_string(kMaxPackedRepeat) + " packed fragments side by side";
  if (is_direct && !is_quantized(input.type) && kernel.fragments.k == 1)
    return "its step is no deeper than it reads ahead";
  if (!input.is_in_fragments()) {
    return is_quantized(input.type) || !gemm.groups.empty()
               ? "it needs " + name_of(input) + " to be packed beforehand"
               : "";
  }
  const Extent stored = (is_a ? gemm.a_form : gemm.b_form).mma_shape;
  if (stored.k != kernel.mma_shape.k ||
      (is_a ? stored.m != kernel.mma_shape.m : stored.n != kernel.mma_shape.n))
    return name_of(input) + " is packed for a unit of another shape";
  if (is_quantized(input.type) &&
      kernel.fragments.k % bundle_units(kernel.mma_shape, target).value_or(1) != 0)
    return "its step is not whole bundles of packed weights";
  return {};
}

std::string matrix_fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  for (const std::string& fault :
       {unit_fault(kernel.mma_type, kernel.mma_shape, target),
        kernel.split_f16 ? pairs_fault(kernel, gemm, target)
                         : unit_inputs_fault(kernel.mma_type, kernel.mma_shape, gemm),
        route_fault(kernel, Side::a, gemm, target), route_fault(kernel, Side::b, gemm, target)}) {
    if (!fault.empty()) return fault;
  }
  if (kernel.mma_type == MmaType::int8 && gemm.has_portable_activations() &&
      (kernel.grid.k != 1 || kernel.a_packed || kernel.b_packed || kernel.narrow_n != 0 ||
       kernel.mma_shape.k > kSubBlockLength ||
       kernel.mma_shape.m * kernel.mma_shape.n < 4 * target.matrix_subgroup_size())) {
    return "on 8-bit activations it stages whole units at most 32 deep, of 4 sums a lane or more, with one "
           "worker along k";
  }
  if (kernel.narrow_n != 0 &&
      (kernel.narrow_n >= kernel.mma_shape.n || kernel.grid.n * kernel.fragments.n != 1 || kernel.b_packed)) {
    return "a narrow tile is a part of one unit, and stages b";
  }
  if (target.facts.choose_subgroup_size && kernel.grid_size() > target.facts.max_subgroups) {
    return "it needs " + to_string(kernel.grid_size()) + " subgroups; the device allows " +
           to_string(target.facts.max_subgroups);
  }
  return {};
}

// An input that the caller has packed suits only the kernels that read that order.
std::string packing_fault(const Kernel& kernel, const Gemm& gemm) {
  for (const auto& [input, reads_fragments] :
       {std::pair{&gemm.a, kernel.a_packed}, std::pair{&gemm.b, kernel.b_packed}}) {
    const std::optional<MmaType> mma_shape = mma_type_of(input->packing);
    if (mma_shape && gemm.has_fixed_order_at(Determinism::portable))
      return name_of(*input) + " is packed for float matrix units; pack it for a portable product instead";
    if (mma_shape && (!reads_fragments || kernel.mma_type != *mma_shape)) {
      return name_of(*input) + " is packed for " + std::string(mma_type_name(*mma_shape)) +
             " matrix units, which need the other input to be of that type, or narrowing to it to be allowed";
    }
  }
  if (!is_quantized_activations(gemm.b.packing)) return {};
  if (gemm.b.packing != records_for(gemm) ||
      (gemm.determinism == Determinism::portable && !gemm.narrowing.int8)) {
    return "b is packed as 8-bit activations for another level of determinism, or another narrowing";
  }
  if (!reads_quantized_activations(kernel, gemm) || !is_quantized(gemm.a.type))
    return "b is packed as 8-bit activations, which only the dot kernel takes, with quantized weights";
  return {};
}

std::string overlap_fault(const Kernel& kernel, const Gemm& gemm) {
  const bool quantized = is_quantized(gemm.a.type);
  if (kernel.family != Family::matrix && (kernel.family != Family::scalar || quantized))
    return "only the matrix kernels, and the scalar ones on dense inputs, overlap their steps";
  if (kernel.stages != 2) return "overlapped steps need 2 buffers";
  if (kernel.pipelined_at + (kernel.family == Family::matrix ? 1 : 0) > kernel.fragments.k)
    return "it would publish the next step after the end of this one";
  const bool publishes = quantized || !kernel.a_packed || !kernel.b_packed || kernel.b_copied;
  return publishes && !gemm.has_portable_activations()
             ? ""
             : "overlapped steps use shared memory, and take no 8-bit activations";
}

std::string fence_fault(const Kernel& kernel, const Gemm& gemm) {
  if (kernel.family != Family::matrix || kernel.split_f16 || gemm.has_portable_activations())
    return "only a matrix kernel has a fence, and not on pairs or 8-bit activations";
  if (kernel.pipelined_at == 0 && kernel.scheduling_barrier != kMaxSchedulingBarrier)
    return "a fence before the end of a step needs overlapped steps";
  if (!kernel.a_packed || is_quantized(gemm.a.type)) return {};
  const uint64_t row_bytes =
      uint64_t{kernel.fragments.k} * kernel.mma_shape.k * element_bytes(element_type(kernel.mma_type));
  return gemm.m > kMaxFencedStepBytes / row_bytes ? "a has too many rows for a kernel with a fence" : "";
}

std::string family_fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (is_quantized(gemm.a.type) && kernel.tile().k % kSubBlockLength != 0)
    return "quantized weights are read 32 at a time";
  if (reads_quantized_activations(kernel, gemm) && !gemm.groups.empty() &&
      !is_quantized_activations(gemm.b.packing) && is_quantized(gemm.a.type) && gemm.narrowing.int8) {
    return "in a grouped product, 8-bit activations must be packed beforehand";
  }
  if (kernel.family == Family::scalar) return tile_fault(kernel);
  if (kernel.family == Family::dot) return dot_fault(kernel, gemm, target);
  return kernel.family == Family::vector ? vector_fault(kernel, gemm) : matrix_fault(kernel, gemm, target);
}

std::string limit_fault(const Footprint& footprint, const Target& target) {
  const auto beyond = [](uint64_t need, const char* what, uint64_t limit) {
    return "it needs " + to_string(need) + " " + what + "; the device allows " + to_string(limit);
  };
  if (footprint.threads > target.facts.max_invocations) {
    return beyond(footprint.threads, "invocations", target.facts.max_invocations);
  }
  if (footprint.shared_bytes > target.facts.shared_memory_bytes) {
    return beyond(footprint.shared_bytes, "bytes of shared memory", target.facts.shared_memory_bytes);
  }
  if (footprint.accumulators > target.quirks.max_accumulators) {
    return beyond(footprint.accumulators, "accumulators an invocation", target.quirks.max_accumulators);
  }
  if (footprint.load_registers > kMaxLoadRegisters) {
    return beyond(footprint.load_registers, "registers for loads", kMaxLoadRegisters);
  }
  const uint64_t iterations = footprint.item_iterations + footprint.least_steps * footprint.step_iterations;
  if (iterations > target.quirks.max_loop_iterations)
    return beyond(iterations, "loop iterations", target.quirks.max_loop_iterations);
  return {};
}

}  // namespace

std::string why_illegal(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  if (gemm.is_f64() && !target.facts.float64) return "f64 needs the device feature shaderFloat64";
  const Extent tile = kernel.tile();
  if (std::max({tile.m, tile.n, tile.k}) > kMaxTileSide || kernel.stages > 2) {
    return "a tile's side is at most " + to_string(kMaxTileSide) + ", with at most 2 buffers";
  }
  std::string fault = packing_fault(kernel, gemm);
  if (fault.empty()) fault = family_fault(kernel, gemm, target);
  if (fault.empty() && kernel.pipelined_at != 0) fault = overlap_fault(kernel, gemm);
  if (fault.empty() && kernel.scheduling_barrier != 0) fault = fence_fault(kernel, gemm);
  if (fault.empty()) fault = order_fault(kernel, gemm, target);
  return fault.empty() ? limit_fault(footprint_of(kernel, gemm, target), target) : fault;
}

std::string why_mma_is_unusable(MmaType type, Extent mma_shape, const Gemm& gemm, const Target& target) {
  std::string fault = unit_fault(type, mma_shape, target);
  return fault.empty() ? unit_inputs_fault(type, mma_shape, gemm) : fault;
}

std::optional<MmaType> usable_mma_type(const Gemm& gemm, const Target& target) {
  if (gemm.has_fixed_order_at(Determinism::portable)) return std::nullopt;
  const bool bf16_first = gemm.a.type == Type::bf16;
  for (const MmaType type : {bf16_first ? MmaType::bf16 : MmaType::f16,
                             bf16_first ? MmaType::f16 : MmaType::bf16, MmaType::int8}) {
    const std::optional<Extent> mma_shape = main_mma_shape(target.facts, type);
    if (mma_shape && why_mma_is_unusable(type, *mma_shape, gemm, target).empty()) return type;
  }
  return std::nullopt;
}

}  // namespace anygemm::host
