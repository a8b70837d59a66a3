// The epilogue: D = activation(alpha * sums + beta * C + bias). Split-K stores partial sums to the workspace
// instead. A place in a tile is a line of D (a row, or a column if D_M_MAJOR) and a position along it.
#include "gemm/epilogue/elements.glsl"

// Numbered as in host/ops/gemm/problem.h.
const uint BIAS_NONE = 0u, BIAS_PER_ROW = 1u;

struct Destination {
  Matrix c, d;
  Address bias, row_scales, column_scales, partial_sums;
  uvec2 alpha, beta;
  uvec2 corner;  // The tile's first line and position.
  uvec2 extent;  // Its lines and positions that lie within D.
  bool has_k;
};

Destination locate_destination(Tile tile, uint item) {
  uvec2 corner = uvec2(tile.row, tile.column),
        extent = min(uvec2(tile.m, tile.n) - corner, uvec2(TILE_M, TILE_N));
  Destination to = Destination(locate_c(tile), locate_d(tile), args.bias, uvec2(0u), uvec2(0u),
                               partial_sums_of(item), args.alpha, args.beta, D_M_MAJOR ? corner.yx : corner,
                               D_M_MAJOR ? extent.yx : extent, tile.k != 0u);
  if (SCHEDULE == SCHEDULE_GROUPED) {
    to.bias = group_pair(tile.batch, GROUP_ADDRESSES + 2u * ARRAY_BIAS);
    to.alpha = group_pair(tile.batch, GROUP_SCALARS);
    to.beta = group_pair(tile.batch, GROUP_SCALARS + 2u);
  }
  if (HAS_ROW_SCALES || SPLIT_F16_ROLE != 0u) to.row_scales = locate_side_array(ARRAY_FIRST, tile);
  if (HAS_COLUMN_SCALES || SPLIT_F16_ROLE != 0u) to.column_scales = locate_side_array(ARRAY_SECOND, tile);
  return to;
}

bool is_inside(Destination to, uint line, uint position) {
  return line < to.extent.x && position < to.extent.y;
}

Address element_address(Matrix matrix, uint which, uvec2 place, uint type) {
  uvec2 line = B_IS_GATHERED ? gathered_offset(which, place.x) : wide_product(place.x, matrix.stride);
  return advance(wide_sum(matrix.address, line), place.y, TYPE_BYTES(type));
}

// Only some groups of a grouped GEMM may have a C; the others have a beta of all zero bits.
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

// Up to four sums that are consecutive along a line, on their way into D.
struct Quad {
  uvec2 first;  // A place in D, even if the count is zero.
  uint count;
  Accum4 sums;
  // C's elements, and then the results. Those of an i32 D are in `integer_c` and `sums`.
  Value4 values;
  ivec4 integer_c;
};

// Elements past the count take the first one's place, which keeps their loads in bounds without a branch.
uvec2 place_in(Quad quad, uint i) { return quad.first + uvec2(0u, i < quad.count ? i : 0u); }

void load_c_elements(Destination to, inout Quad quad) {
  UNROLLED(i, 4u) {
    Address address = c_address(to, place_in(quad, i));
    if (C_TYPE == TYPE_I32) {
      quad.integer_c[i] = int(Words(address).at[0]);
    } else {
      quad.values[i] = load_element(address, C_TYPE);
    }
  }
}

#ifdef PORTABLE
#include "gemm/portable/epilogue.glsl"
#else
#include "gemm/epilogue/activation.glsl"
#include "gemm/epilogue/subnormals.glsl"

// RoundingModeRTE, which the host drops except at the batch level. The GEMV kernel of that level needs it,
// and NVIDIA's compiler divides otherwise under it, so the kernels whose bits that one shares must have it
// too.
#extension GL_EXT_spirv_intrinsics : require
spirv_execution_mode(capabilities = [4467], 4462, 32);

// A quad is added again, with care for subnormals, if it has met any sum that might need that.
bool keeps_subnormals, has_tiny_sums;

Value with_addend(Value value, Value factor, Value addend) {
#ifndef ACCUMULATE_F64
  if (keeps_subnormals) return sum_with_subnormals(value, factor, addend);
  bool is_tiny = are_tiny(value, addend);
  has_tiny_sums = has_tiny_sums || is_tiny;
#endif
  precise Value sum = value + factor * addend;
  return sum;
}

