#include "host/ops/pack/packed_form.h"

#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/row_scales.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kAlignment = 16;

PackedForm plain_form(const Storage& input, const Groups& groups) {
  const uint64_t lines = input.rows_are_lines ? input.rows : input.columns;
  PackedForm form{.pitch = bytes_of(input.type, input.rows_are_lines ? input.columns : input.rows)};
  form.matrix_bytes = saturating_multiply(lines, form.pitch);
  if (!is_groupwise(input.type)) return form;
  const uint64_t count = input.rows * groups_in_row(input, groups);
  form.scales_offset = form.matrix_bytes;
  form.zeros_offset = form.scales_offset + 2 * count;
  form.matrix_bytes = round_up(form.zeros_offset + (groups.has_zeros ? count : 0), kAlignment);
  return form;
}

PackedForm bundle_form(const Storage& input, Extent mma_shape, const Groups& groups, const Target& target) {
  const TypeInfo& format = info(input.type);
  const uint64_t depth =
      round_up(input.columns, uint64_t{bundle_units(mma_shape, target).value_or(1)} * mma_shape.k);
  const uint64_t header_bytes =
      is_groupwise(input.type)
          ? groups_in_row(input, groups) * (groups.has_zeros ? 3 : 2)
          : input.columns / format.length * (format.bytes - format.length * format.code_bits / 8);
  PackedForm form{.pitch = round_up(mma_shape.m * (depth * format.code_bits / 8 + header_bytes), kAlignment)};
  form.matrix_bytes = saturating_multiply(divide_up(input.rows, mma_shape.m), form.pitch);
  return form;
}

PackedForm fragment_form(const Storage& input, uint64_t unit_rows, uint64_t unit_depth, Type element) {
  const uint64_t fragment_bytes = unit_rows * unit_depth * element_bytes(element);
  PackedForm form{.pitch = divide_up(input.rows, unit_rows) * fragment_bytes,
                  .slack_bytes = (kMaxPackedRepeat - 1) * fragment_bytes};
  form.matrix_bytes = saturating_multiply(form.pitch, divide_up(input.columns, unit_depth) + 1);
  return form;
}

PackedForm pairs_form(const Storage& input, uint64_t unit_rows, uint64_t unit_depth) {
  constexpr uint64_t kFragmentAlignment = 128;
  PackedForm form = fragment_form(input, unit_rows, unit_depth, Type::f16);
  form.pitch *= 2;
  form.matrix_bytes = 2 * form.matrix_bytes +
                      round_up(divide_up(input.rows, kPairBlockRows) * kPairRecordBytes, kFragmentAlignment);
  return form;
}

}  // namespace

uint64_t PackedForm::bytes(uint64_t matrices) const {
  return saturating_add(saturating_multiply(matrix_bytes, matrices), slack_bytes);
}

uint64_t groups_in_row(const Storage& input, const Groups& groups) {
  return groups.size == 0 ? 1 : input.columns / groups.size;
}

PackedForm packed_form(const Storage& input, Side side, Packing packing, Extent mma_shape,
                       const Groups& groups, const Target& target) {
  PackedForm form;
  if (const std::optional<MmaType> mma_type = mma_type_of(packing)) {
    form = is_quantized(input.type) ? bundle_form(input, mma_shape, groups, target)
                                    : fragment_form(input, side == Side::a ? mma_shape.m : mma_shape.n,
                                                    mma_shape.k, element_type(*mma_type));
  } else if (packing == Packing::f16_pairs) {
    form = pairs_form(input, side == Side::a ? mma_shape.m : mma_shape.n, mma_shape.k);
  } else if (is_quantized_activations(packing)) {
    form.pitch = input.columns / kSubBlockLength * kRecordBytes;
    form.matrix_bytes = saturating_multiply(input.rows, form.pitch);
  } else {
    form = plain_form(input, groups);
  }
  if (has_stored_tops(input, packing)) {
    form.tops_offset = form.matrix_bytes;
    form.matrix_bytes = saturating_add(form.matrix_bytes, stored_tops_bytes(input));
  }
  form.packing = packing;
  form.mma_shape = mma_shape;
  return form;
}

PackedForm stored_form(const Storage& input, Side side, Packing packing, const Groups& groups,
                       const Target& target) {
  const std::string name(operand_name(input.operand));
  const std::optional<MmaType> mma_type = mma_type_of(packing);
  if (!mma_type) {
    if (is_quantized_activations(packing) && side == Side::a) {
      throw Error(Failure::invalid_argument, "a.packing is that of 8-bit activations, which only b can have");
    }
    return packed_form(input, side, packing, {}, groups, target);
  }
  const std::optional<Extent> mma_shape = main_mma_shape(target.facts, *mma_type);
  if (!mma_shape ||
      (is_quantized(input.type) && (*mma_type != MmaType::f16 || !bundle_units(*mma_shape, target)))) {
    throw Error(Failure::invalid_argument, name + ".packing is not one that this device gives " +
                                               std::string(info(input.type).name) + "; pack " + name +
                                               " on the device that multiplies it");
  }
  return packed_form(input, side, packing, *mma_shape, groups, target);
}

}  // namespace anygemm::host
