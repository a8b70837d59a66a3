#include "host/tools/tune/models/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <initializer_list>
#include <string_view>
#include <utility>

#include "host/core/text.h"
#include "host/tools/common/command.h"
#include "host/tools/common/report.h"

namespace anygemm::host::tune {
namespace {

using Names = std::initializer_list<std::string_view>;

// The limits of a fusion and of an attention.
constexpr uint64_t kMostWidth = uint64_t{1} << 24U;
constexpr uint64_t kMostMatrices = 65535;
constexpr uint64_t kMostHeadDim = 1024;
// The plugin's limit.
constexpr size_t kMostSiblings = 4;
// A model whose layers all differ has four or five in each.
constexpr size_t kMostKinds = 1024;
constexpr std::string_view kWeight = ".weight";

// Tensors of two or more axes that no GEMM reads have one of these in their name.
constexpr auto kNotMultiplied =
    std::to_array<std::string_view>({"norm", "conv1d", ".conv", "embd", "_ape", "rel_b", "token_types",
                                     "_lerp", "mix_first", "tid2eid", "cls"});

constexpr auto kSecondNorms =
    std::to_array<std::string_view>({"ffn_norm.weight", "ffn_norm", "post_attention_norm.weight",
                                     "attn_output_norm.weight", "attn_norm_2.weight"});

class Metadata {
 public:
  explicit Metadata(const GgufHeader& header) : header_(header) {}

  [[nodiscard]] const std::vector<double>& values(const std::string& key) const {
    static const std::vector<double> kNone;
    const auto found = header_.numbers.find(header_.architecture + "." + key);
    return found != header_.numbers.end() ? found->second : kNone;
  }

  // Any count may be given for each layer. Zero if it is absent.
  [[nodiscard]] uint64_t count(const std::string& key, uint64_t layer = 0) const {
    const std::vector<double>& all = values(key);
    if (all.empty() || (all.size() > 1 && layer >= all.size())) return 0;
    const double value = all[all.size() > 1 ? layer : 0];
    if (value < 0 || value > UINT32_MAX || value != std::floor(value)) {
      refuse(fmt::format("is damaged: its {}.{} is {}", on_one_line(header_.architecture), key, value));
    }
    return static_cast<uint64_t>(value);
  }

  [[nodiscard]] uint64_t count_or(const std::string& key, uint64_t layer, uint64_t otherwise) const {
    const uint64_t value = count(key, layer);
    return value != 0 ? value : otherwise;
  }

 private:
  const GgufHeader& header_;
};

// The tensors whose names start alike, as "blk.7." does.
struct Layer {
  std::optional<uint64_t> index;  // Empty for the tensors outside all layers.
  std::map<std::string, GgufTensor, std::less<>> tensors;

  [[nodiscard]] bool has(std::string_view name) const { return tensors.contains(name); }
};

std::map<std::string, Layer> layers_of(const GgufHeader& header) {
  constexpr std::string_view kBlock = "blk.";
  std::map<std::string, Layer> layers;
  for (const auto& [name, tensor] : header.tensors) {
    const size_t block = name.find(kBlock);
    const size_t dot = block != std::string::npos ? name.find('.', block + kBlock.size()) : block;
    const size_t length = dot != std::string::npos ? dot + 1 : 0;
    Layer& layer = layers[name.substr(0, length)];
    if (length != 0)
      layer.index = number_in<uint64_t>(name.substr(block + kBlock.size(), dot - block - kBlock.size()));
    layer.tensors.emplace(name.substr(length), tensor);
  }
  return layers;
}

std::optional<Type> weight_type(uint32_t ggml_number) {
  for (const TypeInfo& row : kTypes) {
    const bool is_weight = is_quantized(row.type) || (is_float(row.type) && row.type != Type::f64);
    if (is_weight && std::cmp_equal(row.ggml_number, ggml_number)) return row.type;
  }
  return std::nullopt;
}

class ModelReader {
 public:
  explicit ModelReader(const GgufHeader& header) : header_(header), metadata_(header) {}

  Model read() && {
    const uint64_t blocks = metadata_.count("block_count");
    if (blocks == 0) refuse("is not a language model: it does not say how many layers it has");
    model_.architecture = on_one_line(header_.architecture);
    // Layers that predict further tokens come last, and run only for speculative decoding.
    model_.layers = blocks - std::min(metadata_.count("nextn_predict_layers"), blocks - 1);
    model_.context = metadata_.count("context_length");
    model_.is_encoder =
        !metadata_.values("attention.causal").empty() && metadata_.count("attention.causal") == 0;
    for (const auto& [prefix, layer] : layers_of(header_)) {
      if (layer.index >= model_.layers) continue;
      collect(prefix, layer);
      if (prefix.empty()) {
        add_output(layer);
      } else {
        add_projections(layer);
        add_attention(layer);
      }
      while (!left_.empty()) add({.weights = take({std::string(left_.begin()->first)})});
      if (model_.projections.size() + model_.attentions.size() > kMostKinds)
        refuse(fmt::format("has over {} kinds of GEMM and attention, which is too many to tune", kMostKinds));
    }
    for (const auto& [type, count] : unknown_types_) {
      model_.notes.push_back(fmt::format("The plugin does not multiply ggml's type {}, so {} left out.", type,
                                         counted(count, "tensor") + (count == 1 ? " is" : " are")));
    }
    if (model_.projections.empty()) {
      refuse("has no weights that the llama.cpp plugin would multiply" +
             (model_.notes.empty() ? "" : ". " + model_.notes.front()));
    }
    return std::move(model_);
  }

