// A GEMM as a workload: A plays the weights, and B the activations.
#include <algorithm>
#include <cmath>
#include <sstream>
#include <utility>

#include "host/core/error.h"
#include "host/core/parallel.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/random.h"
#include "host/cpu/reference/stored.h"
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
    if (is_fp8(problem_.a.type)) add(problem_.groups.rows);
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

  [[nodiscard]] std::vector<ReferenceElement> sample(const Operands& operands, size_t count) const override {
    if (problem_.alpha != 1 || problem_.beta != 0 || problem_.bias != Bias::none ||
        problem_.activation != Activation::none || problem_.has_a_scales || problem_.has_b_scales) {
      throw Error(Failure::unsupported, "a GEMM with an epilogue has no sampled reference");
    }
    const MatrixView d = view_of(problem_, Operand::d);
    std::vector<ReferenceElement> elements(count);
    parallel_for(count, 8 * problem_.k, [&](uint64_t index) {
      Random random(3, index);
      const BatchIndex batch{random.below(problem_.batch_count[0]), random.below(problem_.batch_count[1])};
      const uint64_t row = random.below(problem_.m);
      const uint64_t column = random.below(problem_.n);
      Panel x;
      Panel y;
      read_panel(problem_, operands, Operand::a, batch, {row, 1}, {0, problem_.k}, x);
      read_panel(problem_, operands, Operand::b, batch, {0, problem_.k}, {column, 1}, y);
      long double sum = 0;
      for (size_t i = 0; i < problem_.k; ++i)
        sum += static_cast<long double>(x.values()[i]) * static_cast<long double>(y.values()[i]);
      elements[index] = {d.batch_offset(batch[0], batch[1]) + row * d.row_stride + column * d.column_stride,
                         d.type == Type::i8 ? std::clamp<long double>(sum, INT8_MIN, INT8_MAX) : sum};
    });
    return elements;
  }

  // The reference's bounds grow with sum |a||b|, which is some sqrt(k) times the typical size of a sum, so
  // this is the tighter.
  [[nodiscard]] double usual_spread() const override {
    if (problem_.a.type == Type::i8) return 0;
    const Narrowing& allowed = problem_.narrowing;
    const double input_epsilon =
        std::max({allowed.f16 ? format_of(Type::f16).epsilon() : 0,
                  allowed.bf16 ? format_of(Type::bf16).epsilon() : 0, allowed.int8 ? 1.0 / INT8_MAX : 0});
    const double sum_epsilon = format_of(problem_.d.type == Type::f64 ? Type::f64 : Type::f32).epsilon();
    const auto k = static_cast<double>(problem_.k);
    constexpr double kMostRoundings = 6;
    return k * sum_epsilon / 2 + std::min(kMostRoundings, std::sqrt(k) / 4) * input_epsilon;
  }

  [[nodiscard]] Type result_type() const override { return problem_.d.type; }
  [[nodiscard]] Narrowing narrowing() const override { return problem_.narrowing; }

  [[nodiscard]] SharedWorkload with_narrowing(Narrowing narrowing) const override {
    Problem problem = problem_;
    problem.narrowing = narrowing;
    return gemm_workload(problem, packed_);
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
