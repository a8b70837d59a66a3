// Rounding the activations of a GEMM costs precision, never range.
#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "tests/ggml/session.h"

namespace anygemm::test {
namespace {

constexpr int64_t kRows = 128, kColumns = 512, kExperts = 2;
constexpr int64_t kPromptTokens = 33;

enum class Kind { plain, routed, siblings };

// The first token has an outlier or is tiny. In a prompt, the second is the other of the two.
std::vector<float> activations(const ggml_tensor* input, bool starts_tiny) {
  std::vector<float> values = random_values(input, 7, 1);
  for (int64_t token = 0; token < std::min<int64_t>(ggml_nrows(input), 2); ++token) {
    if (starts_tiny == (token == 0)) {
      for (int64_t i = 0; i < kColumns; ++i) values[token * kColumns + i] *= 1e-8F;
    } else {
      values[token * kColumns + 77] = 1e5F;
    }
  }
  return values;
}

std::vector<float> exact_gemm(const float* matrix, const float* column) {
  std::vector<float> result;
  for (int64_t row = 0; row < kRows; ++row) {
    double sum = 0;
    for (int64_t i = 0; i < kColumns; ++i) sum += double{matrix[row * kColumns + i]} * column[i];
    result.push_back(static_cast<float>(sum));
  }
  return result;
}

void check_gemms(ggml_type type, int64_t tokens, Kind kind) {
  CAPTURE(ggml_type_name(type), tokens, kind);
  Session session;
  ggml_tensor* matrix = session.weight(type, kColumns, kRows, kind == Kind::routed ? kExperts : 1);
  ggml_tensor* sibling = session.weight(type, kColumns, kRows);
  ggml_tensor* input = session.state(GGML_TYPE_F32, kColumns, tokens);
  ggml_tensor* ids = session.state(GGML_TYPE_I32, 1, tokens);
  session.load();
  std::vector<int32_t> experts(tokens);
  for (int64_t token = 0; token < tokens && kind == Kind::routed; ++token)
    experts[token] = static_cast<int32_t>(token / 3 % kExperts);
  write(ids, experts);
  const std::vector<float> weights = decoded(matrix, read<uint8_t>(matrix));

  ggml_context* c = session.nodes();
  std::vector<ggml_tensor*> roots;
  // GEMMs of the same activations may share one packed copy of them.
  if (kind == Kind::siblings) roots = {ggml_mul_mat(c, sibling, input), ggml_mul_mat(c, sibling, input)};
  roots.push_back(kind == Kind::routed
                      ? ggml_mul_mat_id(c, matrix, ggml_reshape_3d(c, input, kColumns, 1, tokens), ids)
                      : ggml_mul_mat(c, matrix, input));
  session.graph_of(roots);

  // Activations may be rounded to 8 bits beside quantized weights, and to bf16 beside bf16.
  const double tolerance = ggml_is_quantized(type) || type == GGML_TYPE_BF16 ? 1e-2 : 1e-3;
  for (const bool starts_tiny : {false, true}) {
    const std::vector<float> values = activations(input, starts_tiny);
    write(input, values);
    const std::vector<float> found = session.result();
    for (int64_t token = 0; token < tokens; ++token) {
      CAPTURE(starts_tiny, token);
      CHECK(distance(row_of(found, token, kRows), exact_gemm(&weights[experts[token] * kRows * kColumns],
                                                             &values[token * kColumns])) < tolerance);
    }
  }
}

void check_every_kind(ggml_type type) {
  for (const int64_t tokens : {int64_t{1}, kPromptTokens}) {
    for (const Kind kind : {Kind::plain, Kind::routed, Kind::siblings}) check_gemms(type, tokens, kind);
  }
}

void check_at_level_batch(ggml_type type) {
  const Environment level("ANYGEMM_DETERMINISM", "batch");
  for (const int64_t tokens : {int64_t{1}, kPromptTokens}) {
    for (const Kind kind : {Kind::plain, Kind::routed}) check_gemms(type, tokens, kind);
  }
}

TEST_CASE("A token with an outlier, or with only tiny activations, is multiplied as well as any", "[range]") {
  check_every_kind(GGML_TYPE_Q4_K);
  check_every_kind(GGML_TYPE_F16);
}

TEST_CASE("A token's magnitude costs no accuracy in the other formats", "[range][wide]") {
  check_every_kind(GENERATE(GGML_TYPE_F32, GGML_TYPE_BF16, GGML_TYPE_Q4_0, GGML_TYPE_Q5_0, GGML_TYPE_Q8_0,
                            GGML_TYPE_Q5_K, GGML_TYPE_Q6_K, GGML_TYPE_IQ4_NL, GGML_TYPE_IQ4_XS,
                            GGML_TYPE_MXFP4));
}

TEST_CASE("A token's magnitude costs no accuracy at the level batch", "[range][wide]") {
  check_at_level_batch(GENERATE(GGML_TYPE_Q4_K, GGML_TYPE_F16));
}

}  // namespace
}  // namespace anygemm::test