Value with_addends(Destination to, uvec2 place, Accum sum, Value c) {
  // Precise, so that every pipeline of one kernel rounds alike, whatever the compiler would fuse.
  precise Value value = Value(0);
  // A group whose K is zero has no scales to read, and an expert that does not exist has none of its own.
  if (!(IS_ROUTED || SCHEDULE == SCHEDULE_GROUPED) || to.has_k) {
    value = scalar_argument(to.alpha) * Value(sum);
    if (HAS_ROW_SCALES) value *= load_element(advance(to.row_scales, row_at(place), 4u), TYPE_F32);
    if (HAS_COLUMN_SCALES) value *= load_element(advance(to.column_scales, column_at(place), 4u), TYPE_F32);
  }
  if (reads_c(to)) value = with_addend(value, scalar_argument(to.beta), c);
  if (BIAS != BIAS_NONE)
    value = with_addend(value, Value(1), load_element(bias_address(to, place), BIAS_TYPE));
  return value;
}

Value4 results_of(Destination to, Quad quad) {
  Value4 values;
  keeps_subnormals = has_tiny_sums = false;
  UNROLLED(i, 4u) values[i] = with_addends(to, place_in(quad, i), quad.sums[i], quad.values[i]);
  if (CANONICAL_RESULTS) {
    keeps_subnormals = true;
    [[dont_unroll]] for (uint i = has_tiny_sums ? 0u : 4u; i < 4u; ++i) {
      values = Value4(values.yzw, with_addends(to, place_in(quad, i), quad.sums.x, quad.values.x));
      quad.sums = quad.sums.yzwx;
      quad.values = quad.values.yzwx;
    }
  }
  UNROLLED(i, 4u) {
    values[i] = activate(values[i]);
    if (CANONICAL_RESULTS) values[i] = canonical(values[i]);
  }
  return values;
}
#endif

#ifdef ACCUMULATE_I32
// An i32 result is exact and wraps; alpha and beta are then integers.
int finish_integer(Destination to, uvec2 place, int sum, int c) {
  int value = int(to.alpha.x) * sum;
  if (reads_c(to)) value += int(to.beta.x) * c;
  if (BIAS != BIAS_NONE) value += Accums(bias_address(to, place)).at[0];
  return ACTIVATION == ACTIVATION_RELU ? max(value, 0) : value;
}
#endif

void finish_quad(Destination to, inout Quad quad) {
#ifdef ACCUMULATE_I32
  if (D_TYPE == TYPE_I32) {
    UNROLLED(i, 4u) quad.sums[i] = finish_integer(to, place_in(quad, i), quad.sums[i], quad.integer_c[i]);
    return;
  }
#endif
#ifdef PORTABLE
  quad.values = portable_results(to, quad);
#else
  quad.values = results_of(to, quad);
#endif
}

Address d_address(Destination to, Quad quad) { return element_address(to.d, MATRIX_D, quad.first, D_TYPE); }

void store_quad(Destination to, Quad quad) {
  Address address = d_address(to, quad);
  if (D_TYPE == TYPE_I32) {
    store_sums(address, quad.sums, quad.count);
  } else {
    store_elements(address, quad.values, quad.count, D_TYPE);
  }
}

// Finishes the first `count` of four sums that are consecutive along a line.
void store_result(Destination to, uint line, uint position, Accum4 sums, uint count) {
  Quad quad =
      Quad(to.corner + uvec2(line, position), min(count, to.extent.y - position), sums, Value4(0), ivec4(0));
  if (reads_c(to)) load_c_elements(to, quad);
  finish_quad(to, quad);
  store_quad(to, quad);
}

// `position` is a multiple of four.
void emit_quad(Destination to, uint line, uint position, Accum4 sums) {
  if (!is_inside(to, line, position)) return;
  if (SPLIT_K) {
    Accums4(to.partial_sums).at[line * LINE_QUADS + position / 4u] = sums;
  } else {
    store_result(to, line, position, sums, 4u);
  }
}

void emit_one(Destination to, uint line, uint position, Accum sum) {
  if (!is_inside(to, line, position)) return;
  if (SPLIT_K) {
    Accums(to.partial_sums).at[line * LINE_QUADS * 4u + position] = sum;
  } else {
    store_result(to, line, position, Accum4(sum), 1u);
  }
}
