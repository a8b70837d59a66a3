// Turns one block of rows of an f32 operand into pairs. The includer defines SIDE(name).

const uint SIDE(ROWS) = TILE_M, SIDE(ARENA_ROWS) = TILE_M, SIDE(ARENA_START) = 0u;
const uint SIDE(RUN_LENGTH) = UNIT_RUN_LENGTH;
#include "gemm/load/arena_fragments.glsl"
#include "gemm/load/packed_order.glsl"
#include "gemm/load/shared_reader.glsl"
#include "gemm/store/packed_fragment.glsl"

#include "gemm/load/run_slots.glsl"

void SIDE(find_tops)(Source plain) {
  uint own[SIDE(SLOTS)];
  UNROLLED(slot, SIDE(SLOTS)) own[slot] = 0u;
  SIDE(start_reading)(plain);
  [[dont_unroll]] for (uint first = 0u; first < args.depth; first += TILE_K) {
    SIDE(read_ragged)();
    UNROLLED(i, SIDE(RUNS))
      UNROLLED(e, SIDE(RUN_LENGTH)) {
        own[SIDE(slot)(i, e)] = max(own[SIDE(slot)(i, e)], SIDE(runs)[i].word[e] & 0x7fffffffu);
      }
  }
  UNROLLED(slot, SIDE(SLOTS)) atomicMax(tops[SIDE(slot_row)(slot)], own[slot]);
}

// Zeros fill the unit of depth that follows the last, as in any packed operand.
void SIDE(store_step)(Source plain, Matrix packed, uint first_k) {
  const uint ROW_PLANES = 2u * TILE_M / SIDE(UNIT), FRAGMENTS = ROW_PLANES * (TILE_K / UNIT_K);
  UNROLLED(i, DIVIDE_UP(FRAGMENTS, THREADS / LANES)) {
    uint index = i * (THREADS / LANES) + gl_SubgroupID, plane = index % 2u, row = index % ROW_PLANES / 2u;
    uvec2 unit = uvec2(plain.first_row / SIDE(UNIT) + row, first_k / UNIT_K + index / ROW_PLANES);
    if (index >= FRAGMENTS || unit.x * SIDE(UNIT) >= plain.rows || unit.y > DIVIDE_UP(args.depth, UNIT_K))
      continue;
    SIDE(store_fragment)
    (advance(advance(packed.address, unit.y, packed.pitch), 2u * unit.x + plane, SIDE(FRAGMENT_BYTES)),
     SIDE(staged_fragment)(plane, row, index / ROW_PLANES));
  }
}

void SIDE(split_rows)(Source plain, Matrix packed) {
  float scales[SIDE(SLOTS)];
  uint counts[SIDE(SLOTS)];
  UNROLLED(slot, SIDE(SLOTS)) {
    scales[slot] = power_of_two(-scale_exponent(SIDE(slot_row)(slot)));
    counts[slot] = 0u;
  }
  SIDE(start_reading)(plain);
  [[dont_unroll]] for (uint first = 0u; first <= DIVIDE_UP(args.depth, UNIT_K) * UNIT_K; first += TILE_K) {
    SIDE(read_ragged)();
    barrier();
    UNROLLED(i, SIDE(RUNS)) {
      uvec4 high, low;
      UNROLLED(word, 4u) {
        vec2 values;
        UNROLLED(side, 2u) {
          uint e = 2u * word + side, slot = SIDE(slot)(i, e);
          values[side] = first < args.depth ? uintBitsToFloat(SIDE(runs)[i].word[e]) * scales[slot] : 0.0;
          if (abs(values[side]) >= LEAST_LARGE) ++counts[slot];
        }
        uvec2 words = split(values);
        high[word] = words.x;
        low[word] = words.y;
      }
      uint at = SIDE(place)(i).x * SIDE(PITCH) + SIDE(place)(i).y;
      arena[SIDE(copy_start)(0u) + at] = high;
      arena[SIDE(copy_start)(1u) + at] = low;
    }
    barrier();
    SIDE(store_step)(plain, packed, first);
  }
  UNROLLED(slot, SIDE(SLOTS)) atomicAdd(large_counts[SIDE(slot_row)(slot)], counts[slot]);
}

void SIDE(split_block)(PackSide side, uint index) {
  PackWork work = locate_pack_work(side, index, 1u, true);
  Matrix fragments = pair_fragments(uvec2(0u), side.rows, SIDE(UNIT));
  uvec2 matrix_bytes =
      wide_sum(fragments.address, wide_product(DIVIDE_UP(args.depth, UNIT_K) + 1u, fragments.pitch));
  Address matrix = advance(side.packed, work.batch, matrix_bytes);
  SIDE(find_tops)(work.plain);
  barrier();
  SIDE(split_rows)(work.plain, Matrix(wide_sum(matrix, fragments.address), fragments.pitch));
  barrier();
  write_record(pair_record(matrix, work.plain.first_row / TILE_M),
               min(side.rows - work.plain.first_row, TILE_M));
}
