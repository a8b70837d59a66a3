#version 460
// Sparse attention: copies the mask's cells that a row has picked into a target that hides all others. A pick
// is a cell or a block of cells, and does not count if its score is minus infinity. All but the mask is
// contiguous.
#extension GL_GOOGLE_include_directive : require
#include "parts/prelude.glsl"

#include "interfaces/unmask.h"
#include "parts/runs.glsl"

// Out of range if there is none.
uint cell_of(uint row, uint candidate) {
  uint picked = row_picks * block_cells;
  if (candidate >= picked)
    return Words(advance(extras, row, 4u * (extent.x - picked))).at[candidate - picked];
  uint member = take(candidate, block_cells), pick = Words(advance(picks, row, 4u * row_picks)).at[candidate];
  if (pick >= all_picks) return cells;
  if (scores != ABSENT) {
    uint score = Words(advance(scores, row, 4u * all_picks)).at[pick];
    if (score == 0xff800000u || (score & 0x7fffffffu) > 0x7f800000u) return cells;
  }
  return blocks != ABSENT ? Words(blocks).at[pick * block_cells + member] : pick;
}

void unmask(uint index) {
  uint candidate = take(index, extent.x), cell = cell_of(index, candidate);
  if (cell >= cells) return;
  Address from = row_address(mask, row_coordinates(index, extent.y, extent.z) % mask_extent);
  store_run(run_address(target, index * cells + cell, TYPE, 1u),
            load_run(run_address(from, cell, TYPE, 1u), TYPE, 1u), TYPE, 1u);
}

MAIN_OVER_ELEMENTS(count, unmask)
