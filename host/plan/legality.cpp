#include "host/plan/legality.h"

#include <algorithm>
#include <bit>

#include "host/plan/footprint.h"
#include "host/plan/shader_interface.h"

namespace anygemm::host {
namespace {

using std::has_single_bit;
using std::to_string;

constexpr uint32_t kMaxRunBytes = 32;
constexpr uint32_t kMaxTileSide = 8192;
constexpr uint32_t kMaxStages = 8;
// Beyond this a kernel spills on every device, and takes the compiler minutes.
constexpr uint64_t kMaxLoadRegisters = 192;

std::string scalar_fault(const Kernel& kernel) {
  if (kernel.unit != Extent{4, 4, 4}) return "a scalar kernel's unit is 4x4x4";
  if (kernel.workers.k != 1 || kernel.stages != 1)
    return "a scalar kernel has one stage and one worker along k";
  if (!has_single_bit(kernel.workers.m) || !has_single_bit(kernel.workers.n)) {
    return "a scalar kernel's workers are powers of two";
  }
  return {};
}

std::string vector_fault(const Kernel& kernel, const Product& product) {
  if (kernel.unit.m != 1 || kernel.unit.n != 1 || kernel.workers.n != 1 || kernel.repeat.k != 1 ||
      kernel.buffers != 1) {
    return "a vector kernel has units of 1x1, one worker along n, one unit a step and one buffer";
  }
  for (const auto& [input, repeat] :
       {std::pair{&product.a, kernel.repeat.m}, std::pair{&product.b, kernel.repeat.n}}) {
    const uint32_t length = input->rows_are_lines ? kernel.unit.k : repeat;
    if (!has_single_bit(length) || length * element_bytes(input->type) > kMaxRunBytes) {
      return "it reads " + to_string(length) + " elements of " + std::string(info(input->type).name) +
             " at once; that must be a power of two, and at most " + to_string(kMaxRunBytes) + " bytes";
    }
  }
  return {};
}

bool device_has_unit(const Kernel& kernel, const DeviceFacts& facts) {
  const Extent unit = kernel.unit;
  return std::any_of(facts.matrix_shapes.begin(), facts.matrix_shapes.end(), [&](const MatrixShape& shape) {
    if (shape.type != kernel.unit_type) return false;
    if (facts.flexible_matrix_shapes)
      return unit.m % shape.m == 0 && unit.n % shape.n == 0 && unit.k % shape.k == 0;
    return unit == Extent{shape.m, shape.n, shape.k};
  });
}

std::string unit_input_fault(const Kernel& kernel, const Product& product) {
  if (product.is_f64() || kernel.unit_type == UnitType::int8) return "its matrix unit is of another type";
  const bool is_f16 = kernel.unit_type == UnitType::f16;
  const Type unit_type = is_f16 ? Type::f16 : Type::bf16;
  if (is_f16 ? product.narrowing.f16 : product.narrowing.bf16) return {};
  for (const Storage* input : {&product.a, &product.b}) {
    if (input->type == unit_type) continue;
    return std::string(operand_name(input->operand)) + " is " + std::string(info(input->type).name) +
           ", and narrowing to " + std::string(info(unit_type).name) + " is not allowed";
  }
  return {};
}

std::string matrix_fault(const Kernel& kernel, const Product& product, const Target& target) {
  const DeviceFacts& facts = target.facts;
  if (!device_has_unit(kernel, facts) || !facts.full_subgroups) {
    return "the device has no such " + std::string(unit_type_name(kernel.unit_type)) +
           " matrix unit (VK_KHR_cooperative_matrix)";
  }
  if (target.quirks.avoid_matrix_units) return "this driver's matrix units are known to be slow or faulty";
  if (std::string fault = unit_input_fault(kernel, product); !fault.empty()) return fault;
  for (const uint32_t side : {kernel.unit.m, kernel.unit.n, kernel.unit.k}) {
    if (!has_single_bit(side) || side < 8 || side > kPackRows) return "a unit's sides are 8, 16, 32 or 64";
  }
  const uint32_t subgroups = std::max(
      kernel.worker_count(), kernel.a_packed || kernel.b_packed ? kPassThreads / target.matrix_lanes() : 0);
  if (facts.choose_subgroup_size && subgroups > facts.max_subgroups) {
    return "it needs " + to_string(subgroups) + " subgroups; the device allows " +
           to_string(facts.max_subgroups);
  }
  return {};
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
  if (footprint.item_iterations + footprint.step_iterations > target.quirks.max_loop_iterations) {
    return beyond(footprint.item_iterations + footprint.step_iterations, "loop iterations",
                  target.quirks.max_loop_iterations);
  }
  return {};
}

}  // namespace

std::string why_illegal(const Kernel& kernel, const Product& product, const Target& target) {
  if (product.is_f64() && !target.facts.float64) return "f64 needs the device feature shaderFloat64";
  const Extent tile = kernel.tile();
  if (std::max({tile.m, tile.n, tile.k}) > kMaxTileSide || kernel.stages > kMaxStages || kernel.buffers > 2) {
    return "a tile's side is at most " + to_string(kMaxTileSide) + ", with at most " + to_string(kMaxStages) +
           " stages and 2 buffers";
  }
  std::string fault = kernel.family == Family::scalar   ? scalar_fault(kernel)
                      : kernel.family == Family::vector ? vector_fault(kernel, product)
                                                        : matrix_fault(kernel, product, target);
  return fault.empty() ? limit_fault(footprint_of(kernel, product, target), target) : fault;
}

}  // namespace anygemm::host
