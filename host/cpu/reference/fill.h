// Fills a problem's operands with seeded test data, quantized weights included.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "host/ops/gemm/problem.h"

namespace anygemm::host {

enum class Data {
  // Floats are normal, and i8 takes every value. Quantized weights are as a quantizer leaves them: their
  // mean is near zero and their deviation near kWeightDeviation.
  random,
  // Small integers and scales that are powers of two, so that no weight, product or sum rounds, even in f16
  // arithmetic on the weights. One wrong term then shows at any k.
  exact,
  // As random, but every field of a quantized A is arbitrary, as long as f16 can hold each weight. Scales
  // have either sign, lie far apart, and may be subnormal.
  random_bytes,
  // As random, but A is far below the normal numbers of f16 and B far above, or the other way round, as far
  // as their types go. Weights count as A.
  tiny_a,
  huge_a,
};

// The standard deviation of real models' weights. Most scales of Q5_K, Q6_K and IQ4_XS are then subnormal in
// f16.
inline constexpr double kWeightDeviation = 0.02;

// The power of two that makes results of this data about as large as those of Data::random.
double restoring_alpha(const Problem& problem, Data data);

// Fills all of `bytes` with what the problem takes as this operand: A, B, C, the bias or a side array. Ids
// are written as [outer batch][inner batch] without gaps, and are distinct within a token. Uses the CPU's
// threads, and gives the same bytes on any number of them.
void fill_operand(const Problem& problem, Operand operand, std::span<std::byte> bytes, uint64_t seed,
                  Data data = Data::random);

struct IdChoice {
  uint64_t experts = 1;
  uint64_t per_token = 1;
  bool distinct = true;  // Within a token, as far as the experts last.
};

// i32 ids below choice.experts, token by token.
void fill_ids(std::span<std::byte> bytes, const IdChoice& choice, uint64_t seed);

}  // namespace anygemm::host
