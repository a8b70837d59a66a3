// One step of quantized weights as they lie, for gemv/plain.comp: a sub-block of each of an invocation's
// rows.
SubBlock sub_blocks[FRAGMENTS_M];

// The invocation along K that takes this octet of a step, and which of its four that is.
uvec2 octet_place(uint index) { return uvec2(index / 4u, index % 4u); }

void load_weights(uint expert, uint first_k) {
  UNROLLED(i, FRAGMENTS_M) {
    uint side = i / SIDE_FRAGMENTS;
    Source source =
        Source(Matrix(matrix_address(side, 0u, expert), uvec2(ARGUMENT(A_STRIDE), 0u)), 0u, tile.rows, 0u,
               ARGUMENT(K), ARGUMENT(K), matrix_address(side, MATRIX_SCALES, expert),
               matrix_address(side, MATRIX_ZEROS, expert));
    sub_blocks[i] = read_sub_block(source, row_of(i), first_k / SUB_BLOCK_LENGTH + OWN_K);
  }
}

void multiply_floats(float weight) {
  UNROLLED(quad, 8u) {
    UNROLLED(i, FRAGMENTS_M) {
      vec4 a = dequantize_quad(sub_blocks[i], quad);
      UNROLLED(column, TILE_N) {
        vec4 b = shared_quad(slot_start(column, OWN_K) + quad);
        if (MIXES_EXPERTS) b *= weight;
        UNROLLED(e, 4u) totals[i * TILE_N + column] = fma(a[e], b[e], totals[i * TILE_N + column]);
      }
    }
  }
}

#ifdef HAS_FLOAT_VALUES
void multiply(float weight) { multiply_floats(weight); }
#else
uint low_bytes(ivec4 values) {
  uvec4 bytes = uvec4(values) & 0xffu;
  return bytes.x | (bytes.y << 8) | (bytes.z << 16) | (bytes.w << 24);
}

// A slot's floats give way to two words of high bytes, two of low bytes, and the inverse of their scale with
// the sums of their halves.
void quantize_slot(uint start) {
  vec4 values[8];
  // Compared as integers, so that a NaN or an infinity reaches the result.
  uvec4 largest = uvec4(0u);
  UNROLLED(quad, 8u) {
    values[quad] = shared_quad(start + quad);
    largest = max(largest, floatBitsToUint(values[quad]) & 0x7fffffffu);
  }
  uint amax = max(max(largest.x, largest.y), max(largest.z, largest.w));
  vec2 scale = scale_and_inverse(amax), sums;
  UNROLLED(side, 2u) {
    uvec4 high, low;
    ivec4 sum = ivec4(0);
    UNROLLED(quad, 4u) {
      ivec4 integers = ivec4(roundEven(values[4u * side + quad] * scale.x));
      high[quad] = low_bytes((integers + 128) >> 8);
      low[quad] = low_bytes(integers);
      sum += integers;
    }
    shared_memory[start + side] = high;
    shared_memory[start + 2u + side] = low;
    sums[side] = float(sum.x + sum.y + sum.z + sum.w);
  }
  shared_memory[start + 4u] =
      uvec4(amax >= 0x7f800000u ? 0x7fc00000u : floatBitsToUint(scale.y), floatBitsToUint(sums), 0u);
}

void multiply_integers(float weight) {
  UNROLLED(i, DIVIDE_UP(TILE_N * GRID_K, THREADS)) {
    if (i * THREADS + THREAD < TILE_N * GRID_K) quantize_slot((i * THREADS + THREAD) * SLOT_QUADS);
  }
  barrier();
  UNROLLED(i, FRAGMENTS_M) {
    uvec4 values[2];
    UNROLLED(quad, 8u) values[quad / 4u][quad % 4u] = sub_block_values(sub_blocks[i], quad);
    UNROLLED(column, TILE_N) {
      uint start = slot_start(column, OWN_K), at = i * TILE_N + column;
      vec3 factors = shared_quad(start + 4u).xyz;
      ivec2 dots;
      UNROLLED(side, 2u) {
        dots[side] = add_dots(values[side], shared_memory[start + 2u + side],
                              256 * add_dots(values[side], shared_memory[start + side], 0));
      }
      if (SUB_BLOCK_SCALES == 1u) {
        dots.x += dots.y;
        factors.y += factors.z;
      }
      float total = 0.0, inverse = factors.x * weight;
      UNROLLED(side, SUB_BLOCK_SCALES)
        total = add_group(total, float(dots[side]), factors[1u + side],
                          sub_block_scale(sub_blocks[i], 4u * side), inverse);
      totals[at] += restored(total, inverse);
    }
  }
}

void multiply(float weight) {
  if (HAS_DOT_PRODUCT) {
    multiply_integers(weight);
  } else {
    multiply_floats(weight);
  }
}
#endif
