#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/core/element_type.h"
#include "host/tools/tune/models/gguf.h"

// A model's GEMMs and attentions, grouped as the llama.cpp plugin groups them (backend/ggml/ops/linear.cpp).
// tests/ggml/test_tuning.py checks that the two agree.
namespace anygemm::host::tune {

struct Weights {
  Type type = Type::f32;
  uint64_t m = 0;
  uint64_t k = 0;
  uint64_t matrices = 1;  // One for each expert, or for each head.
  bool has_bias = false;
  bool has_scale = false;  // A tensor that multiplies the result, and so keeps it from a gate or a mix.
  auto operator<=>(const Weights&) const = default;
};

// Projections of the same activations, which become one fusion.
struct Projections {
  std::vector<Weights> weights;
  bool is_normed = false;
  bool is_gated = false;
  std::optional<Weights> next{};  // What multiplies the gated result, unless that is routed.
  uint64_t used_experts = 0;      // For each token. Zero: not routed.
  bool ends_experts = false;      // Each expert has activations of its own, and their results are mixed.
  bool follows_gate = false;      // It is the `next` of another.
  bool adds_residual = false;
  bool is_output = false;  // The logits, which a prompt needs only for its last token.
  auto operator<=>(const Projections&) const = default;
};

struct Heads {
  uint64_t heads = 0;
  uint64_t key_heads = 0;
  uint64_t key_dim = 0;
  uint64_t value_dim = 0;
  uint64_t window = 0;  // Zero: all keys are seen.
  auto operator<=>(const Heads&) const = default;
};

struct Model {
  std::string architecture;
  uint64_t layers = 0;
  uint64_t context = 0;  // That it was trained for; zero if it does not say.
  bool is_encoder = false;
  // Each with the number of times that it occurs.
  std::map<Projections, uint64_t> projections;
  std::map<Heads, uint64_t> attentions;
  std::vector<std::string> notes;  // What was left out, and why.
};

// Throws an Error, to follow the file's name, if it is no language model or its sizes are absurd.
Model model_of(const GgufHeader& header);

}  // namespace anygemm::host::tune
