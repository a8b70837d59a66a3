#include "host/tools/cli/multiply/inputs.h"

#include <cmath>
#include <string>
#include <utility>

#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/gemm.h"
#include "host/ops/gemm/validate.h"
#include "host/tools/cli/arrays/matmul.h"
#include "host/tools/cli/multiply/input_rules.h"
#include "host/tools/cli/multiply/sources.h"

namespace anygemm::host {
namespace {

void check_scalar(const char* flag, double value, Type computed) {
  if (computed == Type::f64 || std::isfinite(round_to(Type::f32, value))) return;
  refuse(std::string(flag) + " is beyond the range of f32; --out-type f64 computes in f64");
}

// The part of the problem that the files' headers give: the sizes, and each input in the type that it is
// stored in.
Problem outline_of(const MultiplyRequest& request, const Sources& sources, const MatmulShape& shape) {
  Problem problem{.m = shape.m,
                  .n = shape.n,
                  .k = shape.k,
                  .a = {.type = sources.a.info().type},
                  .b = {.type = sources.b.info().type},
                  .d = {.type = computed_type(sources, request.gemm.out_type)},
                  .alpha = request.alpha,
                  .beta = request.beta.value_or(request.c ? 1 : 0),
                  .activation = request.activation,
                  .narrowing = request.gemm.narrowing,
                  .routing = shape.routing,
                  .determinism = request.gemm.determinism};
  if (shape.routing.experts != 0) problem.batch_count = {shape.batch[1], shape.batch[0]};
  describe_side_arrays(sources, shape, problem);
  check_scalar("--alpha", problem.alpha, problem.d.type);
  check_scalar("--beta", problem.beta, problem.d.type);

  Problem empty = problem;
  empty.batch_count = {0, 0};
  if (problem.d.type == Type::f64) empty.a.type = empty.b.type = Type::f64;
  validate(empty);
  return problem;
}

// Loads the scales, zero points and expert ids. A problem has one set of scales for each distinct matrix, so
// if A or B was copied to broadcast it, its scales are broadcast in the same way.
void load_side_arrays(Sources& sources, const MatmulShape& shape, const ScaleShapes& scale_shapes,
                      LoadedGemm& loaded) {
  const Problem& problem = loaded.problem;
  const auto load = [&](Operand operand, std::optional<Source>& source, const auto& arrange) {
    if (!source || !is_used(problem, operand)) return;
    arrange(loaded.inputs[operand] = source->load(problem, operand));
  };
  const auto as_groups = [&](Array& array) {
    if (array.info.shape.size() < sources.a.info().shape.size()) array.info.shape.push_back(1);
    Shape wanted = scale_shapes.a;
    wanted.push_back(group_count(problem));
    broadcast(array, wanted);
  };
  const auto as_int8_scales_of = [](const Source& factor, size_t k_axis, const Shape& wanted) {
    return [&factor, k_axis, &wanted](Array& array) {
      array.info.shape = int8_scales_shape(array.info, factor.info(), k_axis);
      convert(array, Type::f32);
      broadcast(array, wanted);
    };
  };
  if (is_groupwise(problem.a.type)) {
    load(Operand::a_scales, sources.a_scales, as_groups);
    load(Operand::a_zeros, sources.a_zeros, as_groups);
  } else {
    load(Operand::a_scales, sources.a_scales, as_int8_scales_of(sources.a, shape.a_k_axis, scale_shapes.a));
    load(Operand::b_scales, sources.b_scales, as_int8_scales_of(sources.b, shape.b_k_axis, scale_shapes.b));
  }
  load(Operand::ids, sources.ids, [&](Array& ids) { broadcast(ids, shape.batch); });
}

}  // namespace

Operands LoadedGemm::operands() const {
  Operands operands;
  for (const auto& [operand, array] : inputs) operands[operand] = host_span(array.bytes);
  operands[Operand::d] = host_span(result.bytes);
  return operands;
}

LoadedGemm load_gemm(const MultiplyRequest& request) {
  if (request.beta.value_or(0) != 0 && !request.c) refuse("--beta scales C: name its file with --c");
  Sources sources = open_sources(request);
  const Transposes transposes = request.gemm.transposes;
  const MatmulShape shape =
      sources.ids ? routed_shape(sources.a.info(), sources.b.info(), sources.ids->info(), transposes)
                  : matmul_shape(sources.a.info(), sources.b.info(), transposes);
  if (sources.c) check_broadcasts_to_result(sources.c->info(), shape);
  if (request.beta == 0) sources.c.reset();
  if (sources.bias) check_bias(sources.bias->info(), request.bias_per, shape);

  LoadedGemm loaded{.problem = outline_of(request, sources, shape)};
  Problem& problem = loaded.problem;
  const Type computed = problem.d.type;
  loaded.result.info = {.name = "the result", .type = computed, .shape = shape.result()};
  loaded.result.bytes.resize(loaded.result.info.byte_count());

  const auto load = [&](Operand operand, Source& source) -> Array& {
    Array& array = loaded.inputs[operand] = source.load(problem, operand);
    const bool is_addend = operand == Operand::c || operand == Operand::bias;
    if (computed == Type::f64 || (computed == Type::i32 && is_addend && array.info.type == Type::i8)) {
      convert(array, computed);
    }
    return array;
  };
  Array& a = load(Operand::a, sources.a);
  Array& b = load(Operand::b, sources.b);
  Array* c = sources.c ? &load(Operand::c, *sources.c) : nullptr;
  if (sources.bias) {
    problem.bias = request.bias_per;
    problem.bias_type = load(Operand::bias, *sources.bias).info.type;
  }
  const ScaleShapes scale_shapes = lay_out(shape, a, b, c, computed, problem);
  validate(problem);
  load_side_arrays(sources, shape, scale_shapes, loaded);
  return loaded;
}

}  // namespace anygemm::host
