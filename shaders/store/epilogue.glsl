// Where finished sums go: through the epilogue into D, or to the workspace as one part of a split.
// A place in a tile is a line of D (a row, or a column if D_M_MAJOR) and a position along it.
#include "store/elements.glsl"

// Numbered as in host/plan/problem.h.
const uint BIAS_NONE = 0u, BIAS_PER_ROW = 1u;
const uint ACTIVATION_RELU = 1u, ACTIVATION_GELU = 2u, ACTIVATION_SILU = 3u;

struct Destination {
  Matrix c, d;
  Address bias, row_scales, column_scales, partials;
  uvec2 alpha, beta;
  uvec2 corner;  // The tile's first line and position.
  uvec2 extent;  // Its lines and positions that lie within D.
  bool has_product;
};

Destination locate_destination(Tile tile, uint item) {
  uvec2 corner = uvec2(tile.row, tile.column),
        extent = min(uvec2(tile.m, tile.n) - corner, uvec2(TILE_M, TILE_N));
  Destination to = Destination(locate_c(tile), locate_d(tile), args.bias, uvec2(0u), uvec2(0u),
                               partials_of(item), args.alpha, args.beta, D_M_MAJOR ? corner.yx : corner,
                               D_M_MAJOR ? extent.yx : extent, tile.k != 0u);
  if (SCHEDULE == SCHEDULE_GROUPED) {
    to.bias = group_pair(tile.batch, GROUP_ADDRESSES + 2u * ARRAY_BIAS);
    to.alpha = group_pair(tile.batch, GROUP_SCALARS);
    to.beta = group_pair(tile.batch, GROUP_SCALARS + 2u);
  }
  if (HAS_ROW_SCALES || PAIRS_ROLE != 0u) to.row_scales = locate_side_array(ARRAY_FIRST, tile);
  if (HAS_COLUMN_SCALES || PAIRS_ROLE != 0u) to.column_scales = locate_side_array(ARRAY_SECOND, tile);
  return to;
}

bool is_inside(Destination to, uint line, uint position) {
  return line < to.extent.x && position < to.extent.y;
}

Address element_address(Matrix matrix, uint which, uvec2 place, uint type) {
  uvec2 line = B_IS_GATHERED ? gathered_offset(which, place.x) : wide_product(place.x, matrix.pitch);
  return advance(wide_sum(matrix.address, line), place.y, TYPE_BYTES(type));
}

// Only some groups of a grouped product may have a C; the others have a beta of all zero bits.
bool reads_c(Destination to) { return HAS_C && (SCHEDULE != SCHEDULE_GROUPED || to.beta != uvec2(0u)); }

Address c_address(Destination to, uvec2 place) {
  return element_address(to.c, MATRIX_C, C_M_MAJOR == D_M_MAJOR ? place : place.yx, C_TYPE);
}

uint row_at(uvec2 place) { return D_M_MAJOR ? place.y : place.x; }
uint column_at(uvec2 place) { return D_M_MAJOR ? place.x : place.y; }

// A sorted column is the only column of its batch.
Address bias_address(Destination to, uvec2 place) {
  return advance(to.bias,
                 BIAS == BIAS_PER_ROW ? row_at(place)
                 : B_IS_GATHERED      ? 0u
                                      : column_at(place),
                 TYPE_BYTES(BIAS_TYPE));
}

#ifdef PORTABLE
#include "portable/finish.glsl"
#else
#include "store/activation.glsl"

Value finish(Destination to, uvec2 place, Sum sum) {
  // Precise, so that every pipeline of one kernel rounds alike, whatever the compiler would fuse.
  precise Value value = scalar_argument(to.alpha) * Value(sum);
  if (HAS_ROW_SCALES) value *= load_element(advance(to.row_scales, row_at(place), 4u), TYPE_F32);
  if (HAS_COLUMN_SCALES) value *= load_element(advance(to.column_scales, column_at(place), 4u), TYPE_F32);
  if (reads_c(to)) value += scalar_argument(to.beta) * load_element(c_address(to, place), C_TYPE);
  if (BIAS != BIAS_NONE) value += load_element(bias_address(to, place), BIAS_TYPE);
  value = activate(value);
  if (SETTLES_RESULTS) return settled(value);
  return value;
}
#endif

#ifdef SUM_I32
// An i32 result is exact and wraps; alpha and beta are then integers.
int finish_integer(Destination to, uvec2 place, int sum) {
  int value = int(to.alpha.x) * sum;
  if (reads_c(to)) value += int(to.beta.x) * Sums(c_address(to, place)).at[0];
  if (BIAS != BIAS_NONE) value += Sums(bias_address(to, place)).at[0];
  return ACTIVATION == ACTIVATION_RELU ? max(value, 0) : value;
}
#endif

// Finishes the first `count` of four sums that are consecutive along a line.
void store_result(Destination to, uint line, uint position, Sum4 sums, uint count) {
  count = min(count, to.extent.y - position);
  uvec2 first = to.corner + uvec2(line, position);
  Address address = element_address(to.d, MATRIX_D, first, D_TYPE);
  // Elements past the count take the first one's place, which keeps their loads in bounds without a branch.
#ifdef SUM_I32
  if (D_TYPE == TYPE_I32) {
    UNROLLED(i, 4u) sums[i] = finish_integer(to, first + uvec2(0u, i < count ? i : 0u), sums[i]);
    store_sums(address, sums, count);
    return;
  }
#endif
#ifdef PORTABLE
  Value4 values = finish_quad(to, first, count, sums);
#else
  Value4 values;
  UNROLLED(i, 4u) values[i] = finish(to, first + uvec2(0u, i < count ? i : 0u), sums[i]);
#endif
  store_elements(address, values, count, D_TYPE);
}

// `position` is a multiple of four.
void emit_quad(Destination to, uint line, uint position, Sum4 sums) {
  if (!is_inside(to, line, position)) return;
  if (SPLIT) {
    Sums4(to.partials).at[line * LINE_QUADS + position / 4u] = sums;
  } else {
    store_result(to, line, position, sums, 4u);
  }
}

void emit_one(Destination to, uint line, uint position, Sum sum) {
  if (!is_inside(to, line, position)) return;
  if (SPLIT) {
    Sums(to.partials).at[line * LINE_QUADS * 4u + position] = sum;
  } else {
    store_result(to, line, position, Sum4(sum), 1u);
  }
}
