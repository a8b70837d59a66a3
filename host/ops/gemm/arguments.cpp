#include "host/ops/gemm/arguments.h"

#include <bit>

#include "host/ops/gemm/portable.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/gemm/short_table.h"
#include "host/ops/gemv/launch.h"
#include "host/plan/push.h"

namespace anygemm::host {
namespace {

uint64_t scalar_bits(const Gemm& gemm, double value) {
  if (gemm.d.type == Type::i32) return static_cast<uint32_t>(static_cast<int32_t>(value));
  return gemm.is_f64() ? std::bit_cast<uint64_t>(value) : nearest_f32_bits(value);
}

// The words of one entry of the argument table, in order.
class TableEntry {
 public:
  explicit TableEntry(uint64_t index) {
    push_.address(TableWord::table, Operand::workspace, index * kTableWords * sizeof(uint32_t));
  }

  void word(uint64_t value) { push_.word(next_++, value); }

  void wide(uint64_t value) {
    push_.wide(next_, value);
    next_ += 2;
  }

  void address(Operand operand, uint64_t offset = 0, uint32_t group = 0) {
    push_.address(next_, operand, offset, group);
    next_ += 2;
  }

  void address(const std::optional<Storage>& array, uint32_t group = 0) {
    if (array) {
      address(array->operand, array->offset, group);
    } else {
      wide(0);
    }
  }

  void strides(const Storage& storage) {
    for (const uint64_t stride : storage.batch_stride) wide(stride);
    if (storage.operand == Operand::d) return;
    for (const uint64_t divisor : storage.batch_divisor) word(divisor);
  }

  Dispatch take() { return push_.take(); }

 private:
  Push push_{TableWord::marks};
  size_t next_ = static_cast<size_t>(TableWord::words);
};

Dispatch group_entry(const Gemm& group, uint64_t index, uint64_t first_tile) {
  TableEntry entry(index);
  for (const uint64_t value : {first_tile, group.m, group.n, group.k}) entry.word(value);
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::d, Operand::bias})
    entry.address(operand, 0, group.group_index);
  entry.address(group.first_array, group.group_index);
  entry.address(group.second_array, group.group_index);
  for (const Storage* matrix : {&group.a, &group.b, &group.c, &group.d}) entry.word(matrix->stride);
  entry.wide(scalar_bits(group, group.alpha));
  entry.wide(scalar_bits(group, group.beta));
  return entry.take();
}

Dispatch matrices_entry(const Gemm& gemm, const KernelInputs& inputs) {
  TableEntry entry(0);
  entry.word(gemm.batch_count[0]);
  const std::array matrices{&inputs.a, &inputs.b, &gemm.c, &gemm.d};
  for (const Storage* matrix : matrices) entry.word(matrix->stride >> 32U);
  for (const Storage* matrix : matrices) entry.strides(*matrix);
  return entry.take();
}

uint64_t gathered_offset_bits(const Storage& b) {
  constexpr uint64_t kFar = uint64_t{1} << 30U;
  constexpr uint64_t kAlignmentBits = 15;
  const uint64_t last = (b.matrices[0] - 1) * b.batch_stride[0] + (b.matrices[1] - 1) * b.batch_stride[1];
  return last >= kFar ? UINT32_MAX : (b.batch_stride[0] | b.batch_stride[1]) & kAlignmentBits;
}

Dispatch side_entry(const Tiling& tiling, const KernelInputs& inputs) {
  const Gemm& gemm = tiling.gemm;
  const Routing& routing = gemm.routing;
  TableEntry entry(1);
  entry.address(inputs.first_array);
  entry.address(inputs.second_array);
  entry.address(Operand::ids);
  entry.strides(inputs.first_array.value_or(Storage{}));
  entry.strides(inputs.second_array.value_or(Storage{}));
  for (const uint64_t stride : routing.id_stride) entry.wide(stride * sizeof(int32_t));
  entry.word(routing.experts);
  entry.word(gemm.b_period());
  entry.word(tiling.routes_offset());
  entry.word(tiling.columns_offset());
  entry.word(gathered_offset_bits(inputs.b));
  return entry.take();
}

}  // namespace

