// The table of element types and quantized weight formats. A type's properties are columns of its row.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace anygemm::host {

// The numbers are those of the C API, so a new type goes last. shaders/common/types.glsl repeats those up to
// i32.
enum class Type : uint32_t {
  f32 = 0,
  f16 = 1,
  bf16 = 2,
  f64 = 3,
  i8 = 4,
  i32 = 5,
  q4_0 = 6,
  q5_0 = 7,
  q8_0 = 8,
  q4_k = 9,
  q5_k = 10,
  q6_k = 11,
  iq4_nl = 12,
  iq4_xs = 13,
  mxfp4 = 14,
  w4 = 15,
  w8 = 16,
  q4_1 = 17,
  q5_1 = 18,
  q2_k = 19,
  q3_k = 20,
  iq1_s = 21,
  iq1_m = 22,
  iq2_xxs = 23,
  iq2_xs = 24,
  iq2_s = 25,
  iq3_xxs = 26,
  iq3_s = 27,
  tq1_0 = 28,
  tq2_0 = 29,
  q1_0 = 30,
  q2_0 = 31,
  nvfp4 = 32,
  fp8_e4m3 = 33,
  fp8_e5m2 = 34,
};

// How a code is dequantized to a weight. shaders/formats has the decoders.
enum class Decoding {
  none,             // Not quantized.
  scaled,           // scale * (code - zero)
  offset,           // scale * code + offset
  table,            // scale * table[code]
  groupwise,        // scale * (code - zero point), both from arrays of their own
  codebook,         // scale * codebook[index][i], perhaps with a sign
  offset_codebook,  // scale * codebook[index][i] + offset
  base_three,       // scale * (digit - 1), where a byte holds five digits
  small_float,      // scale * code, where the code is a float and the scale is from an array of its own
};

// A sub-block is this many consecutive weights. Every format is dequantized one sub-block at a time.
inline constexpr uint32_t kSubBlockLength = 32;

inline constexpr int32_t kNotInGgml = -1;

struct TypeInfo {
  Type type;
  std::string_view name;  // A quantized format's shader has the same name.
  int32_t ggml_number;    // Its ggml_type, which GGUF files hold and so never changes.
  uint32_t bytes;         // The size of a block. A type that is not quantized has blocks of one element.
  uint32_t length = 1;    // The elements of a block.
  Decoding decoding = Decoding::none;
  uint32_t octet_bits = 0;    // What the codes of 8 weights take, with their signs.
  uint32_t scale_length = 0;  // The weights that share a scale.
  uint32_t table_bytes = 0;   // The shared memory of a kernel's table or codebook.
  // These two are zero unless it is a float type.
  int precision = 0;  // Bits of the significand, the implicit one included.
  int max_exponent = 0;
};

