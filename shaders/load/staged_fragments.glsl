// Reads one dense operand of a matrix unit into the arena, converting it to the unit's type.
// The includer defines SIDE(ROWS), and what arena_fragments.glsl needs.
#include "load/arena_fragments.glsl"

const uint SIDE(RUN_LENGTH) = UNIT_RUN_LENGTH;
#include "load/shared_reader.glsl"

void SIDE(publish)(uint copy) {
  UNROLLED(i, SIDE(RUNS)) {
    if (!SIDE(owns_run)(i)) continue;
    uvec2 place = SIDE(place)(i);
    arena[SIDE(copy_start)(copy) + place.x * SIDE(PITCH) + place.y] = unit_run(SIDE(runs)[i], SIDE(TYPE));
  }
}
