#include "host/ops/attention/problem.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"

namespace anygemm::host {
namespace {

using std::to_string;

constexpr uint64_t kMaxTensorBytes = uint64_t{1} << 60U;
// Leaves room for the factor log2(e), and for a reciprocal.
constexpr double kLargestFactor = 1e37;
// The kernels divide the scale by the cap, which must not underflow.
constexpr double kLargestCap = 1e6;

[[noreturn]] void refuse(const std::string& fault, Failure failure = Failure::invalid_argument) {
  throw Error(failure, fault);
}

// As the fields of anygemm_attention.
std::string field_of(Operand operand) {
  if (operand == Operand::mask) return "mask";
  return std::array{"q", "k", "v", "output"}.at(static_cast<size_t>(operand));
}

void check_range(const std::string& field, uint64_t value, uint64_t least, uint64_t most) {
  if (value >= least && value <= most) return;
  refuse(field + " is " + to_string(value) + "; it must be from " + to_string(least) + " to " +
         to_string(most));
}

void check_sizes(const Attention& attention) {
  check_range("batches", attention.batches, 0, kMaxAttentionLength);
  check_range("queries", attention.queries, 0, kMaxAttentionLength);
  check_range("keys", attention.keys, 0, kMaxAttentionLength);
  check_range("heads", attention.heads, 1, kMaxHeads);
  check_range("key_heads", attention.key_heads, 1, kMaxHeads);
  if (attention.heads % attention.key_heads != 0) {
    refuse("heads is " + to_string(attention.heads) + ", which is not a multiple of key_heads, " +
           to_string(attention.key_heads));
  }
  check_range("key_dim", attention.key_dim, 1, kMaxHeadDim);
  check_range("value_dim", attention.value_dim, 1, kMaxHeadDim);
  constexpr auto kFarthest = static_cast<int64_t>(kMaxAttentionLength);
  if (attention.first_position < -kFarthest || attention.first_position > kFarthest) {
    refuse("first_position is " + to_string(attention.first_position) + "; its magnitude must be at most " +
           to_string(kFarthest));
  }
  if (!attention.has_mask) return;
  check_range("mask_heads", attention.mask_heads, 1, attention.heads);
  check_range("mask_batches", attention.mask_batches, 1, std::max<uint64_t>(attention.batches, 1));
}

void check_factors(const Attention& attention) {
  const auto is_within = [](double value, double most) { return value >= 0 && value <= most; };
  if (!is_within(std::abs(attention.scale), kLargestFactor))
    refuse("scale must be a number from -1e37 to 1e37");
  if (!is_within(attention.max_bias, kLargestFactor)) refuse("max_bias must be a number from 0 to 1e37");
  if (!is_within(attention.soft_cap, kLargestCap)) refuse("soft_cap must be a number from 0 to 1e6");
  if (attention.soft_cap != 0 &&
      std::max(std::abs(attention.scale), 1.0) / attention.soft_cap > kLargestFactor) {
    refuse("soft_cap is too small: 1 and scale, divided by it, must be at most 1e37");
  }
}

void check_tensor(const Attention& attention, Operand operand) {
  const TensorDesc& tensor = tensor_of(attention, operand);
  const std::string field = field_of(operand);
  const std::string type(info(tensor.type).name);
  const bool is_cache = operand == Operand::b || operand == Operand::c;
  if (is_cache && std::ranges::count(kCacheTypes, tensor.type) == 0) {
    refuse(field + ".type is " + type +
           "; a cache is f32, f16, bf16, q4_0, q4_1, q5_0, q5_1, q8_0 or iq4_nl");
  }
  if (!is_cache && (!is_float(tensor.type) || tensor.type == Type::f64))
    refuse(field + ".type is " + type + "; it must be f32, f16 or bf16");
  if (is_quantized(tensor.type)) {
    const auto check_blocks = [&](const std::string& name, uint64_t value) {
      if (value % info(tensor.type).length == 0) return;
      refuse(name + " is " + to_string(value) + ", which is not whole blocks of " + type + ", of " +
             to_string(info(tensor.type).length) + " elements");
    };
    check_blocks(operand == Operand::b ? "key_dim" : "value_dim", shape_of(attention, operand).elements);
    check_blocks(field + ".row_stride", tensor.row_stride);
    check_blocks(field + ".head_stride", tensor.head_stride);
    check_blocks(field + ".batch_stride", tensor.batch_stride);
    if (tensor.element_stride != 1)
      refuse(field + ".element_stride is " + to_string(tensor.element_stride) + "; for " + type +
             " it must be 1");
  }
  if (extent_bytes(attention, operand) > kMaxTensorBytes)
    refuse(field + "'s size overflows: check its strides");
}

// Strides in elements, shortest first.
std::array<Axis, 4> sorted_axes(const Attention& attention, Operand operand) {
  const TensorDesc& tensor = tensor_of(attention, operand);
  const TensorShape shape = shape_of(attention, operand);
  std::array<Axis, 4> axes{{{tensor.element_stride, shape.elements},
                            {tensor.row_stride, shape.rows},
                            {tensor.head_stride, shape.heads},
                            {tensor.batch_stride, shape.batches}}};
  std::ranges::stable_sort(axes, {}, &Axis::stride);
  return axes;
}

void check_output_is_apart(const Attention& attention) {
  if (attention.is_empty()) return;
  uint64_t covered = 1;
  for (const Axis& axis : sorted_axes(attention, Operand::d)) {
    if (axis.count == 1) continue;
    if (axis.stride < covered)
      refuse("output's strides let its elements overlap; each must pass all that the shorter ones cover");
    covered += axis.stride * (axis.count - 1);
  }
}

// Where all four axes have gaps, the shortest is taken to have none.
Axes gaps_of(const Attention& attention, Operand operand) {
  const Type type = tensor_of(attention, operand).type;
  if (is_quantized(type)) {
    const TensorDesc& tensor = tensor_of(attention, operand);
    const TensorShape shape = shape_of(attention, operand);
    return axes_with_gaps(bytes_of(type, shape.elements),
                          {{{bytes_of(type, tensor.row_stride), shape.rows},
                            {bytes_of(type, tensor.head_stride), shape.heads},
                            {bytes_of(type, tensor.batch_stride), shape.batches}}});
  }
  std::array<Axis, 4> axes = sorted_axes(attention, operand);
  for (Axis& axis : axes) axis.stride = axis.count == 1 ? 0 : axis.stride * element_bytes(type);
  std::ranges::stable_sort(axes, {}, &Axis::stride);
  return axes_with_gaps(element_bytes(type) + (axes[0].stride * (axes[0].count - 1)),
                        {axes[1], axes[2], axes[3]});
}

// The sum, over x from `first` to first + count - 1, of x clamped to the range from 0 to `most`.
double sum_of_clamped(double first, double count, double most) {
  const auto sum_below = [](double end) { return end <= 0 ? 0 : end * (end - 1) / 2; };
  return sum_below(first + count) - sum_below(first) - sum_below(first + count - most) +
         sum_below(first - most);
}

}  // namespace

const TensorDesc& tensor_of(const Attention& attention, Operand operand) {
  if (operand == Operand::mask) return attention.mask;
  return *std::array{&attention.q, &attention.k, &attention.v, &attention.output}.at(
      static_cast<size_t>(operand));
}

TensorShape shape_of(const Attention& attention, Operand operand) {
  if (operand == Operand::mask)
    return {attention.keys, attention.queries, attention.mask_heads, attention.mask_batches};
  const bool is_cache = operand == Operand::b || operand == Operand::c;
  return {.elements = operand <= Operand::b ? attention.key_dim : attention.value_dim,
          .rows = is_cache ? attention.keys : attention.queries,
          .heads = is_cache ? attention.key_heads : attention.heads,
          .batches = attention.batches};
}

Attention with_dense_strides(Attention attention) {
  const auto dense = [&](TensorDesc& tensor, Operand operand) {
    const TensorShape shape = shape_of(attention, operand);
    const bool heads_are_outer = operand == Operand::mask;
    tensor.element_stride = 1;
    tensor.row_stride = shape.elements * (heads_are_outer ? 1 : shape.heads);
    tensor.head_stride = shape.elements * (heads_are_outer ? shape.rows : 1);
    tensor.batch_stride = shape.elements * shape.heads * shape.rows;
  };
  dense(attention.q, Operand::a);
  dense(attention.k, Operand::b);
  dense(attention.v, Operand::c);
  dense(attention.output, Operand::d);
  dense(attention.mask, Operand::mask);
  return attention;
}

uint64_t extent_bytes(const Attention& attention, Operand operand) {
  if (attention.is_empty()) return 0;
  if (operand == Operand::sinks) return attention.has_sinks ? attention.heads * sizeof(float) : 0;
  if (std::ranges::count(kAttentionTensors, operand) == 0) return 0;
  if ((operand != Operand::d && attention.keys == 0) || (operand == Operand::mask && !attention.has_mask))
    return 0;
  uint64_t elements = 1;
  for (const Axis& axis : sorted_axes(attention, operand))
    elements = saturating_add(elements, saturating_multiply(axis.stride, axis.count - 1));
  const TypeInfo& type = info(tensor_of(attention, operand).type);
  return saturating_multiply(elements / type.length, type.bytes);
}

double flops_of(const Attention& attention) {
  const auto keys = static_cast<double>(attention.keys);
  const auto queries = static_cast<double>(attention.queries);
  const auto first = static_cast<double>(attention.first_position);
  const auto window = static_cast<double>(std::min(attention.window, 4 * kMaxAttentionLength));
  double pairs = queries * keys;
  if (attention.is_causal || window != 0)
    pairs = sum_of_clamped(first + (attention.is_causal ? 1 : window), queries, keys);
  if (window != 0) pairs -= sum_of_clamped(first - window + 1, queries, keys);
  return 2 * pairs * static_cast<double>(attention.batches * attention.heads) *
         static_cast<double>(attention.key_dim + attention.value_dim);
}

void validate(const Attention& attention) {
  check_sizes(attention);
  check_factors(attention);
  for (const Operand operand : kAttentionTensors) {
    if (operand != Operand::mask || attention.has_mask) check_tensor(attention, operand);
  }
  check_output_is_apart(attention);
  if (attention.determinism != Determinism::run && !attention.narrowing.f16 && !attention.narrowing.bf16)
    refuse("narrowing permits nothing, and the levels batch and portable round the inputs to 16 bits",
           Failure::unsupported);
}

OperandNeeds operand_needs(const Attention& attention) {
  OperandNeeds needs;
  needs.is_attention = true;
  const auto need = [&](Operand operand, uint32_t alignment) {
    needs.bytes.at(static_cast<size_t>(operand)) = extent_bytes(attention, operand);
    needs.alignment.at(static_cast<size_t>(operand)) = static_cast<uint8_t>(alignment);
  };
  need(Operand::sinks, sizeof(float));
  for (const Operand operand : kAttentionTensors) {
    if (extent_bytes(attention, operand) == 0) continue;
    // The kernels read a quantized cache a word at a time.
    const Type type = tensor_of(attention, operand).type;
    need(operand, std::min(alignment_of(type), 4U));
    (operand == Operand::mask ? needs.id_axes : needs.matrix_axes.at(static_cast<size_t>(operand))) =
        gaps_of(attention, operand);
  }
  return needs;
}

}  // namespace anygemm::host
