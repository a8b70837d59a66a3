// One operand of a matrix unit, converted to the unit's type and held in the arena as it lay in memory.
// The includer defines SIDE(name), SIDE(ROWS), SIDE(UNIT), SIDE(IS_LEFT) and SIDE(ARENA_START).

const uint SIDE(RUN_LENGTH) = UNIT_RUN_LENGTH;
#include "load/shared_reader.glsl"

const uint SIDE(PITCH) = STAGED_PITCH(SIDE(ROWS), SIDE(K_MAJOR));

uint SIDE(copy_start)(uint copy) { return SIDE(ARENA_START) + copy * SIDE(LINES) * SIDE(PITCH); }

void SIDE(publish)(uint stage, uint copy) {
  UNROLLED(i, SIDE(RUNS)) {
    if (!SIDE(owns_run)(i)) continue;
    uvec2 place = SIDE(place)(i);
    arena[SIDE(copy_start)(copy) + place.x * SIDE(PITCH) + place.y] =
        unit_run(SIDE(runs)[stage * SIDE(RUNS) + i], SIDE(TYPE));
  }
}

// `row` and `depth` count units.
SIDE(Fragment) SIDE(staged_fragment)(uint copy, uint row, uint depth) {
  uint first = SIDE(copy_start)(copy) +
               (SIDE(K_MAJOR) ? row * SIDE(UNIT) * SIDE(PITCH) + depth * (UNIT_K / UNIT_RUN_LENGTH)
                              : depth * UNIT_K * SIDE(PITCH) + row * (SIDE(UNIT) / UNIT_RUN_LENGTH));
  SIDE(Fragment) fragment;
  if (SIDE(K_MAJOR) == SIDE(IS_LEFT)) {
    coopMatLoad(fragment, arena, first, SIDE(PITCH), gl_CooperativeMatrixLayoutRowMajor);
  } else {
    coopMatLoad(fragment, arena, first, SIDE(PITCH), gl_CooperativeMatrixLayoutColumnMajor);
  }
  return fragment;
}
