#include "host/cpu/reference/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <random>

#include "host/core/parallel.h"
#include "host/cpu/reference/attention_data.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/formats.h"

namespace anygemm::host {
namespace {

constexpr double kUnit = 0x1p-23;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
// A bias at or below this hides its key, as do the least numbers of f32 and bf16.
constexpr double kHidingBias = -1.1e38;
constexpr double kMostFullMultiplications = 4e9;
constexpr double kSampledMultiplications = 5e8;
constexpr uint64_t kLeastSampledRows = 16;
// A weight that may be this far above the largest leaves only the bound of an average. More would overflow.
constexpr double kLargestExponent = 200;

const std::byte* row_address(const Attention& attention, const Operands& operands, Operand operand,
                             uint64_t row, uint64_t head, uint64_t batch) {
  const uint64_t offset = offset_of(tensor_of(attention, operand), {batch, head, row});
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a span of host memory holds a pointer.
  return reinterpret_cast<const std::byte*>(operands[operand].address) + offset;
}

// The largest of a row.
struct Magnitudes {
  double element = 0;
  double offset = 0;  // Of a quantized block.
};

Magnitudes load_row(const TensorDesc& tensor, const std::byte* first, std::vector<double>& values) {
  Magnitudes largest;
  if (is_quantized(tensor.type)) {
    for (size_t start = 0; start < values.size(); start += kSubBlockLength) {
      const auto* block = reinterpret_cast<const uint8_t*>(first + bytes_of(tensor.type, start));
      const SubBlock sub_block = weight_format(tensor.type).dequantize(block, 0);
      for (size_t i = 0; i < kSubBlockLength; ++i) values[start + i] = sub_block.weight(i);
      largest.offset = std::max(largest.offset, std::abs(sub_block.offset(0)));
    }
  } else {
    load_elements(tensor.type, first, tensor.element_stride, values.size(), values.data(), 1);
  }
  for (const double value : values) largest.element = std::max(largest.element, std::abs(value));
  return largest;
}

double slope_of(const Attention& attention, uint64_t head) {
  const uint64_t whole = std::bit_floor(attention.heads);
  const double steps = head < whole ? static_cast<double>(head + 1) : static_cast<double>(head - whole) + 0.5;
  return std::exp2(-attention.max_bias * steps / static_cast<double>(whole));
}

// The relative errors of the roundings that `narrowing` permits.
struct Roundings {
  double query = 0;
  double key = 0;
  double value = 0;
  double weight = 0;
  double floor = 0;                // Of a scaled query or a quantized row, relative to its largest element.
  double least_weight = 0x1p-120;  // What underflow may take from a weight, relative to the largest.
  double fixed_point = 0;          // Of any element of a row that becomes integers, relative to its largest.
};

// Of one element in f16: the product, and then its sum with an offset.
int dequantizing_roundings(Type type) {
  if (!is_quantized(type)) return 0;
  return weight_format(type).offset_factor ? 2 : 1;
}

Roundings roundings_of(const Attention& attention) {
  const auto suits_f16 = [](Type type) { return type == Type::f16 || is_quantized(type); };
  Roundings roundings;
  if (attention.determinism != Determinism::run) {
    roundings.fixed_point = 1.01 * 0x1p-15;
  } else if (attention.narrowing.f16 && suits_f16(attention.k.type) && suits_f16(attention.v.type)) {
    const double epsilon = format_of(Type::f16).epsilon();
    roundings = {.query = attention.q.type == Type::f32 ? epsilon : 0,
                 .key = dequantizing_roundings(attention.k.type) * epsilon,
                 .value = dequantizing_roundings(attention.v.type) * epsilon,
                 .weight = epsilon,
                 .floor = 0x1p-18,
                 .least_weight = 0x1p-35};
  } else if (attention.narrowing.bf16 && attention.k.type == Type::bf16 && attention.v.type == Type::bf16) {
    roundings.weight = format_of(Type::bf16).epsilon();
    roundings.query = attention.q.type == Type::bf16 ? 0 : roundings.weight;
  }
  // An element with an offset is rounded once more, in f32.
  roundings.key += kUnit;
  roundings.value += kUnit;
  return roundings;
}

// The error of a dequantized element that is not in proportion to it. A row that is too large for f16 is
// scaled, and so loses its smallest elements. In f16, a product may be rounded before its offset cancels most
// of it.
double floor_of(Type type, const Magnitudes& largest, const Roundings& roundings) {
  const double of_scaling = is_quantized(type) && largest.element > 1 ? roundings.floor * largest.element : 0;
  return of_scaling + (roundings.fixed_point * largest.element) + (roundings.weight * largest.offset);
}

struct Seen {
  uint64_t key = 0;
  double score = 0;
  double error = 0;  // Of the score.
};

std::vector<Seen> scores_of(const Attention& attention, const Operands& operands, const AttentionRow& row,
                            const Roundings& roundings) {
  std::vector<Seen> seen;
  if (attention.keys == 0) return seen;
  std::vector<double> query(attention.key_dim);
  std::vector<double> key(attention.key_dim);
  std::vector<double> mask(attention.has_mask ? attention.keys : 0);
  const double largest_query =
      load_row(attention.q, row_address(attention, operands, Operand::a, row.query, row.head, row.batch),
               query)
          .element;
  if (attention.has_mask) {
    load_row(attention.mask,
             row_address(attention, operands, Operand::mask, row.query, row.head % attention.mask_heads,
                         row.batch % attention.mask_batches),
             mask);
  }
  const double query_floor =
      (roundings.fixed_point * largest_query) + (attention.q.type == Type::f16 && largest_query < 0x1p15
                                                     ? 0
                                                     : roundings.floor * 0x1p-19 * largest_query);
  const double relative =
      roundings.query + roundings.key + ((1.25 * static_cast<double>(attention.key_dim) + 2) * kUnit);
  const double slope = slope_of(attention, row.head);
  const double least_normal = format_of(Type::f32).least_normal();
  for (uint64_t j = 0; j < attention.keys; ++j) {
    const int64_t behind =
        attention.first_position + static_cast<int64_t>(row.query) - static_cast<int64_t>(j);
    const auto distance = static_cast<uint64_t>(std::abs(behind));
    if ((attention.is_causal && behind < 0) || (attention.window != 0 && distance >= attention.window))
      continue;
    const double unsloped = attention.has_mask        ? mask[j]
                            : attention.max_bias != 0 ? -static_cast<double>(distance)
                                                      : 0;
    if (unsloped <= kHidingBias) continue;

    const Magnitudes largest_key = load_row(
        attention.k, row_address(attention, operands, Operand::b, j, row.head / attention.group(), row.batch),
        key);
    const double key_floor = floor_of(attention.k.type, largest_key, roundings) + least_normal;
    double dot = 0;
    // In fixed point the two roundings meet, and the dot product loses its last 9 bits.
    double error =
        (static_cast<double>(key.size()) + 2048) * query_floor * roundings.fixed_point * largest_key.element;
    for (size_t d = 0; d < key.size(); ++d) {
      dot += query[d] * key[d];
      error += (relative * std::abs(query[d] * key[d])) + ((query_floor + least_normal) * std::abs(key[d])) +
               (key_floor * std::abs(query[d])) + least_normal;
    }
    double score = attention.scale * dot;
    error *= std::abs(attention.scale) * (1 + relative);
    if (attention.soft_cap != 0) {
      // The slope of tanh is at most 1. Its exponential is used from an eighth of the cap on.
      error = std::min(error, 2 * attention.soft_cap) +
              (64 * kUnit * std::min(std::abs(score), attention.soft_cap));
      score = attention.soft_cap * std::tanh(score / attention.soft_cap);
    }
    const double bias = slope * unsloped;
    error += (6 * kUnit * std::abs(score)) + ((8 + 4 * attention.max_bias) * kUnit * std::abs(bias));
    seen.push_back({j, score + bias, error});
  }
  return seen;
}

std::vector<AttentionRow> rows_to_check(const Attention& attention, const CheckOptions& options) {
  const uint64_t all = attention.batches * attention.heads * attention.queries;
  const double row_cost =
      static_cast<double>((attention.keys + 1) * (attention.key_dim + attention.value_dim));
  const bool is_full =
      options.coverage == Coverage::full || (options.coverage == Coverage::automatic &&
                                             static_cast<double>(all) * row_cost <= kMostFullMultiplications);
  const uint64_t count =
      is_full ? all
              : std::min(all, std::max(kLeastSampledRows,
                                       static_cast<uint64_t>(kSampledMultiplications / row_cost)));
  std::mt19937_64 random(options.seed);
  std::vector<AttentionRow> rows;
  for (uint64_t i = 0; i < count; ++i) {
    // One from each of `count` even parts, and the very last.
    const uint64_t index = i + 1 == count
                               ? all - 1
                               : (i * (all / count)) + std::min(i, all % count) + (random() % (all / count));
    rows.push_back({index / attention.heads / attention.queries, index % attention.heads,
                    index / attention.heads % attention.queries});
  }
  return rows;
}

double share_of_bound(double found, double expected, double bound, bool row_is_finite, Type type) {
  if (!std::isfinite(expected)) return std::isfinite(found) ? kInfinity : 0;
  if (!row_is_finite || found == expected) return 0;
  if (std::isinf(found) && std::signbit(found) == std::signbit(expected) &&
      std::abs(expected) + bound > format_of(type).greatest()) {
    return 0;
  }
  const double share = std::abs(found - expected) / bound;
  return std::isnan(share) ? kInfinity : share;
}

Magnitudes load_value(const Attention& attention, const Operands& operands, const AttentionRow& row,
                      uint64_t key, std::vector<double>& value) {
  return load_row(attention.v,
                  row_address(attention, operands, Operand::c, key, row.head / attention.group(), row.batch),
                  value);
}

// One row's scores, and the average of its values that they give.
struct Softmax {
  std::vector<Seen> seen;
  double sink = -kInfinity;
  double peak = std::numeric_limits<double>::lowest();
  double total = 0;  // Of the weights, relative to the peak's.
  std::vector<double> average;
  double largest_value = 0;
};

Softmax softmax_of(const Attention& attention, const Operands& operands, const AttentionRow& row) {
  Softmax softmax{.seen = scores_of(attention, operands, row, roundings_of(attention)),
                  .average = std::vector<double>(attention.value_dim)};
  auto& [seen, sink, peak, total, average, largest_value] = softmax;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a span of host memory holds a pointer.
  const auto* sinks = reinterpret_cast<const std::byte*>(operands[Operand::sinks].address);
  if (attention.has_sinks) sink = load_element(Type::f32, sinks + (row.head * sizeof(float)));
  peak = std::max(peak, sink);
  for (const Seen& key : seen) peak = std::max(peak, key.score);

  std::vector<double> value(attention.value_dim);
  total = std::exp(sink - peak);
  for (const Seen& key : seen) {
    const double weight = std::exp(key.score - peak);
    total += weight;
    largest_value = std::max(largest_value, load_value(attention, operands, row, key.key, value).element);
    for (size_t c = 0; c < value.size(); ++c) average[c] += weight * value[c];
  }
  for (double& element : average) element = total == 0 ? 0 : element / total;
  return softmax;
}

}  // namespace

std::vector<double> exact_attention_values(const Attention& attention, const Operands& operands,
                                           const AttentionRow& row) {
  return softmax_of(attention, operands, row).average;
}

ExactRow exact_attention_row(const Attention& attention, const Operands& operands, const AttentionRow& row) {
  const Softmax softmax = softmax_of(attention, operands, row);
  const size_t dim = attention.value_dim;
  ExactRow exact{softmax.average, std::vector<double>(dim)};
  if (softmax.total == 0) return exact;

  const Roundings roundings = roundings_of(attention);
  const std::vector<Seen>& seen = softmax.seen;
  const double peak = softmax.peak;
  std::vector<double> value(dim);
  const double summing = (1.25 * static_cast<double>(seen.size()) + 64) * kUnit;
  const double own_error = roundings.weight + roundings.value + (2 * summing);
  const double least_normal = format_of(Type::f32).least_normal();
  // A quantized value that f16 might not hold is divided by 256, and its weight takes that much more room.
  const bool may_divide = is_quantized(attention.v.type) && softmax.largest_value > 256;
  const double least_weight = roundings.least_weight * (may_divide ? 256 : 1);
  double least_total = 0;
  std::vector<double> furthest(dim);
  const auto add_errors = [&](double score, double score_error, double value_floor) {
    // A reference lies within 2^16 of the peak, and exp2 may be off by 3 + 2 |x| units.
    const double error = score_error + ((5 * (peak - score) + 64) * kUnit) + (roundings.fixed_point / 2);
    const double most_weight = std::exp(std::min(score - peak + error, kLargestExponent));
    const double spread = -most_weight * std::expm1(-error);
    const double own = (most_weight * own_error) + least_weight;
    const double floor = (most_weight * value_floor) + (64 * least_normal);
    least_total += std::exp(score - peak - error);
    for (size_t c = 0; c < dim; ++c) {
      const double distance = std::abs(value[c] - exact.values[c]);
      exact.bounds[c] += (spread * distance) + (own * std::abs(value[c])) + floor;
      furthest[c] = std::max(furthest[c], distance + (own_error * std::abs(value[c])) + value_floor);
    }
  };
  double largest_term = 0;
  for (const Seen& key : seen) {
    if (key.score == -kInfinity) continue;
    const Magnitudes largest = load_value(attention, operands, row, key.key, value);
    add_errors(key.score, key.error, floor_of(attention.v.type, largest, roundings));
    largest_term = std::max(
        largest_term, std::exp(std::min(key.score - peak + key.error, kLargestExponent)) * largest.element);
  }
  if (std::isfinite(softmax.sink)) {
    std::ranges::fill(value, 0);
    add_errors(softmax.sink, 4 * kUnit * std::abs(softmax.sink), 0);
  }
  const double underflow = static_cast<double>(seen.size()) * 64 * least_normal;
  const double weight_units = roundings.fixed_point / 32 * static_cast<double>(seen.size());
  const double term = std::fmin(largest_term / least_total, softmax.largest_value);
  const FloatFormat output = format_of(attention.output.type);
  for (size_t c = 0; c < dim; ++c) {
    const double bound = std::fmin(exact.bounds[c] / least_total, furthest[c] + underflow) +
                         (weight_units * (term + std::abs(exact.values[c]) / 4));
    exact.bounds[c] = bound + (output.epsilon() * (std::abs(exact.values[c]) + bound)) +
                      (attention.output.type == Type::f16 ? output.least_subnormal() : least_normal);
  }
  return exact;
}

double usual_rms_limit(const Attention& attention) {
  // The scores' deviation of 3 multiplies the rounding of the queries and the keys.
  const Roundings roundings = roundings_of(attention);
  return 0x1p-15 + (3 * roundings.weight) + (16 * roundings.fixed_point) +
         format_of(attention.output.type).epsilon();
}

CheckResult check_attention(const Attention& attention, const Operands& operands,
                            const CheckOptions& options) {
  validate(attention);
  const std::vector<AttentionRow> rows = rows_to_check(attention, options);
  struct Verdict {
    CheckedElement worst;
    uint64_t failures = 0;
    double error_squares = 0;
    double squares = 0;
  };
  std::vector<Verdict> verdicts(rows.size());
  parallel_for(rows.size(), attention.keys * (attention.key_dim + attention.value_dim), [&](uint64_t index) {
    const AttentionRow& row = rows[index];
    const ExactRow exact = exact_attention_row(attention, operands, row);
    std::vector<double> found(attention.value_dim);
    load_row(attention.output, row_address(attention, operands, Operand::d, row.query, row.head, row.batch),
             found);
    const bool is_finite = std::ranges::all_of(exact.values, [](double x) { return std::isfinite(x); });
    Verdict& verdict = verdicts[index];
    for (size_t c = 0; c < found.size(); ++c) {
      const double share =
          share_of_bound(found[c], exact.values[c], exact.bounds[c], is_finite, attention.output.type);
      if (share > 1) ++verdict.failures;
      if (share > verdict.worst.share_of_bound)
        verdict.worst = {{row.head, row.batch}, row.query,       c,    found[c],
                         exact.values[c],       exact.bounds[c], share};
      if (!is_finite || !std::isfinite(found[c])) continue;
      verdict.error_squares += (found[c] - exact.values[c]) * (found[c] - exact.values[c]);
      verdict.squares += exact.values[c] * exact.values[c];
    }
  });

  CheckResult result{
      .elements = attention.batches * attention.heads * attention.queries * attention.value_dim,
      .compared = rows.size() * attention.value_dim};
  double error_squares = 0;
  double squares = 0;
  for (const Verdict& verdict : verdicts) {
    result.failures += verdict.failures;
    if (verdict.worst.share_of_bound > result.worst.share_of_bound) result.worst = verdict.worst;
    error_squares += verdict.error_squares;
    squares += verdict.squares;
  }
  result.relative_rms_error = squares > 0 ? std::sqrt(error_squares / squares) : 0;
  return result;
}

}  // namespace anygemm::host
