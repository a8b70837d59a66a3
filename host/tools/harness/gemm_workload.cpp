// A GEMM as a workload: A plays the weights, and B the activations.
#include <algorithm>
#include <sstream>
#include <utility>

#include "host/tools/harness/workload.h"

namespace anygemm::host::harness {
namespace {

class GemmWorkload final : public Workload {
 public:
  GemmWorkload(const Problem& problem, std::vector<Operand> packed)
      : problem_(problem), packed_(std::move(packed)) {}

  [[nodiscard]] Request request(const DeviceFacts& facts) const override {
    Problem problem = problem_;
    for (const Operand operand : packed_) {
      (operand == Operand::a ? problem.a : problem.b) =
          make_packing_plan(problem_, operand, Direction::pack, facts, {.listing = Listing::window}).packed;
    }
    return problem;
  }

  [[nodiscard]] double flops() const override {
    double flops = 2;
    for (const uint64_t size :
         {problem_.m, problem_.n, problem_.k, problem_.batch_count[0], problem_.batch_count[1]})
      flops *= static_cast<double>(size);
    return flops;
  }

  [[nodiscard]] std::vector<Operand> inputs(Role role) const override {
    using enum Operand;
    if (role == Role::activations) return {b};
    if (role == Role::ids) return {ids};
    // Packing takes in the scales of weight groups, but not the row scales of an i8 GEMM.
    const bool has_groups = is_groupwise(problem_.a.type);
    if (role == Role::weights) return has_groups ? std::vector{a, a_scales, a_zeros} : std::vector{a};
    return has_groups ? std::vector{c, bias} : std::vector{c, bias, a_scales, b_scales};
  }

  [[nodiscard]] uint64_t bytes(Operand operand) const override { return extent_bytes(problem_, operand); }

  void fill(Operand operand, std::span<std::byte> bytes, uint64_t seed, Data data) const override {
    fill_operand(problem_, operand, bytes, seed, data);
  }

  [[nodiscard]] std::optional<PackingRequest> packing(Role role) const override {
    const Operand operand = inputs(role).front();
    if (std::ranges::count(packed_, operand) == 0) return std::nullopt;
    return PackingRequest{problem_, operand};
  }

  [[nodiscard]] std::string weights_key() const override {
    std::ostringstream key;
    const auto add = [&](auto... numbers) { ((key << static_cast<uint64_t>(numbers) << ' '), ...); };
    const MatrixView a = view_of(problem_, Operand::a);
    add(a.type, a.rows, a.columns, a.row_stride, a.column_stride, bytes(Operand::a));
    add(problem_.groups.size, problem_.groups.scale_type, problem_.groups.has_zeros);
    if (packing(Role::weights)) {
      const Narrowing& narrowing = problem_.narrowing;
      add(narrowing.f16, narrowing.bf16, narrowing.int8, narrowing.f16_pairs);
      add(problem_.b.type, problem_.d.type, problem_.determinism, problem_.routing.experts);
      add(distinct_matrices(problem_, Operand::a)[0]);
    }
    return key.str();
  }

  [[nodiscard]] CheckResult check(const Operands& operands, const CheckOptions& options) const override {
    return check_gemm(problem_, operands, options);
  }

  [[nodiscard]] std::array<uint64_t, 2> position_of(uint64_t index) const override {
    const MatrixView d = view_of(problem_, Operand::d);
    if ((problem_.d.layout == Layout::row_major) != problem_.d.transposed)
      return {index / d.row_stride, index % d.row_stride};
    return {index % d.column_stride, index / d.column_stride};
  }

 private:
  Problem problem_;
  std::vector<Operand> packed_;
};

}  // namespace

SharedWorkload gemm_workload(const Problem& problem, std::vector<Operand> packed) {
  return std::make_shared<GemmWorkload>(problem, std::move(packed));
}

}  // namespace anygemm::host::harness
