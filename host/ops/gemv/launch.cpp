#include "host/ops/gemv/launch.h"

#include <algorithm>
#include <tuple>

#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/portable.h"
#include "host/plan/push.h"

namespace anygemm::host {
namespace {

// A kernel cannot stop along K, so this bounds the time of a tile: about a millisecond on a slow GPU.
constexpr uint64_t kMostK = uint64_t{1} << 18U;
// Packed dense weights then have a stride of 32 bits.
constexpr uint64_t kMostRows = uint64_t{1} << 24U;
constexpr uint64_t kOctet = 8;
constexpr uint64_t kMostTokens = 8;
constexpr uint64_t kMostSharers = 2;

bool is_routed(const Gemm& gemm) { return gemm.routing.experts != 0; }

// Writes the fields of shaders/gemv/arguments.glsl one after another, and only counts those that do not fit.
class Fields {
 public:
  void word(uint64_t value) {
    if (next_ < kPushWords) push_.word(next_, value);
    ++next_;
  }

  void address(Operand operand, uint32_t group = 0, uint64_t offset = 0) {
    if (next_ + 1 < kPushWords) push_.address(next_, operand, offset, group);
    next_ += 2;
  }

  [[nodiscard]] bool fit() const { return next_ <= kPushWords; }
  Dispatch take() { return push_.take(); }

