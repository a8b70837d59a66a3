// For split_f16.comp: scales and splits one block of rows of an f32 operand. The includer defines SIDE(name).

const uint SIDE(ROWS) = TILE_M, SIDE(SHARED_ROWS) = TILE_M, SIDE(SHARED_START) = 0u;
const uint SIDE(RUN_LENGTH) = MMA_RUN_LENGTH;
#include "gemm/load/shared_fragments.glsl"
#include "gemm/layouts/packed_fragments.glsl"
#include "gemm/load/workgroup_reader.glsl"
#include "passes/parts/store_fragment.glsl"

#include "gemm/load/row_slots.glsl"

void SIDE(find_amax)(Source plain) {
  uint own[SIDE(SLOTS)];
  UNROLLED(slot, SIDE(SLOTS)) own[slot] = 0u;
  SIDE(start_reading)(plain);
  [[dont_unroll]] for (uint first = 0u; first < args.k; first += TILE_K) {
    SIDE(load_checked)();
    UNROLLED(i, SIDE(RUNS))
      UNROLLED(e, SIDE(RUN_LENGTH)) {
        own[SIDE(slot)(i, e)] = max(own[SIDE(slot)(i, e)], SIDE(runs)[i].word[e] & 0x7fffffffu);
      }
  }
  UNROLLED(slot, SIDE(SLOTS)) atomicMax(amaxes[SIDE(slot_row)(slot)], own[slot]);
}

// Zeros fill one more fragment along K after the last, as in any packed operand.
void SIDE(store_step)(Source plain, Matrix packed, uint first_k) {
  const uint ROW_PLANES = 2u * TILE_M / SIDE(MMA_ROWS), COUNT = ROW_PLANES * (TILE_K / MMA_K);
  UNROLLED(i, DIVIDE_UP(COUNT, THREADS / LANES)) {
    uint index = i * (THREADS / LANES) + gl_SubgroupID, plane = index % 2u, row = index % ROW_PLANES / 2u;
    uvec2 at_fragment = uvec2(plain.first_row / SIDE(MMA_ROWS) + row, first_k / MMA_K + index / ROW_PLANES);
    if (index >= COUNT || at_fragment.x * SIDE(MMA_ROWS) >= plain.rows ||
        at_fragment.y > DIVIDE_UP(args.k, MMA_K))
      continue;
    SIDE(store_fragment)
    (advance(advance(packed.address, at_fragment.y, packed.stride), 2u * at_fragment.x + plane,
             SIDE(FRAGMENT_BYTES)),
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
  [[dont_unroll]] for (uint first = 0u; first <= DIVIDE_UP(args.k, MMA_K) * MMA_K; first += TILE_K) {
    SIDE(load_checked)();
    barrier();
    UNROLLED(i, SIDE(RUNS)) {
      uvec4 high, low;
      UNROLLED(word, 4u) {
        vec2 values;
        UNROLLED(side, 2u) {
          uint e = 2u * word + side, slot = SIDE(slot)(i, e);
          values[side] = first < args.k ? uintBitsToFloat(SIDE(runs)[i].word[e]) * scales[slot] : 0.0;
          if (abs(values[side]) >= MIN_LARGE) ++counts[slot];
        }
        uvec2 words = split_to_f16(values);
        high[word] = words.x;
        low[word] = words.y;
      }
      uint at = SIDE(place)(i).x * SIDE(STRIDE) + SIDE(place)(i).y;
      shared_memory[SIDE(stage_start)(0u) + at] = high;
      shared_memory[SIDE(stage_start)(1u) + at] = low;
    }
    barrier();
    SIDE(store_step)(plain, packed, first);
  }
  UNROLLED(slot, SIDE(SLOTS)) atomicAdd(large_counts[SIDE(slot_row)(slot)], counts[slot]);
}

void SIDE(split_block)(PackSide side, uint index) {
  PackWork work = locate_pack_work(side, index, 1u, true);
  Matrix fragments = split_f16_fragments(uvec2(0u), side.rows, SIDE(MMA_ROWS));
  uvec2 matrix_bytes =
      wide_sum(fragments.address, wide_product(DIVIDE_UP(args.k, MMA_K) + 1u, fragments.stride));
  Address matrix = advance(side.packed, work.batch, matrix_bytes);
  SIDE(find_amax)(work.plain);
  barrier();
  SIDE(split_rows)(work.plain, Matrix(wide_sum(matrix, fragments.address), fragments.stride));
  barrier();
  write_header(split_f16_header(matrix, work.plain.first_row / TILE_M),
               min(side.rows - work.plain.first_row, TILE_M));
}
