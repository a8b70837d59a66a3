#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "host/device/target.h"
#include "host/ops/gemm/costs.h"
#include "host/ops/gemm/problem.h"
#include "host/ops/gemm/storage.h"
#include "host/ops/gemm/validate.h"
#include "host/ops/pack/packed_form.h"

namespace anygemm::host {

struct GemvLaunch;

// A problem as the kernels see it: D[m, n] = sum over k of A[m, k] * B[n, k]. Where it may be, a problem that
// is wider than it is tall is transposed, so that one set of tiles serves both.
struct Gemm {
  Gemm(const Problem& problem, const Target& target, bool is_in_group = false);
  // A grouped GEMM. It has the largest of each side, and what the groups have in common. It must not
  // outlive `problems`.
  Gemm(std::span<const Problem> problems, const Target& target);

  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;  // Zero also when alpha is.
  std::array<uint64_t, 2> batch_count{1, 1};
  Storage a;
  Storage b;
  Storage c;
  Storage d;
  // Of inputs that the caller has packed.
  PackedForm a_form;
  PackedForm b_form;
  // The scales and zero points of weight groups; or the scales of an i8 GEMM's rows and columns.
  std::optional<Storage> first_array;
  std::optional<Storage> second_array;
  bool has_c = false;
  double alpha = 1;
  double beta = 0;
  Bias bias = Bias::none;
  Type bias_type = Type::f32;
  Activation activation = Activation::none;
  Narrowing narrowing;
  Groups weight_groups;
  Routing routing;
  Determinism determinism = Determinism::run;
  bool has_norm = false;                    // A GEMV kernel would apply one.
  bool keeps_long_table = false;            // From PlanOptions.
  const TrialCosts* trial_costs = nullptr;  // Null: the built-in costs.
  const GemvLaunch* launch = nullptr;       // The part of a fusion that this stands for.

  struct Group {
    uint32_t index = 0;  // Among the caller's.
    uint32_t m = 0;
    uint32_t n = 0;
  };
  std::vector<Group> groups;  // Those that are not empty.
  uint32_t group_index = 0;   // Of a member.
  // The bytes of the elements, gaps aside, over all batches and groups.
  uint64_t a_bytes = 0;
  uint64_t b_bytes = 0;
  uint64_t d_bytes = 0;

  [[nodiscard]] uint64_t batches() const;
  // The inner batches after which B starts again.
  [[nodiscard]] uint64_t b_period() const;
  [[nodiscard]] bool is_f64() const { return d.type == Type::f64; }
  [[nodiscard]] bool is_int8() const { return a.type == Type::i8; }
  // Integer sums are exact, so no level of determinism has to fix their order.
  [[nodiscard]] bool has_fixed_order_at(Determinism level) const {
    return determinism == level && !is_int8();
  }
  [[nodiscard]] bool has_fixed_order() const { return determinism != Determinism::run && !is_int8(); }
  // Whether B must be rounded to 8 bits, by the portable rule.
  [[nodiscard]] bool has_portable_activations() const {
    return determinism == Determinism::portable && is_quantized(a.type) && narrowing.int8;
  }
  [[nodiscard]] Type accumulator_type() const {
    return is_int8() ? Type::i32 : (is_f64() ? Type::f64 : Type::f32);
  }
  [[nodiscard]] uint32_t accumulator_bytes() const { return is_f64() ? 8 : 4; }
  [[nodiscard]] Gemm member(const Group& group, const Target& target) const;
  [[nodiscard]] uint64_t operand_bytes() const;
  // Over all batches and groups.
  [[nodiscard]] uint64_t tiles(uint32_t tile_m, uint32_t tile_n) const;

 private:
  std::span<const Problem> problems_;
  // The planner weighs thousands of kernels and splits, but they have only some tens of tile sizes.
  mutable std::map<std::array<uint32_t, 2>, uint64_t> tiles_of_groups_;
};

// What a GEMM asks of its operands, packed ones included.
OperandNeeds needs_of(const Problem& problem, const Target& target, uint64_t workspace_bytes);

}  // namespace anygemm::host