inline constexpr std::array kTypes{
    TypeInfo{
        .type = Type::f32, .name = "f32", .ggml_number = 0, .bytes = 4, .precision = 24, .max_exponent = 127},
    TypeInfo{
        .type = Type::f16, .name = "f16", .ggml_number = 1, .bytes = 2, .precision = 11, .max_exponent = 15},
    TypeInfo{.type = Type::bf16,
             .name = "bf16",
             .ggml_number = 30,
             .bytes = 2,
             .precision = 8,
             .max_exponent = 127},
    TypeInfo{.type = Type::f64,
             .name = "f64",
             .ggml_number = 28,
             .bytes = 8,
             .precision = 53,
             .max_exponent = 1023},
    TypeInfo{Type::i8, "i8", 24, 1},
    TypeInfo{Type::i32, "i32", 26, 4},
    TypeInfo{Type::q4_0, "q4_0", 2, 18, 32, Decoding::scaled, 32, 32},
    TypeInfo{Type::q5_0, "q5_0", 6, 22, 32, Decoding::scaled, 40, 32},
    TypeInfo{Type::q8_0, "q8_0", 8, 34, 32, Decoding::scaled, 64, 32},
    TypeInfo{Type::q4_k, "q4_k", 12, 144, 256, Decoding::offset, 32, 32},
    TypeInfo{Type::q5_k, "q5_k", 13, 176, 256, Decoding::offset, 40, 32},
    TypeInfo{Type::q6_k, "q6_k", 14, 210, 256, Decoding::scaled, 48, 16},
    TypeInfo{Type::iq4_nl, "iq4_nl", 20, 18, 32, Decoding::table, 32, 32, 64},
    TypeInfo{Type::iq4_xs, "iq4_xs", 23, 136, 256, Decoding::table, 32, 32, 64},
    TypeInfo{Type::mxfp4, "mxfp4", 39, 17, 32, Decoding::table, 32, 32, 64},
    TypeInfo{Type::w4, "w4", kNotInGgml, 16, 32, Decoding::groupwise, 32, 32},
    TypeInfo{Type::w8, "w8", kNotInGgml, 32, 32, Decoding::groupwise, 64, 32},
    TypeInfo{Type::q4_1, "q4_1", 3, 20, 32, Decoding::offset, 32, 32},
    TypeInfo{Type::q5_1, "q5_1", 7, 24, 32, Decoding::offset, 40, 32},
    TypeInfo{Type::q2_k, "q2_k", 10, 84, 256, Decoding::offset, 16, 16},
    TypeInfo{Type::q3_k, "q3_k", 11, 110, 256, Decoding::scaled, 24, 16},
    TypeInfo{Type::iq1_s, "iq1_s", 19, 50, 256, Decoding::offset_codebook, 11, 32, 8192},
    TypeInfo{Type::iq1_m, "iq1_m", 29, 56, 256, Decoding::codebook, 12, 16, 8192},
    TypeInfo{Type::iq2_xxs, "iq2_xxs", 16, 66, 256, Decoding::codebook, 15, 32, 2048},
    TypeInfo{Type::iq2_xs, "iq2_xs", 17, 74, 256, Decoding::codebook, 16, 16, 4096},
    TypeInfo{Type::iq2_s, "iq2_s", 22, 82, 256, Decoding::codebook, 18, 16, 8192},
    TypeInfo{Type::iq3_xxs, "iq3_xxs", 18, 98, 256, Decoding::codebook, 23, 32, 1024},
    TypeInfo{Type::iq3_s, "iq3_s", 21, 110, 256, Decoding::codebook, 26, 32, 2048},
    TypeInfo{Type::tq1_0, "tq1_0", 34, 54, 256, Decoding::base_three, 13, 32},
    TypeInfo{Type::tq2_0, "tq2_0", 35, 66, 256, Decoding::scaled, 16, 32},
    TypeInfo{Type::q1_0, "q1_0", 41, 18, 128, Decoding::scaled, 8, 32},
    TypeInfo{Type::q2_0, "q2_0", 42, 18, 64, Decoding::scaled, 16, 32},
    TypeInfo{Type::nvfp4, "nvfp4", 40, 36, 64, Decoding::table, 32, 16, 64},
    TypeInfo{Type::fp8_e4m3, "fp8_e4m3", kNotInGgml, 32, 32, Decoding::small_float, 64, 32},
    TypeInfo{Type::fp8_e5m2, "fp8_e5m2", kNotInGgml, 32, 32, Decoding::small_float, 64, 32},
};

constexpr const TypeInfo& info(Type type) { return kTypes.at(static_cast<size_t>(type)); }
static_assert(std::ranges::all_of(kTypes, [](const TypeInfo& row) { return &info(row.type) == &row; }),
              "a type's row must be at its number");

constexpr bool is_quantized(Type type) { return info(type).decoding != Decoding::none; }
constexpr bool is_fp8(Type type) { return info(type).decoding == Decoding::small_float; }
// Its scales lie in an array of their own.
constexpr bool is_groupwise(Type type) { return info(type).decoding == Decoding::groupwise || is_fp8(type); }
constexpr bool has_codebook(Type type) {
  return info(type).decoding == Decoding::codebook || info(type).decoding == Decoding::offset_codebook;
}
// Its codes have low bits and high bits, which lie apart.
constexpr bool has_high_bits(Type type) {
  const bool is_bit_field =
      info(type).decoding == Decoding::scaled || info(type).decoding == Decoding::offset;
  return is_bit_field && !std::has_single_bit(info(type).octet_bits);
}
constexpr bool is_float(Type type) { return info(type).precision != 0; }

// For a type that is not quantized.
constexpr uint32_t element_bytes(Type type) { return info(type).bytes; }
// For any type; `elements` is whole blocks.
constexpr uint64_t bytes_of(Type type, uint64_t elements) {
  return elements / info(type).length * info(type).bytes;
}
// The alignment of an operand's address: the largest power of two, up to 16, that divides a block's size.
constexpr uint32_t alignment_of(Type type) {
  return std::min(info(type).bytes & (0U - info(type).bytes), 16U);
}

constexpr std::optional<Type> type_named(std::string_view name) {
  for (const TypeInfo& row : kTypes) {
    if (row.name == name) return row.type;
  }
  return std::nullopt;
}

}  // namespace anygemm::host