 private:
  std::optional<Weights> weights_of(const std::string& name, const GgufTensor& tensor) {
    const auto [k, m, matrices, outer] = tensor.extent;
    if (k == 0 || m == 0 || matrices == 0 || outer != 1) return std::nullopt;
    const std::optional<Type> type = weight_type(tensor.type);
    if (!type) {
      ++unknown_types_[tensor.type];
      return std::nullopt;
    }
    if (std::max(m, k) > kMostWidth || matrices > kMostMatrices || k % info(*type).length != 0) {
      refuse(fmt::format("is damaged: the tensor '{}' cannot be {}x{}x{} in {}", on_one_line(name), k, m,
                         matrices, info(*type).name));
    }
    return Weights{*type, m, k, matrices};
  }

  void collect(const std::string& prefix, const Layer& layer) {
    for (const auto& [name, tensor] : layer.tensors) {
      if (!name.ends_with(kWeight)) continue;
      const std::string stem = name.substr(0, name.size() - kWeight.size());
      const auto is_in_name = [&](std::string_view word) { return stem.find(word) != std::string::npos; };
      // The gate of a shared expert is the one GEMM with a single row.
      if ((tensor.extent[1] == 1 && stem != "ffn_gate_inp_shexp") ||
          std::ranges::any_of(kNotMultiplied, is_in_name))
        continue;
      if (std::optional<Weights> weights = weights_of(prefix + name, tensor)) {
        weights->has_bias = layer.has(stem + ".bias");
        weights->has_scale = layer.has(stem + ".scale");
        left_.emplace(stem, *weights);
      }
    }
  }

  // Those of these names that the layer has, and that read what the first one reads.
  std::vector<Weights> take(Names names) {
    std::vector<Weights> taken;
    for (const std::string_view name : names) {
      const auto found = left_.find(name);
      if (found == left_.end() || taken.size() == kMostSiblings) continue;
      const Weights& weights = found->second;
      if (!taken.empty() && (weights.k != taken[0].k || weights.matrices != taken[0].matrices)) continue;
      taken.push_back(weights);
      left_.erase(found);
    }
    return taken;
  }

  void add(const Projections& projections) {
    if (!projections.weights.empty()) ++model_.projections[projections];
  }

  static bool can_be_gated(const std::vector<Weights>& weights) {
    return weights.size() == 2 && weights[0].m == weights[1].m && !weights[0].has_scale &&
           !weights[1].has_scale;
  }

  void add_feed_forward(std::vector<Weights> ups, std::string_view down_name, bool is_normed,
                        bool adds_residual) {
    const std::vector<Weights> down = take({down_name});
    Projections up{.weights = std::move(ups), .is_normed = is_normed};
    up.is_gated = can_be_gated(up.weights);
    if (up.is_gated && !down.empty() && down[0].k == up.weights[0].m && down[0].matrices == 1)
      up.next = down[0];
    add(up);
    add({.weights = down, .follows_gate = up.next.has_value(), .adds_residual = adds_residual});
  }

  void add_experts(const std::string& suffix, uint64_t layer, bool is_normed) {
    Projections up{.weights = take({"ffn_gate" + suffix, "ffn_up" + suffix, "ffn_gate_up" + suffix}),
                   .is_normed = is_normed};
    up.is_gated = can_be_gated(up.weights);
    std::vector groups{up, Projections{.weights = take({"ffn_down" + suffix}), .ends_experts = true}};
    if (!up.is_gated && up.weights.size() > 1) {
      groups[0].weights.pop_back();
      up.weights = {up.weights.back()};
      groups.push_back(up);
    }
    for (Projections& experts : groups) {
      if (experts.weights.empty()) continue;
      experts.used_experts = metadata_.count("expert_used_count", layer);
      if (experts.used_experts == 0)
        refuse("is damaged: it has experts, and does not say how many of them a token uses");
      experts.used_experts = std::min(experts.used_experts, experts.weights[0].matrices);
      add(experts);
    }
  }

