#include "host/ops/gemm/short_table.h"

#include <algorithm>

#include "host/ops/gemm/shader_interface.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kMostByte = 0xff;
constexpr uint64_t kMostHalf = 0xffff;

// A stride that is never taken may be anything.
uint64_t outer_id_stride(const Gemm& gemm) { return gemm.batch_count[1] > 1 ? gemm.routing.id_stride[1] : 0; }

bool routing_fits(const Gemm& gemm) {
  const auto [inner, outer] = gemm.batch_count;
  const auto [inner_bytes, outer_bytes] = gemm.d.batch_stride;
  return std::max({inner, gemm.routing.experts, outer_id_stride(gemm)}) <= kMostHalf &&
         (inner == 1 || gemm.routing.id_stride[0] == 1) &&
         (inner == 1 || outer == 1 || outer_bytes == inner * inner_bytes);
}

}  // namespace

bool fits_short_table(const Gemm& gemm, const Storage& a, const Storage& b) {
  if (gemm.keeps_long_table || gemm.has_c || gemm.bias != Bias::none || gemm.is_f64()) return false;
  const bool is_routed = gemm.routing.experts != 0;
  for (const Storage* matrix : {&a, &b, &gemm.d}) {
    if (std::max(matrix->stride, std::ranges::max(matrix->batch_stride)) > UINT32_MAX ||
        std::ranges::max(matrix->batch_divisor) > (is_routed ? 1 : kMostByte)) {
      return false;
    }
  }
  return !is_routed || routing_fits(gemm);
}

void push_short_table(Push& push, const Gemm& gemm, const Storage& a, const Storage& b) {
  const auto pair = [&](GemmWord at, uint64_t low, uint64_t high) { push.wide(at, low | (high << 32U)); };
  const size_t beside_alpha = static_cast<size_t>(GemmWord::alpha) + 1;
  const uint64_t inner = gemm.batch_count[0];
  const auto& d_strides = gemm.d.batch_stride;
  pair(GemmWord::c, b.batch_stride[0], b.batch_stride[1]);
  if (gemm.routing.experts != 0) {
    pair(GemmWord::beta, a.batch_stride[0], d_strides.at(inner > 1 ? 0 : 1));
    push.address(GemmWord::bias, Operand::ids);
    push.word(GemmWord::c_stride, inner | (gemm.b_period() << 16U));
    push.word(beside_alpha, gemm.routing.experts | (outer_id_stride(gemm) << 16U));
    return;
  }
  pair(GemmWord::beta, a.batch_stride[0], d_strides[0]);
  pair(GemmWord::bias, a.batch_stride[1], d_strides[1]);
  push.word(GemmWord::c_stride, inner);
  push.word(beside_alpha, a.batch_divisor[0] | (a.batch_divisor[1] << 8U) | (b.batch_divisor[0] << 16U) |
                              (b.batch_divisor[1] << 24U));
}

}  // namespace anygemm::host
