// Turns the tile's queries into fragments. Rounding to f16 costs no range, because each row is first scaled
// by a power of two, so that its amax is from 2^14 to 2^15.
const uint QUERY_SHARERS = THREADS / ROWS;
const uint STREAMED_FRAGMENTS = KEY_FRAGMENTS - RESIDENT_FRAGMENTS, FRAGMENT_BYTES = MMA_M * MMA_K * 2u;
// The fragments of each row that shared memory holds at once.
const uint SLAB_FRAGMENTS = LESSER(KEY_FRAGMENTS, (STAGED_WORDS / ROWS - 1u) / (MMA_K / 8u));
const uint SLAB_OCTETS = SLAB_FRAGMENTS * MMA_K / 8u, SLAB_STRIDE = SLAB_OCTETS | 1u;

shared uint query_amax[ROWS];  // As bits.
A_Fragment resident_queries[ROW_FRAGMENTS * GREATER(RESIDENT_FRAGMENTS, 1u)];
Accumulator query_scales[ROW_FRAGMENTS];  // From a dot product of a scaled query to the argument of capped().

layout(buffer_reference, buffer_reference_align = 16) workgroupcoherent buffer SharedWords4 { uvec4 at[]; };
Address streamed_queries;  // This subgroup's.

// Biased. Both the factor and its inverse are normal numbers.
uint query_exponent(uint row) { return MMA_TYPE == TYPE_F16 ? max(query_amax[row] >> 23, 15u) : 141u; }

// One pass over some octets of this invocation's row: it finds their amax, or stages them.
void visit_queries(uint first_octet, uint octets, bool stages) {
  const uint IN_FLIGHT = LESSER(DIVIDE_UP(SLAB_OCTETS, QUERY_SHARERS), 8u);
  uint row = THREAD / QUERY_SHARERS;
  Row at = row_of(row);
  Address source = query_address(at);
  float factor = stages ? uintBitsToFloat((268u - query_exponent(row)) << 23) : 1.0;
  uvec4 largest = uvec4(0u);
#define VISIT(elements, octet)                                                                          \
  if (stages) {                                                                                         \
    uvec4 words =                                                                                       \
        narrow_octet(KEY_in_order(factor * elements.quad[0]), KEY_in_order(factor * elements.quad[1])); \
    if ((octet) < octets)                                                                               \
      staged[row * SLAB_STRIDE + (octet)] = 8u * (first_octet + (octet)) < KEY_DIM ? words : uvec4(0u); \
  } else {                                                                                              \
    UNROLLED(half_index, 2u)                                                                            \
      largest = max(largest, floatBitsToUint(elements.quad[half_index]) & 0x7fffffffu);                 \
  }
  if (!at.is_real) {
    for (uint octet = THREAD % QUERY_SHARERS; stages && octet < octets; octet += QUERY_SHARERS)
      staged[row * SLAB_STRIDE + octet] = uvec4(0u);
  } else if (queries_are_aligned()) {
    [[dont_unroll]] for (uint start = THREAD % QUERY_SHARERS; start < octets;
                         start += IN_FLIGHT * QUERY_SHARERS) {
      Octet loaded[IN_FLIGHT];
      UNROLLED(i, IN_FLIGHT)
        loaded[i] =
            load_octet(source, min(first_octet + start + i * QUERY_SHARERS, KEY_DIM / 8u - 1u), QUERY_TYPE);
      UNROLLED(i, IN_FLIGHT) {
        VISIT(loaded[i], start + i * QUERY_SHARERS)
      }
    }
  } else {
    [[dont_unroll]] for (uint octet = THREAD % QUERY_SHARERS; octet < octets; octet += QUERY_SHARERS) {
      Octet loaded;
      UNROLLED(i, 2u) {
        loaded.quad[i] = load_checked_quad(source, ELEMENT_STRIDE(QUERY), 8u * (first_octet + octet) + 4u * i,
                                           KEY_DIM, QUERY_TYPE);
      }
      VISIT(loaded, octet)
    }
  }
#undef VISIT
  if (!stages && at.is_real)
    atomicMax(query_amax[row], max(max(largest.x, largest.y), max(largest.z, largest.w)));
}

