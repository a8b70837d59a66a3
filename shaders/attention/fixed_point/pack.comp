#version 460
// Rounds a round's keys and values once for all the tiles of matrix.comp. An item is a block, and the packed
// cache starts at `result`.
#extension GL_GOOGLE_include_directive : require
#include "attention/fixed_point/prelude.glsl"

#include "attention/fixed_point/packed.glsl"

const uint SEGMENTS = GREATER(THREADS / STEP, 1u), IN_FLIGHT = 4u;
shared uint amaxes[2u * STEP];

uint first_key;

// Zeros lie past the end of a row. Keys past the last repeat that one.
#define READ(side, pieces, cell, start, length)                                                              \
  if (is_aligned) {                                                                                          \
    UNROLLED(i, IN_FLIGHT) pieces[i] = side##_prefetch_piece(side##_source, first_key, cell, start, length); \
  } else {                                                                                                   \
    [[dont_unroll]] for (uint i = 0u; i < IN_FLIGHT; ++i) {                                                  \
      Piece piece = side##_read_checked_piece(side##_rows(), first_key + (cell), start, length);             \
      UNROLLED(j, IN_FLIGHT)                                                                                 \
        if (i == j) pieces[j] = piece;                                                                       \
    }                                                                                                        \
  }

#define FIND_AMAXES(side, index)                                                                       \
  [[dont_unroll]] for (uint place = THREAD; place < STEP * SEGMENTS; place += THREADS) {               \
    uint amax = 0u;                                                                                    \
    [[dont_unroll]] for (uint octet = place % SEGMENTS; octet < side##_ROW_OCTETS;                     \
                         octet += IN_FLIGHT * SEGMENTS) {                                              \
      Piece pieces[IN_FLIGHT];                                                                         \
      READ(side, pieces, place / SEGMENTS, 8u * min(octet + i * SEGMENTS, side##_ROW_OCTETS - 1u), 8u) \
      UNROLLED(i, IN_FLIGHT) amax = max(amax, side##_amax_of(pieces[i]));                              \
    }                                                                                                  \
    atomicMax(amaxes[2u * (place / SEGMENTS) + index], amax);                                          \
  }

// An invocation takes the same octet of four keys.
void pack_keys(Address block) {
  const uint OCTETS = KEY_FRAGMENTS * MMA_K / 8u, FRAGMENT_OCTETS = MMA_K / 8u;
  [[dont_unroll]] for (uint place = THREAD; place < STEP / 4u * OCTETS; place += THREADS) {
    uint octet = place % OCTETS, first = place / OCTETS * 4u;
    Piece pieces[IN_FLIGHT];
    READ(KEY, pieces, first + i, 8u * min(octet, KEY_ROW_OCTETS - 1u), 8u)
    UNROLLED(i, 4u) {
      uint cell = first + i, field = field_of(amaxes[2u * cell], LEAST_FIELD);
      uvec2 early = digits_of(KEY_integers_of(pieces[i], 8u, 0u, field));
      uvec2 late = digits_of(KEY_integers_of(pieces[i], 8u, 1u, field));
      uint at = (cell / MMA_M * KEY_FRAGMENTS + octet / FRAGMENT_OCTETS) * FRAGMENT_BYTES / 4u +
                cell % MMA_M * FRAGMENT_OCTETS + octet % FRAGMENT_OCTETS;
      UNROLLED(byte, 2u)
        Words2(block).at[at + byte * FRAGMENT_BYTES / 8u] =
            octet < KEY_ROW_OCTETS ? uvec2(early[byte], late[byte]) : uvec2(0u);
    }
  }
}

// An invocation transposes four columns of four keys.
void pack_values(Address block) {
  const uint QUADS = COLUMN_FRAGMENTS * MMA_M / 4u, KEY_QUADS = MMA_K / 4u;
  [[dont_unroll]] for (uint place = THREAD; place < STEP / 4u * QUADS; place += THREADS) {
    uint quad = place / KEY_QUADS % QUADS, fragment = place / (KEY_QUADS * QUADS);
    uint first = fragment * MMA_K + place % KEY_QUADS * 4u;
    Piece pieces[IN_FLIGHT];
    READ(VALUE, pieces, first + i, 4u * min(quad, VALUE_QUADS - 1u), 4u)
    ivec4 rows[4];
    UNROLLED(i, 4u)
      rows[i] =
          VALUE_integers_of(pieces[i], 4u, 0u, field_of(amaxes[2u * (first + i) + 1u], LEAST_VALUE_FIELD));
    UNROLLED(e, 4u) {
      uint column = 4u * quad + e;
      uvec2 digits = digits_of(ivec4(rows[0][e], rows[1][e], rows[2][e], rows[3][e]));
      uint at = (VALUES_START + (column / MMA_M * (STEP / MMA_K) + fragment) * 2u * FRAGMENT_BYTES) / 4u +
                column % MMA_M * KEY_QUADS + place % KEY_QUADS;
      UNROLLED(byte, 2u) Words(block).at[at + byte * FRAGMENT_BYTES / 4u] = digits[byte];
    }
  }
}

void main() {
  if (KEY_TYPE == TYPE_IQ4_NL || VALUE_TYPE == TYPE_IQ4_NL) iq4_nl_prepare();
  for (uint item = first_item() + gl_WorkGroupID.x; item < end_item(); item += gl_NumWorkGroups.x) {
    tile.batch = item;
    tile.key_head = take_digit(tile.batch, key_heads());
    first_key = take_digit(tile.batch, DIVIDE_UP(args.key_count, STEP)) * STEP;
    locate_cache();
    for (uint i = THREAD; i < 2u * STEP; i += THREADS) amaxes[i] = 0u;
    barrier();
    FIND_AMAXES(KEY, 0u)
    FIND_AMAXES(VALUE, 1u)
    barrier();
    Address block = block_address(args.result, first_key / STEP);
    pack_keys(block);
    pack_values(block);
    for (uint cell = THREAD; cell < STEP; cell += THREADS) {
      uvec2 terms = key_terms_of(uvec2(amaxes[2u * cell], amaxes[2u * cell + 1u]));
      UNROLLED(i, 2u) Words(block).at[TERMS_START / 4u + i * STEP + cell] = terms[i];
    }
    barrier();
  }
  leave_mark(args.marks);
}
