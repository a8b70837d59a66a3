// The problems that the checks of attention are made from. A pipeline depends on the head sizes, the types
// and the kinds of bias, but not on the numbers of queries, keys and heads or on ordinary strides. So most
// checks share those of small_attention().
#pragma once

#include <limits>

#include "host/tools/conform/checks/attention_families.h"

namespace anygemm::host::conform {

using Fill = std::function<void(cases::AttentionCase&)>;

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr FamilyLevels kQuick{Level::quick, Level::quick};
inline constexpr FamilyLevels kStandard{};
inline constexpr FamilyLevels kFull{Level::full, Level::full};
// Each kind of the mask's stripes, and a ragged step. The rows of the mask are aligned.
inline constexpr uint64_t kKeys = 264;
// With three heads to a key head, these fill a small tile and part of another.
inline constexpr uint64_t kQueries = 13;

template <typename Edit>
Attention edited(Attention attention, Edit edit) {
  edit(attention);
  return with_dense_strides(attention);
}

Attention usual(Type cache = Type::f16);
Attention unmasked(Attention attention);
Attention causal(Attention attention, uint64_t window = 0);
Attention rescaled(Attention attention, double factor);
Attention in_batches(const Attention& attention, uint64_t batches, uint64_t mask_batches);
// A prompt whose kernel stores the output, and one query whose keys are split.
TestAttentions prompt_and_token(const Attention& prompt, const Fill& fill = {});
TestAttentions joined(TestAttentions first, const TestAttentions& second);
Fill multiplying(const std::vector<Operand>& operands, double factor);
Fill hiding(const std::function<bool(const TensorRow& line, uint64_t key)>& is_hidden);
// Each result must have the bits of the first.
AttentionRunner same_bits_despite(const std::string& cause);
TestAttentions sizes();
TestAttentions head_groups();
// [batch][head][row][element], with `gap` elements after each row, head and batch.
Attention with_gaps(Attention attention, uint64_t gap);
// Enough of a mask for a tile that a pass reads it. Few keys are seen, which keeps the reference quick.
TestAttention long_mask();

}  // namespace anygemm::host::conform