Dispatch gemm_arguments(const Tiling& tiling, const KernelInputs& inputs, Range tiles, Range steps) {
  if (tiling.family.is_gemv) return gemv_arguments(tiling, tiles);
  const Gemm& gemm = tiling.gemm;
  Push push(GemmWord::marks);
  push.address(GemmWord::a, inputs.a.operand, inputs.a.offset);
  push.address(GemmWord::b, inputs.b.operand, inputs.b.offset);
  push.address(GemmWord::d, Operand::d);
  push.address(GemmWord::workspace, Operand::workspace);
  push.word(GemmWord::a_stride, inputs.a.stride);
  push.word(GemmWord::b_stride, inputs.b.stride);
  push.word(GemmWord::d_stride, gemm.d.stride);
  push.word(GemmWord::m, tiling.schedule == Schedule::grouped ? gemm.groups.size() : gemm.m);
  push.word(GemmWord::n, gemm.n);
  push.word(GemmWord::k, gemm.k);
  push.word(GemmWord::partials_offset, tiling.partial_sums_offset());
  push.wide(GemmWord::alpha, scalar_bits(gemm, gemm.alpha));
  if (tiling.has_short_table) {
    push_short_table(push, gemm, inputs.a, inputs.b);
  } else {
    push.address(GemmWord::c, Operand::c);
    push.word(GemmWord::c_stride, gemm.c.stride);
    push.address(GemmWord::bias, Operand::bias);
    push.wide(GemmWord::beta, scalar_bits(gemm, gemm.beta));
  }
  push.word(GemmWord::first_tile, tiles.first);
  push.word(GemmWord::tile_count, tiles.count);
  push.word(GemmWord::splits, tiling.steps != 0 ? tiling.splits : 0);
  push.word(GemmWord::split_steps, tiling.split_steps);
  push.word(GemmWord::first_step, steps.first);
  push.word(GemmWord::step_count, steps.count);
  return push.take();
}

Dispatch route_arguments(const Tiling& tiling) {
  const Gemm& gemm = tiling.gemm;
  Push push(RouteWord::marks);
  push.address(RouteWord::ids, Operand::ids);
  push.address(RouteWord::routes, Operand::workspace, tiling.routes_offset());
  push.address(RouteWord::columns, Operand::workspace, tiling.columns_offset());
  push.wide(RouteWord::inner_stride, gemm.routing.id_stride[0] * sizeof(int32_t));
  push.wide(RouteWord::outer_stride, gemm.routing.id_stride[1] * sizeof(int32_t));
  push.word(RouteWord::inner_count, gemm.batch_count[0]);
  push.word(RouteWord::batch_count, gemm.batches());
  push.word(RouteWord::expert_count, gemm.routing.experts);
  push.word(RouteWord::route_count, tiling.routes);
  return push.take();
}

std::vector<Dispatch> table_arguments(const Tiling& tiling, const KernelInputs& inputs) {
  std::vector<Dispatch> entries;
  if (tiling.schedule == Schedule::grouped) {
    uint64_t first_tile = 0;
    entries.reserve(tiling.gemm.groups.size());
    for (const Gemm::Group& entry : tiling.gemm.groups) {
      const Gemm group = tiling.gemm.member(entry, tiling.target);
      entries.push_back(group_entry(group, entries.size(), first_tile));
      first_tile += group.tiles(tiling.tile.m, tiling.tile.n);
    }
    return entries;
  }
  if (tiling.table_entries() >= 1) entries.push_back(matrices_entry(tiling.gemm, inputs));
  if (tiling.table_entries() >= 2) entries.push_back(side_entry(tiling, inputs));
  return entries;
}

}  // namespace anygemm::host
