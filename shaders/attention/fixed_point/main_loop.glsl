// The entry point of the fixed-point kernels, included last. A row's weights depend on its maxima, so the
// keys are visited twice. An item that has all of its rows' keys does both visits and stores the result.
// Otherwise each visit is a pass of its own, which adds to the rows' totals in the workspace with atomics.
//
// A kernel supplies:
//   begin_item()                        sets up shared memory. A barrier follows.
//   stage_query(row, octet, integers)   stores eight elements in shared memory.
//   prefetch(step)                      starts the loads of a step.
//   begin_maxima(), take_maxima(step, next), end_maxima()
//   begin_sums(), take_sums(step, next, is_scored), publish_totals()
//                                       A step has been prefetched, and prefetches `next`. It is scored if it
//                                       was also the last that take_maxima() took.
//   finish_sums()                       calls emit_sum() or emit_sums() after a barrier.
#include "attention/steps.glsl"

Octet scaled_query(uint row, uint octet) {
  Address source = query_address(row_of(row));
  Octet loaded;
  if (queries_are_aligned()) {
    loaded = load_octet(source, octet, QUERY_TYPE);
  } else {
    UNROLLED(i, 2u)
      loaded.quad[i] =
          load_checked_quad(source, ELEMENT_STRIDE(QUERY), 8u * octet + 4u * i, KEY_DIM, QUERY_TYPE);
  }
  vec4 factor = SOFT_CAP == 0u ? pinned_product(vec4(args.scale), vec4(BITS_PER_NAT))
                               : pinned_quotient(vec4(args.scale), uintBitsToFloat(uvec4(SOFT_CAP)));
  Octet product;
  DEVICE_FIRST(UNROLLED(i, 2u) product.quad[i] = pinned_product(loaded.quad[i], factor))
  return product;
}

// The first turn finds each row's amax, and the second stages it.
void stage_queries() {
  [[dont_unroll]] for (uint turn = 0u; turn < 2u; ++turn) {
    [[dont_unroll]] for (uint place = THREAD; place < ROWS * STAGED_OCTETS; place += THREADS) {
      uint row = place / STAGED_OCTETS, octet = place % STAGED_OCTETS;
      Octet x = scaled_query(row, min(octet, KEY_ROW_OCTETS - 1u));
      if (turn == 0u) {
        atomicMax(query_amaxes[row], largest_of(largest_of(0u, x.quad[0]), x.quad[1]));
        continue;
      }
      ivec4 integers[2];
      UNROLLED(i, 2u) {
        integers[i] = integers_of(x.quad[i], field_of(query_amaxes[row], LEAST_FIELD));
        if (octet >= KEY_ROW_OCTETS) integers[i] = ivec4(0);
      }
      stage_query(row, octet, integers);
    }
    if (turn == 0u && scans_mask()) scan_classes();
    barrier();
  }
}

#define FOR_SEEN_STEPS(take)                                                      \
  [[dont_unroll]] for (uint step = first, next; step < end_step(); step = next) { \
    next = next_step(step + 1u, true);                                            \
    take;                                                                         \
  }
#define NEXT (next < end_step() ? next : first)

void take_item() {
  bool finds_maxima = writes_result() || !adds_to_totals();
  begin_classes();
  begin_item();
  for (uint row = THREAD; row < ROWS; row += THREADS) {
    query_amaxes[row] = row_totals[2u * row] = row_totals[2u * row + 1u] = 0u;
    UNROLLED(i, 2u) row_maxima[2u * row + i] = finds_maxima ? 0 : int(totals_of(row).at[i]);
  }
  prefetch(first_step());
  barrier();
  stage_queries();
  uint first = next_step(first_step(), true);
  if (first == end_step() && !writes_result()) return;
  if (first != first_step() && first != end_step()) prefetch(first);

  if (finds_maxima) {
    begin_maxima();
    FOR_SEEN_STEPS(take_maxima(step, NEXT))
    end_maxima();
    barrier();
    if (!writes_result()) {
      for (uint place = THREAD; place < 2u * ROWS; place += THREADS) {
        if (row_of(place / 2u).is_real)
          atomicMax(totals_of(place / 2u).at[place % 2u], uint(row_maxima[place]));
      }
      return;
    }
  }

  begin_sums();
  FOR_SEEN_STEPS(take_sums(step, NEXT, finds_maxima && step == first && next == end_step()))
  publish_totals();
  barrier();
  for (uint row = THREAD; row < ROWS; row += THREADS) {
    uvec2 total = uvec2(row_totals[2u * row], row_totals[2u * row + 1u]);
    if (writes_result()) {
      Divisor divisor = divisor_of(maxima_of(row), total, uintBitsToFloat(0xff800000u));
      row_totals[2u * row] = floatBitsToUint(divisor.inverse);
      row_totals[2u * row + 1u] = uint(divisor.exponent);
    } else if (row_of(row).is_real) {
      Words words = totals_of(row);
      ADD_ATOMICALLY(words.at, 2u, total)
    }
  }
  barrier();
  finish_sums();
}

void main() {
  if (KEY_TYPE == TYPE_IQ4_NL || VALUE_TYPE == TYPE_IQ4_NL) iq4_nl_prepare();
  uint item = first_item() + gl_WorkGroupID.x;
  do {
    locate_tile(item);
    take_item();
    if (ONE_ITEM) break;
    // The next item reuses shared memory.
    barrier();
    item += gl_NumWorkGroups.x;
  } while (item < end_item());
  leave_mark(args.marks);
}
