#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "host/cpu/reference/check.h"
#include "host/cpu/reference/fill.h"
#include "host/ops/gemm/problem.h"

// Test cases: small GEMMs whose operands lie between poisoned guards, so that a stray read or write shows.
namespace anygemm::host::cases {

// The operands that a Case holds, in the order of CaseOptions::offset_elements. An Operand's number is not
// its place here.
inline constexpr std::array kCaseOperands{Operand::a,       Operand::b,        Operand::c,
                                          Operand::d,       Operand::bias,     Operand::a_scales,
                                          Operand::a_zeros, Operand::b_scales, Operand::ids};

struct CaseOptions {
  uint64_t seed = 1;
  Data data = Data::random;
  bool d_is_c = false;  // The case's problem then describes C as it does D.
  // How far each operand starts past a multiple of Case::kGuardBytes, in units of alignment_of(its type).
  std::array<uint64_t, kCaseOperands.size()> offset_elements{};
  bool stray_ids = false;  // Some ids are out of range, and some repeat within a token.
};

struct Verdict {
  bool passed = false;
  std::string message;  // The case, and what was found.
  CheckResult check;
};

// A problem's operands in host memory, each inside a larger vector of bytes. Every byte that is not part of
// an element that the GEMM may read belongs to a NaN: the guards on both sides, padding, gaps between
// batches, D, C when beta is zero, and A and B when alpha is. To an integer type that poison is -1.
//
//   const Case test_case(problem, {.seed = 7, .data = Data::exact});
//   // Upload bytes(operand) whole; the operand starts offset(operand) into it. Run. Download D's whole.
//   const Verdict verdict = test_case.verdict(downloaded);
class Case {
 public:
  static constexpr uint64_t kGuardBytes = 256;

  explicit Case(const Problem& problem, const CaseOptions& options = {});

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const CaseOptions& options() const { return options_; }

  // Never empty. With d_is_c, C's equal D's.
  [[nodiscard]] const std::vector<std::byte>& bytes(Operand operand) const;
  [[nodiscard]] uint64_t offset(Operand operand) const;

  // The operands, given the address of a copy of each one's bytes. A span is no longer than the GEMM
  // needs. With d_is_c, C is given D's address and its own is not asked for; nor is that of a side array
  // that the problem lacks.
  [[nodiscard]] Operands operands_at(const std::function<uint64_t(Operand)>& address_of) const;
  // The case's own inputs, and the output in `d_bytes`, which starts as a copy of bytes(Operand::d).
  [[nodiscard]] Operands host_operands(std::span<std::byte> d_bytes) const;

  // Replaces the values of op(A) unless it is quantized, op(B) or C in every batch, or of the bias or a
  // side array, each as one row.
  void fill(Operand operand, const std::function<double(uint64_t row, uint64_t column)>& value_at);
  void set_ids(const std::function<int32_t(uint64_t inner, uint64_t outer)>& id_at);
  // One element of the result.
  [[nodiscard]] double result(std::span<const std::byte> d_bytes, uint64_t row, uint64_t column,
                              std::array<uint64_t, 2> batch = {}) const;

  // Passes if every element of D is right and no other byte has changed.
  [[nodiscard]] Verdict verdict(std::span<const std::byte> d_bytes) const;
  [[nodiscard]] std::string description() const;

 private:
  void build(Operand operand);

  Problem problem_;
  CaseOptions options_;
  std::array<std::vector<std::byte>, kCaseOperands.size()> bytes_;
};

std::string describe(const Problem& problem);

struct ProblemLimits {
  uint64_t max_dimension = 200;
  uint64_t max_multiplications = uint64_t{1} << 20;  // Over all batches.
  bool f64 = false;                                  // Whether some problems are f64.
  // With `quantized` every A is, and with `int8` every GEMM is i8 by i8; with both, it is one or the
  // other. A quantized k is whole blocks, so it may pass the limits above by one block.
  bool quantized = false;
  bool int8 = false;
  bool routed = false;  // Every problem is.
};

// A valid problem: any shape (zero included), layout, transpose, leading dimension, batch arrangement,
// pairing of types, narrowing and epilogue.
Problem random_problem(uint64_t seed, const ProblemLimits& limits = {});

// Random or exact data, odd offsets, and sometimes D in C's place or stray ids.
CaseOptions random_case_options(uint64_t seed);

}  // namespace anygemm::host::cases
