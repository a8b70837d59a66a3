#pragma once

#include <array>
#include <cstdint>

#include "host/core/element_type.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/operands.h"

// Attention as its caller describes it. backend/include/anygemm_attention.h has the formulas.
namespace anygemm::host {

// How a tensor of [batch][head][row][element] lies in memory. A row is a query or a key, and the mask's
// elements are keys. Strides count elements, and are whole blocks of a quantized type.
struct TensorDesc {
  Type type = Type::f32;
  uint64_t element_stride = 1;
  uint64_t row_stride = 0;
  uint64_t head_stride = 0;
  uint64_t batch_stride = 0;
};

inline constexpr uint64_t kMaxAttentionLength = uint64_t{1}
                                                << 28U;  // Of batches, queries, keys and positions.
inline constexpr uint64_t kMaxHeads = 65535;
inline constexpr uint64_t kMaxHeadDim = 1024;

// The queries are Operand::a, the keys Operand::b, the values Operand::c and the output Operand::d.
struct Attention {
  uint64_t batches = 1;
  uint64_t queries = 0;
  uint64_t keys = 0;
  uint64_t heads = 1;
  uint64_t key_heads = 1;  // Head h reads key head h / (heads / key_heads).
  uint64_t key_dim = 0;
  uint64_t value_dim = 0;
  TensorDesc q;
  TensorDesc k;
  TensorDesc v;
  TensorDesc output;
  TensorDesc mask;  // Of Operand::mask, which is added to the scores.
  bool has_mask = false;
  // Head h and batch b take the mask's head h % mask_heads and batch b % mask_batches.
  uint64_t mask_heads = 1;
  uint64_t mask_batches = 1;
  bool has_sinks = false;  // Operand::sinks has an f32 score for each head, whose value is zero.
  // Query i is at position first_position + i, and key j at j.
  int64_t first_position = 0;
  bool is_causal = false;  // A query sees no later key.
  uint64_t window = 0;     // If not zero, it sees only keys that are less than this far away.
  double scale = 1;
  double soft_cap = 0;  // If not zero, a scaled dot product x becomes soft_cap * tanh(x / soft_cap).
  // ALiBi, if positive: a head's slope multiplies the mask or, without a mask, minus the distance.
  double max_bias = 0;
  Narrowing narrowing;  // f16 and bf16 let the queries, the weights and a quantized cache be rounded.
  Determinism determinism = Determinism::run;

  [[nodiscard]] uint64_t group() const { return heads / key_heads; }
  [[nodiscard]] bool is_empty() const { return batches == 0 || queries == 0; }
};

inline constexpr std::array kAttentionTensors{Operand::a, Operand::b, Operand::c, Operand::d, Operand::mask};
inline constexpr std::array kCacheTypes{Type::f32,  Type::f16,  Type::bf16, Type::q4_0,  Type::q4_1,
                                        Type::q5_0, Type::q5_1, Type::q8_0, Type::iq4_nl};

// The extents of one of kAttentionTensors.
struct TensorShape {
  uint64_t elements = 0;
  uint64_t rows = 0;
  uint64_t heads = 0;
  uint64_t batches = 0;
};

const TensorDesc& tensor_of(const Attention& attention, Operand operand);
TensorShape shape_of(const Attention& attention, Operand operand);

// Gives the queries, the keys, the values and the output the order [batch][row][head][element], and the mask
// [batch][head][query][key], all without gaps.
Attention with_dense_strides(Attention attention);

// From an operand's first byte to just past its last. Zero if it is not read or written.
uint64_t extent_bytes(const Attention& attention, Operand operand);

// Two for each multiply-add of a query and a key that is within its reach. The mask is not counted.
double flops_of(const Attention& attention);

// Throws an Error that names the field at fault.
void validate(const Attention& attention);
OperandNeeds operand_needs(const Attention& attention);

}  // namespace anygemm::host