  void add_projections(const Layer& layer) {
    const std::vector<double>& epsilon = metadata_.values("attention.layer_norm_rms_epsilon");
    const bool is_normed =
        !epsilon.empty() && epsilon[0] > 0 && layer.has("attn_norm.weight") && !layer.has("attn_norm.bias");
    // A norm after a block stands between its last GEMM and the residual.
    const bool adds_residual = !layer.has("post_ffw_norm.weight");
    // Without a norm of its own, the feed-forward network reads what the attention reads.
    const bool is_parallel =
        layer.has("attn_norm.weight") && layer.has("attn_output.weight") &&
        std::ranges::none_of(kSecondNorms, [&](std::string_view name) { return layer.has(name); });
    // llama.cpp multiplies by the values' weights before the keys'.
    add({.weights = take({"attn_q", "attn_q_a", "attn_qkv", "attn_v", "attn_k", "attn_kv_a_mqa", "ssm_alpha",
                          "ssm_beta", "ssm_ba", "attn_gate", "indexer.attn_k", "indexer.proj",
                          is_parallel ? "ffn_gate" : "", is_parallel ? "ffn_up" : ""}),
         .is_normed = is_normed});
    for (const std::string_view name : {"ssm_in", "shortconv.in_proj"})
      add({.weights = take({name}), .is_normed = is_normed});
    add({.weights = take({"attn_q_b", "indexer.attn_q_b"}), .is_normed = is_normed});
    for (const std::string_view name : {"attn_output", "ssm_out", "shortconv.out_proj"})
      add({.weights = take({name}), .adds_residual = adds_residual});
    add_feed_forward(take({"ffn_gate", "ffn_up"}), "ffn_down", is_normed, adds_residual);
    // The plugin moves a shared expert up to the router, which reads the same activations.
    add_feed_forward(take({"ffn_gate_inp", "ffn_gate_shexp", "ffn_up_shexp", "ffn_gate_inp_shexp"}),
                     "ffn_down_shexp", is_normed, false);
    for (const char* suffix : {"_exps", "_chexps"}) add_experts(suffix, layer.index.value_or(0), is_normed);
  }

  // Without weights of its own, the output layer multiplies by the embeddings.
  void add_output(const Layer& layer) {
    std::vector<Weights> weights = take({"output"});
    const auto embeddings = layer.tensors.find("token_embd.weight");
    if (!layer.has("output.weight") && embeddings != layer.tensors.end() && !model_.is_encoder) {
      if (const std::optional<Weights> tied = weights_of(embeddings->first, embeddings->second))
        weights = {*tied};
    }
    add({.weights = weights, .is_output = true});
  }

  // Where a file has no pattern, llama.cpp knows its architecture's. Alternation is the commonest, and a
  // wrong guess only moves time between the two kinds of layer.
  [[nodiscard]] bool has_window(uint64_t layer) const {
    const std::string key = "attention.sliding_window_pattern";
    if (metadata_.values(key).size() > 1) return metadata_.count(key, layer) != 0;
    const uint64_t period = metadata_.count_or(key, 0, 2);
    return layer % period != period - 1;
  }

  void add_attention(const Layer& layer) {
    const uint64_t index = layer.index.value_or(0);
    const bool is_recurrent = layer.has("ssm_conv1d_q.weight") || layer.has("ssm_beta.weight");
    Heads heads{.heads = metadata_.count("attention.head_count", index)};
    const std::string key_heads = "attention.head_count_kv";
    heads.key_heads = metadata_.values(key_heads).empty() ? heads.heads : metadata_.count(key_heads, index);
    const bool has_output = layer.has("attn_output.weight") || layer.has("attn_output_a.weight");
    if (!has_output || is_recurrent || heads.heads == 0 || heads.key_heads == 0) return;
    const uint64_t usual_dim = metadata_.count("embedding_length") / heads.heads;
    heads.key_dim = metadata_.count_or("attention.key_length", index, usual_dim);
    heads.value_dim = metadata_.count_or("attention.value_length", index, usual_dim);
    if (has_window(index)) heads.window = metadata_.count("attention.sliding_window", index);
    if (heads.window != 0) {
      heads.key_dim = metadata_.count_or("attention.key_length_swa", index, heads.key_dim);
      heads.value_dim = metadata_.count_or("attention.value_length_swa", index, heads.value_dim);
    }
    if (heads.heads % heads.key_heads == 0 && heads.heads <= kMostMatrices &&
        std::min(heads.key_dim, heads.value_dim) != 0 &&
        std::max(heads.key_dim, heads.value_dim) <= kMostHeadDim) {
      ++model_.attentions[heads];
    } else if (!std::exchange(has_odd_heads_, true)) {
      model_.notes.push_back(
          fmt::format("The plugin has no attention with {}/{} heads of {}x{}, so that is left out.",
                      heads.heads, heads.key_heads, heads.key_dim, heads.value_dim));
    }
  }

  const GgufHeader& header_;
  Metadata metadata_;
  Model model_;
  std::map<std::string, Weights, std::less<>> left_;  // Of the layer in hand, and in no group yet.
  std::map<uint32_t, uint64_t> unknown_types_;
  bool has_odd_heads_ = false;
};

}  // namespace

Model model_of(const GgufHeader& header) { return ModelReader(header).read(); }

}  // namespace anygemm::host::tune
