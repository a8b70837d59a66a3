// FLASH_ATTN_EXT: the choice of a kernel, its tile, and the parts into which the keys are split.
#include <algorithm>
#include <cmath>

#include "backend/ggml/graph/lowering.h"

namespace anygemm::plugin {
namespace {

constexpr uint32_t kMostBlock = 32;
constexpr uint32_t kMostRows = 8;       // Of the plain kernel.
constexpr uint32_t kMostGroupKeys = 8;  // The values that one of its invocations holds.
constexpr uint32_t kMatrixSubgroups = 4;
constexpr uint64_t kLeastMatrixRows = 16;
constexpr uint64_t kMostDepth = 1024;
constexpr uint64_t kMostFillingParts = 64;
// What an item may take on one compute unit. The parts of the keys set the order of the sums, so they cannot
// follow the time budget; this is a tenth of the one that is advised for a machine that loses its device.
constexpr double kItemSeconds = 1e-3;

struct Attention {
  explicit Attention(const ggml_tensor* node)
      : q(node->src[0]),
        k(node->src[1]),
        v(node->src[2]),
        mask(optional_view(node->src[3])),
        sinks(optional_view(node->src[4])),
        result(node) {}

  [[nodiscard]] uint32_t key_depth() const { return static_cast<uint32_t>(k.extent[0]); }
  [[nodiscard]] uint32_t value_depth() const { return static_cast<uint32_t>(v.extent[0]); }
  [[nodiscard]] uint64_t key_count() const { return k.extent[1]; }
  [[nodiscard]] uint64_t group() const { return q.extent[2] / k.extent[2]; }
  // The queries that read one key head.
  [[nodiscard]] uint64_t rows() const { return q.extent[1] * group(); }