// A lane that holds 16 bytes of a fragment keeps them together, in whatever order they are.
bool streams_by_lane(A_Fragment fragment) { return fragment.length() == 8 && FRAGMENT_BYTES == 16u * LANES; }
uint streamed_index(uint i, uint d) {
  return (i * STREAMED_FRAGMENTS + d - RESIDENT_FRAGMENTS) * FRAGMENT_BYTES / 16u;
}
// Any order is right; the matrix unit's own saves moving registers.
uvec4 in_register_order(uvec4 words) { return SWAP_MIDDLE_WORDS ? words.xzyw : words; }

void store_streamed(A_Fragment fragment, uint i, uint d) {
  SharedWords4 target = SharedWords4(streamed_queries);
  if (streams_by_lane(fragment)) {
    uvec4 words;
    UNROLLED(word, 4u) words[word] = mma_word(MmaWord(fragment[2u * word], fragment[2u * word + 1u]));
    target.at[streamed_index(i, d) + gl_SubgroupInvocationID] = in_register_order(words);
  } else {
    coopMatStore(fragment, target.at, streamed_index(i, d), MMA_K / 8u, BY_ROWS);
  }
}

A_Fragment query_fragment(uint i, uint d) {
  if (STREAMED_FRAGMENTS == 0u || d < RESIDENT_FRAGMENTS) return resident_queries[i * RESIDENT_FRAGMENTS + d];
  SharedWords4 source = SharedWords4(streamed_queries);
  A_Fragment fragment;
  if (streams_by_lane(fragment)) {
    uvec4 words = in_register_order(source.at[streamed_index(i, d) + gl_SubgroupInvocationID]);
    UNROLLED(e, 8u) fragment[e] = mma_elements(words[e / 2u])[e % 2u];
  } else {
    coopMatLoad(fragment, source.at, streamed_index(i, d), MMA_K / 8u, BY_ROWS);
  }
  return fragment;
}

void begin_queries() {
  if (MMA_TYPE == TYPE_F16) visit_queries(0u, KEY_OCTETS, false);
}

void end_queries() {
  streamed_queries = advance(slot_address(tile.item),
                             8u * CLASS_WORDS + FIRST_ROW(0u) / MMA_M * STREAMED_FRAGMENTS * FRAGMENT_BYTES);
  UNROLLED(slab, DIVIDE_UP(KEY_FRAGMENTS, SLAB_FRAGMENTS)) {
    visit_queries(slab * SLAB_OCTETS, min(KEY_OCTETS - slab * SLAB_OCTETS, SLAB_OCTETS), true);
    barrier();
    UNROLLED(i, ROW_FRAGMENTS) {
      UNROLLED(within, SLAB_FRAGMENTS) {
        uint d = slab * SLAB_FRAGMENTS + within;
        if (d >= KEY_FRAGMENTS) break;
        A_Fragment fragment;
        coopMatLoad(fragment, staged, FIRST_ROW(i) * SLAB_STRIDE + within * MMA_K / 8u, SLAB_STRIDE, BY_ROWS);
        if (STREAMED_FRAGMENTS == 0u || d < RESIDENT_FRAGMENTS) {
          resident_queries[i * RESIDENT_FRAGMENTS + d] = fragment;
        } else if (VALUE_GROUP == 0u) {
          store_streamed(fragment, i, d);
        }
      }
    }
    if (STREAMED_FRAGMENTS != 0u) groupMemoryBarrier();
    barrier();
  }
  UNROLLED(i, ROW_FRAGMENTS)
    query_scales[i] =
        row_fragment(args.scale * uintBitsToFloat((query_exponent(FIRST_ROW(i) + OWN_ROW) - 14u) << 23));
}
