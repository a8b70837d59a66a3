// Attention as a workload: the cache plays the weights, and the queries the activations.
#include <algorithm>

#include "host/core/parallel.h"
#include "host/cpu/reference/attention.h"
#include "host/cpu/reference/attention_data.h"
#include "host/cpu/reference/random.h"
#include "host/tools/harness/workload.h"

namespace anygemm::host::harness {
namespace {

class AttentionWorkload final : public Workload {
 public:
  explicit AttentionWorkload(const Attention& attention) : attention_(attention) {}

  [[nodiscard]] Request request(const DeviceFacts& /*facts*/) const override { return attention_; }

  // What the mask that fill() writes hides is not counted.
  [[nodiscard]] double flops() const override {
    Attention seen = attention_;
    seen.is_causal = seen.is_causal || seen.has_mask;
    return flops_of(seen);
  }

  [[nodiscard]] std::vector<Operand> inputs(Role role) const override {
    if (role == Role::weights) return {Operand::b, Operand::c};
    if (role == Role::activations) return {Operand::a};
    if (role == Role::ids) return {Operand::ids};
    return {Operand::mask, Operand::sinks};
  }

  [[nodiscard]] uint64_t bytes(Operand operand) const override { return extent_bytes(attention_, operand); }

  // An exponential is never exact, so all data is random.
  void fill(Operand operand, std::span<std::byte> bytes, uint64_t seed, Data /*data*/) const override {
    fill_operand(attention_, operand, bytes, seed);
  }

  [[nodiscard]] std::optional<PackingRequest> packing(Role /*role*/) const override { return std::nullopt; }

  [[nodiscard]] std::string weights_key() const override {
    std::string key = "cache";
    for (const Operand operand : inputs(Role::weights))
      key.append(" ")
          .append(info(tensor_of(attention_, operand).type).name)
          .append(":")
          .append(std::to_string(bytes(operand)));
    return key;
  }

  [[nodiscard]] CheckResult check(const Operands& operands, const CheckOptions& options) const override {
    return check_attention(attention_, operands, options);
  }

  [[nodiscard]] std::array<uint64_t, 2> position_of(uint64_t index) const override {
    const uint64_t length = attention_.heads * attention_.value_dim;
    return {index / length, index % length};
  }

  // Whole rows, since one element costs as much as its row.
  [[nodiscard]] std::vector<ReferenceElement> sample(const Operands& operands, size_t count) const override {
    const uint64_t dim = attention_.value_dim;
    const TensorDesc& output = attention_.output;
    std::vector<ReferenceElement> elements(count);
    parallel_for((count + dim - 1) / dim, attention_.keys * (attention_.key_dim + dim), [&](uint64_t index) {
      Random random(3, index);
      const AttentionRow row{random.below(attention_.batches), random.below(attention_.heads),
                             random.below(attention_.queries)};
      const ExactRow exact = exact_attention_row(attention_, operands, row);
      const uint64_t first = (row.batch * output.batch_stride) + (row.head * output.head_stride) +
                             (row.query * output.row_stride);
      for (uint64_t c = 0; c < std::min<uint64_t>(dim, count - (index * dim)); ++c)
        elements[(index * dim) + c] = {first + (c * output.element_stride), exact.values[c]};
    });
    return elements;
  }

  // A score is a few times larger than 1, and its error is a weight's relative error. The rows in which one
  // key has most of the weight are also several times larger than the typical one.
  [[nodiscard]] double usual_spread() const override {
    constexpr double kMostRoundings = 64;
    const bool is_bf16 = attention_.k.type == Type::bf16;
    const bool rounds = is_bf16 ? attention_.narrowing.bf16 : attention_.narrowing.f16;
    const double sums = static_cast<double>(attention_.keys + kMostRoundings * attention_.key_dim) *
                        format_of(Type::f32).epsilon();
    return sums + (rounds ? kMostRoundings * format_of(is_bf16 ? Type::bf16 : Type::f16).epsilon() : 0);
  }

  [[nodiscard]] Type result_type() const override { return attention_.output.type; }
  [[nodiscard]] Narrowing narrowing() const override { return attention_.narrowing; }

  [[nodiscard]] SharedWorkload with_narrowing(Narrowing narrowing) const override {
    Attention attention = attention_;
    attention.narrowing = narrowing;
    return attention_workload(attention);
  }

 private:
  Attention attention_;
};

}  // namespace

SharedWorkload attention_workload(const Attention& attention) {
  return std::make_shared<AttentionWorkload>(attention);
}

}  // namespace anygemm::host::harness
