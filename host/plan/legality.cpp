#include "host/plan/legality.h"

#include <algorithm>
#include <bit>

#include "host/plan/footprint.h"
#include "host/plan/order.h"
#include "host/plan/pairs.h"
#include "host/plan/shader_interface.h"
#include "host/plan/units.h"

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
  const uint32_t depth = kernel.family == Family::dot ? kSliceLength : 4;
  if (kernel.unit != Extent{4, 4, depth}) return "this family's unit is 4x4x" + to_string(depth);
  if (kernel.workers.k != 1) return "this family has one worker along k";
  if (!has_single_bit(kernel.workers.m) || !has_single_bit(kernel.workers.n))
    return "this family's workers are powers of two";
  return {};
}

std::string dot_fault(const Kernel& kernel, const Product& product, const Target& target) {
  if (!target.facts.int8_dot_product && !product.has_portable_records())
    return "the device has no fast int8 dot product (VK_KHR_shader_integer_dot_product)";
  if (product.is_int8()) return tile_fault(kernel);
  if (!is_quantized(product.a.type)) return "it takes quantized or i8 weights";
  return product.narrowing.int8 || is_records(product.b.packing) ? tile_fault(kernel)
                                                                 : "narrowing b to int8 is not allowed";
}

std::string vector_fault(const Kernel& kernel, const Product& product) {
  if (kernel.unit.m != 1 || kernel.unit.n != 1 || kernel.workers.n != 1 || kernel.repeat.k != 1) {
    return "a vector kernel has units of 1x1, one worker along n, and one unit a step";
  }
  if (kernel.unit.k < 4 || !has_single_bit(kernel.unit.k)) return "its depth is a power of two, 4 or more";
  if (is_quantized(product.a.type) && kernel.unit.k != kSliceLength)
    return "quantized weights are read 32 at a time";
  for (const auto& [input, repeat] :
       {std::pair{&product.a, kernel.repeat.m}, std::pair{&product.b, kernel.repeat.n}}) {
    if (!input->rows_are_lines && !product.has_portable_records() &&
        (!has_single_bit(repeat) || repeat * element_bytes(input->type) > kMaxRunBytes)) {
      return "it reads " + to_string(repeat) + " elements of " + name_of(*input) +
             " at once; that must be a power of two, and at most " + to_string(kMaxRunBytes) + " bytes";
    }
  }
  return {};
}

