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
  if (sub_blocks[0].is_past_end) return;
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
// A slot has two quads of high bytes and two of low bytes. The other quads have a word for each octet.
const uint HIGH_QUADS = 0u, LOW_QUADS = 2u, AMAX_QUAD = 4u, INVERSE_QUAD = 5u, SUM_QUAD = 6u;

// Octets wait in registers until their slot's amax is known.
Octet held_octets[OWN_OCTETS];

bool owns_octet(uint i) { return (i + 1u) * COLUMN_THREADS <= 4u * GRID_K || octet_index(i) < 4u * GRID_K; }
uint slot_of_octet(uint i) { return slot_start(THREAD / COLUMN_THREADS, octet_index(i) / 4u); }
uint largest_of(uvec4 words) { return max(max(max(words.x, words.y), words.z), words.w); }

void hold_octet(uint i, Octet octet) {
  held_octets[i] = octet;
  // Compared as integers, so that a NaN or an infinity reaches the result. The largest negative number is the
  // largest unsigned one, and the largest positive number the largest signed one.
  uint negative = largest_of(max(floatBitsToUint(octet.low), floatBitsToUint(octet.high)));
  ivec4 signed_bits = max(floatBitsToInt(octet.low), floatBitsToInt(octet.high));
  uint positive = uint(max(max(max(signed_bits.x, signed_bits.y), signed_bits.z), signed_bits.w));
  uint amax = max(negative & 0x7fffffffu, positive & 0x7fffffffu);
  if (owns_octet(i)) shared_memory[slot_of_octet(i) + AMAX_QUAD][octet_index(i) % 4u] = amax;
}

void quantize_octet(uint i) {
  // Adding this rounds to an integer, and leaves 128 more than that in the low 16 bits.
  const float ROUNDER = 12582912.0 + 128.0;
  uint start = slot_of_octet(i), octet = octet_index(i) % 4u;
  uint amax = largest_of(shared_memory[start + AMAX_QUAD]), sum = 0u - 8u * floatBitsToUint(ROUNDER);
  vec2 scale = scale_and_inverse(amax);
  UNROLLED(quad, 2u) {
    precise vec4 rounded =
        fma(quad == 0u ? held_octets[i].low : held_octets[i].high, scale.xxxx, vec4(ROUNDER));
    uvec4 bits = floatBitsToUint(rounded);
    uint even = bits.x & 0xffffu | bits.z << 16, odd = bits.y & 0xffffu | bits.w << 16;
    uint word = octet % 2u * 2u + quad;
    shared_memory[start + HIGH_QUADS + octet / 2u][word] = even >> 8 & 0x00ff00ffu | odd & 0xff00ff00u;
    shared_memory[start + LOW_QUADS + octet / 2u][word] =
        (even & 0x00ff00ffu | odd << 8 & 0xff00ff00u) ^ 0x80808080u;
    sum += bits.x + bits.y + bits.z + bits.w;
  }
  shared_memory[start + INVERSE_QUAD][octet] = amax >= 0x7f800000u ? 0x7fc00000u : floatBitsToUint(scale.y);
  shared_memory[start + SUM_QUAD][octet] = sum;
}

void multiply_integers(float weight) {
  UNROLLED(i, OWN_OCTETS)
    if (owns_octet(i)) quantize_octet(i);
  barrier();
  UNROLLED(i, FRAGMENTS_M) {
    uvec4 values[2];
    UNROLLED(quad, 8u) values[quad / 4u][quad % 4u] = sub_block_values(sub_blocks[i], quad);
    UNROLLED(column, TILE_N) {
      uint start = slot_start(column, OWN_K), at = i * TILE_N + column;
      ivec4 octet_sums = ivec4(shared_memory[start + SUM_QUAD]);
      ivec2 sums = octet_sums.xz + octet_sums.yw;
      // With one scale, the first of these takes both halves.
      ivec2 dots = ivec2(0);
      UNROLLED(plane, 2u) {
        dots *= 256;
        UNROLLED(side, 2u) {
          uvec4 bytes = shared_memory[start + (plane == 0u ? HIGH_QUADS : LOW_QUADS) + side];
          dots[side % SUB_BLOCK_SCALES] = add_dots(values[side], bytes, dots[side % SUB_BLOCK_SCALES]);
        }
      }
      if (SUB_BLOCK_SCALES == 1u) sums.x += sums.y;
      float total = 0.0, inverse = shared_quad(start + INVERSE_QUAD).x * weight;
      UNROLLED(side, SUB_BLOCK_SCALES)
        total = add_group(total, float(dots[side]), float(sums[side]),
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
