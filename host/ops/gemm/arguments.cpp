#include "host/ops/gemm/arguments.h"

#include <bit>

#include "host/ops/gemm/portable.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/gemm/short_table.h"
#include "host/plan/push.h"

namespace anygemm::host {
namespace {

uint64_t scalar_bits(const Gemm& gemm, double value) {
  if (gemm.d.type == Type::i32) return static_cast<uint32_t>(static_cast<int32_t>(value));
  return gemm.is_f64() ? std::bit_cast<uint64_t>(value) : nearest_f32_bits(value);
}

// The words of one record of the table, in order.
class Record {
 public:
  explicit Record(uint64_t index) {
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

Dispatch group_record(const Gemm& group, uint64_t index, uint64_t first_tile) {
  Record record(index);
  for (const uint64_t value : {first_tile, group.m, group.n, group.k}) record.word(value);
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::d, Operand::bias})
    record.address(operand, 0, group.group_index);
  record.address(group.first_array, group.group_index);
  record.address(group.second_array, group.group_index);
  for (const Storage* matrix : {&group.a, &group.b, &group.c, &group.d}) record.word(matrix->pitch);
  record.wide(scalar_bits(group, group.alpha));
  record.wide(scalar_bits(group, group.beta));
  return record.take();
}

Dispatch matrices_record(const Gemm& gemm, const KernelInputs& inputs) {
  Record record(0);
  record.word(gemm.batch_count[0]);
  const std::array matrices{&inputs.a, &inputs.b, &gemm.c, &gemm.d};
  for (const Storage* matrix : matrices) record.word(matrix->pitch >> 32U);
  for (const Storage* matrix : matrices) record.strides(*matrix);
  return record.take();
}

uint64_t gathered_offset_bits(const Storage& b) {
  constexpr uint64_t kFar = uint64_t{1} << 30U;
  constexpr uint64_t kAlignmentBits = 15;
  const uint64_t last = (b.matrices[0] - 1) * b.batch_stride[0] + (b.matrices[1] - 1) * b.batch_stride[1];
  return last >= kFar ? UINT32_MAX : (b.batch_stride[0] | b.batch_stride[1]) & kAlignmentBits;
}

Dispatch side_record(const Tiling& tiling, const KernelInputs& inputs) {
  const Gemm& gemm = tiling.gemm;
  const Routing& routing = gemm.routing;
  Record record(1);
  record.address(inputs.first_array);
  record.address(inputs.second_array);
  record.address(Operand::ids);
  record.strides(inputs.first_array.value_or(Storage{}));
  record.strides(inputs.second_array.value_or(Storage{}));
  for (const uint64_t stride : routing.id_stride) record.wide(stride * sizeof(int32_t));
  record.word(routing.experts);
  record.word(gemm.b_period());
  record.word(tiling.routes_offset());
  record.word(tiling.columns_offset());
  record.word(gathered_offset_bits(inputs.b));
  return record.take();
}

}  // namespace

Dispatch product_arguments(const Tiling& tiling, const KernelInputs& inputs, Range tiles, Range steps) {
  const Gemm& gemm = tiling.gemm;
  Push push(GemmWord::marks);
  push.address(GemmWord::a, inputs.a.operand, inputs.a.offset);
  push.address(GemmWord::b, inputs.b.operand, inputs.b.offset);
  push.address(GemmWord::d, Operand::d);
  push.address(GemmWord::workspace, Operand::workspace);
  push.word(GemmWord::a_pitch, inputs.a.pitch);
  push.word(GemmWord::b_pitch, inputs.b.pitch);
  push.word(GemmWord::d_pitch, gemm.d.pitch);
  push.word(GemmWord::m, tiling.schedule == Schedule::grouped ? gemm.groups.size() : gemm.m);
  push.word(GemmWord::n, gemm.n);
  push.word(GemmWord::k, gemm.k);
  push.word(GemmWord::partials_offset, tiling.sums_offset());
  push.wide(GemmWord::alpha, scalar_bits(gemm, gemm.alpha));
  if (tiling.has_short_table) {
    push_short_table(push, gemm, inputs.a, inputs.b);
  } else {
    push.address(GemmWord::c, Operand::c);
    push.word(GemmWord::c_pitch, gemm.c.pitch);
    push.address(GemmWord::bias, Operand::bias);
    push.wide(GemmWord::beta, scalar_bits(gemm, gemm.beta));
  }
  push.word(GemmWord::first_tile, tiles.first);
  push.word(GemmWord::tile_count, tiles.count);
  push.word(GemmWord::parts, tiling.steps != 0 ? tiling.parts : 0);
  push.word(GemmWord::part_steps, tiling.part_steps);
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
  std::vector<Dispatch> records;
  if (tiling.schedule == Schedule::grouped) {
    uint64_t first_tile = 0;
    records.reserve(tiling.gemm.groups.size());
    for (const Gemm::Group& entry : tiling.gemm.groups) {
      const Gemm group = tiling.gemm.member(entry, tiling.target);
      records.push_back(group_record(group, records.size(), first_tile));
      first_tile += group.tiles(tiling.tile.m, tiling.tile.n);
    }
    return records;
  }
  if (tiling.table_records() >= 1) records.push_back(matrices_record(tiling.gemm, inputs));
  if (tiling.table_records() >= 2) records.push_back(side_record(tiling, inputs));
  return records;
}

}  // namespace anygemm::host
