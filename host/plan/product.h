#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "host/plan/packed_form.h"
#include "host/plan/problem.h"
#include "host/plan/storage.h"
#include "host/plan/target.h"
#include "host/plan/validate.h"

namespace anygemm::host {

// A problem as the kernels see it: D[m, n] = sum over k of A[m, k] * B[n, k]. Where it may be, a problem that
// is wider than it is tall is transposed, so that one set of tiles serves both.
struct Product {
  Product(const Problem& problem, const Target& target, bool is_in_group = false);
  // A grouped product. It has the largest of each side, and what the groups have in common.
  Product(std::span<const Problem> problems, const Target& target);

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
  // Group scales and zero points; or the scales of an i8 product's rows and columns.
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
  bool keeps_long_table = false;  // From PlanOptions.

  std::vector<Product> groups;  // Those that are not empty.
  uint32_t group_index = 0;     // Among the caller's.

  [[nodiscard]] uint64_t batches() const;
  // The inner batches after which B starts again.
  [[nodiscard]] uint64_t b_period() const;
  [[nodiscard]] bool is_f64() const { return d.type == Type::f64; }
  [[nodiscard]] bool is_int8() const { return a.type == Type::i8; }
  // Integer sums are exact, so no level of determinism has to fix their order.
  [[nodiscard]] bool has_sums_at(Determinism level) const { return determinism == level && !is_int8(); }
  // Whether B must be rounded to 8 bits, by the portable rule.
  [[nodiscard]] bool has_portable_records() const {
    return determinism == Determinism::portable && is_quantized(a.type) && narrowing.int8;
  }
  [[nodiscard]] uint32_t sum_bytes() const { return is_f64() ? 8 : 4; }
  // The product itself, or its groups.
  [[nodiscard]] std::span<const Product> members() const;
  // The bytes of the elements of A, B and D, gaps aside.
  [[nodiscard]] uint64_t operand_bytes() const;
};

// What a product asks of its operands, packed ones included.
OperandNeeds needs_of(const Problem& problem, const Target& target, uint64_t workspace_bytes);

}  // namespace anygemm::host
