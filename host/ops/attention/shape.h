#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "host/ops/attention/problem.h"

// The shape of an attention: the one line of text by which the tools and their files name it.
namespace anygemm::host {

// `given` is a mask in memory. The tools fill it as llama.cpp does for one sequence: causally.
enum class MaskKind { none, causal, given };

// All that decides which kernel is fastest. The defaults are left out of the text:
//     attention QUERIESxKEYS heads=HEADS/KEY_HEADS dims=KEY_DIMxVALUE_DIM [k=TYPE] [v=TYPE] [q=TYPE]
//         [mask=causal|given] [batches=N] [narrowing=none] [level=batch]
struct AttentionShape {
  Type k_type = Type::f16;
  Type v_type = Type::f16;
  Type q_type = Type::f32;
  bool may_narrow = true;  // To the type of the cache.
  Determinism determinism = Determinism::run;
  uint64_t key_dim = 0;
  uint64_t value_dim = 0;
  uint64_t heads = 1;
  uint64_t key_heads = 1;
  MaskKind mask = MaskKind::none;
  uint64_t batches = 1;
  uint64_t queries = 0;
  uint64_t keys = 0;
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads <=>.
  auto operator<=>(const AttentionShape&) const = default;
};

// Its keys are those that some query can reach, so a sliding window counts as a short context.
AttentionShape shape_of(const Attention& attention);
// Without gaps, with an f16 mask and an f32 output, and with the queries at the last positions.
Attention attention_of(const AttentionShape& shape);

std::string text_of(const AttentionShape& shape);
// The text without the sizes, the heads and the batches: what a kernel's pipelines depend on.
std::string kind_of(const AttentionShape& shape);
// Whether the text starts as an attention's shape does, rather than a GEMM's.
bool is_attention_shape(std::string_view text);
// Throws an Error that names the word at fault, or says why no attention has that shape.
AttentionShape parse_attention_shape(std::string_view text);

// How unlike two shapes are, in doublings of their sizes. Infinite if what is fast on one says nothing of the
// other.
double distance_between(const AttentionShape& x, const AttentionShape& y);

}  // namespace anygemm::host
