#include "host/ops/attention/launches.h"

#include <algorithm>
#include <bit>
#include <numbers>

#include "host/core/arithmetic.h"
#include "host/ops/attention/shader_interface.h"
#include "host/ops/gemm/portable.h"
#include "host/plan/plan_builder.h"
#include "host/plan/push.h"

namespace anygemm::host {
namespace {

using attention_shaders::Constant;
using attention_shaders::kUnlimitedReach;
using attention_shaders::MergeWord;
using attention_shaders::Word;

constexpr uint32_t kClassifyThreads = 512;
constexpr uint32_t kPackThreads = 512;
constexpr uint32_t kMergedColumns = 32;  // Of a workgroup that merges by rows.

// In bytes. That of an axis with one entry is zero, so that it spoils no alignment.
struct Strides {
  uint64_t element = 0;
  uint64_t row = 0;
  uint64_t head = 0;
  uint64_t batch = 0;
};

Strides strides_of(const Attention& attention, Operand operand) {
  const TensorDesc& tensor = tensor_of(attention, operand);
  const TensorShape shape = shape_of(attention, operand);
  const auto bytes = [&](uint64_t stride, uint64_t count) {
    return count > 1 ? bytes_of(tensor.type, stride) : 0;
  };
  return {shape.elements > 1 ? bytes_of(tensor.type, tensor.element_stride) : element_bytes(tensor.type),
          bytes(tensor.row_stride, shape.rows), bytes(tensor.head_stride, shape.heads),
          bytes(tensor.batch_stride, shape.batches)};
}

// The mask as the shaders see it: `head` leads from plane to plane.
Strides mask_planes(const Attention& attention) {
  if (!attention.has_mask) return {.element = element_bytes(Type::f16)};
  const Strides strides = strides_of(attention, Operand::mask);
  return {strides.element, strides.row, attention.mask_heads > 1 ? strides.head : strides.batch};
}

uint32_t float_bits(double value) { return value == 0 ? 0 : nearest_f32_bits(value); }

class Constants {
 public:
  Constants(std::string module, uint32_t threads) : key_{.module = std::move(module)} {
    key_.constants.assign(static_cast<size_t>(Constant::count), 0);
    set(Constant::threads, threads);
  }

  template <typename Value>
  void set(Constant constant, Value value) {
    key_.constants.at(static_cast<size_t>(constant)) = static_cast<uint32_t>(value);
  }

  void set_strides(Constant first, const Strides& strides) {
    auto index = static_cast<size_t>(first);
    for (const uint64_t word : {strides.element, strides.element >> 32U, strides.row >> 32U,
                                strides.head >> 32U, strides.batch >> 32U}) {
      key_.constants.at(index++) = static_cast<uint32_t>(word);
    }
  }

  // All that decides which keys a tile sees.
  void set_visibility(const Attention& attention, const AttentionKernel& kernel) {
    const uint64_t reach =
        attention.window != 0 ? std::min<uint64_t>(attention.window - 1, kUnlimitedReach) : kUnlimitedReach;
    const uint64_t mask_heads = attention.has_mask ? attention.mask_heads : 1;
    set(Constant::rows, kernel.rows());
    set(Constant::step, kernel.step);
    set(Constant::reach_before, reach);
    set(Constant::reach_after, attention.is_causal ? 0 : reach);
    set(Constant::mask_type, attention.has_mask ? attention.mask.type : Type::f16);
    set(Constant::mask_heads, mask_heads);
    set(Constant::mask_batch_planes, mask_heads > 1 && attention.mask_batches == 1 ? 0 : mask_heads);
    set_strides(Constant::mask_strides, mask_planes(attention));
  }

  void set_cache(const Attention& attention) {
    set(Constant::key_dim, attention.key_dim);
    set(Constant::value_dim, attention.value_dim);
    set(Constant::key_type, attention.k.type);
    set(Constant::value_type, attention.v.type);
    set_strides(Constant::key_strides, strides_of(attention, Operand::b));
    set_strides(Constant::value_strides, strides_of(attention, Operand::c));
  }

  void pin_arithmetic(const DeviceFacts& facts) {
    set(Constant::rounds_to_nearest, facts.rounds_to_nearest);
    key_.drops_rounding_mode = !facts.rounds_to_nearest;
  }

  PipelineKey take() { return std::move(key_); }

