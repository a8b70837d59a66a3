#version 460
// Standardises or sums rows that are too long for one workgroup. An item is a piece of a row: one dispatch
// measures the pieces, and the next combines their moments. All is contiguous.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/long_rows.h"
#include "parts/team.glsl"

// Elements that an invocation loads before it waits for any.
const uint IN_FLIGHT = 8u;

float piece_sum(Address piece, uint count, float origin, bool is_squared) {
  float sum = 0.0;
  for (uint first = THREAD; first < count; first += IN_FLIGHT * THREADS) {
    UNROLLED(i, IN_FLIGHT) {
      float x = load_float(piece, min(first + i * THREADS, count - 1u)) - origin;
      sum += first + i * THREADS < count ? (is_squared ? x * x : x) : 0.0;
    }
  }
  return team_sum(sum);
}

uint length_of_piece(uint piece, uint row_end) { return min(row_end - min(piece * PIECE, row_end), PIECE); }

void main() {
  uint pieces = DIVIDE_UP(row_length, PIECE);
  FOR_EACH_ITEM(item) {
    uvec3 at = row_coordinates(item, pieces, batch_rows);
    uint row_end = min(row_length, batch_length - at.y * row_length), count = length_of_piece(at.x, row_end);
    uint offset = 4u * (at.z * batch_length + at.y * row_length + at.x * PIECE);
    Address from = advance(source, offset), row_moments = advance(moments, 8u * (item - at.x));
    if (STAGE == MEASURE) {
      float sum = piece_sum(from, count, 0.0, false);
      float squares = piece_sum(from, count, sum / float(max(count, 1u)), true);
      if (THREAD == 0u) Words2(row_moments).at[at.x] = floatBitsToUint(vec2(sum, squares));
      continue;
    }
    float sum = 0.0, squares = 0.0;
    for (uint piece = THREAD; piece < pieces; piece += THREADS) sum += load_float(row_moments, 2u * piece);
    sum = team_sum(sum);
    if (STAGE == TOTAL) {
      if (THREAD == 0u) store_float(target, 0u, sum);
      continue;
    }
    float mean = sum / float(row_end);
    for (uint piece = THREAD; piece < DIVIDE_UP(row_end, PIECE); piece += THREADS) {
      vec2 own = uintBitsToFloat(Words2(row_moments).at[piece]);
      float elements = float(length_of_piece(piece, row_end)), gap = own.x / elements - mean;
      squares += own.y + elements * gap * gap;
    }
    float scale = inversesqrt(team_sum(squares) / float(row_end) + epsilon);
    for (uint first = THREAD; first < count; first += IN_FLIGHT * THREADS) {
      float values[IN_FLIGHT];
      UNROLLED(i, IN_FLIGHT) values[i] = load_float(from, min(first + i * THREADS, count - 1u));
      UNROLLED(i, IN_FLIGHT) {
        uint index = first + i * THREADS;
        if (index < count) store_float(advance(target, offset), index, (values[i] - mean) * scale);
      }
    }
  }
  leave_mark(work.marks);
}
