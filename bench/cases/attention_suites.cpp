#include "bench/cases/attention_suites.h"

#include <initializer_list>

namespace anygemm::bench {
namespace {

using host::AttentionShape;
using host::Type;

AttentionShape model(uint64_t heads, uint64_t key_heads, uint64_t key_dim, uint64_t value_dim,
                     Type cache = Type::f16) {
  return {.k_type = cache,
          .v_type = cache,
          .key_dim = key_dim,
          .value_dim = value_dim,
          .heads = heads,
          .key_heads = key_heads,
          .mask = host::MaskKind::given};
}

// Cases with the same cache are neighbours, so that it is made and uploaded once.
void add_cache(std::vector<AttentionShape>& shapes, AttentionShape shape, uint64_t keys,
               std::initializer_list<uint64_t> query_counts) {
  shape.keys = keys;
  for (const uint64_t queries : query_counts) {
    shape.queries = queries;
    shapes.push_back(shape);
  }
}

}  // namespace

std::vector<AttentionShape> attention_suite() {
  const AttentionShape llama = model(32, 8, 128, 128);
  const AttentionShape quantized = model(32, 8, 128, 128, Type::q8_0);
  AttentionShape batch_invariant = llama;
  batch_invariant.determinism = host::Determinism::batch;
  AttentionShape flagged = llama;
  flagged.mask = host::MaskKind::causal;

  std::vector<AttentionShape> shapes;
  add_cache(shapes, llama, 16384, {512, 16, 4, 1});
  add_cache(shapes, batch_invariant, 16384, {512, 1});
  add_cache(shapes, quantized, 16384, {512, 1});
  for (const uint64_t dim : {64U, 256U}) add_cache(shapes, model(32, 8, dim, dim), 16384, {512});
  for (const AttentionShape& shape : {llama, flagged}) add_cache(shapes, shape, 8192, {8192});
  for (const AttentionShape& shape : {llama, quantized}) {
    for (const uint64_t keys : {32768U, 131072U}) add_cache(shapes, shape, keys, {1});
  }
  return shapes;
}

// The longest contexts go to models with small caches, which keeps the time to draw and check the data short.
std::vector<AttentionShape> attention_range_suite() {
  std::vector<AttentionShape> shapes;

  const AttentionShape llama_3_1b = model(32, 8, 64, 64);
  add_cache(shapes, llama_3_1b, 256, {1, 256});
  add_cache(shapes, llama_3_1b, 8192, {1, 16, 2048});
  const AttentionShape gpt_oss = model(64, 8, 64, 64);
  add_cache(shapes, gpt_oss, 32768, {1, 4, 512});

  const AttentionShape phi_2 = model(32, 32, 80, 80);
  add_cache(shapes, phi_2, 256, {1, 64});
  add_cache(shapes, phi_2, 2048, {1, 2048});
  const AttentionShape phi_3_mini = model(32, 32, 96, 96);
  add_cache(shapes, phi_3_mini, 4096, {1, 8, 512});

  const AttentionShape llama_2_7b = model(32, 32, 128, 128);
  add_cache(shapes, llama_2_7b, 4096, {1, 512});
  const AttentionShape llama_3_8b = model(32, 8, 128, 128);
  add_cache(shapes, llama_3_8b, 256, {1, 32, 256});
  add_cache(shapes, llama_3_8b, 4096, {1, 2, 128, 2048});
  add_cache(shapes, model(32, 8, 128, 128, Type::q8_0), 8192, {1, 512});
  const AttentionShape qwen_3_30b = model(32, 4, 128, 128);
  add_cache(shapes, qwen_3_30b, 65536, {1, 16, 512});
  add_cache(shapes, model(32, 4, 128, 128, Type::q4_0), 16384, {1, 512});
  const AttentionShape glm_4_9b = model(32, 2, 128, 128);
  add_cache(shapes, glm_4_9b, 1024, {1, 1024});
  add_cache(shapes, glm_4_9b, 65536, {1, 64});

  const AttentionShape deepseek_v2_lite = model(16, 16, 192, 128);
  add_cache(shapes, deepseek_v2_lite, 4096, {1, 512});
  const AttentionShape mimo_v2_flash = model(64, 4, 192, 128);
  add_cache(shapes, mimo_v2_flash, 16384, {1, 128});

  const AttentionShape gemma_3_1b = model(4, 1, 256, 256);
  add_cache(shapes, gemma_3_1b, 512, {1, 512});
  add_cache(shapes, gemma_3_1b, 32768, {1, 2048});
  const AttentionShape qwen_3_next = model(16, 2, 256, 256);
  add_cache(shapes, qwen_3_next, 65536, {1, 8, 512});

  const AttentionShape gemma_4_global = model(16, 2, 512, 512);
  add_cache(shapes, gemma_4_global, 256, {1, 256});
  add_cache(shapes, gemma_4_global, 8192, {1, 512});

  // Latent attention, with the projections absorbed.
  const AttentionShape deepseek_v2_lite_absorbed = model(16, 1, 576, 512);
  add_cache(shapes, deepseek_v2_lite_absorbed, 2048, {1, 4, 2048});
  add_cache(shapes, deepseek_v2_lite_absorbed, 32768, {1, 128});
  const AttentionShape deepseek_v3 = model(128, 1, 576, 512);
  add_cache(shapes, deepseek_v3, 4096, {1, 64});
  return shapes;
}

}  // namespace anygemm::bench
