#include "host/tools/cli/multiply/input_rules.h"

#include <string>
#include <vector>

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

Groups groups_of(const Sources& sources, uint64_t k) {
  const ArrayInfo& a = sources.a.info();
  if (!sources.a_scales)
    refuse("--a-format " + std::string(a.type_name()) + " needs its scales: name their file with --a-scales");
  const ArrayInfo& scales = sources.a_scales->info();
  if (scales.type != Type::f16 && scales.type != Type::bf16) {
    refuse(with_type(scales) + "; the scales of " + std::string(a.type_name()) + " must be f16 or bf16");
  }
  const Shape rows = without_axis(a.shape, a.shape.size() - 1);
  const bool has_group_axis = scales.shape.size() == a.shape.size();
  if ((has_group_axis ? without_axis(scales.shape, rows.size()) : scales.shape) != rows) {
    refuse(with_shape(scales) + ", but the rows of " + a.name + " need " + shape_text(rows) +
           " and then an axis for the weight groups");
  }
  const uint64_t count = has_group_axis ? scales.shape.back() : 1;
  Groups groups{.scale_type = scales.type, .has_zeros = sources.a_zeros.has_value()};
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

void check_int8_scales(const ArrayInfo& scales, const ArrayInfo& factor, size_t k_axis) {
  if (!is_float(scales.type)) refuse(with_type(scales) + "; scales must be floats");
  const Shape wanted = without_axis(factor.shape, k_axis);
  if (!broadcasts_to(int8_scales_shape(scales, factor, k_axis), wanted)) {
    refuse(with_shape(scales) + ", but the scales of " + factor.name + " must broadcast to " +
           shape_text(wanted));
  }
}

}  // namespace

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

void describe_side_arrays(const Sources& sources, const MatmulShape& shape, Problem& problem) {
  const ArrayInfo& a = sources.a.info();
  if (sources.a_zeros && !is_groupwise(a.type)) refuse("--a-zeros needs --a-format w4 or w8");
  if (sources.b_scales && a.type != Type::i8) refuse("--b-scales needs int8 inputs, and " + with_type(a));
  if (is_groupwise(a.type)) {
    problem.groups = groups_of(sources, shape.k);
  } else if (sources.a_scales) {
    if (a.type != Type::i8)
      refuse("--a-scales needs int8 inputs or --a-format w4 or w8, and " + with_type(a));
    check_int8_scales(sources.a_scales->info(), a, shape.a_k_axis);
    problem.has_a_scales = true;
  }
  if (sources.b_scales) {
    check_int8_scales(sources.b_scales->info(), sources.b.info(), shape.b_k_axis);
    problem.has_b_scales = true;
  }
}

Shape int8_scales_shape(const ArrayInfo& scales, const ArrayInfo& factor, size_t k_axis) {
  const bool keeps_k = scales.shape.size() == factor.shape.size() && scales.shape[k_axis] == 1;
  return keeps_k ? without_axis(scales.shape, k_axis) : scales.shape;
}

}  // namespace anygemm::host
