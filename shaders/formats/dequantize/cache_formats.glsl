// The formats of a KV cache, all in one module, because keys and values may differ. Each is its file of
// formats/, included under names of its own. A piece is 4, 8 or 16 consecutive elements of a row.
#include "common/span.glsl"
#include "formats/dequantize/fields.glsl"

// As Type in host/core/element_type.h.
const uint TYPE_Q4_0 = 6u, TYPE_Q5_0 = 7u, TYPE_Q8_0 = 8u, TYPE_IQ4_NL = 12u, TYPE_Q4_1 = 17u,
           TYPE_Q5_1 = 18u;
#define IS_QUANTIZED(type) ((type) >= TYPE_Q4_0)

// As it was loaded. It is small, because NVIDIA's compiler keeps an array of larger structs in memory.
struct Piece {
  // Elements that are not quantized fill these in order. Codes take five words, and their high bits two more.
  uvec4 words[2];
  uint header;
  uint block;  // Its offset from an aligned word.
  uint first;  // In its block.
};

// An element is scale * ((byte ^ flip) - zero) + offset.
struct DecodedPiece {
  uvec4 bytes;
  uint flip, zero;
  float scale, offset;
};

// An indexed array in registers would become a chain of sixteen selects.
shared uint code_bytes[16];

// Of two words, the one that starts at this offset, which is even.
uint word_at(uint offset, uint low, uint high) {
  return (offset & 2u) != 0u ? (low >> 16) | (high << 16) : low;
}

vec4 dequantize_quad(DecodedPiece piece, uint quad, bool has_offset) {
  uvec4 bytes = (uvec4(piece.bytes[quad]) >> uvec4(0u, 8u, 16u, 24u)) & 0xffu;
#ifdef PORTABLE
  vec4 factors = vec4(piece.scale, piece.offset, 0.0, 0.0);
  vec4 elements = times(vec4(ivec4(bytes ^ piece.flip) - int(piece.zero)), piece.scale);
  if (has_offset) elements = plus(elements, piece.offset);
  return all(lessThan(magnitudes_of(factors), INFINITY_BITS)) ? canonical(elements)
                                                              : uintBitsToFloat(NAN_BITS);
#else
  // A byte is the low bits of the float 2^23 + byte. The product is exact, so fusing changes no bit.
  precise vec4 values = uintBitsToFloat(bytes ^ (0x4b000000u | piece.flip)) - float(0x800000u + piece.zero);
  return has_offset ? fma(values, vec4(piece.scale), vec4(piece.offset)) : values * piece.scale;
#endif
}

#define SUB_BLOCKS_PER_BLOCK NAMED(sub_blocks_per_block)
#define BLOCK_BYTES NAMED(block_bytes)
#define HEADER_OFFSET NAMED(header_offset)
#define HEADER_BYTES NAMED(header_bytes)
#define LOW_BITS NAMED(low_bits)
#define HIGH_BITS NAMED(high_bits)
#define CODE_FLIP NAMED(code_flip)
#define CODE_ZERO NAMED(code_zero)
#define SCALE_LENGTH NAMED(scale_length)
#define HAS_OFFSET NAMED(has_offset)
#define scale_and_offset NAMED(header_scale)

#define NAMED(name) q4_0_##name
#include "formats/q4_0.glsl"
#include "formats/dequantize/piece.glsl"
#define NAMED(name) q4_1_##name
#include "formats/q4_1.glsl"
#include "formats/dequantize/piece.glsl"
#define NAMED(name) q5_0_##name
#include "formats/q5_0.glsl"
#include "formats/dequantize/piece.glsl"
#define NAMED(name) q5_1_##name
#include "formats/q5_1.glsl"
#include "formats/dequantize/piece.glsl"
#define NAMED(name) q8_0_##name
#include "formats/q8_0.glsl"
#include "formats/dequantize/piece.glsl"
#define NAMED(name) iq4_nl_##name
#include "formats/iq4_nl.glsl"
#include "formats/dequantize/piece.glsl"

#undef SUB_BLOCKS_PER_BLOCK
#undef BLOCK_BYTES
#undef HEADER_OFFSET
#undef HEADER_BYTES
#undef LOW_BITS
#undef HIGH_BITS
#undef CODE_FLIP
#undef CODE_ZERO
#undef SCALE_LENGTH
#undef HAS_OFFSET
#undef scale_and_offset

// Calls a format's function. A macro, so that `type` stays a constant and the other formats are pruned.
#define IN_FORMAT(type, result, function, arguments)           \
  if ((type) == TYPE_Q4_0) result = q4_0_##function arguments; \
  if ((type) == TYPE_Q4_1) result = q4_1_##function arguments; \
  if ((type) == TYPE_Q5_0) result = q5_0_##function arguments; \
  if ((type) == TYPE_Q5_1) result = q5_1_##function arguments; \
  if ((type) == TYPE_Q8_0) result = q8_0_##function arguments; \
  if ((type) == TYPE_IQ4_NL) result = iq4_nl_##function arguments
#define FORMAT_HAS_OFFSET(type) \
  ((type) == TYPE_Q4_1 ? q4_1_has_offset : (type) == TYPE_Q5_1 ? q5_1_has_offset : false)
