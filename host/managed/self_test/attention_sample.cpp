#include "host/managed/self_test/attention_sample.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "host/core/arithmetic.h"
#include "host/core/parallel.h"
#include "host/cpu/reference/attention.h"
#include "host/cpu/reference/attention_data.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/gemm.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kOperandAlignment = 256;
// A longer tensor repeats this many elements, which is a prime number of blocks.
constexpr uint64_t kDrawnElements = 32 * 509;
constexpr uint64_t kStepsWithTurns = 5;
// The allowed error, relative to a value's deviation of 1 or to a larger result. Rounding stays several times
// below it, and one wrong key exceeds it.
constexpr double kTolerance = 1.0 / 128;
constexpr double kBf16Tolerance = 1.0 / 32;

}  // namespace

AttentionSample::AttentionSample(const Attention& attention, uint32_t step) : attention_(attention) {
  if (attention.has_mask) {
    const uint64_t spacing = std::max<uint64_t>(divide_up(attention.keys, step) / kStepsWithTurns, 1);
    fill_striped_mask(attention, append(Operand::mask), {step, spacing}, 1);
  }
  fill_operand(attention, Operand::sinks, append(Operand::sinks), 1);
  for (const Operand operand : {Operand::a, Operand::b, Operand::c}) {
    const std::span<std::byte> tensor = append(operand);
    const size_t drawn =
        std::min<uint64_t>(tensor.size(), bytes_of(tensor_of(attention, operand).type, kDrawnElements));
    fill_operand(attention, operand, tensor.first(drawn), static_cast<uint64_t>(operand));
    for (size_t done = drawn; done < tensor.size(); done *= 2)
      std::copy_n(tensor.begin(), std::min(done, tensor.size() - done), &tensor[done]);
  }
  std::ranges::fill(append(Operand::d), std::byte{0xff});
}

std::span<std::byte> AttentionSample::append(Operand operand) {
  const Span place{.address = bytes_.size(), .bytes = extent_bytes(attention_, operand)};
  places_[operand] = place;
  bytes_.resize(round_up(place.address + place.bytes, kOperandAlignment));
  return std::span(bytes_).subspan(place.address, place.bytes);
}

Operands AttentionSample::operands_at(uint64_t address) const {
  Operands operands = places_;
  for (Span& span : operands.spans) span.address = span.bytes != 0 ? address + span.address : 0;
  return operands;
}

std::string AttentionSample::fault_in(std::span<const std::byte> output) const {
  const Operands operands = operands_at(host_span(bytes_).address);
  const Type type = attention_.output.type;
  const bool has_bf16 = type == Type::bf16 || (attention_.narrowing.bf16 && attention_.k.type == Type::bf16);
  const double tolerance = has_bf16 ? kBf16Tolerance : kTolerance;

  std::vector<TensorRow> rows;
  for_each_row(attention_, Operand::d,
               [&](const TensorRow& row, uint64_t /*offset*/) { rows.push_back(row); });
  std::atomic<uint64_t> wrong = 0;
  parallel_for(rows.size(), attention_.keys * (attention_.key_dim + attention_.value_dim),
               [&](uint64_t index) {
                 const TensorRow& row = rows[index];
                 const std::byte* found = &output[offset_of(attention_.output, row)];
                 const std::vector<double> exact =
                     exact_attention_values(attention_, operands, {row.batch, row.head, row.row});
                 for (const double expected : exact) {
                   const double error = std::abs(load_element(type, found) - expected);
                   if (std::isnan(error) || error > tolerance * std::max(std::abs(expected), 1.0)) ++wrong;
                   found += element_bytes(type);
                 }
               });
  if (wrong == 0) return {};
  return std::to_string(wrong.load()) + " results of an attention of " + std::to_string(attention_.queries) +
         " queries and " + std::to_string(attention_.keys) + " keys were wrong";
}

}  // namespace anygemm::host