std::string unit_input_fault(UnitType type, const Storage& input, uint32_t unit_rows,
                             const Product& product) {
  if (type == UnitType::int8 && product.has_portable_records()) return {};
  const Type element = element_type(type);
  const bool may_narrow =
      (type == UnitType::f16 && product.narrowing.f16) || (type == UnitType::bf16 && product.narrowing.bf16);
  if (product.is_f64() || product.is_int8() != (type == UnitType::int8) ||
      (is_quantized(input.type) && type != UnitType::f16)) {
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

std::string unit_fault(UnitType type, Extent unit, const Target& target) {
  const DeviceFacts& facts = target.facts;
  if (!device_has_unit(facts, type, unit)) {
    return "the device has no such " + std::string(unit_type_name(type)) +
           " matrix unit (VK_KHR_cooperative_matrix)";
  }
  if (target.quirks.avoid_matrix_units) return "this driver's matrix units are known to be slow or faulty";
  for (const uint32_t side : {unit.m, unit.n, unit.k}) {
    if (!has_single_bit(side) || side < 8 || side > kPackSide) return "a unit's sides are 8, 16, 32 or 64";
  }
  if (unit.k * element_bytes(element_type(type)) % 16 != 0) return "a unit's depth is whole 16-byte words";
  if (facts.choose_subgroup_size && kPassThreads / target.matrix_lanes() > facts.max_subgroups)
    return "the device allows too few subgroups in a workgroup";
  return {};
}

std::string unit_inputs_fault(UnitType type, Extent unit, const Product& product) {
  std::string fault = unit_input_fault(type, product.a, unit.m, product);
  return fault.empty() ? unit_input_fault(type, product.b, unit.n, product) : fault;
}

std::string route_fault(const Kernel& kernel, Side side, const Product& product, const Target& target) {
  const bool is_a = side == Side::a;
  const Storage& input = is_a ? product.a : product.b;
  if (!(is_a ? kernel.a_packed : kernel.b_packed)) return {};
  const bool is_direct = is_a || !kernel.b_copied;
  if (is_direct && (is_a ? kernel.repeat.m : kernel.repeat.n) * kernel.planes() > kMaxPackedRepeat)
    return "a subgroup takes at most " + to_string(kMaxPackedRepeat) + " packed fragments side by side";
  if (is_direct && !is_quantized(input.type) && kernel.repeat.k == 1)
    return "its step is no deeper than it reads ahead";
  if (!input.is_in_fragments()) {
    return is_quantized(input.type) || !product.groups.empty()
               ? "it needs " + name_of(input) + " to be packed beforehand"
               : "";
  }
  const Extent stored = (is_a ? product.a_form : product.b_form).unit;
  if (stored.k != kernel.unit.k || (is_a ? stored.m != kernel.unit.m : stored.n != kernel.unit.n))
    return name_of(input) + " is packed for a unit of another shape";
  if (is_quantized(input.type) && kernel.repeat.k % bundle_units(kernel.unit, target).value_or(1) != 0)
    return "its step is not whole bundles of packed weights";
  return {};
}

std::string matrix_fault(const Kernel& kernel, const Product& product, const Target& target) {
  for (const std::string& fault :
       {unit_fault(kernel.unit_type, kernel.unit, target),
        kernel.in_pairs ? pairs_fault(kernel, product, target)
                        : unit_inputs_fault(kernel.unit_type, kernel.unit, product),
        route_fault(kernel, Side::a, product, target), route_fault(kernel, Side::b, product, target)}) {
    if (!fault.empty()) return fault;
  }
  if (kernel.unit_type == UnitType::int8 && product.has_portable_records() &&
      (kernel.workers.k != 1 || kernel.a_packed || kernel.b_packed || kernel.narrow_n != 0 ||
       kernel.unit.k > kSliceLength || kernel.unit.m * kernel.unit.n < 4 * target.matrix_lanes())) {
    return "on 8-bit activations it stages whole units at most 32 deep, of 4 sums a lane or more, with one "
           "worker along k";
  }
  if (kernel.narrow_n != 0 &&
      (kernel.narrow_n >= kernel.unit.n || kernel.workers.n * kernel.repeat.n != 1 || kernel.b_packed)) {
    return "a narrow tile is a part of one unit, and stages b";
  }
  if (target.facts.choose_subgroup_size && kernel.worker_count() > target.facts.max_subgroups) {
    return "it needs " + to_string(kernel.worker_count()) + " subgroups; the device allows " +
           to_string(target.facts.max_subgroups);
  }
  return {};
}

// An input that the caller has packed suits only the kernels that read that order.
std::string packing_fault(const Kernel& kernel, const Product& product) {
  for (const auto& [input, reads_fragments] :
       {std::pair{&product.a, kernel.a_packed}, std::pair{&product.b, kernel.b_packed}}) {
    const std::optional<UnitType> unit = unit_type_of(input->packing);
    if (unit && product.has_sums_at(Determinism::portable))
      return name_of(*input) + " is packed for float matrix units; pack it for a portable product instead";
    if (unit && (!reads_fragments || kernel.unit_type != *unit)) {
      return name_of(*input) + " is packed for " + std::string(unit_type_name(*unit)) +
             " matrix units, which need the other input to be of that type, or narrowing to it to be allowed";
    }
  }
  if (!is_records(product.b.packing)) return {};
  if (product.b.packing != records_for(product) ||
      (product.determinism == Determinism::portable && !product.narrowing.int8)) {
    return "b is packed as 8-bit activations for another level of determinism, or another narrowing";
  }
  if (!reads_records(kernel, product) || !is_quantized(product.a.type))
    return "b is packed as 8-bit activations, which only the dot kernel takes, with quantized weights";
  return {};
}

std::string overlap_fault(const Kernel& kernel, const Product& product) {
  const bool quantized = is_quantized(product.a.type);
  if (kernel.family != Family::matrix && (kernel.family != Family::scalar || quantized))
    return "only the matrix kernels, and the scalar ones on dense inputs, overlap their steps";
  if (kernel.buffers != 2) return "overlapped steps need 2 buffers";
  if (kernel.overlap + (kernel.family == Family::matrix ? 1 : 0) > kernel.repeat.k)
    return "it would publish the next step after the end of this one";
  const bool publishes = quantized || !kernel.a_packed || !kernel.b_packed || kernel.b_copied;
  return publishes && !product.has_portable_records()
             ? ""
             : "overlapped steps use shared memory, and take no 8-bit activations";
}

std::string fence_fault(const Kernel& kernel, const Product& product) {
  if (kernel.family != Family::matrix || kernel.in_pairs || product.has_portable_records())
    return "only a matrix kernel has a fence, and not on pairs or 8-bit activations";
  if (kernel.overlap == 0 && kernel.fence != kMaxFence)
    return "a fence before the end of a step needs overlapped steps";
  if (!kernel.a_packed || is_quantized(product.a.type)) return {};
  const uint64_t row_bytes =
      uint64_t{kernel.repeat.k} * kernel.unit.k * element_bytes(element_type(kernel.unit_type));
  return product.m > kMaxFencedStepBytes / row_bytes ? "a has too many rows for a kernel with a fence" : "";
}

std::string family_fault(const Kernel& kernel, const Product& product, const Target& target) {
  if (is_quantized(product.a.type) && kernel.tile().k % kSliceLength != 0)
    return "quantized weights are read 32 at a time";
  if (reads_records(kernel, product) && !product.groups.empty() && !is_records(product.b.packing) &&
      is_quantized(product.a.type) && product.narrowing.int8) {
    return "in a grouped product, 8-bit activations must be packed beforehand";
  }
  if (kernel.family == Family::scalar) return tile_fault(kernel);
  if (kernel.family == Family::dot) return dot_fault(kernel, product, target);
  return kernel.family == Family::vector ? vector_fault(kernel, product)
                                         : matrix_fault(kernel, product, target);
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

std::string why_illegal(const Kernel& kernel, const Product& product, const Target& target) {
  if (product.is_f64() && !target.facts.float64) return "f64 needs the device feature shaderFloat64";
  const Extent tile = kernel.tile();
  if (std::max({tile.m, tile.n, tile.k}) > kMaxTileSide || kernel.buffers > 2) {
    return "a tile's side is at most " + to_string(kMaxTileSide) + ", with at most 2 buffers";
  }
  std::string fault = packing_fault(kernel, product);
  if (fault.empty()) fault = family_fault(kernel, product, target);
  if (fault.empty() && kernel.overlap != 0) fault = overlap_fault(kernel, product);
  if (fault.empty() && kernel.fence != 0) fault = fence_fault(kernel, product);
  if (fault.empty()) fault = order_fault(kernel, product, target);
  return fault.empty() ? limit_fault(footprint_of(kernel, product, target), target) : fault;
}

std::string why_unit_is_unusable(UnitType type, Extent unit, const Product& product, const Target& target) {
  std::string fault = unit_fault(type, unit, target);
  return fault.empty() ? unit_inputs_fault(type, unit, product) : fault;
}

std::optional<UnitType> usable_unit(const Product& product, const Target& target) {
  if (product.has_sums_at(Determinism::portable)) return std::nullopt;
  const bool bf16_first = product.a.type == Type::bf16;
  for (const UnitType type : {bf16_first ? UnitType::bf16 : UnitType::f16,
                              bf16_first ? UnitType::f16 : UnitType::bf16, UnitType::int8}) {
    const std::optional<Extent> unit = main_unit(target.facts, type);
    if (unit && why_unit_is_unusable(type, *unit, product, target).empty()) return type;
  }
  return std::nullopt;
}

}  // namespace anygemm::host
