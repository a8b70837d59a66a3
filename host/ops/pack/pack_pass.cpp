#include "host/ops/pack/pack_pass.h"

#include <string>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/amax.h"
#include "host/ops/gemm/cost_model.h"
#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/split_f16.h"
#include "host/plan/push.h"

namespace anygemm::host {
namespace {

// Whole blocks of every format, and whole runs of prepacked codes at every subgroup size.
constexpr uint32_t kWeightItemK = 512;
// Moving codes one at a time takes about this many times as long as moving their bytes.
constexpr double kWeightPackingFactor = 20;

struct Rewrite {
  Direction direction;
  const Groups& groups;
  const Target& target;

  [[nodiscard]] KeyBuilder key(const std::string& module, Extent item) const {
    KeyBuilder builder(module, kPassThreads);
    builder.set_extent(Constant::tile_m, item);
    builder.set(Constant::unpack, direction == Direction::unpack);
    return builder;
  }

  [[nodiscard]] double seconds_for(double bytes) const {
    return bytes / (target.quirks.memory_bytes_per_second_per_unit * target.compute_units());
  }
};

void push_side(Push& push, PackWord first, const PackJob& job) {
  const auto at = [&](PackSideWord word) { return static_cast<size_t>(first) + static_cast<size_t>(word); };
  push.address(at(PackSideWord::plain), job.plain.operand);
  push.address(at(PackSideWord::packed), job.memory, job.offset);
  push.wide(at(PackSideWord::stride), job.plain.stride);
  push.wide(at(PackSideWord::inner_stride), job.plain.batch_stride[0]);
  push.wide(at(PackSideWord::outer_stride), job.plain.batch_stride[1]);
  push.word(at(PackSideWord::rows), job.plain.rows);
  push.word(at(PackSideWord::inner_count), job.plain.matrices[0]);
  push.word(PackWord::k, job.plain.columns);
}

uint64_t items_of(const Storage& plain, Extent item, uint64_t k) {
  return saturating_multiply(divide_up(plain.rows, item.m) * divide_up(k, item.k), plain.matrix_count());
}

// A pass of any kernel but the dense pack kernel.
PackPass one_sided_pass(KeyBuilder key, const PackJob& job, Extent item, double item_seconds) {
  Push push(PackWord::marks);
  push_side(push, PackWord::side, job);
  push.wide(PackWord::packed_stride, job.form.stride);
  push.wide(PackWord::packed_matrix_stride, job.form.matrix_bytes);
  if (is_groupwise(job.plain.type)) {
    push.address(PackWord::scales, Operand::a_scales);
    push.address(PackWord::zeros, Operand::a_zeros);
  }
  return {key.take(), push.take(), items_of(job.plain, item, job.plain.columns), item_seconds};
}

PackPass fragment_pass(const std::optional<PackJob>& a, const std::optional<PackJob>& b, MmaType mma_type,
                       Extent mma_shape, const Rewrite& rewrite) {
  constexpr Extent kItem{kPackSide, 1, kPackSide};
  KeyBuilder key = rewrite.key("pack_" + std::string(mma_type_name(mma_type)), kItem);
  key.use_matrix_units(mma_shape, rewrite.target);
  key.set(Constant::a_packed, a.has_value());
  key.set(Constant::b_packed, b.has_value());
  Push push(PackWord::marks);
  uint64_t items = 0;
  double bytes = 0;
  const auto add = [&](const PackJob& job, PackWord side) {
    push_side(push, side, job);
    const uint64_t count = items_of(job.plain, kItem, round_up(job.plain.columns, mma_shape.k) + mma_shape.k);
    items = saturating_add(items, count);
    bytes += static_cast<double>(job.plain.element_bytes()) +
             static_cast<double>(job.form.bytes(job.plain.matrix_count()));
  };
  if (a) {
    key.set_a(a->plain);
    add(*a, PackWord::side);
  }
  push.word(PackWord::first_b_item, items);
  if (b) {
    key.set_b(b->plain);
    add(*b, PackWord::b_side);
  }
  return {key.take(), push.take(), items, rewrite.seconds_for(bytes) / static_cast<double>(items)};
}

// Finds the amax of each row in `count` chunks of k.
PackPass amax_pass(PackJob job, uint64_t first_chunk, uint64_t count, const Rewrite& rewrite) {
  // An invocation has four runs in flight, and neighbours read neighbouring memory.
  const Extent step = job.plain.is_row_major ? Extent{4, 1, 1024} : Extent{32, 1, 128};
  KeyBuilder key = rewrite.key("tops", step);
  key.set_b(job.plain);
  job.offset += job.form.amax_offset;
  job.form.stride = amax_slots(job.plain.columns) * sizeof(float);
  const uint64_t bytes = std::min<uint64_t>(step.m, job.plain.rows) *
                         std::min(kAmaxChunkLength, job.plain.columns) * element_bytes(job.plain.type);
  PackPass pass = one_sided_pass(std::move(key), job, step, rewrite.seconds_for(static_cast<double>(bytes)));
  pass.arguments.push.at(static_cast<size_t>(PackWord::first_chunk)) = static_cast<uint32_t>(first_chunk);
  pass.items = items_of(job.plain, {step.m, 1, 1}, count);
  pass.follows = first_chunk != 0;
  return pass;
}

std::vector<PackPass> fragment_passes(const std::optional<PackJob>& a, const std::optional<PackJob>& b,
                                      MmaType mma_type, Extent mma_shape, const Rewrite& rewrite) {
  std::vector<PackPass> passes;
  for (const std::optional<PackJob>& job : {a, b}) {
    if (!job || !has_stored_amax(job->plain, job->form.packing)) continue;
    const uint64_t chunks = divide_up(job->plain.columns, kAmaxChunkLength);
    const uint64_t slots = amax_slots(job->plain.columns);
    passes.push_back(amax_pass(*job, 0, slots, rewrite));
    if (chunks > slots) passes.push_back(amax_pass(*job, slots, chunks - slots, rewrite));
  }
  passes.push_back(fragment_pass(a, b, mma_type, mma_shape, rewrite));
  passes.back().follows = passes.size() > 1;
  return passes;
}

PackPass split_f16_pass(const PackJob& a, const PackJob& b, const Rewrite& rewrite) {
  constexpr Extent kItem{kSplitF16BlockRows, 1, kSplitF16PassK};
  KeyBuilder key = rewrite.key("pairs", kItem);
  key.use_matrix_units(a.form.mma_shape, rewrite.target);
  key.set_a(a.plain);
  key.set_b(b.plain);
  Push push(PackWord::marks);
  push_side(push, PackWord::side, a);
  push_side(push, PackWord::b_side, b);
  const uint64_t a_items = items_of(a.plain, kItem, 1);
  push.word(PackWord::first_b_item, a_items);
  // A block is read twice and written once.
  const uint64_t bytes = 3 * sizeof(float) * kSplitF16BlockRows * a.plain.columns;
  return {key.take(), push.take(), saturating_add(a_items, items_of(b.plain, kItem, 1)),
          rewrite.seconds_for(static_cast<double>(bytes)), split_f16_pass_iterations(a.plain.columns)};
}

PackPass prepack_pass(const PackJob& job, const Rewrite& rewrite) {
  const Extent item{job.form.mma_shape.m, 1, kWeightItemK};
  KeyBuilder key = rewrite.key("pack_" + std::string(info(job.plain.type).name), item);
  key.use_matrix_units(job.form.mma_shape, rewrite.target);
  key.set_weight_groups(job.plain.type, rewrite.groups);
  return one_sided_pass(std::move(key), job, item,
                        rewrite.seconds_for(kWeightPackingFactor * item.m * item.k));
}

PackPass quantize_pass(const PackJob& job, const Rewrite& rewrite) {
  // One sub-block for each invocation, with neighbours reading neighbouring memory.
  const Extent item = job.plain.is_row_major ? Extent{4, 1, kPassThreads / 4 * kSubBlockLength}
                                             : Extent{kPassThreads, 1, kSubBlockLength};
  KeyBuilder key =
      rewrite.key(job.form.packing == Packing::portable_activations ? "quantize_portable" : "quantize", item);
  key.set_b(job.plain);
  const double rows = static_cast<double>(std::min<uint64_t>(item.m, job.plain.rows));
  return one_sided_pass(std::move(key), job, item,
                        rewrite.seconds_for(rows * item.k * (element_bytes(job.plain.type) + 1.5)));
}

// The copy kernel sees a matrix as rows of bytes.
PackPass copy_pass(PackJob job, const Rewrite& rewrite) {
  constexpr Extent kItem{8, 1, 1024};
  job.plain.rows = job.plain.is_row_major ? job.plain.rows : job.plain.columns;
  job.plain.columns = job.form.stride;
  job.plain.type = Type::i8;
  return one_sided_pass(rewrite.key("copy", kItem), job, kItem, rewrite.seconds_for(2.0 * kItem.m * kItem.k));
}

// The scales or the zero points that follow group-wise codes in plain order.
PackJob array_job(PackJob job, Operand array, const Groups& groups, uint64_t element_bytes, uint64_t offset) {
  const uint64_t row_bytes = groups_in_row(job.plain, groups) * element_bytes;
  job.plain.rows = groups.array_rows(job.plain.rows);
  job.plain.operand = array;
  job.plain.stride = job.form.stride = row_bytes;
  job.plain.stack_matrices(job.plain.rows * row_bytes);
  job.offset += offset;
  return job;
}

}  // namespace

Storage PackJob::packed() const {
  Storage storage = plain;
  storage.operand = memory;
  storage.offset = offset;
  storage.packing = form.packing;
  storage.stride = form.stride;
  storage.stack_matrices(form.matrix_bytes);
  return storage;
}

std::vector<PackPass> pack_passes(const std::optional<PackJob>& a, const std::optional<PackJob>& b,
                                  Direction direction, const Groups& groups, const Target& target) {
  const std::optional<PackJob>& either = a ? a : b;
  if (!either) return {};
  const PackJob& job = *either;
  const Rewrite rewrite{direction, groups, target};
  if (a && b && job.form.packing == Packing::f16_pairs) return {split_f16_pass(*a, *b, rewrite)};
  if (const std::optional<MmaType> mma_type = mma_type_of(job.form.packing)) {
    if (is_quantized(job.plain.type)) return {prepack_pass(job, rewrite)};
    return fragment_passes(a, b, *mma_type, job.form.mma_shape, rewrite);
  }
  if (is_quantized_activations(job.form.packing)) return {quantize_pass(job, rewrite)};
  std::vector<PackPass> passes{copy_pass(job, rewrite)};
  if (is_groupwise(job.plain.type)) {
    passes.push_back(copy_pass(
        array_job(job, Operand::a_scales, groups, element_bytes(groups.scale_type), job.form.scales_offset),
        rewrite));
    if (groups.has_zeros)
      passes.push_back(
          copy_pass(array_job(job, Operand::a_zeros, groups, 1, job.form.zeros_offset), rewrite));
  }
  return passes;
}

void add_pass(PlanBuilder& builder, const PackPass& pass) {
  const auto seconds = [&](uint64_t count) { return pack_seconds(pass, count); };
  const auto arguments = [&](uint64_t first, uint64_t count) {
    Dispatch dispatch = pass.arguments;
    dispatch.push.at(static_cast<size_t>(PackWord::first_item)) = static_cast<uint32_t>(first);
    dispatch.push.at(static_cast<size_t>(PackWord::item_count)) = static_cast<uint32_t>(count);
    return dispatch;
  };
  builder.add_items(pass.pipeline, {pass.items, builder.pass_workgroup_cap(), pass.item_iterations, seconds,
                                    arguments, pass.follows});
}

}  // namespace anygemm::host