 private:
  PipelineKey key_;
};

uint64_t first_key_of(const AttentionLaunches& plan, const Round& round) {
  return plan.chunks.first_key + (round.first_chunk * plan.chunks.steps * plan.kernel.step);
}

uint64_t key_count_of(const AttentionLaunches& plan, const Round& round) {
  return std::min(plan.chunks.first_key + plan.chunks.keys - first_key_of(plan, round),
                  round.chunks * plan.chunks.steps * plan.kernel.step);
}

void add_tensor(Push& push, const Attention& attention, Operand operand, const Round& round,
                uint64_t first_row) {
  const Strides strides = strides_of(attention, operand);
  // The queries, the keys and the values have their addresses and their strides in that order.
  const auto number = static_cast<uint32_t>(operand);
  push.address(static_cast<uint32_t>(Word::queries) + 2 * number, operand,
               (round.first_batch * strides.batch) + (first_row * strides.row));
  uint32_t word = static_cast<uint32_t>(Word::query_strides) + 3 * number;
  for (const uint64_t stride : {strides.row, strides.head, strides.batch}) push.word(word++, stride);
}

// The arguments that the main kernel and the classifying pass share.
Push tile_arguments(const AttentionLaunches& plan, const Round& round, Range items, Range steps) {
  const Attention& attention = plan.attention;
  const uint64_t first_key = first_key_of(plan, round);
  Push push(Word::marks);
  push.address(Word::slots, Operand::workspace, plan.rounds.slots_offset);
  if (attention.has_mask) {
    const Strides strides = strides_of(attention, Operand::mask);
    push.address(Word::mask, Operand::mask,
                 (round.first_batch % attention.mask_batches * strides.batch) +
                     (round.first_query * strides.row) + (first_key * strides.element));
    push.word(Word::mask_row_stride, strides.row);
    push.word(Word::mask_plane_stride, mask_planes(attention).head);
  }
  push.word(Word::items, items.first | (items.first + items.count) << 16U);
  push.word(Word::queries_and_chunks, round.queries | round.chunks << 16U);
  push.word(Word::key_heads_and_group, attention.key_heads | attention.group() << 16U);
  push.word(Word::steps, plan.chunks.steps | steps.first << 10U | (steps.first + steps.count) << 20U |
                             (round.is_classified ? uint64_t{1} << 30U : 0) |
                             (round.adds_to_totals ? uint64_t{1} << 31U : 0));
  push.word(Word::key_count, key_count_of(plan, round));
  push.word(Word::first_position,
            static_cast<uint64_t>(attention.first_position) + round.first_query - first_key);
  return push;
}

uint64_t output_offset(const Attention& attention, const Round& round) {
  const Strides strides = strides_of(attention, Operand::d);
  return (round.first_batch * strides.batch) + (round.first_query * strides.row);
}

std::string main_module(const AttentionKernel& kernel, const Attention& attention, const DeviceFacts& facts) {
  if (kernel.uses_matrix_units) {
    if (kernel.is_fixed_point) return "attention_matrix_portable";
    return kernel.mma_type == MmaType::bf16 ? "attention_matrix_bf16" : "attention_matrix_f16";
  }
  if (kernel.uses_dot2) return "attention_scalar_dot2";
  const bool reads_f16 = attention.k.type == Type::f16 || attention.v.type == Type::f16;
  return std::string("attention_scalar")
      .append(reads_f16 && facts.preserves_f16_subnormals ? "_subnormals" : "")
      .append(kernel.is_fixed_point ? "_portable" : "");
}

}  // namespace

PipelineKey AttentionLaunches::classify_pipeline() const {
  Constants constants("attention_classify",
                      std::bit_floor(std::min(kClassifyThreads, target.facts.max_invocations)));
  constants.set_visibility(attention, kernel);
  return constants.take();
}

PipelineKey AttentionLaunches::main_pipeline() const {
  const AttentionFootprint footprint = footprint_of(kernel, attention, target);
  Constants constants(main_module(kernel, attention, target.facts), footprint.threads);
  constants.set_visibility(attention, kernel);
  constants.set_cache(attention);
  if (kernel.is_fixed_point) constants.pin_arithmetic(target.facts);
  constants.set(Constant::query_type, attention.q.type);
  constants.set(Constant::soft_cap, float_bits(attention.soft_cap));
  constants.set(Constant::max_bias, float_bits(attention.max_bias));
  constants.set(Constant::partial_offset, rounds.partial_offset);
  constants.set(Constant::state_bytes, footprint.state_bytes);
  constants.set_strides(Constant::query_strides, strides_of(attention, Operand::a));
  if (kernel.uses_matrix_units) {
    constants.set(Constant::mma_m, kernel.mma_m);
    constants.set(Constant::mma_n, kernel.mma_n);
    constants.set(Constant::mma_k, kernel.mma_k);
    constants.set(Constant::lanes, target.matrix_subgroup_size());
    constants.set(Constant::row_groups, kernel.row_groups);
    constants.set(Constant::value_groups, kernel.value_groups);
    constants.set(Constant::row_fragments, kernel.row_fragments);
    constants.set(Constant::resident_fragments, kernel.resident_fragments);
    constants.set(Constant::shares_weights, kernel.shares_weights);
    constants.set(Constant::swap_middle_words, target.quirks.swap_middle_words);
    constants.set(Constant::lanes_in_lockstep, target.quirks.avoid_subgroup_barriers);
  } else {
    constants.set(Constant::teams, kernel.teams);
    constants.set(Constant::loads_in_step, target.quirks.has_scarce_registers);
  }
  PipelineKey key = constants.take();
  key.one_item_constant = static_cast<uint32_t>(Constant::one_item);
  key.is_long = true;
  if (kernel.uses_matrix_units) require_matrix_subgroups(key, target);
  return key;
}

uint32_t AttentionLaunches::merged_at_once() const { return rounds.merges_by_rows ? 64 : 2; }

uint64_t AttentionLaunches::merge_items(const Round& round) const {
  const uint64_t rows = round.batches * round.queries * attention.heads;
  return rounds.merges_by_rows ? rows * divide_up(attention.value_dim, kMergedColumns)
                               : divide_up(rows * divide_up(attention.value_dim, 4), kAttentionPassThreads);
}

PipelineKey AttentionLaunches::pack_pipeline() const {
  Constants constants("attention_pack_portable",
                      std::min(kPackThreads, std::bit_floor(target.facts.max_invocations)));
  constants.set_cache(attention);
  constants.pin_arithmetic(target.facts);
  constants.set(Constant::step, kernel.step);
  constants.set(Constant::mma_m, kernel.mma_m);
  constants.set(Constant::mma_k, kernel.mma_k);
  PipelineKey key = constants.take();
  key.is_long = true;
  return key;
}

PipelineKey AttentionLaunches::merge_pipeline() const {
  if (kernel.is_fixed_point) {
    const bool rounds_to_nearest = target.facts.rounds_to_nearest;
    return {.module = "attention_finish_portable",
            .constants = {kAttentionPassThreads, static_cast<uint32_t>(attention.output.type),
                          rounds_to_nearest ? 1U : 0U, static_cast<uint32_t>(attention.value_dim)},
            .drops_rounding_mode = !rounds_to_nearest};
  }
  return {.module = "attention_merge",
          .constants = {kAttentionPassThreads, static_cast<uint32_t>(attention.output.type),
                        rounds.merges_by_rows ? 1U : 0U, static_cast<uint32_t>(attention.value_dim),
                        kernel.rows()}};
}

Dispatch AttentionLaunches::classify_arguments(const Round& round, Range items) const {
  Push push = tile_arguments(*this, round, items, {0, chunks.steps});
  push.word(Word::slot_bytes, rounds.slot_bytes);
  return push.take();
}

Dispatch AttentionLaunches::main_arguments(const Round& round, Range items, Range steps) const {
  Push push = tile_arguments(*this, round, items, steps);
  add_tensor(push, attention, Operand::a, round, round.first_query);
  if (kernel.is_fixed_point && kernel.uses_matrix_units) {
    push.address(Word::keys, Operand::workspace, rounds.carried_offset);
  } else {
    for (const Operand operand : {Operand::b, Operand::c})
      add_tensor(push, attention, operand, round, first_key_of(*this, round));
  }
  if (writes_output(attention, chunks))
    push.address(Word::result, Operand::d, output_offset(attention, round));
  const double scale =
      attention.soft_cap != 0 ? attention.scale / attention.soft_cap : attention.scale * std::numbers::log2e;
  push.word(Word::scale, float_bits(kernel.is_fixed_point ? attention.scale : scale));
  return push.take();
}

uint64_t AttentionLaunches::pack_items(const Round& round) const {
  return round.batches * attention.key_heads * divide_up(key_count_of(*this, round), kernel.step);
}

Dispatch AttentionLaunches::pack_arguments(const Round& round, Range items) const {
  Push push = tile_arguments(*this, round, items, {});
  for (const Operand operand : {Operand::b, Operand::c})
    add_tensor(push, attention, operand, round, first_key_of(*this, round));
  push.address(Word::result, Operand::workspace, rounds.carried_offset);
  return push.take();
}

Dispatch AttentionLaunches::merge_arguments(const Round& round, Range items, bool is_last) const {
  const Strides strides = strides_of(attention, Operand::d);
  Push push(MergeWord::marks);
  push.address(MergeWord::partials, Operand::workspace,
               rounds.slots_offset + (kernel.is_fixed_point ? 0 : rounds.partial_offset));
  push.address(MergeWord::carried, Operand::workspace, rounds.carried_offset);
  if (attention.has_sinks) push.address(MergeWord::sinks, Operand::sinks);
  if (is_last) push.address(MergeWord::result, Operand::d, output_offset(attention, round));
  push.wide(MergeWord::element_stride, strides.element);
  push.wide(MergeWord::query_stride, strides.row);
  push.wide(MergeWord::head_stride, strides.head);
  push.wide(MergeWord::batch_stride, strides.batch);
  push.word(MergeWord::first_item, items.first);
  push.word(MergeWord::end_item, items.first + items.count);
  push.word(MergeWord::row_count, round.batches * round.queries * attention.heads);
  push.word(MergeWord::slot_bytes, rounds.slot_bytes);
  push.word(MergeWord::queries, round.queries);
  push.word(MergeWord::key_heads, attention.key_heads);
  push.word(MergeWord::group_heads, attention.group());
  push.word(MergeWord::chunks, round.chunks);
  push.word(MergeWord::continues, round.first_chunk != 0 ? 1 : 0);
  return push.take();
}

}  // namespace anygemm::host
