// FLASH_ATTN_EXT: the choice of a kernel, its tile, and the number of splits of the keys.
#include <algorithm>
#include <cmath>

#include "backend/ggml/kernels/interfaces/attention.h"
#include "backend/ggml/kernels/interfaces/attention_merge.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

constexpr uint32_t kMostBlock = 32;
constexpr uint32_t kMostRows = 8;      // Of the plain kernel.
constexpr uint32_t kMostTeamKeys = 8;  // The values that one of its invocations holds.
constexpr uint32_t kMatrixSubgroups = 4;
constexpr uint64_t kLeastMatrixRows = 16;
constexpr uint64_t kMostHeadDim = 1024;
constexpr uint64_t kMostFillingSplits = 64;
// The time that an item may take on one compute unit. The splits of the keys set the order of the additions,
// so they must not depend on the time budget. This is a tenth of the budget that is advised for a machine
// that loses its device.
constexpr double kItemSeconds = 1e-3;

struct Attention {
  explicit Attention(const ggml_tensor* node)
      : q(node->src[0]),
        k(node->src[1]),
        v(node->src[2]),
        mask(optional_view(node->src[3])),
        sinks(optional_view(node->src[4])),
        result(node) {}

  [[nodiscard]] uint32_t key_dim() const { return static_cast<uint32_t>(k.extent[0]); }
  [[nodiscard]] uint32_t value_dim() const { return static_cast<uint32_t>(v.extent[0]); }
  [[nodiscard]] uint64_t key_count() const { return k.extent[1]; }
  [[nodiscard]] uint64_t gqa_ratio() const { return q.extent[2] / k.extent[2]; }
  // The queries that read one key head.
  [[nodiscard]] uint64_t rows() const { return q.extent[1] * gqa_ratio(); }

  View q, k, v, mask, sinks, result;
};

struct Tile {
  bool uses_matrix_units;
  uint32_t threads, rows, block;
  uint32_t value_teams;  // Of the plain kernel.
  uint64_t block_iterations;
  double flops;  // What the device is taken to reach, masked keys or not.
  // The keys are split until each compute unit has so many items, of at least so many blocks.
  uint64_t filling_items, least_blocks;
};

std::optional<Tile> plain_tile(const Attention& attention, const anygemm_shader_facts& facts) {
  const uint32_t key_quads = attention.key_dim() / 4;
  const uint32_t value_quads = attention.value_dim() / 4;
  if (value_quads > kThreads) return std::nullopt;
  auto rows = static_cast<uint32_t>(std::bit_ceil(std::min<uint64_t>(attention.rows(), kMostRows)));
  for (; rows != 0; rows /= 2) {
    const uint32_t most_teams = std::bit_floor(kThreads / value_quads);
    const uint32_t block = std::min({kMostBlock, kThreads / rows, most_teams * kMostTeamKeys});
    const uint32_t teams = std::min(most_teams, block);
    const uint32_t shared =
        rows * (16 * std::max(key_quads, teams * value_quads) + 4 * kThreads + 8 * block + 4);
    if (shared + 64 > facts.shared_memory_bytes || (rows > 1 && 4 * rows > facts.max_accumulators)) continue;
    const uint64_t iterations =
        (rows + 1) * (divide_up(key_quads, kThreads / block) + block / teams + 2) + 64;
    return Tile{false, kThreads, rows, block, teams, iterations, facts.scalar_flops / 8, 4, 1};
  }
  return std::nullopt;
}

std::optional<Tile> matrix_tile(const Attention& attention, const anygemm_shader_facts& facts) {
  const auto [m, n, k] = facts.f16_matrix_shape;
  const uint32_t lanes = facts.matrix_subgroup_size;
  // f32 and bf16 have values that f16 lacks.
  const auto can_stage = [](const View& view) {
    return view.type == GGML_TYPE_F16 ? view.has_rows(16) : ggml_is_quantized(view.type);
  };
  if (m == 0 || std::min({m, n, k}) < 8 || lanes % m != 0 || attention.rows() < kLeastMatrixRows ||
      !can_stage(attention.k) || !can_stage(attention.v) || attention.key_dim() % k != 0 ||
      attention.value_dim() % n != 0 || attention.key_count() % 4 != 0 || attention.mask.address % 8 != 0 ||
      kMatrixSubgroups * lanes > facts.max_invocations ||
      m * attention.value_dim() / lanes > facts.max_accumulators) {
    return std::nullopt;
  }
  const uint32_t rows = kMatrixSubgroups * m;
  const uint32_t threads = kMatrixSubgroups * lanes;
  for (uint32_t block = kMostBlock; block >= std::max({n, k, 8 * lanes / m}); block /= 2) {
    const uint32_t key_stride = (attention.key_dim() / 8) | 1U;
    const uint32_t staged =
        std::max(rows * key_stride, block * (key_stride + ((attention.value_dim() / 8) | 1U)));
    const uint32_t shared =
        16 * (staged + rows * (((block / 4) | 1U) + ((block / 8) | 1U))) + 4 * threads + 8 * block;
    if (shared + 64 > facts.shared_memory_bytes) continue;
    const uint64_t iterations = block * (attention.key_dim() + attention.value_dim()) / 32 + 4 * block;
    return Tile{true, threads, rows, block, 0, iterations, facts.matrix_flops / 8, 1, 4};
  }
  return std::nullopt;
}

std::string_view module_for(const Attention& attention, const Tile& tile, const anygemm_shader_facts& facts) {
  if (facts.preserves_f16_subnormals != 0 && attention.k.type == GGML_TYPE_F16 &&
      attention.v.type == GGML_TYPE_F16)
    return tile.uses_matrix_units ? "attention_matrix_f16" : "attention_f16";
  return tile.uses_matrix_units ? "attention_matrix" : "attention";
}

