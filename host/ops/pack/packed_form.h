#pragma once

#include <cstdint>

#include "host/device/target.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/storage.h"

namespace anygemm::host {

// The sizes of an input in one packing. shaders/gemm/layouts defines the orders.
struct PackedForm {
  Packing packing = Packing::none;
  Extent mma_shape;  // Of fragments.
  uint64_t stride = 0;
  uint64_t matrix_bytes = 0;
  uint64_t slack_bytes = 0;  // Read after the last matrix, and ignored.
  // Group-wise weights in plain order: each matrix is its codes, then its scales, then its zero points.
  uint64_t scales_offset = 0;
  uint64_t zeros_offset = 0;
  // Fragments that were rounded to f16: each matrix ends with the amax of its rows.
  uint64_t amax_offset = 0;

  [[nodiscard]] uint64_t bytes(uint64_t matrices) const;
};

// A subgroup reads up to this many fragments side by side, even at the last rows of an operand.
inline constexpr uint32_t kMaxPackedFragments = 8;

enum class Side { a, b };

// For fragments, `mma_shape` must be able to hold the input's type.
PackedForm packed_form(const Storage& input, Side side, Packing packing, Extent mma_shape,
                       const Groups& groups, const Target& target);

// The form in which a packing plan leaves an input on this device. Throws if the device has no such form.
PackedForm stored_form(const Storage& input, Side side, Packing packing, const Groups& groups,
                       const Target& target);

// The scales, and the zero points, of one row of group-wise weights.
uint64_t groups_in_row(const Storage& input, const Groups& groups);

}  // namespace anygemm::host
