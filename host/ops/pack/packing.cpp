#include "host/ops/pack/packing.h"

#include <optional>
#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/pack/pack_pass.h"
#include "host/plan/plan_builder.h"

namespace anygemm::host {
namespace {

constexpr double kMostGrowth = 1.05;

PackedForm form_for_weights(const Gemm& gemm, const Target& target) {
  const PackedForm plain = stored_form(gemm.a, Side::a, Packing::plain, gemm.weight_groups, target);
  const std::optional<MmaType> type = usable_mma_type(gemm, target);
  const std::optional<Extent> mma_shape = type ? main_mma_shape(target.facts, *type) : std::nullopt;
  if (!type || !mma_shape || target.quirks.has_scarce_registers) return plain;
  // For a few tokens, prepacked weights take a quarter of the occupancy that int8 dot products have.
  if (target.quirks.least_occupancy != 0 && is_quantized(gemm.a.type) && gemm.narrowing.int8 &&
      gemm.determinism == Determinism::run && target.facts.int8_dot_product)
    return plain;
  if (is_quantized(gemm.a.type) ? !can_prepack(gemm.a.type, *mma_shape, target)
                                : gemm.a.type != element_type(*type))
    return plain;
  const PackedForm form = stored_form(gemm.a, Side::a, packing_for(*type), gemm.weight_groups, target);
  const auto size = [&](const PackedForm& of) {
    return static_cast<double>(of.bytes(gemm.a.matrix_count()));
  };
  return size(form) <= kMostGrowth * size(plain) ? form : plain;
}

PackedForm form_for_activations(const Gemm& gemm, const Target& target) {
  Packing packing = Packing::plain;
  if (gemm.has_portable_activations()) {
    packing = Packing::portable_activations;
  } else if (const std::optional<MmaType> type = usable_mma_type(gemm, target);
             type && !prefers_int8_matrices(gemm, target)) {
    // Routed columns are gathered one by one, which fragments do not allow.
    if (gemm.routing.experts == 0) packing = packing_for(*type);
  } else if (is_quantized(gemm.a.type) && gemm.narrowing.int8 && target.facts.int8_dot_product) {
    packing = Packing::int8_activations;
  }
  return stored_form(gemm.b, Side::b, packing, gemm.weight_groups, target);
}

// The problem cut down to what bears on one operand: the other side and the epilogue may be anything.
Problem reading_only(Problem problem, Operand operand) {
  (operand == Operand::a ? problem.n : problem.m) = 1;
  problem.alpha = 1;
  problem.beta = 0;
  problem.bias = Bias::none;
  problem.activation = Activation::none;
  problem.has_a_scales = problem.has_b_scales = false;
  MatrixDesc& other = operand == Operand::a ? problem.b : problem.a;
  // A narrow MMA shape cannot read bytes that lie across k, so an order is chosen that serves those too.
  const bool lies_along_k = is_quantized(other.type);
  other = {.type = other.type,
           .layout = (operand == Operand::a) == lies_along_k ? Layout::column_major : Layout::row_major};
  problem.d = {.type = problem.d.type,
               .batch_stride = {problem.m * problem.n,
                                saturating_multiply(problem.m * problem.n, problem.batch_count[0])}};
  return problem;
}

OperandNeeds packing_needs(const Problem& problem, Operand operand, uint64_t packed_bytes) {
  OperandNeeds needs = operand_needs(problem);
  for (size_t index = 0; index < kOperandCount; ++index) {
    const auto other = static_cast<Operand>(index);
    const bool goes_with_a =
        operand == Operand::a && (other == Operand::a_scales || other == Operand::a_zeros);
    if (other != operand && !goes_with_a) needs.bytes.at(index) = 0;
  }
  needs.bytes.at(static_cast<size_t>(Operand::d)) = packed_bytes;
  needs.alignment.at(static_cast<size_t>(Operand::d)) = kWorkspaceAlignment;
  needs.matrix_axes.at(static_cast<size_t>(Operand::d)) = {};
  return needs;
}

}  // namespace

PackingPlan make_packing_plan(const Problem& problem, Operand operand, Direction direction,
                              const DeviceFacts& facts, const PlanOptions& options) {
  const std::string name(operand_name(operand));
  if (operand != Operand::a && operand != Operand::b)
    throw Error(Failure::invalid_argument, name + " cannot be packed; only a and b can");
  const MatrixDesc& desc = operand == Operand::a ? problem.a : problem.b;
  if (desc.packing != Packing::none) {
    throw Error(Failure::invalid_argument,
                name + ".packing is set; describe the plain operand, to pack it and to unpack it");
  }
  const Problem reading = reading_only(problem, operand);
  validate(reading);
  validate(options);
  const Target target(facts);
  const Gemm gemm(reading, target, true);
  const PackJob job{
      operand == Operand::a ? gemm.a : gemm.b,
      operand == Operand::a ? form_for_weights(gemm, target) : form_for_activations(gemm, target),
      Operand::d};
  const std::optional<MmaType> mma_type = mma_type_of(job.form.packing);
  const bool is_rounded = operand == Operand::b && job.form.packing != Packing::plain &&
                          (!mma_type || element_type(*mma_type) != desc.type);
  if (direction == Direction::unpack && is_rounded) {
    throw Error(Failure::invalid_argument,
                "b is rounded when it is packed, as the narrowing allows, so it cannot be unpacked");
  }

  PackingPlan result{.packed = desc};
  result.packed.packing = job.form.packing;
  result.packed.leading_dimension = 0;
  Storage in_matrices = job.plain;
  in_matrices.stack_matrices(1);
  result.packed.batch_stride = in_matrices.batch_stride;
  if (is_used(reading, operand)) {
    if (direction == Direction::unpack) check_batches_are_apart(reading, operand);
    result.packed_bytes = job.form.bytes(job.plain.matrix_count());
    const std::optional<PackJob> none;
    const std::vector<PackPass> passes =
        pack_passes(operand == Operand::a ? job : none, operand == Operand::b ? job : none, direction,
                    gemm.weight_groups, target);
    for (const PackPass& pass : passes) {
      if (pass.items > UINT32_MAX ||
          (job.form.packing == Packing::plain && job.form.stride > kMaxDimension)) {
        throw Error(Failure::unsupported, name + " is too large to pack in one plan");
      }
    }
    result.plan = PlanBuilder::build(target, options, 0, [&](PlanBuilder& builder) {
      for (const PackPass& pass : passes) add_pass(builder, pass);
    });
  }
  result.plan.kernel = direction == Direction::pack ? "pack" : "unpack";
  result.plan.needs = packing_needs(reading, operand, result.packed_bytes);
  result.plan.needs.unpacks = direction == Direction::unpack;
  return result;
}

}  // namespace anygemm::host
