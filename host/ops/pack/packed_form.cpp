#include "host/ops/pack/packed_form.h"

#include <string>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/gemm/amax.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kAlignment = 16;

PackedForm plain_form(const Storage& input, const Groups& groups) {
  const uint64_t major_count = input.is_row_major ? input.rows : input.columns;
  PackedForm form{.stride = bytes_of(input.type, input.is_row_major ? input.columns : input.rows)};
  form.matrix_bytes = saturating_multiply(major_count, form.stride);
  if (!is_groupwise(input.type)) return form;
  const uint64_t count = groups.array_rows(input.rows) * groups_in_row(input, groups);
  form.scales_offset = form.matrix_bytes;
  form.zeros_offset = form.scales_offset + element_bytes(groups.scale_type) * count;
  form.matrix_bytes = round_up(form.zeros_offset + (groups.has_zeros ? count : 0), kAlignment);
  return form;
}

PackedForm prepacked_form(const Storage& input, Extent mma_shape, const Groups& groups,
                          const Target& target) {
  const TypeInfo& format = info(input.type);
  const uint64_t k =
      round_up(input.columns, uint64_t{prepacked_fragments(mma_shape, target).value_or(1)} * mma_shape.k);
  const uint64_t header_bytes =
      is_groupwise(input.type)
          ? groups_in_row(input, groups) * (element_bytes(groups.scale_type) + (groups.has_zeros ? 1 : 0))
          : input.columns / format.length * (format.bytes - format.length * format.octet_bits / 64);
  PackedForm form{
      .stride = round_up(mma_shape.m * k * format.octet_bits / 64 + mma_shape.m * header_bytes, kAlignment)};
  form.matrix_bytes = saturating_multiply(divide_up(input.rows, mma_shape.m), form.stride);
  return form;
}

PackedForm fragment_form(const Storage& input, uint64_t mma_rows, uint64_t mma_k, Type element) {
  const uint64_t fragment_bytes = mma_rows * mma_k * element_bytes(element);
  PackedForm form{.stride = divide_up(input.rows, mma_rows) * fragment_bytes,
                  .slack_bytes = (kMaxPackedFragments - 1) * fragment_bytes};
  form.matrix_bytes = saturating_multiply(form.stride, divide_up(input.columns, mma_k) + 1);
  return form;
}

PackedForm split_f16_form(const Storage& input, uint64_t mma_rows, uint64_t mma_k) {
  constexpr uint64_t kFragmentAlignment = 128;
  PackedForm form = fragment_form(input, mma_rows, mma_k, Type::f16);
  form.stride *= 2;
  form.matrix_bytes =
      2 * form.matrix_bytes +
      round_up(divide_up(input.rows, kSplitF16BlockRows) * kSplitF16HeaderBytes, kFragmentAlignment);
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
    form = is_quantized(input.type) ? prepacked_form(input, mma_shape, groups, target)
                                    : fragment_form(input, side == Side::a ? mma_shape.m : mma_shape.n,
                                                    mma_shape.k, element_type(*mma_type));
  } else if (packing == Packing::f16_pairs) {
    form = split_f16_form(input, side == Side::a ? mma_shape.m : mma_shape.n, mma_shape.k);
  } else if (is_quantized_activations(packing)) {
    form.stride = input.columns / kSubBlockLength * kActivationBlockBytes;
    form.matrix_bytes = saturating_multiply(input.rows, form.stride);
  } else {
    form = plain_form(input, groups);
  }
  if (has_stored_amax(input, packing)) {
    form.amax_offset = form.matrix_bytes;
    form.matrix_bytes = saturating_add(form.matrix_bytes, stored_amax_bytes(input));
  }
  form.packing = packing;
  form.mma_shape = mma_shape;
  return form;
}

PackedForm stored_form(const Storage& input, Side side, Packing packing, const Groups& groups,
                       const Target& target) {
  const std::string name = input.name();
  const std::optional<MmaType> mma_type = mma_type_of(packing);
  if (!mma_type) {
    if (is_quantized_activations(packing) && side == Side::a) {
      throw Error(Failure::invalid_argument, "a.packing is that of 8-bit activations, which only b can have");
    }
    return packed_form(input, side, packing, {}, groups, target);
  }
  const std::optional<Extent> mma_shape = main_mma_shape(target.facts, *mma_type);
  if (!mma_shape || (is_quantized(input.type) &&
                     (*mma_type != MmaType::f16 || !can_prepack(input.type, *mma_shape, target)))) {
    throw Error(Failure::invalid_argument, name + ".packing is not one that this device gives " +
                                               std::string(info(input.type).name) + "; pack " + name +
                                               " on the device that multiplies it");
  }
  return packed_form(input, side, packing, *mma_shape, groups, target);
}

}  // namespace anygemm::host
