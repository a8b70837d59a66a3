// Where finished sums go: through the epilogue into D, or to the workspace as one part of a split.
// A place in a tile is a line of D (a row, or a column if D_M_MAJOR) and a position along it.
#include "store/activation.glsl"
#include "store/elements.glsl"

// Numbered as Bias in host/plan/problem.h.
const uint BIAS_NONE = 0u, BIAS_PER_ROW = 1u;

struct Destination {
  Matrix c, d;
  Address partials;
  uvec2 corner;  // The tile's first line and position.
  uvec2 extent;  // D's lines and positions from there on.
};

Destination locate_destination(Tile tile, uint item) {
  uvec2 corner = uvec2(tile.row, tile.column), extent = uvec2(args.m, args.n) - corner;
  return Destination(locate_c(tile), locate_d(tile), partials_of(item), D_M_MAJOR ? corner.yx : corner,
                     D_M_MAJOR ? extent.yx : extent);
}

bool is_inside(Destination to, uint line, uint position) { return line < to.extent.x && position < to.extent.y; }

Address element_address(Matrix matrix, uvec2 place, uint type) {
  return advance(advance(matrix.address, place.x, matrix.pitch), place.y, TYPE_BYTES(type));
}

// Finishes the first `count` of four sums that are consecutive along a line.
void store_result(Destination to, uint line, uint position, Sum4 sums, uint count) {
  count = min(count, to.extent.y - position);
  uvec2 first = to.corner + uvec2(line, position);
  Sum4 values = scalar_argument(args.alpha) * sums;
  UNROLLED(i, 4u) {
    uvec2 place = first + uvec2(0u, i);
    if (HAS_C && i < count) {
      Address address = element_address(to.c, C_M_MAJOR == D_M_MAJOR ? place : place.yx, C_TYPE);
      values[i] += scalar_argument(args.beta) * load_element(address, C_TYPE);
    }
    if (BIAS != BIAS_NONE && i < count) {
      uint index = (BIAS == BIAS_PER_ROW) == D_M_MAJOR ? place.y : place.x;
      values[i] += load_element(advance(args.bias, index, TYPE_BYTES(BIAS_TYPE)), BIAS_TYPE);
    }
    values[i] = activate(values[i]);
  }
  store_elements(element_address(to.d, first, D_TYPE), values, count, D_TYPE);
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
