#include "host/tools/tune/uneven_routing.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "host/cpu/reference/random.h"

namespace anygemm::host::tune {
namespace {

using harness::Role;
using harness::SharedWorkload;

class UnevenRouting final : public harness::Workload {
 public:
  UnevenRouting(SharedWorkload even, const GemmShape& shape) : even_(std::move(even)), shape_(shape) {}

  // The lesser of two draws makes popularity fall in a straight line, from twice the mean to nothing.
  void fill(Operand operand, std::span<std::byte> bytes, uint64_t seed, Data data) const override {
    if (operand != Operand::ids) return even_->fill(operand, bytes, seed, data);
    Random random(seed);
    std::vector<int32_t> ids(bytes.size() / sizeof(int32_t));
    for (size_t i = 0; i < ids.size(); ++i) {
      const std::span taken = std::span(ids).first(i).last(i % shape_.batch_count[0]);
      const uint64_t first = random.below(shape_.experts);
      uint64_t id = std::min(first, random.below(shape_.experts));
      while (std::ranges::count(taken, static_cast<int32_t>(id)) != 0) id = (id + 1) % shape_.experts;
      ids[i] = static_cast<int32_t>(id);
    }
    std::memcpy(bytes.data(), ids.data(), ids.size() * sizeof(int32_t));
  }

  [[nodiscard]] SharedWorkload with_narrowing(Narrowing narrowing) const override {
    return with_uneven_routing(even_->with_narrowing(narrowing), shape_);
  }

  [[nodiscard]] Request request(const DeviceFacts& facts) const override { return even_->request(facts); }
  [[nodiscard]] double flops() const override { return even_->flops(); }
  [[nodiscard]] std::vector<Operand> inputs(Role role) const override { return even_->inputs(role); }
  [[nodiscard]] uint64_t bytes(Operand operand) const override { return even_->bytes(operand); }
  [[nodiscard]] std::optional<PackingRequest> packing(Role role) const override {
    return even_->packing(role);
  }
  [[nodiscard]] std::string weights_key() const override { return even_->weights_key(); }
  [[nodiscard]] CheckResult check(const Operands& operands, const CheckOptions& options) const override {
    return even_->check(operands, options);
  }
  [[nodiscard]] std::array<uint64_t, 2> position_of(uint64_t index) const override {
    return even_->position_of(index);
  }
  [[nodiscard]] std::vector<harness::ReferenceElement> sample(const Operands& operands,
                                                              size_t count) const override {
    return even_->sample(operands, count);
  }
  [[nodiscard]] double usual_spread() const override { return even_->usual_spread(); }
  [[nodiscard]] Type result_type() const override { return even_->result_type(); }
  [[nodiscard]] Narrowing narrowing() const override { return even_->narrowing(); }

 private:
  SharedWorkload even_;
  GemmShape shape_;
};

}  // namespace

SharedWorkload with_uneven_routing(SharedWorkload workload, const GemmShape& shape) {
  const auto [used, tokens] = shape.batch_count;
  // A few tokens would find the popular experts in a cache, which a model's other layers empty.
  if (used >= shape.experts || used * tokens <= shape.experts) return workload;
  return std::make_shared<UnevenRouting>(std::move(workload), shape);
}

}  // namespace anygemm::host::tune
