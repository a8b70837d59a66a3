#include "host/plan/short_table.h"

#include <algorithm>

#include "host/plan/shader_interface.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kMostByte = 0xff;
constexpr uint64_t kMostHalf = 0xffff;

// A stride that is never taken may be anything.
uint64_t outer_id_stride(const Product& product) {
  return product.batch_count[1] > 1 ? product.routing.id_stride[1] : 0;
}

bool routing_fits(const Product& product) {
  const auto [inner, outer] = product.batch_count;
  const auto [inner_bytes, outer_bytes] = product.d.batch_stride;
  return std::max({inner, product.routing.experts, outer_id_stride(product)}) <= kMostHalf &&
         (inner == 1 || product.routing.id_stride[0] == 1) &&
         (inner == 1 || outer == 1 || outer_bytes == inner * inner_bytes);
}

}  // namespace

bool fits_short_table(const Product& product, const Storage& a, const Storage& b) {
  if (product.keeps_long_table || product.has_c || product.bias != Bias::none || product.is_f64())
    return false;
  const bool is_routed = product.routing.experts != 0;
  for (const Storage* matrix : {&a, &b, &product.d}) {
    if (std::max(matrix->pitch, std::ranges::max(matrix->batch_stride)) > UINT32_MAX ||
        std::ranges::max(matrix->batch_divisor) > (is_routed ? 1 : kMostByte)) {
      return false;
    }
  }
  return !is_routed || routing_fits(product);
}

void push_short_table(Push& push, const Product& product, const Storage& a, const Storage& b) {
  const auto pair = [&](ProductWord at, uint64_t low, uint64_t high) { push.wide(at, low | high << 32U); };
  const size_t beside_alpha = static_cast<size_t>(ProductWord::alpha) + 1;
  const uint64_t inner = product.batch_count[0];
  const auto& d_strides = product.d.batch_stride;
  pair(ProductWord::c, b.batch_stride[0], b.batch_stride[1]);
  if (product.routing.experts != 0) {
    pair(ProductWord::beta, a.batch_stride[0], d_strides.at(inner > 1 ? 0 : 1));
    push.address(ProductWord::bias, Operand::ids);
    push.word(ProductWord::c_pitch, inner | product.b_period() << 16U);
    push.word(beside_alpha, product.routing.experts | outer_id_stride(product) << 16U);
    return;
  }
  pair(ProductWord::beta, a.batch_stride[0], d_strides[0]);
  pair(ProductWord::bias, a.batch_stride[1], d_strides[1]);
  push.word(ProductWord::c_pitch, inner);
  push.word(beside_alpha, a.batch_divisor[0] | a.batch_divisor[1] << 8U | b.batch_divisor[0] << 16U |
                              b.batch_divisor[1] << 24U);
}

}  // namespace anygemm::host
