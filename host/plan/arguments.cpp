#include "host/plan/arguments.h"

#include <bit>
#include <utility>

#include "host/plan/shader_interface.h"

namespace anygemm::host {
namespace {

uint32_t low_word(uint64_t value) { return static_cast<uint32_t>(value); }
uint32_t high_word(uint64_t value) { return static_cast<uint32_t>(value >> 32); }

template <typename Word>
class Push {
 public:
  Push() { address(Word::marks, Operand::marks); }

  void word(Word at, uint64_t value) { dispatch_.push.at(static_cast<size_t>(at)) = low_word(value); }

  void wide(Word at, uint64_t value) {
    word(at, value);
    dispatch_.push.at(static_cast<size_t>(at) + 1) = high_word(value);
  }

  void address(Word at, Operand operand, uint64_t offset = 0) {
    dispatch_.patches.push_back({static_cast<uint32_t>(at), operand, offset});
  }

  Dispatch take() { return std::move(dispatch_); }

 private:
  Dispatch dispatch_;
};

// An input as the main kernel finds it: in the workspace if it was packed.
Storage as_read(const Tiling& tiling, const Storage& input, const PackedOperand& packed) {
  if (packed.bytes == 0) return input;
  Storage storage = input;
  storage.operand = Operand::workspace;
  storage.pitch = packed.pitch;
  if (input.batch_stride[0] != 0) storage.batch_stride[0] = packed.batch_stride;
  if (input.batch_stride[1] != 0) {
    storage.batch_stride[1] = packed.batch_stride * tiling.product.distinct_batches(input, 0);
  }
  return storage;
}

uint64_t scalar_bits(const Product& product, double value) {
  return product.is_f64() ? std::bit_cast<uint64_t>(value)
                          : std::bit_cast<uint32_t>(static_cast<float>(value));
}

}  // namespace

Dispatch product_arguments(const Tiling& tiling, PackedOffsets offsets, Range tiles, Range steps) {
  const Product& product = tiling.product;
  const Storage a = as_read(tiling, product.a, tiling.packed_a);
  const Storage b = as_read(tiling, product.b, tiling.packed_b);
  Push<ProductWord> push;
  push.address(ProductWord::a, a.operand, tiling.packed_a.bytes != 0 ? offsets.a : 0);
  push.address(ProductWord::b, b.operand, tiling.packed_b.bytes != 0 ? offsets.b : 0);
  push.address(ProductWord::c, Operand::c);
  push.address(ProductWord::d, Operand::d);
  push.address(ProductWord::bias, Operand::bias);
  push.address(ProductWord::workspace, Operand::workspace);
  push.word(ProductWord::a_pitch, a.pitch);
  push.word(ProductWord::b_pitch, b.pitch);
  push.word(ProductWord::c_pitch, product.c.pitch);
  push.word(ProductWord::d_pitch, product.d.pitch);
  push.word(ProductWord::m, product.m);
  push.word(ProductWord::n, product.n);
  push.word(ProductWord::k, product.k);
  push.word(ProductWord::partials_offset, tiling.table_bytes);
  push.wide(ProductWord::alpha, scalar_bits(product, product.alpha));
  push.wide(ProductWord::beta, scalar_bits(product, product.beta));
  push.word(ProductWord::first_tile, tiles.first);
  push.word(ProductWord::tile_count, tiles.count);
  push.word(ProductWord::parts, tiling.steps != 0 ? tiling.parts : 0);
  push.word(ProductWord::part_steps, tiling.part_steps);
  push.word(ProductWord::first_step, steps.first);
  push.word(ProductWord::step_count, steps.count);
  return push.take();
}

Dispatch pack_arguments(const Tiling& tiling, const Storage& input, uint64_t offset, Range items) {
  const PackedOperand& packed = &input == &tiling.product.a ? tiling.packed_a : tiling.packed_b;
  Push<PackWord> push;
  push.address(PackWord::source, input.operand);
  push.address(PackWord::packed, Operand::workspace, offset);
  push.wide(PackWord::source_pitch, input.pitch);
  push.wide(PackWord::inner_stride, input.batch_stride[0]);
  push.wide(PackWord::outer_stride, input.batch_stride[1]);
  push.wide(PackWord::packed_pitch, packed.pitch);
  push.wide(PackWord::packed_stride, packed.batch_stride);
  push.word(PackWord::rows, input.rows);
  push.word(PackWord::depth, tiling.product.k);
  push.word(PackWord::padded_depth, tiling.steps * tiling.tile.k);
  push.word(PackWord::inner_count, tiling.product.distinct_batches(input, 0));
  push.word(PackWord::first_item, items.first);
  push.word(PackWord::item_count, items.count);
  return push.take();
}

Dispatch table_arguments(const Tiling& tiling) {
  const Product& product = tiling.product;
  const std::array matrices{as_read(tiling, product.a, tiling.packed_a),
                            as_read(tiling, product.b, tiling.packed_b), product.c, product.d};
  Push<TableWord> push;
  push.address(TableWord::table, Operand::workspace);
  Dispatch dispatch = push.take();
  auto next = static_cast<size_t>(TableWord::words);
  const auto append = [&](uint32_t word) { dispatch.push.at(next++) = word; };
  append(low_word(product.batch_count[0]));
  for (const Storage& matrix : matrices) append(high_word(matrix.pitch));
  for (const Storage& matrix : matrices) {
    for (const uint64_t stride : matrix.batch_stride) {
      append(low_word(stride));
      append(high_word(stride));
    }
    if (matrix.operand == Operand::d) continue;
    for (const uint64_t divisor : matrix.batch_divisor) append(low_word(divisor));
  }
  return dispatch;
}

}  // namespace anygemm::host
