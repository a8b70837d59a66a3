// The push constants of the GEMV kernels, and where a work item finds its operands. Not all fields fit at
// once, so only those that the constants call for take room. host/ops/gemv/launch.cpp writes them in this
// order.
layout(push_constant) uniform Arguments { uint word[32]; }
args;

#define ARGUMENT(at) args.word[LESSER(at, 31u)]
#define ADDRESS_ARGUMENT(at) uvec2(ARGUMENT(at), ARGUMENT((at) + 1u))
#define WORDS_IF(condition, count) ((condition) ? (count) : 0u)

const bool IS_ROUTED = SCHEDULE != 0u;
// A tile holds the same rows of the gate and of the up weights. If the dispatch has only the up weights, an
// earlier one has left the gate's values in C.
const bool HAS_TWO_SIDES = GATE != 0u && WEIGHT_COUNT == 2u;
const uint SIDES = HAS_TWO_SIDES ? 2u : 1u;
const uint OUTPUT_COUNT = WEIGHT_COUNT / SIDES, OUTPUT_ROWS = TILE_M / SIDES;
const uint SIDE_FRAGMENTS = GREATER(FRAGMENTS_M / SIDES, 1u);

// N counts the tokens, or the experts that each token uses. B_STRIDE steps through the same.
const uint MARKS = 0u, B = 2u, FIRST_ITEM = 4u, ITEM_COUNT = 5u, K = 6u, N = 7u, B_STRIDE = 8u, A_STRIDE = 9u,
           ALPHA = 10u, EPSILON = 11u;
const uint NORM_WEIGHTS = EPSILON + WORDS_IF(NORM != 0u, 1u);
const uint C = NORM_WEIGHTS + WORDS_IF(NORM == NORM_WEIGHTED, 2u), C_STRIDE = C + 2u, BETA = C + 3u;
const uint IDS = C + WORDS_IF(HAS_C, 4u), ID_STRIDE = IDS + 2u, EXPERTS = IDS + 3u, EXPERT_STRIDE = IDS + 4u,
           TOKEN_STRIDE = IDS + 5u;
const uint EXPERT_WEIGHTS = IDS + WORDS_IF(IS_ROUTED, 6u);
// For each output: its address, its rows and its stride.
const uint OUTPUTS = EXPERT_WEIGHTS + WORDS_IF(MIXES_EXPERTS, 2u), OUTPUT_WORDS = 4u;
// For each matrix of weights: its address and then these. An array of w4 or w8 has its experts' stride too.
const uint MATRICES = OUTPUTS + OUTPUT_COUNT * OUTPUT_WORDS;
const uint ARRAY_WORDS = IS_ROUTED ? 3u : 2u;
const uint MATRIX_BIAS = 2u, MATRIX_SCALES = MATRIX_BIAS + WORDS_IF(BIAS != 0u, 2u);
const uint MATRIX_ZEROS = MATRIX_SCALES + WORDS_IF(HAS_WEIGHT_GROUP_ARRAYS, ARRAY_WORDS);
const uint MATRIX_WORDS = MATRIX_ZEROS + WORDS_IF(HAS_WEIGHT_GROUP_ARRAYS && HAS_ZERO_POINTS, ARRAY_WORDS);

uint opaque_zero() { return ARGUMENT(ITEM_COUNT) >> 31; }

// The rows of one output that the workgroup computes.
struct Tile {
  uint output_index, first_row, rows;
  // Of a routed GEMM. A tile that mixes experts takes all of its token's slots.
  uint token, slot;
};
Tile tile;

uint output_word(uint field) { return OUTPUTS + tile.output_index * OUTPUT_WORDS + field; }
uint matrix_word(uint side, uint field) {
  return MATRICES + (tile.output_index + side) * MATRIX_WORDS + field;
}

void locate_tile(uint item) {
  tile = Tile(0u, 0u, ARGUMENT(OUTPUTS + 2u), 0u, 0u);
  UNROLLED(i, OUTPUT_COUNT) {
    uint tiles = DIVIDE_UP(tile.rows, OUTPUT_ROWS);
    if (i + 1u == OUTPUT_COUNT || item < tiles) break;
    item -= tiles;
    tile.output_index = i + 1u;
    tile.rows = ARGUMENT(output_word(2u));
  }
  if (IS_ROUTED) {
    uint tiles = DIVIDE_UP(tile.rows, OUTPUT_ROWS), batch = item / tiles;
    item -= batch * tiles;
    tile.token = MIXES_EXPERTS ? batch : batch / ARGUMENT(N);
    tile.slot = MIXES_EXPERTS ? 0u : batch - tile.token * ARGUMENT(N);
  }
  tile.first_row = item * OUTPUT_ROWS;
}

uint expert_of(uint slot) {
  return IS_ROUTED ? Words(advance(ADDRESS_ARGUMENT(IDS), tile.token, ARGUMENT(ID_STRIDE))).at[slot] : 0u;
}

bool exists(uint expert) { return !IS_ROUTED || expert < ARGUMENT(EXPERTS); }

float weight_of(uint slot) {
  if (!MIXES_EXPERTS) return 1.0;
  return Values(advance(ADDRESS_ARGUMENT(EXPERT_WEIGHTS), tile.token, 4u * ARGUMENT(N))).at[slot];
}

// The weights, or one of their arrays.
Address matrix_address(uint side, uint field, uint expert) {
  uint at = matrix_word(side, field);
  if (!IS_ROUTED) return ADDRESS_ARGUMENT(at);
  return advance(ADDRESS_ARGUMENT(at), expert, ARGUMENT(field == 0u ? EXPERT_STRIDE : at + 2u));
}

uint column_count() { return IS_ROUTED ? 1u : ARGUMENT(N); }

// Columns past the last are read as the last.
Address activations_of(uint slot, uint column) {
  Address first = ADDRESS_ARGUMENT(B);
  if (IS_ROUTED) return advance(advance(first, tile.token, ARGUMENT(TOKEN_STRIDE)), slot, ARGUMENT(B_STRIDE));
  return TILE_N == 1u ? first : advance(first, min(column, ARGUMENT(N) - 1u), ARGUMENT(B_STRIDE));
}

// The line of C and D that a column of the tile lies in.
uint line_of(uint column) {
  return MIXES_EXPERTS ? tile.token : IS_ROUTED ? tile.token * ARGUMENT(N) + tile.slot : column;
}