 private:
  Push push_{0};
  size_t next_ = 2;
};

void add_matrix(Fields& fields, const Gemm& gemm) {
  fields.address(Operand::a, gemm.group_index);
  if (gemm.bias != Bias::none) fields.address(Operand::bias, gemm.group_index);
  for (const std::optional<Storage>* array : {&gemm.first_array, &gemm.second_array}) {
    if (!*array) continue;
    fields.address((*array)->operand, gemm.group_index, (*array)->offset);
    if (is_routed(gemm)) fields.word((*array)->batch_stride[0]);
  }
}

// The stride of packed dense weights depends on their rows, so the kernel works it out.
uint64_t weight_stride(const Gemm& gemm) {
  return gemm.a.is_in_fragments() && !is_quantized(gemm.a.type) ? 0 : gemm.a.stride;
}

Fields fields_of(const GemvLaunch& launch, Range tiles) {
  const Gemm& first = *launch.gemms.front();
  const Stages& stages = launch.stages;
  Fields fields;
  fields.address(Operand::b);
  for (const uint64_t value :
       {tiles.first, tiles.count, first.k, is_routed(first) ? first.batch_count[0] : first.n,
        is_routed(first) ? first.b.batch_stride[0] : first.b.stride, weight_stride(first)}) {
    fields.word(value);
  }
  fields.word(nearest_f32_bits(first.alpha));
  if (stages.norm != Norm::none) fields.word(nearest_f32_bits(stages.epsilon));
  if (stages.norm == Norm::weighted_rms) fields.address(Operand::norm_weights);
  if (launch.c) {
    fields.address(launch.c->operand, launch.c->group);
    fields.word(launch.c->stride);
    fields.word(nearest_f32_bits(stages.has_residual ? 1 : first.beta));
  }
  if (is_routed(first)) {
    fields.address(Operand::ids);
    fields.word(first.batch_count[1] > 1 ? first.routing.id_stride[1] * sizeof(int32_t) : 0);
    for (const uint64_t value : {first.routing.experts, first.a.batch_stride[0], first.b.batch_stride[1]})
      fields.word(value);
  }
  if (stages.mixes_experts) fields.address(Operand::expert_weights);
  for (const Gemm* gemm : launch.gemms) {
    const Lines output = launch.result.value_or(lines_of(*gemm, gemm->d));
    fields.address(output.operand, output.group);
    fields.word(gemm->m);
    fields.word(output.stride);
    if (launch.result) break;
  }
  for (const Gemm* gemm : launch.gemms) add_matrix(fields, *gemm);
  return fields;
}

bool has_lines(const Gemm& gemm, const Storage& matrix) {
  const auto [slots, tokens] = gemm.batch_count;
  const bool is_even = slots == 1 || tokens == 1 || matrix.batch_stride[1] == slots * matrix.batch_stride[0];
  return (!matrix.is_row_major || gemm.m * gemm.n == 1) && is_even &&
         matrix.batch_divisor == std::array<uint64_t, 2>{1, 1};
}

bool has_simple_routing(const Gemm& gemm) {
  const uint64_t slots = gemm.batch_count[0];
  return gemm.n == 1 && (slots == 1 || gemm.routing.id_stride[0] == 1) &&
         (gemm.b_period() == 1 || gemm.b_period() == slots) &&
         gemm.b.batch_divisor == std::array<uint64_t, 2>{1, 1};
}

bool has_short_strides(const Gemm& gemm) {
  uint64_t longest = std::max(gemm.a.batch_stride[0], gemm.routing.id_stride[1] * sizeof(int32_t));
  for (const Storage* matrix : {&gemm.b, &gemm.c, &gemm.d})
    longest = std::max({longest, matrix->stride, matrix->batch_stride[0], matrix->batch_stride[1]});
  return std::max(longest, gemm.a.stride) <= UINT32_MAX;
}

}  // namespace

Lines lines_of(const Gemm& gemm, const Storage& matrix) {
  const uint64_t batch_stride = matrix.batch_stride.at(gemm.batch_count[0] > 1 ? 0 : 1);
  return {matrix.operand, gemm.group_index, matrix.type, is_routed(gemm) ? batch_stride : matrix.stride};
}

bool GemvLaunch::fits_push_constants() const { return fields_of(*this, {}).fit(); }

GemvLaunch launch_of(const Gemm& gemm) {
  return {.gemms = {&gemm}, .c = gemm.has_c ? std::optional(lines_of(gemm, gemm.c)) : std::nullopt};
}

bool can_share_dispatch(const Gemm& x, const Gemm& y) {
  const auto traits = [](const Gemm& gemm) {
    return std::tuple{gemm.a.type, gemm.a.packing, weight_stride(gemm), gemm.a.batch_stride[0],
                      gemm.d.type, gemm.bias,      gemm.bias_type,      gemm.activation,
                      gemm.alpha,  gemm.narrowing, gemm.weight_groups,  gemm.a.is_row_major};
  };
  return !x.has_c && !y.has_c && traits(x) == traits(y);
}

bool has_few_tokens(const Gemm& gemm) {
  return gemm.n <= kMostTokens &&
         (gemm.batch_count[1] <= kMostTokens || gemm.batches() <= kMostSharers * gemm.routing.experts);
}

std::string gemv_fault(const Kernel& kernel, const Gemm& gemm) {
  if (kernel.grid.n != 1 || kernel.stages != 1)
    return "a GEMV kernel's grid (-w) must be 1 along N, with 1 stage (-b)";
  if (gemm.is_f64() || gemm.is_int8()) return "a GEMV kernel multiplies neither f64 nor i8";
  if (gemm.n > kernel.tile().n) return "a GEMV kernel takes no more columns than its tile has";
  if (!gemm.groups.empty() || (gemm.batches() > 1 && !is_routed(gemm)))
    return "a GEMV kernel takes no groups, and no batches but routed ones";
  if (gemm.k == 0 || gemm.k % kOctet != 0 || gemm.k > kMostK || gemm.m > kMostRows)
    return "a GEMV kernel needs a k that is a multiple of 8, from 8 to 2^18, and an m of at most 2^24";
  if (gemm.a.operand != Operand::a || !(gemm.a.is_row_major || gemm.a.is_in_fragments()) ||
      !gemm.b.is_row_major)
    return "a GEMV kernel needs a and b contiguous along K";
  if (!has_lines(gemm, gemm.d) || (gemm.has_c && !has_lines(gemm, gemm.c)) || gemm.bias == Bias::per_column)
    return "a GEMV kernel needs c, d and the bias contiguous along M, with evenly spaced batches";
  if (is_routed(gemm) && !has_simple_routing(gemm))
    return "a routed GEMV kernel needs one column, contiguous ids, and one b for each token or each batch";
  if (!has_short_strides(gemm)) return "a GEMV kernel takes no stride of 4 GiB or more";
  return launch_of(gemm).fits_push_constants() ? "" : "its arguments would not fit the push constants";
}

PipelineKey gemv_pipeline(const Tiling& tiling) {
  const Kernel& kernel = tiling.kernel;
  const GemvLaunch launch = tiling.gemm.launch != nullptr ? *tiling.gemm.launch : launch_of(tiling.gemm);
  const Gemm& gemm = *launch.gemms.front();
  KeyBuilder key(tiling.family.module(kernel, gemm), tiling.footprint.threads);
  key.set_extent(Constant::tile_m, tiling.tile);
  key.set_extent(Constant::grid_m, kernel.grid);
  key.set_extent(Constant::fragments_m, kernel.fragments);
  key.set(Constant::schedule, is_routed(gemm) ? Schedule::routed : Schedule::single);
  key.set(Constant::weight_count, launch.gemms.size());
  set_stage_constants(key, launch.stages);
  key.set_a(gemm.a);
  key.set_b(gemm.b);
  key.set_weight_groups(gemm.a.type, gemm.weight_groups);
  key.set(Constant::has_weight_group_arrays, gemm.first_array.has_value());
  key.set(Constant::d_type, launch.result ? launch.result->type : gemm.d.type);
  key.set(Constant::activation, gemm.activation);
  key.set(Constant::bias, gemm.bias);
  if (gemm.bias != Bias::none) key.set(Constant::bias_type, gemm.bias_type);
  key.set(Constant::has_c, launch.c.has_value());
  if (launch.c) key.set(Constant::c_type, launch.c->type);
  tiling.family.set_constants(key, tiling);
  return key.take();
}

Dispatch gemv_arguments(const Tiling& tiling, Range tiles) {
  return fields_of(tiling.gemm.launch != nullptr ? *tiling.gemm.launch : launch_of(tiling.gemm), tiles)
      .take();
}

}  // namespace anygemm::host
