#include "bench/cases/short_suite.h"

#include <algorithm>

namespace anygemm::bench {
namespace {

using host::Type;

// A timed run is not sliced, so it must be far shorter than a watchdog's 2 s, for a slower peer too.
constexpr double kLongestRunSeconds = 0.05;
// Of the device's memory, for a case's operands and again for the copies of its weights. Both sides hold
// both, which makes a quarter.
constexpr uint64_t kMemoryShares = 16;

// `halved` gives the operation whose sides have been halved so many times.
template <typename Halved>
ShortCase in_sizes(const char* id, uint32_t most_halvings, const Halved& halved) {
  ShortCase subject{.id = std::string("speed/") + id};
  for (uint32_t size = 0; size <= most_halvings; ++size)
    subject.sizes.push_back({.operation = halved(most_halvings - size)});
  return subject;
}

// The gate projection of Llama-3-8B.
ShortCase q4_k(const char* id, uint64_t tokens, const std::vector<std::string>& narrowing) {
  return in_sizes(id, 6, [&](uint32_t halvings) {
    return GemmCase{.m = uint64_t{14336} >> halvings,
                    .n = tokens,
                    .k = std::max<uint64_t>(4096U >> halvings, host::info(Type::q4_k).length),
                    .a_type = Type::q4_k,
                    .b_type = Type::f32,
                    .packed = true,
                    .narrowing = narrowing};
  });
}

// With the heads of Llama-3-8B.
ShortCase attention(const char* id, uint64_t queries, uint64_t keys) {
  return in_sizes(id, 7, [&](uint32_t halvings) {
    return host::AttentionShape{.key_dim = 128,
                                .value_dim = 128,
                                .heads = 32,
                                .key_heads = 8,
                                .mask = host::MaskKind::given,
                                .queries = std::min(queries, keys >> halvings),
                                .keys = keys >> halvings};
  });
}

}  // namespace

std::vector<ShortCase> short_suite() {
  const auto cube = [](uint32_t halvings) {
    const uint64_t side = uint64_t{4096} >> halvings;
    return GemmCase{.m = side, .n = side, .k = side};
  };
  return {in_sizes("f16", 4, cube),
          q4_k("q4_k/1-token", 1, {"f16"}),
          q4_k("q4_k/1-token/int8", 1, {"f16", "int8"}),
          q4_k("q4_k/512-tokens", 512, {"f16"}),
          q4_k("q4_k/512-tokens/int8", 512, {"f16", "int8"}),
          attention("attention/512-queries", 512, 4096),
          attention("attention/1-query", 1, 16384)};
}

size_t largest_safe_size(const ShortCase& subject, size_t timed, double seconds, uint64_t memory_bytes) {
  // A small size leaves part of the device idle, so its rate errs on the slow side.
  const double most_flops = flops_of(subject.sizes.at(timed)) * kLongestRunSeconds / seconds;
  const uint64_t most_bytes = memory_bytes / kMemoryShares;
  const auto is_safe = [&](const BenchCase& size) {
    return flops_of(size) <= most_flops && bytes_of(size) <= static_cast<double>(most_bytes);
  };
  while (timed + 1 < subject.sizes.size() && is_safe(subject.sizes[timed + 1])) ++timed;
  return timed;
}

Method short_method(uint64_t memory_bytes) {
  // Where the clock cannot be read, the warm-up lasts three times `seconds`, and needs 0.7 s.
  return {.seconds = 0.25, .rotation_bytes = std::min(Method{}.rotation_bytes, memory_bytes / kMemoryShares)};
}

}  // namespace anygemm::bench
