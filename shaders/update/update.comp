#version 460
// Rank-1 and rank-2 updates: adds one or two outer products to a matrix, or to one triangle of it. An item is
// a square of TILE_M lines (rows or columns, whichever are contiguous) by as many positions along them.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

struct Vector {
  Address first;
  uvec2 step;  // Wraps round, so it may be negative.
};

// Numbered as Reach in host/ops/update/update.cpp: the part of each line that is updated.
const uint WHOLE = 0u;
const uint TO_DIAGONAL = 1u;
const uint FROM_DIAGONAL = 2u;

// Laid out as UpdateWord there. Each term has a factor for each line, and one for each position.
layout(push_constant) uniform Arguments {
  Address marks;
  Matrix d;
  Vector by_line, by_position, second_by_line, second_by_position;
  uvec2 alpha;
  uint lines, positions, first_item, item_count, rank, reach;
}
args;

#ifdef PORTABLE
#define TIMES(x, y) pinned_product(x, y)
#define PLUS(x, y) pinned_sum(x, y)
#else
#define TIMES(x, y) ((x) * (y))
#define PLUS(x, y) ((x) + (y))
#endif

uint pass_items() { return args.item_count; }

// In squares: (line, position). A triangle's short rows of squares are paired with its long ones, so that
// items cost alike. The middle row of an odd count has no partner, and its spare items lie outside the
// matrix.
uvec2 locate_square(uint index) {
  uint across = DIVIDE_UP(args.positions, TILE_M);
  if (args.reach == WHOLE) return uvec2(index / across, index % across);
  uint row = index / (across + 1u), column = index % (across + 1u), partner = across - 1u - row;
  uvec2 square = column <= row ? uvec2(row, column) : uvec2(partner, column - row - 1u);
  if (column > row && partner == row) square = uvec2(across);
  return args.reach == TO_DIAGONAL ? square : square.yx;
}

Value element_of(Vector vector, uint index) {
  return Accums(advance(vector.first, index, vector.step)).at[0];
}

Value4 four_of(Vector vector, uint first_line) {
  Value4 values;
  UNROLLED(i, 4u) values[i] = element_of(vector, min(first_line + i, args.lines - 1u));
  return values;
}

bool is_updated(uint line, uint position) {
  if (line >= args.lines) return false;
  return args.reach == WHOLE || (args.reach == TO_DIAGONAL ? position <= line : position >= line);
}

void process_item(uint item) {
  uvec2 corner = locate_square(args.first_item + item) * TILE_M;
  uint position = corner.y + THREAD % TILE_M, end = min(corner.x + TILE_M, args.lines);
  if (position >= args.positions) return;
  Value4 factor = Value4(element_of(args.by_position, position)), second_factor = Value4(0);
  if (args.rank == 2u) second_factor = Value4(element_of(args.second_by_position, position));
  Address column = advance(args.d.address, position, ACCUM_BYTES);

  for (uint line = corner.x + THREAD / TILE_M * 4u; line < end; line += THREADS / TILE_M * 4u) {
    Value4 old = Value4(1);
    UNROLLED(i, 4u)
      if (is_updated(line + i, position)) old[i] = Accums(advance(column, line + i, args.d.stride)).at[0];
    precise Value4 sum = TIMES(four_of(args.by_line, line), factor);
    if (args.rank == 2u) sum = PLUS(sum, TIMES(four_of(args.second_by_line, line), second_factor));
    precise Value4 result = PLUS(TIMES(Value4(scalar_argument(args.alpha)), sum), old);
    UNROLLED(i, 4u) {
      if (!is_updated(line + i, position)) continue;
      Accums(advance(column, line + i, args.d.stride)).at[0] =
          CANONICAL_RESULTS ? canonical(result[i]) : result[i];
    }
  }
}

#include "common/pass_main.glsl"
