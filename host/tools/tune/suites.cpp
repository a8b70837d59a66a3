#include "host/tools/tune/suites.h"

#include <array>
#include <initializer_list>
#include <span>

namespace anygemm::host::tune {
namespace {

using Shapes = std::vector<AnyShape>;
using Counts = std::initializer_list<uint64_t>;
using Types = std::initializer_list<Type>;

// M and K of the projections of a model of 8 billion weights.
constexpr std::array<std::array<uint64_t, 2>, 4> kLayers{
    {{4096, 4096}, {1024, 4096}, {14336, 4096}, {4096, 14336}}};
// Its queries, keys and values together, and its gate with its up projection.
constexpr std::array<std::array<uint64_t, 2>, 2> kStackedLayers{{{6144, 4096}, {28672, 4096}}};
constexpr GemmShape kInference{.a = {.form = InputForm::packed}, .narrowing = {.f16 = true}};

// The query heads, the key heads, and the sizes of a key and of a value: of Llama-3-8B, Llama-3.2-1B,
// Qwen2.5-7B, gpt-oss, Phi-3-mini, Gemma-3-12B and DeepSeek-V2-Lite, whose cache is latent.
constexpr std::array<std::array<uint64_t, 4>, 7> kAttentionLayers{{{32, 8, 128, 128},
                                                                   {32, 8, 64, 64},
                                                                   {28, 4, 128, 128},
                                                                   {64, 8, 64, 64},
                                                                   {32, 32, 96, 96},
                                                                   {16, 8, 256, 256},
                                                                   {16, 1, 576, 512}}};

void add_tokens(Shapes& shapes, GemmShape shape, Counts tokens) {
  for (const uint64_t count : tokens) {
    (shape.experts != 0 ? shape.batch_count[1] : shape.n) = count;
    shapes.emplace_back(shape);
  }
}

void add_layers(Shapes& shapes, GemmShape shape, Types formats, Counts tokens,
                std::span<const std::array<uint64_t, 2>> layers = kLayers) {
  for (const Type format : formats) {
    for (const auto [rows, k] : layers) {
      shape.a.type = format;
      shape.m = rows;
      shape.k = k;
      add_tokens(shapes, shape, tokens);
    }
  }
}

GemmShape dense_shape(Type type) {
  return {.a = {type}, .b = {type}, .d_type = type == Type::i8 ? Type::i32 : Type::f32};
}

void add_cubes(Shapes& shapes, GemmShape shape, Counts sides) {
  for (const uint64_t side : sides) {
    shape.m = shape.n = shape.k = side;
    shapes.emplace_back(shape);
  }
}

Shapes default_shapes() {
  Shapes shapes;
  for (const Type type : {Type::f32, Type::f16}) add_cubes(shapes, dense_shape(type), {256, 1024, 4096});
  add_layers(shapes, kInference, {Type::q4_k, Type::q6_k}, {1, 8, 64, 512});
  return shapes;
}

Shapes dense_shapes() {
  Shapes shapes;
  for (const Type type : {Type::f32, Type::f16}) add_cubes(shapes, dense_shape(type), {128, 256, 512});
  for (const Type type : {Type::f32, Type::f16, Type::bf16, Type::i8})
    add_cubes(shapes, dense_shape(type), {1024, 2048, 4096, 8192});
  GemmShape packed_bytes = dense_shape(Type::i8);
  packed_bytes.a.form = InputForm::packed;
  add_cubes(shapes, packed_bytes, {2048, 4096});
  GemmShape split_f16 = dense_shape(Type::f32);
  split_f16.narrowing.f16_pairs = true;
  add_cubes(shapes, split_f16, {1024, 4096});
  GemmShape layer = dense_shape(Type::f16);
  layer.m = kLayers.back()[0];
  layer.k = kLayers.back()[1];
  add_tokens(shapes, layer, {1, 8, 32, 128, 512});
  return shapes;
}

Shapes quantized_shapes(const GemmShape& kind) {
  Shapes shapes;
  add_layers(shapes, kind, {Type::q4_0, Type::q4_k, Type::q6_k, Type::q8_0},
             {1, 2, 4, 8, 16, 32, 64, 128, 512, 2048});
  // A fusion packs the activations of a prompt, and stacks the GEMMs that share them.
  GemmShape shared = kind;
  shared.b.form = InputForm::packed;
  add_layers(shapes, shared, {Type::q4_k, Type::q6_k}, {512});
  add_layers(shapes, shared, {Type::q4_k, Type::q6_k}, {512}, kStackedLayers);
  add_layers(shapes, kind, {Type::q4_k, Type::q6_k}, {1}, kStackedLayers);
  return shapes;
}

Shapes expert_shapes() {
  Shapes shapes;
  GemmShape shape = kInference;
  shape.a.type = Type::q4_k;
  shape.experts = 128;
  shape.batch_count[0] = 8;
  shape.n = 1;
  for (const auto [rows, k] : {std::array<uint64_t, 2>{768, 2048}, {2048, 768}}) {
    shape.m = rows;
    shape.k = k;
    add_tokens(shapes, shape, {1, 8, 32, 512});
  }
  return shapes;
}

void add_contexts(Shapes& shapes, AttentionShape shape, const std::array<uint64_t, 4>& layer) {
  shape.heads = layer[0];
  shape.key_heads = layer[1];
  shape.key_dim = layer[2];
  shape.value_dim = layer[3];
  shape.mask = MaskKind::given;
  for (const uint64_t keys : Counts{1024, 16384}) {
    for (const uint64_t count : Counts{1, 8, 64, 512}) {
      shape.keys = keys;
      shape.queries = count;
      shapes.emplace_back(shape);
    }
  }
}

Shapes attention_shapes() {
  Shapes shapes;
  for (const auto& layer : kAttentionLayers) add_contexts(shapes, {}, layer);
  for (const Type type : {Type::q8_0, Type::q4_0})
    add_contexts(shapes, {.k_type = type, .v_type = type}, kAttentionLayers[0]);
  add_contexts(shapes, {.determinism = Determinism::batch}, kAttentionLayers[0]);
  return shapes;
}

}  // namespace

std::map<std::string, Shapes> suites() {
  GemmShape batch = kInference;
  batch.determinism = Determinism::batch;
  Shapes portable = quantized_shapes(
      {.a = kInference.a, .narrowing = {.int8 = true}, .determinism = Determinism::portable});
  for (const Type type : {Type::f32, Type::f16}) {
    GemmShape shape = dense_shape(type);
    shape.determinism = Determinism::portable;
    add_cubes(portable, shape, {4096});
  }
  return {{kDefaultSuite, default_shapes()},
          {"dense", dense_shapes()},
          {"quantized", quantized_shapes(kInference)},
          {"experts", expert_shapes()},
          {"batch", quantized_shapes(batch)},
          {"portable", portable},
          {"attention", attention_shapes()}};
}

}  // namespace anygemm::host::tune
