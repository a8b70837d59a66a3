#include "bench/sides/ggml/operations.h"

#include <strings.h>

#include <array>
#include <stdexcept>
#include <string>

namespace anygemm::bench::ggml {
namespace {

// ggml aborts for a type beyond its own last one, so the search ends at the last that anygemm has.
ggml_type type_named(const std::string& name) {
  for (int index = 0; index <= GGML_TYPE_Q2_0; ++index) {
    const auto type = static_cast<ggml_type>(index);
    const char* known = ggml_type_name(type);
    if (known != nullptr && strcasecmp(name.c_str(), known) == 0) return type;
  }
  throw std::runtime_error("ggml has no type " + name);
}

// The extents start with the innermost.
ggml_tensor* new_tensor(ggml_context* context, ggml_type type, const std::array<uint64_t, 4>& extents) {
  const auto extent = [&](size_t axis) { return static_cast<int64_t>(extents.at(axis)); };
  return ggml_new_tensor_4d(context, type, extent(0), extent(1), extent(2), extent(3));
}

void accumulate_in_f32(ggml_tensor* result) {
  if (!ggml_prec_set_acc(result, GGML_PREC_F32)) throw std::runtime_error("ggml refuses f32 accumulators");
}

class GgmlGemm final : public GgmlOperation {
 public:
  explicit GgmlGemm(const PeerGemm& gemm) : gemm_(gemm) {}

  [[nodiscard]] Tensors new_weights(ggml_context* context) const override {
    const uint64_t matrices = gemm_.experts != 0 ? gemm_.experts : gemm_.batch;
    return {new_tensor(context, type_named(gemm_.a_type.data()), {gemm_.k, gemm_.m, matrices, 1})};
  }

  [[nodiscard]] Tensors new_inputs(ggml_context* context) const override {
    const ggml_type type = type_named(gemm_.b_type.data());
    if (gemm_.experts == 0) return {new_tensor(context, type, {gemm_.k, gemm_.n, gemm_.batch, 1})};
    Tensors inputs{new_tensor(context, type, {gemm_.k, 1, gemm_.n, 1})};
    for (uint64_t set = 0; set < gemm_.id_sets; ++set)
      inputs.push_back(new_tensor(context, GGML_TYPE_I32, {gemm_.used, gemm_.n, 1, 1}));
    return inputs;
  }

  [[nodiscard]] size_t input_count() const override { return 1 + gemm_.id_sets; }

  [[nodiscard]] Tensors inputs_of_run(const Tensors& inputs, size_t run) const override {
    return gemm_.experts == 0 ? inputs : Tensors{inputs[0], inputs[1 + (run % gemm_.id_sets)]};
  }

  [[nodiscard]] ggml_tensor* apply(ggml_context* context, const Tensors& weights,
                                   const Tensors& inputs) const override {
    ggml_tensor* a = weights[0];
    ggml_tensor* d = gemm_.experts == 0 ? ggml_mul_mat(context, a, inputs[0])
                                        : ggml_mul_mat_id(context, a, inputs[0], inputs[1]);
    if (!ggml_is_quantized(a->type)) accumulate_in_f32(d);
    return d;
  }

 private:
  PeerGemm gemm_;
};

// As llama.cpp builds it: a cell of the cache holds all heads, and ggml gets views with the heads outermost.
class GgmlAttention final : public GgmlOperation {
 public:
  explicit GgmlAttention(const PeerAttention& shape) : shape_(shape) {}

  [[nodiscard]] Tensors new_weights(ggml_context* context) const override {
    const auto new_cache = [&](const TypeName& type, uint64_t dim) {
      return new_tensor(context, type_named(type.data()),
                        {dim * shape_.key_heads, shape_.keys, shape_.batches, 1});
    };
    return {new_cache(shape_.k_type, shape_.key_dim), new_cache(shape_.v_type, shape_.value_dim)};
  }

  [[nodiscard]] Tensors new_inputs(ggml_context* context) const override {
    Tensors inputs{new_tensor(context, GGML_TYPE_F32,
                              {shape_.key_dim * shape_.heads, shape_.queries, shape_.batches, 1})};
    if (shape_.has_mask != 0)
      inputs.push_back(new_tensor(context, GGML_TYPE_F16, {shape_.keys, shape_.queries, 1, shape_.batches}));
    return inputs;
  }

  [[nodiscard]] size_t input_count() const override { return shape_.has_mask != 0 ? 2 : 1; }

  [[nodiscard]] ggml_tensor* apply(ggml_context* context, const Tensors& weights,
                                   const Tensors& inputs) const override {
    ggml_tensor* output = ggml_flash_attn_ext(
        context, by_head(context, inputs[0], shape_.heads), by_head(context, weights[0], shape_.key_heads),
        by_head(context, weights[1], shape_.key_heads), shape_.has_mask != 0 ? inputs[1] : nullptr,
        static_cast<float>(shape_.scale), 0, 0);
    accumulate_in_f32(output);
    return output;
  }

 private:
  static ggml_tensor* by_head(ggml_context* context, ggml_tensor* tokens, uint64_t head_count) {
    const auto heads = static_cast<int64_t>(head_count);
    const int64_t dim = tokens->ne[0] / heads;
    ggml_tensor* view = ggml_view_4d(context, tokens, dim, heads, tokens->ne[1], tokens->ne[2],
                                     ggml_row_size(tokens->type, dim), tokens->nb[1], tokens->nb[2], 0);
    return ggml_permute(context, view, 0, 2, 1, 3);
  }

  PeerAttention shape_;
};

}  // namespace

std::unique_ptr<GgmlOperation> operation_of(const PeerRequest& request) {
  if (const auto* gemm = std::get_if<PeerGemm>(&request.operation)) return std::make_unique<GgmlGemm>(*gemm);
  return std::make_unique<GgmlAttention>(std::get<PeerAttention>(request.operation));
}

}  // namespace anygemm::bench::ggml
