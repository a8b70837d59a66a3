// Runs the epilogue on several quads (four neighbours in D) at once: all their loads, then all the
// arithmetic, then all the stores. One at a time, each would wait for memory behind branches of its own. The
// includer defines BATCH_QUADS.

Quad quad_batch[BATCH_QUADS];

// `position` is a multiple of four.
void put_in_batch(Destination to, uint i, uint line, uint position, Accum4 sums) {
  bool is_wanted = is_inside(to, line, position);
  uvec2 place = is_wanted ? uvec2(line, position) : uvec2(0u);
  quad_batch[i] = Quad(SPLIT_K ? place : to.corner + place, is_wanted ? min(4u, to.extent.y - position) : 0u,
                       sums, Value4(0), ivec4(0));
}

// Whether every quad of the tile is whole, and can be moved in one access. Narrow tiles may start anywhere.
bool has_whole_quads(Destination to, Matrix matrix, uint type) {
  uint offsets = matrix.address.x | matrix.stride.x | (to.corner.y * TYPE_BYTES(type));
  return !B_IS_GATHERED && to.extent.y % 4u == 0u && offsets % (4u * TYPE_BYTES(type)) == 0u;
}

void load_batch_of_c(Destination to) {
  if (C_M_MAJOR == D_M_MAJOR && has_whole_quads(to, to.c, C_TYPE)) {
    UNROLLED(i, BATCH_QUADS) {
      Address address = c_address(to, quad_batch[i].first);
      if (C_TYPE == TYPE_I32) {
        quad_batch[i].integer_c = ivec4(Words4(address).at[0]);
      } else {
        quad_batch[i].values = load_whole_quad(address, C_TYPE);
      }
    }
  } else {
    UNROLLED(i, BATCH_QUADS) load_c_elements(to, quad_batch[i]);
  }
}

void emit_batch(Destination to) {
  if (SPLIT_K) {
    UNROLLED(i, BATCH_QUADS) {
      uvec2 place = quad_batch[i].first;
      if (quad_batch[i].count != 0u)
        Accums4(to.partial_sums).at[place.x * LINE_QUADS + place.y / 4u] = quad_batch[i].sums;
    }
    return;
  }
  if (reads_c(to)) load_batch_of_c(to);
  UNROLLED(i, BATCH_QUADS) finish_quad(to, quad_batch[i]);
  if (has_whole_quads(to, to.d, D_TYPE)) {
    UNROLLED(i, BATCH_QUADS) {
      Address address = d_address(to, quad_batch[i]);
      if (quad_batch[i].count == 0u) continue;
      if (D_TYPE == TYPE_I32) {
        Accums4(address).at[0] = quad_batch[i].sums;
      } else {
        store_whole_quad(address, quad_batch[i].values, D_TYPE);
      }
    }
  } else {
    UNROLLED(i, BATCH_QUADS)
      if (quad_batch[i].count != 0u) store_quad(to, quad_batch[i]);
  }
}
