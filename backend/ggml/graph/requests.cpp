#include "backend/ggml/graph/requests.h"

#include <algorithm>
#include <bit>

namespace anygemm::plugin {
namespace {

// From here on there is a rung between two powers of two, as GEMMs then have several tiles across.
constexpr uint64_t kLeastFineRung = 512;
// llama.cpp pads the keys to this.
constexpr uint64_t kLeastKeys = 256;

void set_tokens(anygemm_problem& problem, uint64_t count) {
  (problem.experts != 0 ? problem.batch_count[1] : problem.n) = count;
  // Of a packed operand, this is a hash of the shape.
  if (problem.b.packing != 0) problem.b.leading_dimension = 0;
}

void make_tight(anygemm_tensor& tensor, uint64_t width, uint64_t heads, uint64_t rows) {
  tensor.element_stride = 1;
  tensor.head_stride = width;
  tensor.row_stride = width * heads;
  tensor.batch_stride = width * heads * rows;
}

}  // namespace

uint64_t FusionRequest::tokens() const { return problems.front().n * problems.front().batch_count[1]; }

FusionRequest FusionRequest::with_tokens(uint64_t count) const {
  FusionRequest resized = *this;
  for (anygemm_problem& problem : resized.problems) set_tokens(problem, count);
  if (resized.next) set_tokens(*resized.next, count);
  return resized;
}

std::string key_of(const FusionRequest& request) {
  std::string key = key_of(request.fusion);
  for (const anygemm_problem& problem : request.problems) key += key_of(problem);
  return request.next ? key + "next" + key_of(*request.next) : key;
}

uint64_t token_rung(uint64_t tokens) {
  const uint64_t power = std::bit_ceil(tokens);
  return power >= kLeastFineRung && tokens <= power / 4 * 3 ? power / 4 * 3 : power;
}

uint64_t key_rung(uint64_t keys) { return std::max(std::bit_ceil(keys), kLeastKeys); }

anygemm_attention with_sizes(anygemm_attention attention, uint64_t batches, uint64_t queries, uint64_t keys) {
  attention.batches = batches;
  attention.queries = queries;
  attention.keys = keys;
  make_tight(attention.q, attention.key_dim, attention.heads, queries);
  make_tight(attention.k, attention.key_dim, attention.key_heads, keys);
  make_tight(attention.v, attention.value_dim, attention.key_heads, keys);
  make_tight(attention.output, attention.value_dim, attention.heads, queries);
  if ((attention.flags & ANYGEMM_ATTENTION_WITH_MASK) == 0) return attention;
  make_tight(attention.mask, keys, attention.mask_heads, queries);
  attention.mask_batches = batches;
  return attention;
}

}  // namespace anygemm::plugin
