#include "tests/support/attention.h"

#include <cmath>

#include "host/cpu/reference/random.h"

namespace anygemm::test {
namespace {

using namespace host;

Type float_type(Random& random) { return std::array{Type::f32, Type::f16, Type::bf16}.at(random.below(3)); }
Type cache_type(Random& random) { return kCacheTypes.at(random.below(kCacheTypes.size())); }

uint64_t head_size(Type type, Random& random) {
  if (is_quantized(type)) return 32 * (1 + random.below(4));
  return random.one_in(4) ? 1 + random.below(70) : 8 * (1 + random.below(16));
}

// The axes in any order, with gaps. Only a quantized row must be contiguous.
void shuffle_strides(TensorDesc& tensor, const TensorShape& shape, Random& random) {
  std::array axes{std::pair{&tensor.element_stride, shape.elements},
                  std::pair{&tensor.row_stride, shape.rows}, std::pair{&tensor.head_stride, shape.heads},
                  std::pair{&tensor.batch_stride, shape.batches}};
  const size_t first = is_quantized(tensor.type) || !random.one_in(4) ? 1 : 0;
  for (size_t i = first; i < axes.size(); ++i)
    std::swap(axes.at(i), axes.at(i + random.below(axes.size() - i)));
  const uint64_t gap = (random.one_in(2) ? 8 : random.below(3)) * info(tensor.type).length;
  uint64_t stride = 1;
  for (const auto& [axis, count] : axes) *axis = std::exchange(stride, (stride * count) + gap);
}

}  // namespace

Attention random_attention(uint64_t seed, uint64_t most_queries, uint64_t most_keys) {
  Random random(seed, 0);
  Attention attention;
  attention.k.type = random.one_in(2) ? Type::f16 : cache_type(random);
  attention.v.type = random.one_in(3) ? cache_type(random) : attention.k.type;
  attention.q.type = float_type(random);
  attention.mask.type = float_type(random);
  attention.output.type = random.one_in(2) ? Type::f32 : float_type(random);
  attention.key_dim = head_size(attention.k.type, random);
  attention.value_dim = head_size(attention.v.type, random);
  attention.key_heads = 1 + random.below(2);
  attention.heads = attention.key_heads * (1 + random.below(5));
  attention.batches = 1 + random.below(3);
  attention.queries = 1 + random.below(random.one_in(2) ? 4 : most_queries);
  attention.keys = random.one_in(2) ? 1 + random.below(most_keys / 3) : 8 * (1 + random.below(most_keys / 8));

  attention.has_mask = !random.one_in(3);
  attention.mask_heads = random.one_in(3) ? 1 + random.below(attention.heads) : 1;
  attention.mask_batches = 1 + random.below(attention.batches);
  attention.has_sinks = random.one_in(3);
  attention.is_causal = random.one_in(3);
  attention.window = random.one_in(4) ? 1 + random.below(most_keys / 4) : 0;
  attention.first_position =
      static_cast<int64_t>(random.one_in(4) ? random.below(attention.keys + 8) : attention.keys) -
      static_cast<int64_t>(attention.queries);
  attention.scale = 1 / std::sqrt(static_cast<double>(attention.key_dim));
  attention.soft_cap = random.one_in(4) ? 5 : 0;
  attention.max_bias = random.one_in(4) ? 8 : 0;
  attention.narrowing.f16 = attention.narrowing.bf16 = !random.one_in(4);
  attention.determinism = random.one_in(4) && attention.narrowing.f16 ? Determinism::batch : Determinism::run;

  attention = with_dense_strides(attention);
  for (const auto& [tensor, operand] : cases::tensors_of(attention)) {
    if (random.one_in(3)) shuffle_strides(*tensor, shape_of(attention, operand), random);
  }
  return attention;
}

PlanOptions random_kernel(uint64_t seed, const Attention& attention, const DeviceFacts& facts) {
  Random random(seed, 1);
  const std::vector<AttentionKernel> kernels = attention_kernels(attention, Target(facts));
  AttentionKernel kernel = kernels.at(random.below(kernels.size()));
  if (kernel.uses_matrix_units) {
    kernel.shares_weights = random.one_in(4);
    if (random.one_in(3))
      kernel.resident_fragments = static_cast<uint32_t>(random.below(kernel.resident_fragments + 1));
  }
  return forcing(kernel, static_cast<uint32_t>(random.below(7)));
}

std::vector<PlanOptions> small_kernels(const Attention& attention, uint32_t split) {
  std::vector<PlanOptions> options;
  for (const bool uses_matrix_units : {false, true}) {
    const std::vector<AttentionKernel> kernels =
        kernels_of_family(uses_matrix_units, attention, device().facts());
    if (!kernels.empty()) options.push_back(forcing(cases::small_kernel(kernels), split));
  }
  return options;
}

std::vector<std::byte> checked_output(const AttentionCase& test_case, const PlanOptions& options) {
  cases::Output output = run_guarded(device(), test_case, options);
  check_passed(test_case.verdict(output));
  return std::move(output.bytes);
}

}  // namespace anygemm::test
