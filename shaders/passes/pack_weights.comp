#version 460
// Prepacks quantized weights as gemm/layouts/prepacked_weights.glsl describes; or, with UNPACK, gives their
// bytes back. An item is one panel by TILE_K, which is whole blocks and whole code tiles. Both directions go
// through an image of the plain rows in shared memory, since a byte of either form has bits from many lanes.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "passes/parts/pack_work.glsl"
#include "formats/dequantize/format.glsl"
#include "gemm/load/run.glsl"
#include "common/bytes.glsl"
#include "gemm/mma/fragments.glsl"

#include "gemm/layouts/prepacked_weights.glsl"

const uint BLOCK_LENGTH = SUB_BLOCKS_PER_BLOCK * SUB_BLOCK_LENGTH;
const uint ROW_BLOCKS = GREATER(TILE_K / BLOCK_LENGTH, 1u);
const uint ROW_WORDS = DIVIDE_UP(ROW_BLOCKS * BLOCK_BYTES, 4u);
shared uint image[MMA_M * ROW_WORDS];
shared float16_t numbering[MMA_M * MMA_K];

uint load_byte(Address address) { return span_word(load_span(address, 1u, 1u), 0u, 1u) & 0xffu; }

// The bit of the image at which the block with this row's weight k starts.
uint block_bit(uint row, uint k) { return 8u * (4u * row * ROW_WORDS + k / BLOCK_LENGTH * BLOCK_BYTES); }

// Moves a field from the image into a packed word, or back. No field crosses a word.
void move_field(inout uint word, uint shift, uint image_bit, uint bits, uint flip) {
  uint mask = (1u << bits) - 1u;
  if (UNPACK) {
    atomicOr(image[image_bit / 32u], (((word >> shift) & mask) ^ flip) << (image_bit % 32u));
  } else {
    word |= (((image[image_bit / 32u] >> (image_bit % 32u)) & mask) ^ flip) << shift;
  }
}

// Moves the image from or to the plain rows.
void move_rows(Source plain) {
  uint row_bytes = min(ROW_BLOCKS, (plain.k - plain.first_k) / BLOCK_LENGTH) * BLOCK_BYTES;
  for (uint index = THREAD; index < MMA_M * ROW_WORDS; index += THREADS) {
    uint row = plain.first_row + index / ROW_WORDS, byte = index % ROW_WORDS * 4u;
    uint count = row < plain.rows && byte < row_bytes ? min(row_bytes - byte, 4u) : 0u;
    Address address = advance(advance(plain.matrix.address, row, plain.matrix.stride),
                              plain.first_k / BLOCK_LENGTH * BLOCK_BYTES + byte);
    if (!UNPACK) {
      image[index] = load_checked_run(address, count, 4u, 1u).word[0];
    } else if (count != 0u) {
      store_bytes(address, image[index], count);
    }
  }
}

// Moves the headers that start within this item, a byte at a time.
void move_headers(PackWork work, Address panel) {
  Source plain = work.plain;
  uint first = plain.first_k == 0u ? 0u : header_count(plain.first_k);
  uint count = header_count(min(plain.first_k + TILE_K, plain.k)) - first;
  for (uint index = THREAD; index < count * MMA_M * PACKED_HEADER_BYTES; index += THREADS) {
    uint byte = index % PACKED_HEADER_BYTES, row = index / PACKED_HEADER_BYTES % MMA_M,
         header = index / (PACKED_HEADER_BYTES * MMA_M);
    Address packed = advance(panel, panel_code_bytes(plain.k) + first * MMA_M * PACKED_HEADER_BYTES + index);
#ifdef HAS_SEPARATE_HEADERS
    row += plain.first_row;
    bool exists = row < plain.rows, is_scale = byte < GROUP_SCALE_BYTES;
    uint size = is_scale ? GROUP_SCALE_BYTES : 1u, row_bytes = size * header_count(plain.k);
    Address address = advance(is_scale ? args.scales : args.zeros, work.batch,
                              wide_product(group_row(plain.rows - 1u) + 1u, uvec2(row_bytes, 0u)));
    address = advance(advance(address, group_row(row), row_bytes), size * (first + header) + byte % size);
    if (!UNPACK) store_bytes(packed, exists ? load_byte(address) : 0u, 1u);
    // Of the rows that share a scale, the first gives it back.
    if (UNPACK && exists && (row == 0u || group_row(row - 1u) != group_row(row)))
      store_bytes(address, load_byte(packed), 1u);
#else
    uint bits = UNPACK ? load_byte(packed) : 0u;
    UNROLLED(nibble, 2u) {
      uint bit = 8u * (HEADER_OFFSET + byte) + 4u * nibble;
      if (SCALE_BITS != 0u && byte >= HEADER_BYTES) {
        uint past = 8u * (byte - HEADER_BYTES) + 4u * nibble;
        bit = SCALE_BIT(past / GREATER(SCALE_BITS, 1u)) + past % GREATER(SCALE_BITS, 1u);
      }
      move_field(bits, 4u * nibble, block_bit(row, header * BLOCK_LENGTH) + bit, 4u, 0u);
    }
    if (!UNPACK) store_bytes(packed, bits, 1u);
#endif
  }
}