  View q, k, v, mask, sinks, result;
};

struct Tile {
  bool uses_matrix_units;
  uint32_t threads, rows, block;
  std::array<uint32_t, 3> own_constants;
  uint64_t block_iterations;
  double flops;  // What the device is taken to reach, masked keys or not.
  // The keys are split until each compute unit has so many items, of at least so many blocks.
  uint64_t filling_items, least_blocks;
};

std::optional<Tile> plain_tile(const Attention& attention, const anygemm_shader_facts& facts) {
  const uint32_t key_quads = attention.key_depth() / 4;
  const uint32_t value_quads = attention.value_depth() / 4;
  if (value_quads > kThreads) return std::nullopt;
  auto rows = static_cast<uint32_t>(std::bit_ceil(std::min<uint64_t>(attention.rows(), kMostRows)));
  for (; rows != 0; rows /= 2) {
    const uint32_t most_groups = std::bit_floor(kThreads / value_quads);
    const uint32_t block = std::min({kMostBlock, kThreads / rows, most_groups * kMostGroupKeys});
    const uint32_t groups = std::min(most_groups, block);
    const uint32_t shared =
        rows * (16 * std::max(key_quads, groups * value_quads) + 4 * kThreads + 8 * block + 4);
    if (shared + 64 > facts.shared_memory_bytes || (rows > 1 && 4 * rows > facts.max_accumulators)) continue;
    const uint64_t iterations =
        (rows + 1) * (divide_up(key_quads, kThreads / block) + block / groups + 2) + 64;
    return Tile{false, kThreads, rows, block, {groups}, iterations, facts.scalar_flops / 8, 4, 1};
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
      !can_stage(attention.k) || !can_stage(attention.v) || attention.key_depth() % k != 0 ||
      attention.value_depth() % n != 0 || attention.key_count() % 4 != 0 || attention.mask.address % 8 != 0 ||
      kMatrixSubgroups * lanes > facts.max_invocations ||
      m * attention.value_depth() / lanes > facts.max_accumulators) {
    return std::nullopt;
  }
  const uint32_t rows = kMatrixSubgroups * m;
  const uint32_t threads = kMatrixSubgroups * lanes;
  for (uint32_t block = kMostBlock; block >= std::max({n, k, 8 * lanes / m}); block /= 2) {
    const uint32_t key_pitch = attention.key_depth() / 8 | 1U;
    const uint32_t staged =
        std::max(rows * key_pitch, block * (key_pitch + (attention.value_depth() / 8 | 1U)));
    const uint32_t shared =
        16 * (staged + rows * ((block / 4 | 1U) + (block / 8 | 1U))) + 4 * threads + 8 * block;
    if (shared + 64 > facts.shared_memory_bytes) continue;
    const uint64_t iterations = block * (attention.key_depth() + attention.value_depth()) / 32 + 4 * block;
    return Tile{true, threads, rows, block, {m, n, k}, iterations, facts.matrix_flops / 8, 1, 4};
  }
  return std::nullopt;
}

std::string_view module_for(const Attention& attention, const Tile& tile, bool keeps_subnormals) {
  if (keeps_subnormals && attention.k.type == GGML_TYPE_F16 && attention.v.type == GGML_TYPE_F16)
    return tile.uses_matrix_units ? "attention_matrix_f16" : "attention_f16";
  return tile.uses_matrix_units ? "attention_matrix" : "attention";
}

void add_merge(Builder& builder, const Attention& attention, const Range& partials, uint64_t parts) {
  const uint64_t quads = attention.result.elements() / 4;
  Push push;
  push.address(partials.begin)
      .address(attention.sinks.address)
      .address(attention.result.address)
      .words({attention.value_depth() / 4, quads, attention.q.extent[2], parts});
  builder.add({"attention_merge", {kThreads}}, push,
              builder.memory_load(divide_up(quads, kThreads), 2 * partials.span().bytes, 3 * parts + 16),
              {partials, attention.sinks.range()}, {attention.result.range()});
}

}  // namespace

bool supports_attention(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  const Attention attention(node);
  const auto& [q, k, v, mask, sinks, result] = attention;
  const auto is_cache = [](const View& view) {
    return kernel_type(view.type) && view.type != GGML_TYPE_I32 && view.has_quads() && view.elements() != 0 &&
           view.extent[0] <= kMostDepth;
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
  const double depths = attention.key_depth() + attention.value_depth();
  const double block_seconds =
      tile.block * depths * std::max(2 * tile.rows / tile.flops, 4 / facts.memory_bytes_per_second);
  const double timely_blocks = kItemSeconds / (block_seconds * facts.compute_units);
  const uint64_t filling_parts =
      std::min(tile.filling_items * facts.compute_units / tiles, kMostFillingParts);
  const uint64_t part_blocks =
      std::min({std::max(divide_up(blocks, std::max<uint64_t>(filling_parts, 1)), tile.least_blocks),
                static_cast<uint64_t>(std::clamp(timely_blocks, 32.0, 1e9)),
                facts.max_loop_iterations / 2 / tile.block_iterations});
  const uint64_t parts = divide_up(blocks, part_blocks);

  const bool is_partial = parts > 1 || node->src[4] != nullptr;
  const Range target = is_partial ? builder.scratch(ScratchUse::workspace,
                                                    result.rows() * parts * (v.extent[0] + 4) * sizeof(float))
                                  : result.range();
  const float cap = float_parameter(node, 2);
  Push push;
  push.address(mask.address)
      .address(target.begin)
      .rows(q)
      .rows(k)
      .rows(v)
      .words({mask.extent[1],
              halves(std::max<uint64_t>(mask.extent[2], 1), std::max<uint64_t>(mask.extent[3], 1)),
              q.extent[1], halves(k.extent[2], attention.group()), attention.key_count(), parts})
      .floats({float_parameter(node, 0) / (cap != 0 ? cap : 1), cap, float_parameter(node, 1)});
  const Kernel kernel{module_for(attention, tile, builder.keeps_subnormals()),
                      {tile.threads, tile.rows, tile.block, attention.key_depth(), attention.value_depth(),
                       type_constant(k), type_constant(v), node->src[3] != nullptr, cap != 0, is_partial,
                       tile.own_constants[0], tile.own_constants[1], tile.own_constants[2]},
                      tile.uses_matrix_units};
  const Load load{tiles * parts, static_cast<double>(tiles * blocks) * block_seconds,
                  (divide_up(blocks, parts) + 4) * tile.block_iterations, true};
  builder.add(kernel, push, load, {q.range(), k.range(), v.range(), mask.range()}, {target});
  if (is_partial) add_merge(builder, attention, target, parts);
  return 1;
}

}  // namespace anygemm::plugin
