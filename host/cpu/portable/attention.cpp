#include "host/cpu/portable/attention.h"

#include <atomic>
#include <span>
#include <vector>

#include "host/core/parallel.h"
#include "host/cpu/portable/elements.h"
#include "host/cpu/portable/environment.h"
#include "host/cpu/portable/functions.h"
#include "host/cpu/reference/attention_data.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/formats.h"
#include "host/cpu/reference/stored.h"

namespace anygemm::host {
namespace {

using portable::bounded;
using portable::kInfinityBits;
using portable::kLog2OfE;
using portable::kRounder;
using portable::kRounderBits;
using portable::magnitude_of;
using portable::scaled;

constexpr int32_t kLeastField = 87, kMostField = 167, kLeastValueField = 27;
constexpr int32_t kSpoilt = 1 << 24;
constexpr int32_t kScoreLimit = 1 << 22;
constexpr float kMostMask = 0x1p60F, kMostBias = 0x1p21F, kHidingMask = -1.1e38F;

void load_row(const Attention& attention, const Operands& operands, Operand operand, const TensorRow& row,
              std::span<float> values) {
  const TensorDesc& tensor = tensor_of(attention, operand);
  const std::byte* first = bytes_at(operands[operand], offset_of(tensor, row));
  if (!is_quantized(tensor.type)) {
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = static_cast<float>(
          load_element(tensor.type, first + bytes_of(tensor.type, i * tensor.element_stride)));
    return;
  }
  for (size_t start = 0; start < values.size(); start += kSubBlockLength) {
    const SubBlock block =
        weight_format(tensor.type)
            .dequantize(reinterpret_cast<const uint8_t*>(first + bytes_of(tensor.type, start)), 0);
    for (size_t i = 0; i < kSubBlockLength; ++i) values[start + i] = static_cast<float>(block.weight(i));
  }
}

// Returns the row's exponent field, or kSpoilt if it is not finite.
int32_t round_row(std::span<const float> values, int32_t least_field, int16_t* integers) {
  uint32_t amax = 0;
  for (const float x : values) amax = std::max(amax, magnitude_of(x));
  const int32_t field = std::max(static_cast<int32_t>((amax + 0x20000U) >> 23U), least_field);
  const float factor = std::ldexp(1.0F, 141 - field);
  for (size_t i = 0; i < values.size(); ++i)
    integers[i] = static_cast<int16_t>(
        std::bit_cast<int32_t>(amax < kInfinityBits ? values[i] * factor + kRounder : kRounder) -
        kRounderBits);
  return amax < kInfinityBits ? field : kSpoilt;
}

// The keys and values of one key head, as integers.
struct RoundedCache {
  RoundedCache(const Attention& attention, const Operands& operands, uint64_t batch, uint64_t key_head)
      : keys(attention.keys * attention.key_dim), values(attention.keys * attention.value_dim) {
    std::vector<float> key(attention.key_dim);
    std::vector<float> value(attention.value_dim);
    for (uint64_t j = 0; j < attention.keys; ++j) {
      load_row(attention, operands, Operand::b, {batch, key_head, j}, key);
      load_row(attention, operands, Operand::c, {batch, key_head, j}, value);
      const int32_t key_field = round_row(key, kLeastField, &keys[j * key.size()]);
      const int32_t value_field = round_row(value, kLeastValueField, &values[j * value.size()]);
      const bool is_spoilt = key_field > kMostField || value_field == kSpoilt;
      units.push_back(is_spoilt ? 0 : std::ldexp(1.0F, key_field - 141));
      fields.push_back(is_spoilt ? kSpoilt : value_field);
    }
  }