#ifdef HAS_CODEBOOK
// A byte at a time: each of its bits finds its own place in the image.
void move_code_tile(Address address, uint first_k, A_Fragment numbers) {
  uint stream = gl_SubgroupInvocationID / STREAM_LANES;
  [[dont_unroll]] for (uint byte = gl_SubgroupInvocationID % STREAM_LANES; byte < STREAM_BITS / 8u;
                       byte += STREAM_LANES) {
    Address packed = advance(address, stream_byte_offset(stream, byte));
    uint bits = UNPACK ? load_byte(packed) : 0u;
    UNROLLED(i, 8u) {
      bool is_sign = byte < SIGN_BITS;
      uint past = is_sign ? 0u : 8u * byte + i - index_place(0u, 0u), index_bit = past % INDEX_BITS;
      uint octet = is_sign ? i : past / INDEX_BITS % 8u,
           quad = octet % LANE_QUADS * LANES + STREAM_LANES * stream;
      uint k = first_k + octet / LANE_QUADS * MMA_K + quad % ROW_QUADS_OF_FRAGMENT * 4u;
      uint sub_block = k / SUB_BLOCK_LENGTH % SUB_BLOCKS_PER_BLOCK;
      uint code = k % SUB_BLOCK_LENGTH / CODE_LENGTH + past / INDEX_BITS / 8u;
      uint bit = is_sign ? SIGNS_BIT(sub_block, k % SUB_BLOCK_LENGTH / 8u) + signed_weight(byte)
                 : index_bit < LOW_BITS ? LOW_BIT(sub_block, code) + index_bit
                                        : HIGH_BIT(sub_block, code) + index_bit - LOW_BITS;
      move_field(bits, i, block_bit(quad / ROW_QUADS_OF_FRAGMENT, k) + bit, 1u, 0u);
    }
    if (!UNPACK) store_bytes(packed, bits, 1u);
  }
}
#else
// `numbers` tells each lane the index, within a fragment, of each element that the lane holds.
void move_code_tile(Address address, uint first_k, A_Fragment numbers) {
  CodeTile code_tile;
  UNROLLED(i, CODE_TILE_WORDS) code_tile.word[i] = 0u;
  if (UNPACK) code_tile = load_code_tile(address, 0u, gl_SubgroupInvocationID, 0u, false);
  UNROLLED(slot, 32u) {
    uint number = uint(numbers[slot % LANE_CODES % uint(numbers.length())]);
    uint k = first_k + slot / LANE_CODES * MMA_K + number % MMA_K, block = block_bit(number / MMA_K, k);
    uint sub_block = k / SUB_BLOCK_LENGTH % SUB_BLOCKS_PER_BLOCK, code = k % SUB_BLOCK_LENGTH;
    uvec2 side = uvec2(0u, 16u * (slot % 2u)), low = low_place(slot / 2u) + side,
          high = high_place(slot / 2u) + side;
    move_field(code_tile.word[low.x], low.y, block + LOW_BIT(sub_block, code), LOW_BITS, CODE_FLIP);
    if (HIGH_BITS != 0u)
      move_field(code_tile.word[high.x], high.y, block + HIGH_BIT(sub_block, code), HIGH_BITS, 0u);
  }
  if (UNPACK) return;
  UNROLLED(i, CODE_TILE_WORDS)
    Words(address).at[stream_byte_offset(gl_SubgroupInvocationID, 4u * i) / 4u] = code_tile.word[i];
}
#endif

void process_item(uint item) {
  for (uint index = THREAD; index < MMA_M * MMA_K; index += THREADS) numbering[index] = float16_t(index);
  barrier();
  A_Fragment numbers;
  coopMatLoad(numbers, numbering, 0u, MMA_K, gl_CooperativeMatrixLayoutRowMajor);

  PackWork work = locate_pack_work(item, true);
  Address panel = packed_line(work, work.plain.first_row / MMA_M);
  if (UNPACK) {
    for (uint index = THREAD; index < MMA_M * ROW_WORDS; index += THREADS) image[index] = 0u;
  } else {
    move_rows(work.plain);
  }
  barrier();
  move_headers(work, panel);
  uint k_length = min(TILE_K, args.k - work.plain.first_k);
  for (uint k = gl_SubgroupID * CODE_TILE_K; k < k_length; k += THREADS / LANES * CODE_TILE_K) {
    move_code_tile(advance(panel, (work.plain.first_k + k) / CODE_TILE_K * CODE_TILE_BYTES), k, numbers);
  }
  barrier();
  if (UNPACK) move_rows(work.plain);
}

#include "common/pass_main.glsl"
