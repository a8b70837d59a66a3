// Reads the index that goes with a row of the side that is not indexed; see interfaces/move_rows.h. Returns
// whether it is in range.
bool read_index(uvec3 at, out uint row) {
  Words index =
      Words(row_address(indices, uvec3(at.x, wrapped(at.y, index_extent2), wrapped(at.z, index_extent3))));
  row = index.at[0];
  if (INDEX_WORDS == 2u) return row < indexed_rows && index.at[1] == 0u;
  return row < indexed_rows;
}