  std::vector<int16_t> keys, values;
  std::vector<float> units;
  std::vector<int32_t> fields;
};

float slope_of(const Attention& attention, uint64_t head) {
  const uint64_t whole = std::bit_floor(attention.heads);
  const float steps = head < whole ? static_cast<float>(head + 1) : static_cast<float>(head - whole) + 0.5F;
  const float exponent =
      bounded(static_cast<float>(attention.max_bias), 1e9F) * (steps / static_cast<float>(whole));
  return bounded(portable::exp(exponent * -portable::kLogOf2), 1) * kLog2OfE;
}

// 2^30 times the power of two of a fraction of 16 bits.
uint32_t power_of(uint32_t fraction) {
  uint64_t power = 14416566;
  for (const uint64_t coefficient : {56095294U, 259072477U, 744151257U, 1U << 30U})
    power = ((power * fraction) >> 16U) + coefficient;
  return static_cast<uint32_t>(power);
}

int32_t halved(uint32_t power, int64_t drops) {
  return static_cast<int32_t>(((power >> std::clamp<int64_t>(drops, 0, 31)) + 1) >> 1U);
}

int32_t low_byte(int32_t integer) { return ((integer + 128) & 255) - 128; }

// Computes rows one after another, with the same scratch memory.
class RowAttender {
 public:
  RowAttender(const Attention& attention, const Operands& operands)
      : attention_(attention),
        operands_(operands),
        floats_(std::max({attention.key_dim, attention.value_dim, attention.keys})),
        query_(attention.key_dim),
        sums_(attention.value_dim) {
    seen_.reserve(attention.keys);
  }

  void attend(const RoundedCache& cache, const TensorRow& row) {
    const bool is_spoilt = !find_scores(cache, row);
    int64_t top = -kScoreLimit;
    int64_t value_top = -kScoreLimit;
    for (const auto& [key, score] : seen_) {
      const int64_t rounded = int64_t{std::bit_cast<int32_t>(score + kRounder)} - kRounderBits;
      top = std::max(top, rounded);
      value_top = std::max(value_top, rounded + cache.fields[key]);
    }
    const std::span results(floats_.data(), sums_.size());
    const float sink = attention_.has_sinks
                           ? static_cast<float>(load_element(
                                 Type::f32, bytes_at(operands_[Operand::sinks], row.head * sizeof(float))))
                           : kHidingMask;
    if (top == -kScoreLimit) {
      std::ranges::fill(results, 0.0F);
    } else if (is_spoilt || value_top >= kScoreLimit || !(sink < std::numeric_limits<float>::infinity())) {
      std::ranges::fill(results, portable::kNotANumber);
    } else {
      average(cache, static_cast<int32_t>(top), static_cast<int32_t>(value_top), sink, results);
    }
    const TensorDesc& output = attention_.output;
    std::byte* first = bytes_at(operands_[Operand::d], offset_of(output, row));
    for (size_t i = 0; i < results.size(); ++i)
      portable::narrow(&results[i], 1, output.type, first + bytes_of(output.type, i * output.element_stride));
  }

 private:
  // Returns whether the query is within range.
  bool find_scores(const RoundedCache& cache, const TensorRow& row) {
    seen_.clear();
    if (attention_.keys == 0) return true;
    const auto scale = static_cast<float>(attention_.scale);
    const auto cap = static_cast<float>(attention_.soft_cap);
    const std::span query(floats_.data(), query_.size());
    load_row(attention_, operands_, Operand::a, row, query);
    for (float& x : query) x *= cap == 0 ? scale * kLog2OfE : scale / cap;
    const int32_t field = round_row(query, kLeastField, query_.data());
    const float unit = field > kMostField ? 0 : std::ldexp(1.0F, field - 132);

    const std::span mask(floats_.data(), attention_.keys);
    if (attention_.has_mask)
      load_row(attention_, operands_, Operand::mask,
               {row.batch % attention_.mask_batches, row.head % attention_.mask_heads, row.row}, mask);
    const bool has_slopes = static_cast<float>(attention_.max_bias) != 0;
    const float slope = slope_of(attention_, row.head);
    for (size_t key = 0; key < mask.size(); ++key) {
      const int64_t behind =
          attention_.first_position + static_cast<int64_t>(row.row) - static_cast<int64_t>(key);
      const auto distance = static_cast<uint64_t>(std::abs(behind));
      const float added = attention_.has_mask ? mask[key] : has_slopes ? -static_cast<float>(distance) : 0;
      if ((attention_.is_causal && behind < 0) || (attention_.window != 0 && distance >= attention_.window) ||
          added <= kHidingMask)
        continue;
      int64_t dot = 0;
      for (size_t i = 0; i < query_.size(); ++i)
        dot += static_cast<int64_t>(query_[i] * cache.keys[key * query_.size() + i]);
      float score = static_cast<float>(dot >> 9U) * cache.units[key] * unit;
      if (cap != 0) score = bounded(portable::tanh(score), 1) * (bounded(cap, kMostBias) * kLog2OfE);
      seen_.emplace_back(key, std::isfinite(added)
                                  ? score + bounded(bounded(added, kMostMask) * slope, kMostBias)
                                  : kMostMask);
    }
    return field <= kMostField;
  }

