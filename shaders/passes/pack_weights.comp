#version 460
// Prepacks quantized weights as gemm/layouts/prepacked_weights.glsl describes; or, with UNPACK, gives their
// bytes back. An item is one panel by TILE_K, which is whole blocks and whole code tiles. Both directions go
// through an image of the plain rows in shared memory, since a byte of either form has bits from many lanes.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "passes/parts/pack_work.glsl"
#include "formats/dequantize/format.glsl"
#include "gemm/load/run.glsl"
#include "common/span.glsl"
#include "common/bytes.glsl"
#include "gemm/mma/fragments.glsl"

#include "gemm/layouts/prepacked_weights.glsl"

const uint BLOCK_LENGTH = SUB_BLOCKS_PER_BLOCK * SUB_BLOCK_LENGTH;
const uint ROW_BLOCKS = GREATER(TILE_K / BLOCK_LENGTH, 1u);
const uint ROW_WORDS = DIVIDE_UP(ROW_BLOCKS * BLOCK_BYTES, 4u);
shared uint image[MMA_M * ROW_WORDS];
shared float16_t numbering[MMA_M * MMA_K];

uint load_byte(Address address) { return span_word(load_span(address, 1u, 1u), 0u, 1u) & 0xffu; }

// Fields never cross a word.
uint image_field(uint bit, uint bits) { return (image[bit / 32u] >> (bit % 32u)) & ((1u << bits) - 1u); }
void set_image_field(uint bit, uint value) { atomicOr(image[bit / 32u], value << (bit % 32u)); }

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
  for (uint index = THREAD; index < count * MMA_M * HEADER_BYTES; index += THREADS) {
    uint byte = index % HEADER_BYTES, row = index / HEADER_BYTES % MMA_M,
         header = index / (HEADER_BYTES * MMA_M);
    Address packed = advance(panel, panel_code_bytes(plain.k) + first * MMA_M * HEADER_BYTES + index);
#ifdef HAS_SEPARATE_HEADERS
    bool exists = plain.first_row + row < plain.rows;
    uint size = byte < 2u ? 2u : 1u, row_bytes = size * header_count(plain.k);
    Address address = advance(byte < 2u ? args.scales : args.zeros, work.batch,
                              wide_product(plain.rows, uvec2(row_bytes, 0u)));
    address =
        advance(advance(address, plain.first_row + row, row_bytes), size * (first + header) + byte % 2u);
    if (!UNPACK) store_bytes(packed, exists ? load_byte(address) : 0u, 1u);
    if (UNPACK && exists) store_bytes(address, load_byte(packed), 1u);
#else
    uint bit = 8u * (4u * row * ROW_WORDS + header * BLOCK_BYTES + HEADER_OFFSET + byte);
    if (UNPACK) {
      set_image_field(bit, load_byte(packed));
    } else {
      store_bytes(packed, image_field(bit, 8u), 1u);
    }
#endif
  }
}

// `numbers` tells each lane the index, within a fragment, of each element that the lane holds.
void move_code_tile(Address address, uint first_k, A_Fragment numbers) {
  CodeTile code_tile;
  UNROLLED(i, CODE_TILE_WORDS) code_tile.word[i] = 0u;
  if (UNPACK) code_tile = load_code_tile(address, gl_SubgroupInvocationID);
  UNROLLED(slot, 32u) {
    uint number = uint(numbers[slot % LANE_CODES % uint(numbers.length())]);
    uint k = first_k + slot / LANE_CODES * MMA_K + number % MMA_K,
         sub_block = k / SUB_BLOCK_LENGTH % SUB_BLOCKS_PER_BLOCK;
    uint block = 8u * (4u * (number / MMA_K) * ROW_WORDS + k / BLOCK_LENGTH * BLOCK_BYTES);
    uint low_bit = block + LOW_BIT(sub_block, k % SUB_BLOCK_LENGTH),
         high_bit = block + HIGH_BIT(sub_block, k % SUB_BLOCK_LENGTH);
    uvec2 side = uvec2(0u, 16u * (slot % 2u)), low = low_place(slot / 2u) + side,
          high = high_place(slot / 2u) + side;
    if (UNPACK) {
      set_image_field(low_bit, ((code_tile.word[low.x] >> low.y) & ((1u << LOW_BITS) - 1u)) ^ CODE_FLIP);
      if (HIGH_BITS != 0u)
        set_image_field(high_bit, (code_tile.word[high.x] >> high.y) & ((1u << HIGH_BITS) - 1u));
    } else {
      code_tile.word[low.x] |= (image_field(low_bit, LOW_BITS) ^ CODE_FLIP) << low.y;
      if (HIGH_BITS != 0u) code_tile.word[high.x] |= image_field(high_bit, HIGH_BITS) << high.y;
    }
  }
  if (UNPACK) return;
  UNROLLED(i, LOW_BITS)
    Words(address).at[(i / 4u * LANES + gl_SubgroupInvocationID) * 4u + i % 4u] = code_tile.word[i];
  UNROLLED(i, HIGH_BITS) {
    Words(address).at[LOW_BITS * LANES + gl_SubgroupInvocationID * HIGH_BITS + i] =
        code_tile.word[(LOW_BITS + i) % CODE_TILE_WORDS];
  }
}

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
