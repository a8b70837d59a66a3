// The products of attention/scalar.comp, as dot products of pairs of f16 with f32 sums. The cache is f16 or
// quantized. As on matrix units, the queries, the weights and a quantized cache are rounded, and keep their
// range.
#include "common/dot2.glsl"

#include "attention/halves.glsl"

// A weight may reach 2^WEIGHT_LIMIT, and a reference moves so that the largest is about 2^WEIGHT_START.
const float WEIGHT_LIMIT = 15.9, WEIGHT_START = 12.0;
// Minus zero, which tells a hidden key from one whose weight has underflowed.
const uint HIDDEN_WEIGHT = 0x8000u;

shared f16vec2 weights[STEP / 2u * ROWS];
#define WEIGHTS_BESIDE(key, row) weights[(key) / 2u * ROWS + (row)]

// Each query is scaled by a power of two, so that its amax is from 2^14 to 2^15.
shared uint query_amax[ROWS];  // As bits.

// Biased. Both the factor and its inverse are normal numbers.
uint query_exponent(uint row) { return max(query_amax[row] >> 23, 15u); }

void begin_queries() {
  [[dont_unroll]] for (uint place = THREAD; place < ROWS * KEY_OCTETS; place += THREADS) {
    Octet loaded = load_query_octet(place);
    uvec4 sizes =
        max(floatBitsToUint(loaded.quad[0]) & 0x7fffffffu, floatBitsToUint(loaded.quad[1]) & 0x7fffffffu);
    atomicMax(query_amax[place / KEY_OCTETS], max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)));
  }
}

void end_queries() {
  [[dont_unroll]] for (uint place = THREAD; place < ROWS * KEY_OCTETS; place += THREADS) {
    Octet loaded = load_query_octet(place);
    float factor = uintBitsToFloat((268u - query_exponent(place / KEY_OCTETS)) << 23);
    uvec4 words;
    UNROLLED(i, 2u) {
      // In the order that dequantizing gives the keys.
      vec4 quad = factor * (KEY_IS_QUANTIZED ? loaded.quad[i].xzyw : loaded.quad[i]);
      words[2u * i] = packFloat2x16(f16vec2(quad.xy));
      words[2u * i + 1u] = packFloat2x16(f16vec2(quad.zw));
    }
    shared_quads[place] = words;
  }
  barrier();
}

float scale_of(uint row) { return args.scale * uintBitsToFloat((query_exponent(row) - 14u) << 23); }

void multiply_keys() {
  const bool HAS_OFFSET = FORMAT_HAS_OFFSET(KEY_TYPE);
  DecodedPiece decoded[OWN_OCTETS];
  // A segment with a piece that is too large for f16 is divided, and its dot products are multiplied.
  uint flags = 0u;
  if (KEY_IS_QUANTIZED) {
    UNROLLED(i, OWN_OCTETS) {
      decoded[i] = KEY_decode_piece(key_pieces[i], 8u);
      flags |= flags_of_scale(decoded[i], HAS_OFFSET);
    }
  }
  float dots[ROWS], divisor = (flags & IS_LARGE) != 0u ? LARGE_ROW_DIVISOR : 1.0;
  UNROLLED(row, ROWS) dots[row] = 0.0;
  UNROLLED(i, OWN_OCTETS) {
    if (KEY_OCTETS % SEGMENTS != 0u && OWN_OCTET(i) >= KEY_OCTETS) break;
    uvec4 key = key_pieces[i].words[0];
    if (KEY_IS_QUANTIZED) {
      vec2 scale = vec2(decoded[i].scale, decoded[i].offset) *
                   ((flags & IS_LARGE) != 0u ? 1.0 / LARGE_ROW_DIVISOR : 1.0);
      key = uvec4(dequantize_to_halves(decoded[i], 0u, scale, HAS_OFFSET),
                  dequantize_to_halves(decoded[i], 1u, scale, HAS_OFFSET));
    }
    UNROLLED(row, ROWS) {
      uvec4 query = shared_quads[row * KEY_OCTETS + OWN_OCTET(i)];
      UNROLLED(word, 4u) dots[row] = add_dot2(query[word], key[word], dots[row]);
    }
  }
  UNROLLED(row, ROWS)
    segment_dots[row * THREADS + THREAD] = KEY_IS_QUANTIZED ? dots[row] * divisor : dots[row];
}

// Returns the weight as the values will meet it.
float store_weight(uint key, uint row, float weight, bool hides) {
  float16_t rounded = float16_t(weight);
  WEIGHTS_BESIDE(key, row)
  [key % 2u] = unpackFloat2x16(hides ? HIDDEN_WEIGHT : packFloat2x16(f16vec2(rounded))).x;
  return float(rounded);
}

bool is_hidden(uint key, uint row) {
  return (packFloat2x16(WEIGHTS_BESIDE(key, row)) >> (key % 2u * 16u) & 0xffffu) == HIDDEN_WEIGHT;
}

// A quantized value that does not fit f16 is added in f32, and its piece cleared. That changes no bit of a
// row that does not see it.
void add_large_values() {
  const bool HAS_OFFSET = FORMAT_HAS_OFFSET(VALUE_TYPE);
  uint flags = 0u;
  UNROLLED(i, TEAM_KEYS * OWN_QUADS)
    flags |= flags_of_scale(VALUE_decode_piece(value_pieces[i], 4u), HAS_OFFSET);
  if ((flags & IS_LARGE) == 0u) return;
  UNROLLED(i, TEAM_KEYS * OWN_QUADS) {
    if (flags_of_scale(VALUE_decode_piece(value_pieces[i], 4u), HAS_OFFSET) != IS_LARGE) continue;
    vec4 value = VALUE_widen_piece(value_pieces[i], 4u).quad[0];
    UNROLLED(row, ROWS)
      sums[row * OWN_QUADS + i % OWN_QUADS] +=
          float(WEIGHTS_BESIDE(VALUE_CELL(i), row)[i / OWN_QUADS % 2u]) * value;
    value_pieces[i].header = 0u;
  }
}

uvec2 value_halves(uint i) {
  if (!VALUE_IS_QUANTIZED) return value_pieces[i].words[0].xy;
  DecodedPiece decoded = VALUE_decode_piece(value_pieces[i], 4u);
  return dequantize_to_halves(decoded, 0u, vec2(decoded.scale, decoded.offset),
                              FORMAT_HAS_OFFSET(VALUE_TYPE));
}

// A dot product takes one column of two neighbouring keys.
void add_values() {
  if (VALUE_IS_QUANTIZED) add_large_values();
  UNROLLED(pair, TEAM_KEYS / 2u)
    UNROLLED(quad, OWN_QUADS) {
      uint i = 2u * pair * OWN_QUADS + quad;
      uvec2 first = value_halves(i), second = value_halves(i + OWN_QUADS);
      uvec4 columns = uvec4(zip_halves(first.x, second.x), zip_halves(first.y, second.y));
      if (VALUE_IS_QUANTIZED) columns = columns.xzyw;
      UNROLLED(row, ROWS) {
        uint both = packFloat2x16(WEIGHTS_BESIDE(VALUE_CELL(i), row)), place = row * OWN_QUADS + quad;
        UNROLLED(e, 4u) sums[place][e] = add_dot2(both, columns[e], sums[place][e]);
      }
    }
}