  void average(const RoundedCache& cache, int32_t top, int32_t value_top, float sink,
               std::span<float> results) {
    std::ranges::fill(sums_, 0);
    int64_t total = 0;
    for (const auto& [key, score] : seen_) {
      const float shifted = score + static_cast<float>(254 - top);
      if (shifted <= 128) continue;
      const auto place = std::bit_cast<uint32_t>(shifted);
      const uint32_t power = power_of(place & 0xffffU);
      const int64_t drops = 0x4385 - (place >> 16U);
      total += halved(power, drops);
      const int64_t weight = halved(power, drops + value_top - top - cache.fields[key]);
      const int64_t low = low_byte(static_cast<int32_t>(weight));
      const int16_t* value = &cache.values[key * sums_.size()];
      for (size_t i = 0; i < sums_.size(); ++i)
        sums_[i] += (weight * value[i] - low * low_byte(value[i])) >> 8U;
    }
    auto divisor = static_cast<float>(total);
    if (sink > kHidingMask) {
      const float score = bounded(bounded(sink, kMostMask) * kLog2OfE, kMostBias);
      const float rounded = score + kRounder - kRounder;
      const auto own = static_cast<int32_t>(rounded);
      const int32_t higher = std::max(top, own);
      divisor = scaled(divisor, top - higher) +
                scaled(portable::exp((score - rounded) * portable::kLogOf2), own - higher + 22);
      top = higher;
    }
    const float inverse = portable::reciprocal(divisor);
    for (size_t i = 0; i < sums_.size(); ++i)
      results[i] = scaled(static_cast<float>(sums_[i]) * inverse, value_top - top - 133);
  }

  const Attention& attention_;
  const Operands& operands_;
  std::vector<float> floats_;
  std::vector<int16_t> query_;
  std::vector<int64_t> sums_;
  std::vector<std::pair<size_t, float>> seen_;
};

}  // namespace

void portable_attention(const Attention& attention, const Operands& operands, uint32_t thread_count) {
  in_ieee_environment([&] {
    Attention at_run = attention;
    at_run.determinism = Determinism::run;
    validate(at_run);
    validate(operand_needs(attention), operands);
    if (attention.is_empty()) return;
    const uint64_t rows = attention.queries * attention.group();
    const uint64_t worthwhile =
        worthwhile_threads(rows, attention.keys * (attention.key_dim + attention.value_dim));
    // All memory is taken before a thread starts, so none of them can throw.
    std::vector<RowAttender> attenders;
    while (attenders.size() < (thread_count != 0 ? std::min<uint64_t>(worthwhile, thread_count) : worthwhile))
      attenders.emplace_back(attention, operands);
    for (uint64_t index = 0; index < attention.batches * attention.key_heads; ++index) {
      const uint64_t batch = index / attention.key_heads;
      const uint64_t key_head = index % attention.key_heads;
      const RoundedCache cache(attention, operands, batch, key_head);
      std::atomic<uint64_t> next = 0;
      run_on_threads(attenders.size(), [&](size_t thread) {
        in_ieee_environment([&] {
          for (uint64_t row = next++; row < rows; row = next++)
            attenders[thread].attend(cache, {batch, key_head * attention.group() + row % attention.group(),
                                             row / attention.group()});
        });
      });
    }
  });
}

}  // namespace anygemm::host
