// Where one operand of a matrix unit lies in the arena, in the unit's type and in the order that it had in
// memory. The includer defines SIDE(name), SIDE(ARENA_ROWS) and SIDE(ARENA_START).

const uint SIDE(PITCH) = STAGED_PITCH(SIDE(ARENA_ROWS), SIDE(K_MAJOR));

uint SIDE(copy_start)(uint copy) {
  return SIDE(ARENA_START) + copy * STAGED_SIZE(SIDE(ARENA_ROWS), SIDE(K_MAJOR));
}

// `row` and `depth` count units.
uint SIDE(fragment_start)(uint copy, uint row, uint depth) {
  return SIDE(copy_start)(copy) + (SIDE(K_MAJOR)
                                       ? row * SIDE(UNIT) * SIDE(PITCH) + depth * (UNIT_K / UNIT_RUN_LENGTH)
                                       : depth * UNIT_K * SIDE(PITCH) + row * (SIDE(UNIT) / UNIT_RUN_LENGTH));
}

const int SIDE(ARENA_LAYOUT) = SIDE(K_MAJOR) == SIDE(IS_LEFT) ? gl_CooperativeMatrixLayoutRowMajor
                                                              : gl_CooperativeMatrixLayoutColumnMajor;

SIDE(Fragment) SIDE(staged_fragment)(uint copy, uint row, uint depth) {
  SIDE(Fragment) fragment;
  coopMatLoad(fragment, arena, SIDE(fragment_start)(copy, row, depth), SIDE(PITCH), SIDE(ARENA_LAYOUT));
  return fragment;
}
