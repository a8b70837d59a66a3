#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "host/cpu/reference/attention_data.h"
#include "host/ops/attention/kernel.h"
#include "host/tools/harness/resident_case.h"

// Test cases of attention: small problems whose operands lie between poisoned guards.
namespace anygemm::host::cases {

inline constexpr std::array kAttentionOperands{Operand::a, Operand::b,    Operand::c,
                                               Operand::d, Operand::mask, Operand::sinks};

struct AttentionCaseOptions {
  uint64_t seed = 1;
  bool is_misaligned = false;  // Each operand starts at the least alignment that its type allows.
  double rms_factor = 1;       // Times usual_rms_limit(), for data that are harder than the usual.
};

// As a Case is for a GEMM: every byte that belongs to no element is part of a NaN, and so is all of the
// output. The data are those of attention_data.h, with a striped mask. A row of keys or values depends only
// on the seed, its batch, its head and its number, and a query on its position, so cases of other sizes and
// strides share them.
class AttentionCase {
 public:
  explicit AttentionCase(const Attention& attention, const AttentionCaseOptions& options = {});

  [[nodiscard]] const Attention& attention() const { return attention_; }

  // Of one of kAttentionOperands, guards included. The operand starts offset(operand) into them.
  [[nodiscard]] const std::vector<std::byte>& bytes(Operand operand) const;
  [[nodiscard]] uint64_t offset(Operand operand) const;
  // The operands that are used, given the address of a copy of each one's bytes.
  [[nodiscard]] Operands operands_at(const std::function<uint64_t(Operand)>& address_of) const;

  // Replaces each element of an input, or each scale and offset of a quantized one's blocks. A sink is
  // element 0 of its head.
  using Change = std::function<double(const TensorRow& row, uint64_t element, double value)>;
  void change(Operand operand, const Change& change);

  // The elements of one row of a result, without gaps.
  [[nodiscard]] std::vector<std::byte> row_of(const Output& output, const TensorRow& row) const;
  // Passes if every element is within its bound, the relative RMS error is within its limit, and no other
  // byte has changed.
  [[nodiscard]] Verdict verdict(const Output& output) const;

 private:
  std::byte* first_of(Operand operand);
  void draw_rows(Operand operand);

  Attention attention_;
  AttentionCaseOptions options_;
  std::array<std::vector<std::byte>, kOperandCount> bytes_;
};

std::string describe(const Attention& attention);

// For changing the strides of each of kAttentionTensors.
std::array<std::pair<TensorDesc*, Operand>, 5> tensors_of(Attention& attention);

// Dense, with six heads over two key heads, f32 queries and output, an f16 mask, and the queries at the last
// positions. It allows narrowing.
Attention small_attention(uint64_t queries, uint64_t keys, Type cache = Type::f16, uint64_t key_dim = 64,
                          uint64_t value_dim = 32);

// The legal kernels of one family, from that with the fewest rows to that with the most.
std::vector<AttentionKernel> kernels_of_family(bool uses_matrix_units, const Attention& attention,
                                               const DeviceFacts& facts);
// One of those that is quick to compile, but has several rows or subgroups. The numbers of queries, keys and
// heads do not matter, so cases share its pipelines. There must be one.
AttentionKernel small_kernel(std::span<const AttentionKernel> kernels);

PlanOptions forcing(const AttentionKernel& kernel, uint32_t split = 1);

}  // namespace anygemm::host::cases