void add_merge(Builder& builder, const Attention& attention, const Range& partials, uint64_t splits) {
  const uint64_t quads = attention.result.elements() / 4;
  builder.add("attention_merge", AttentionMergeKernel{},
              {.partials = partials.begin,
               .sinks = attention.sinks.address,
               .target = attention.result.address,
               .row_quads = attention.value_dim() / 4,
               .quad_count = quads,
               .heads = attention.q.extent[2],
               .splits = splits},
              builder.memory_bound(divide_up(quads, kThreads), 2 * partials.span().bytes, 3 * splits + 16),
              {partials, attention.sinks.range()}, {attention.result.range()});
}

}  // namespace

bool supports_attention(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  const Attention attention(node);
  const auto& [q, k, v, mask, sinks, result] = attention;
  const auto is_cache = [](const View& view) {
    return kernel_type(view.type) && view.type != GGML_TYPE_I32 && view.has_quads() && view.elements() != 0 &&
           view.extent[0] <= kMostHeadDim;
  };
  const bool has_usable_mask = mask.type == GGML_TYPE_F16 && mask.is_contiguous() &&
                               mask.extent[0] == k.extent[1] && mask.extent[1] >= q.extent[1];
  return q.type == GGML_TYPE_F32 && q.has_quads() && is_cache(k) && is_cache(v) && result.is_contiguous() &&
         result.has_quads() && k.extent[1] == v.extent[1] && k.extent[2] == v.extent[2] &&
         k.extent[3] == q.extent[3] && v.extent[3] == q.extent[3] &&
         std::max(q.extent[2], mask.extent[3]) <= kMostHalf && (node->src[3] == nullptr || has_usable_mask) &&
         sinks.type == GGML_TYPE_F32 && plain_tile(attention, facts);
}

size_t lower_attention(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const Attention attention(node);
  const auto& [q, k, v, mask, sinks, result] = attention;
  Builder& builder = lowering.builder;
  const anygemm_shader_facts& facts = builder.facts();
  std::optional<Tile> chosen = matrix_tile(attention, facts);
  if (!chosen) chosen = plain_tile(attention, facts);
  if (!chosen) throw Error(ANYGEMM_INTERNAL_ERROR, "no attention kernel fits the device");
  const Tile& tile = *chosen;

  const uint64_t tiles = divide_up(attention.rows(), tile.rows) * k.extent[2] * q.extent[3];
  const uint64_t blocks = divide_up(attention.key_count(), tile.block);
  const double dims = attention.key_dim() + attention.value_dim();
  const double block_seconds =
      tile.block * dims * std::max(2 * tile.rows / tile.flops, 4 / facts.memory_bytes_per_second);
  const double timely_blocks = kItemSeconds / (block_seconds * facts.compute_units);
  const uint64_t filling_splits =
      std::min(tile.filling_items * facts.compute_units / tiles, kMostFillingSplits);
  const uint64_t split_blocks =
      std::min({std::max(divide_up(blocks, std::max<uint64_t>(filling_splits, 1)), tile.least_blocks),
                static_cast<uint64_t>(std::clamp(timely_blocks, 32.0, 1e9)),
                facts.max_loop_iterations / 2 / tile.block_iterations});
  const uint64_t splits = divide_up(blocks, split_blocks);

  const bool is_partial = splits > 1 || node->src[4] != nullptr;
  const Range target =
      is_partial
          ? builder.scratch(ScratchUse::workspace, result.rows() * splits * (v.extent[0] + 4) * sizeof(float))
          : result.range();
  const float cap = float_parameter(node, 2);
  const AttentionKernel kernel{.THREADS = tile.threads,
                               .ROWS = tile.rows,
                               .BLOCK = tile.block,
                               .KEY_DIM = attention.key_dim(),
                               .VALUE_DIM = attention.value_dim(),
                               .KEY_TYPE = type_constant(k),
                               .VALUE_TYPE = type_constant(v),
                               .HAS_MASK = node->src[3] != nullptr,
                               .IS_CAPPED = cap != 0,
                               .IS_PARTIAL = is_partial,
                               .VALUE_TEAMS = tile.value_teams,
                               .MMA_M = facts.f16_matrix_shape[0],
                               .MMA_N = facts.f16_matrix_shape[1],
                               .MMA_K = facts.f16_matrix_shape[2]};
  const Launch launch{.items = tiles * splits,
                      .seconds = static_cast<double>(tiles * blocks) * block_seconds,
                      .item_iterations = (divide_up(blocks, splits) + 4) * tile.block_iterations,
                      .is_uneven = true,
                      .uses_matrix_units = tile.uses_matrix_units};
  builder.add(module_for(attention, tile, facts), kernel,
              {.mask = mask.address,
               .target = target.begin,
               .queries = q,
               .keys = k,
               .values = v,
               .mask_rows = mask.extent[1],
               .mask_heads_and_batches =
                   halves(std::max<uint64_t>(mask.extent[2], 1), std::max<uint64_t>(mask.extent[3], 1)),
               .tokens = q.extent[1],
               .key_heads_and_gqa_ratio = halves(k.extent[2], attention.gqa_ratio()),
               .key_count = attention.key_count(),
               .splits = splits,
               .scale = float_parameter(node, 0) / (cap != 0 ? cap : 1),
               .cap = cap,
               .max_bias = float_parameter(node, 1)},
              launch, {q.range(), k.range(), v.range(), mask.range()}, {target});
  if (is_partial) add_merge(builder, attention, target, splits);
  return 1;
}

}  // namespace anygemm::plugin
