#include "host/ops/fusion/row_pass.h"

#include <algorithm>
#include <bit>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/gemm/cost_model.h"
#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/portable.h"
#include "host/plan/plan_builder.h"
#include "host/plan/push.h"

namespace anygemm::host {
namespace {

enum class RowWord : uint32_t {
  marks = 0,
  first = 2,
  second = 4,
  target = 6,
  ids = 8,
  first_bias = 10,
  second_bias = 12,
  first_item = 14,
  item_count = 15,
  rows = 16,
  width = 17,
  slots = 18,
  first_stride = 19,
  token_stride = 20,
  second_stride = 21,
  target_stride = 22,
  id_stride = 23,
  experts = 24,
  epsilon = 25,
  residual = 26,
};

constexpr uint32_t kMostThreads = 512;
// The pinned stages take so many registers that a compute unit holds one such workgroup, and idles at its
// barriers. With this size, the norm of 512 tokens takes 14 us on an H100, and not 24. Longer rows would take
// too many iterations.
constexpr uint32_t kOverlappingThreads = 128;
constexpr uint64_t kMostOverlappedWidth = 32768;
// An element is read at most four times: for the norm and for the output, each in two attempts.
constexpr uint64_t kElementIterations = 16;
// The latency of a row on an H200, and what each of an invocation's elements adds.
constexpr double kRowSeconds = 1.5e-6;
constexpr double kElementSeconds = 0.15e-6;
constexpr uint64_t kRowIterations = 2048;

struct RowPass {
  Stages stages;
  Type source_type = Type::f32;
  RowForm output;
  uint64_t rows = 0;
  uint64_t width = 0;
  uint64_t inputs = 1;  // The rows that one row is made from.
  Push arguments{RowWord::marks};
};

PipelineKey pipeline_of(const RowPass& pass, const Problem& first, const Target& target) {
  const std::optional<MmaType> type = mma_type_of(pass.output.form.packing);
  const bool overlaps_rows = first.determinism != Determinism::run && !pass.stages.mixes_experts &&
                             pass.rows >= 2 * uint64_t{target.compute_units()} &&
                             pass.width <= kMostOverlappedWidth;
  uint32_t threads =
      std::min(target.facts.max_invocations, overlaps_rows ? kOverlappingThreads : kMostThreads);
  if (type && target.facts.choose_subgroup_size)
    threads = std::min(threads, target.facts.max_subgroups * target.matrix_subgroup_size());
  constexpr std::array<std::string_view, 3> kSuffixes{"", "_pinned", "_portable"};
  const std::string module = type ? "rows_" + std::string(mma_type_name(*type)) : "rows";
  const bool quantizes = is_quantized_activations(pass.output.form.packing);
  // Each invocation then takes 49 bytes of shared memory, beside the partials.
  if (quantizes) threads = std::min(threads, target.facts.shared_memory_bytes / 64);
  KeyBuilder key(module + std::string(kSuffixes.at(static_cast<size_t>(first.determinism))),
                 std::bit_floor(threads));
  if (first.determinism != Determinism::run)
    key.set(Constant::rounds_to_nearest, target.facts.rounds_to_nearest);
  if (type) key.use_matrix_units(pass.output.form.mma_shape, target);
  set_stage_constants(key, pass.stages);
  key.set(Constant::b_type, pass.source_type);
  key.set(Constant::b_packed, quantizes);
  key.set(Constant::d_type, pass.output.type);
  key.set(Constant::has_c, pass.stages.has_residual);
  if (pass.stages.has_expert_biases) key.set(Constant::bias_type, first.bias_type);
  return key.take();
}

Plan plan_of(RowPass pass, const Problem& first, const Target& target, const PlanOptions& options) {
  const PackedForm& form = pass.output.form;
  const double row_bytes = static_cast<double>(pass.width * pass.inputs * element_bytes(pass.source_type)) +
                           static_cast<double>(pass.output.bytes()) / static_cast<double>(pass.rows);
  const PackPass work{
      .pipeline = pipeline_of(pass, first, target),
      .items = round_up(pass.rows, mma_type_of(form.packing) ? form.mma_shape.n : 1),
      .item_seconds = row_bytes / (target.quirks.memory_bytes_per_second_per_unit * target.compute_units())};
  const uint64_t own_elements = divide_up(pass.width, work.pipeline.constants[0]);
  const uint64_t iterations = kRowIterations + own_elements * (kElementIterations + 2 * pass.inputs) *
                                                   (first.determinism != Determinism::run ? 4 : 1);
  if (iterations > target.quirks.max_loop_iterations || form.stride > UINT32_MAX)
    throw Error(Failure::unsupported, "this fusion's rows are too long, or too many, for this device");

  pass.arguments.word(RowWord::rows, pass.rows);
  pass.arguments.word(RowWord::width, pass.width);
  pass.arguments.word(RowWord::target_stride, form.stride);
  const auto arguments = [&](uint64_t first_item, uint64_t count) {
    Push push = pass.arguments;
    push.word(RowWord::first_item, first_item);
    push.word(RowWord::item_count, count);
    return push.take();
  };
  const auto seconds = [&](uint64_t count) {
    const auto waves = static_cast<double>(divide_up(count, 2 * uint64_t{target.compute_units()}));
    return pack_seconds(work, count) +
           waves * (kRowSeconds + kElementSeconds * static_cast<double>(own_elements));
  };
  return PlanBuilder::build(target, options, 0, [&](PlanBuilder& builder) {
    builder.add_items(work.pipeline, {.count = work.items,
                                      .workgroup_cap = builder.workgroup_cap(target.compute_units()),
                                      .item_iterations = iterations,
                                      .seconds = seconds,
                                      .arguments = arguments});
  });
}

// In bytes: from one of a token's rows to the next, and from one token to the next.
std::array<uint64_t, 2> strides_of(const Problem& problem, Operand operand) {
  const MatrixView view = view_of(problem, operand);
  const uint64_t size = element_bytes(view.type);
  return {view.batch_stride[0] * size,
          (problem.routing.experts != 0 ? view.batch_stride[1] : view.column_stride) * size};
}

}  // namespace

RowForm row_form(Type type, uint64_t rows, uint64_t width, Packing packing, const Target& target) {
  const Storage plain{.operand = Operand::b, .type = type, .rows = rows, .columns = width};
  return {type, stored_form(plain, Side::b, packing, {}, target)};
}

uint64_t input_slots(const Problem& problem) { return distinct_matrices(problem, Operand::b)[0]; }

Plan plan_input_pass(const Fusion& fusion, const RowForm& output, const Target& target,
                     const PlanOptions& options) {
  const Problem& first = fusion.problems.front();
  RowPass pass{.stages = fusion.stages.norm_alone(),
               .source_type = first.b.type,
               .output = output,
               .rows = token_count(first) * input_slots(first),
               .width = first.k};
  const auto [slot_stride, token_stride] = strides_of(first, Operand::b);
  pass.arguments.address(RowWord::first, Operand::b);
  if (pass.stages.norm == Norm::weighted_rms) pass.arguments.address(RowWord::second, Operand::norm_weights);
  pass.arguments.address(RowWord::target, Operand::workspace);
  pass.arguments.word(RowWord::slots, input_slots(first));
  pass.arguments.word(RowWord::first_stride, slot_stride);
  pass.arguments.word(RowWord::token_stride, token_stride);
  pass.arguments.word(RowWord::epsilon, nearest_f32_bits(pass.stages.epsilon));
  return plan_of(std::move(pass), first, target, options);
}

Plan plan_result_pass(const Fusion& fusion, Packing packing, const Target& target,
                      const PlanOptions& options) {
  const Problem& first = fusion.problems.front();
  const bool mixes = fusion.stages.mixes_experts;
  const uint64_t slots = slot_count(first);
  const uint64_t rows = token_count(first) * (mixes ? 1 : slots);
  RowPass pass{.stages = fusion.stages,
               .source_type = first.d.type,
               .output = row_form(first.d.type, rows, first.m, packing, target),
               .rows = rows,
               .width = first.m,
               .inputs = mixes ? slots : 2};
  pass.stages.norm = Norm::none;
  const auto [slot_stride, token_stride] = strides_of(first, Operand::d);
  const uint64_t row_stride = slots > 1 ? slot_stride : token_stride;
  if (!mixes && packing == Packing::none) pass.output.form.stride = row_stride;

  Push& push = pass.arguments;
  push.address(RowWord::first, Operand::d);
  push.address(RowWord::second, mixes ? Operand::expert_weights : Operand::d, 0, mixes ? 0 : 1);
  push.address(RowWord::target, Operand::result);
  push.word(RowWord::slots, slots);
  push.word(RowWord::first_stride, slot_stride);
  push.word(RowWord::token_stride, token_stride);
  push.word(RowWord::second_stride, mixes ? slots * sizeof(float) : row_stride);
  if (pass.stages.has_residual) push.address(RowWord::residual, Operand::residual);
  if (pass.stages.has_expert_biases) {
    push.address(RowWord::ids, Operand::ids);
    push.address(RowWord::first_bias, Operand::bias);
    if (!mixes) push.address(RowWord::second_bias, Operand::bias, 0, 1);
    push.word(RowWord::id_stride, first.routing.id_stride[1] * sizeof(int32_t));
    push.word(RowWord::experts, first.routing.experts);
  }
  return plan_of(std::move(pass), first, target, options);
}

}  // namespace anygemm::host
