#include "host/tools/cli/multiply/inputs.h"

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/gemm.h"
#include "host/ops/gemm/validate.h"
#include "host/tools/cli/arrays/matmul.h"
#include "host/tools/cli/multiply/sources.h"
#include "host/tools/cli/synthetic_problem.h"

namespace anygemm::host {
namespace {

std::string with_type(const ArrayInfo& array) { return array.name + " is " + std::string(array.type_name()); }
std::string with_shape(const ArrayInfo& array) {
  return array.name + " has the shape " + shape_text(array.shape);
}

Shape without_axis(Shape shape, size_t axis) {
  shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
  return shape;
}

// With an axis for each of A's: one scale for a row may lack the last, and one for a matrix of fp8 the last
// two.
Shape scales_shape(const ArrayInfo& a, const ArrayInfo& scales) {
  Shape shape = scales.shape;
  if (shape.size() + 2 == a.shape.size() && is_fp8(a.type)) shape.push_back(1);
  if (shape.size() + 1 == a.shape.size()) shape.push_back(1);
  return shape;
}

uint32_t group_rows_of(const ArrayInfo& a, const ArrayInfo& scales) {
  const Shape shape = scales_shape(a, scales);
  const Shape rows = without_axis(a.shape, a.shape.size() - 1);
  for (const uint32_t group_rows : {1U, 0U, 128U}) {
    Shape wanted = rows;
    if (!wanted.empty()) wanted.back() = Groups{.rows = group_rows}.array_rows(wanted.back());
    if (shape.size() == a.shape.size() && without_axis(shape, rows.size()) == wanted &&
        (group_rows == 1 || is_fp8(a.type)))
      return group_rows;
  }
  refuse(with_shape(scales) + ", but the rows of " + a.name + " need " + shape_text(rows) +
         " and then an axis for the weight groups" +
         (is_fp8(a.type) ? "; 128 rows, or all, may also share their scales" : ""));
}

Groups groups_of(const Sources& sources, uint64_t k) {
  const ArrayInfo& a = sources.a.info();
  if (!sources.a_scales)
    refuse("--a-format " + std::string(a.type_name()) + " needs its scales: name their file with --a-scales");
  const ArrayInfo& scales = sources.a_scales->info();
  const bool takes_f32 = is_fp8(a.type);
  if (scales.type != Type::f16 && scales.type != Type::bf16 && (!takes_f32 || scales.type != Type::f32)) {
    refuse(with_type(scales) + "; the scales of " + std::string(a.type_name()) +
           (takes_f32 ? " must be f32, f16 or bf16" : " must be f16 or bf16"));
  }
  Groups groups{.scale_type = scales.type, .has_zeros = sources.a_zeros.has_value()};
  groups.rows = group_rows_of(a, scales);
  const uint64_t count = scales_shape(a, scales).back();
  for (const uint32_t size : {32U, 64U, 128U}) {
    if (count != 1 && k % size == 0 && k / size == count) groups.size = size;
  }
  if (count != 1 && groups.size == 0) {
    refuse(scales.name + " has " + std::to_string(count) + " scales for a row of " + std::to_string(k) +
           " weights; a weight group is 32, 64 or 128 weights, or the whole row");
  }
  if (sources.a_zeros) {
    const ArrayInfo& zeros = sources.a_zeros->info();
    if (!zeros.is_bytes) refuse(with_type(zeros) + "; zero points must be uint8, one in each byte");
    if (zeros.shape != scales.shape) refuse(with_shape(zeros) + ", but " + with_shape(scales));
  }
  return groups;
}

// The shape of an i8 factor's scales, without the axis of 1 that may stand in K's place.
Shape int8_scales_shape(const ArrayInfo& scales, const ArrayInfo& factor, size_t k_axis) {
  const bool keeps_k = scales.shape.size() == factor.shape.size() && scales.shape[k_axis] == 1;
  return keeps_k ? without_axis(scales.shape, k_axis) : scales.shape;
}

void check_int8_scales(const ArrayInfo& scales, const ArrayInfo& factor, size_t k_axis) {
  if (!is_float(scales.type)) refuse(with_type(scales) + "; scales must be floats");
  const Shape wanted = without_axis(factor.shape, k_axis);
  if (!broadcasts_to(int8_scales_shape(scales, factor, k_axis), wanted)) {
    refuse(with_shape(scales) + ", but the scales of " + factor.name + " must broadcast to " +
           shape_text(wanted));
  }
}

// The type in which D is computed: f64 if an input or `asked` is.
Type computed_type(const Sources& sources, std::optional<Type> asked) {
  const ArrayInfo& a = sources.a.info();
  std::vector<const ArrayInfo*> inputs{&a, &sources.b.info()};
  if (sources.c) inputs.push_back(&sources.c->info());
  if (sources.bias) inputs.push_back(&sources.bias->info());
  const ArrayInfo* wide = nullptr;
  const ArrayInfo* not_float = nullptr;
  for (const ArrayInfo* input : inputs) {
    if (input->is_bytes) refuse(with_type(*input) + ", but only a quantized A may be uint8");
    if (wide == nullptr && input->type == Type::f64) wide = input;
    if (not_float == nullptr && !is_float(input->type)) not_float = input;
  }
  if (asked && !is_float(*asked) && a.type != Type::i8) {
    refuse("--out-type " + std::string(info(*asked).name) + " needs int8 inputs, and " + with_type(a));
  }
  if (wide == nullptr && asked != Type::f64) {
    return asked.value_or(sources.a_scales || sources.b_scales ? Type::f32 : default_result_type(a.type));
  }
  if (not_float != nullptr) {
    refuse(with_type(*not_float) + ", which does not mix with f64, and " +
           (wide != nullptr ? with_type(*wide) + "; save it with astype(np.float32)" : "--out-type is f64"));
  }
  return Type::f64;
}

void check_bias(const ArrayInfo& bias, Bias per, const MatmulShape& shape) {
  const bool per_row = per == Bias::per_row;
  const Shape vector{per_row ? shape.m : shape.n};
  if (bias.shape == vector || bias.shape == (per_row ? Shape{shape.m, 1} : Shape{1, shape.n})) return;
  refuse(with_shape(bias) + ", but --bias-per " + (per_row ? "row" : "column") + " needs " +
         shape_text(vector));
}

// Checks the scales and zero points, and describes them in the problem.
void describe_side_arrays(const Sources& sources, const MatmulShape& shape, Problem& problem) {
  const ArrayInfo& a = sources.a.info();
  if (sources.a_zeros && (!is_groupwise(a.type) || is_fp8(a.type)))
    refuse("--a-zeros needs --a-format w4 or w8");
  if (sources.b_scales && a.type != Type::i8) refuse("--b-scales needs int8 inputs, and " + with_type(a));
  if (is_groupwise(a.type)) {
    problem.groups = groups_of(sources, shape.k);
  } else if (sources.a_scales) {
    if (a.type != Type::i8)
      refuse("--a-scales needs int8 inputs or --a-format w4, w8, fp8_e4m3 or fp8_e5m2, and " + with_type(a));
    check_int8_scales(sources.a_scales->info(), a, shape.a_k_axis);
    problem.has_a_scales = true;
  }
  if (sources.b_scales) {
    check_int8_scales(sources.b_scales->info(), sources.b.info(), shape.b_k_axis);
    problem.has_b_scales = true;
  }
}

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
    array.info.shape = scales_shape(sources.a.info(), array.info);
    Shape wanted = scale_shapes.a;
    if (!wanted.empty()) wanted.back() = problem.groups.array_rows(wanted.back());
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
