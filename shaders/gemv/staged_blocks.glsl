// Brings the blocks of a turn of gemv/portable.comp into shared memory as they lie. The GRID_K invocations of
// a row load its segment in neighbouring quads. If each loaded its own run, every load would touch many cache
// lines: Q6_K then streams at half the rate on an H100.
const uint SEGMENT_BLOCKS = GREATER(GRID_K * RUN / SUB_BLOCKS_PER_BLOCK, 1u);
const bool HAS_WHOLE_QUADS = BLOCK_ALIGNMENT == 16u;
// A segment may start and end inside a quad, and a span is read with a word to spare.
const uint SEGMENT_QUADS = DIVIDE_UP(SEGMENT_BLOCKS * BLOCK_BYTES, 16u),
           SEGMENT_STRIDE = SEGMENT_QUADS + (HAS_WHOLE_QUADS ? 0u : 2u);
const uint OWN_QUADS = DIVIDE_UP(SEGMENT_QUADS, GRID_K);
shared uvec4 staged_quads[HAS_WHOLE_QUADS ? GRID_M * SEGMENT_STRIDE : 1u];
shared uint staged_words[HAS_WHOLE_QUADS ? 1u : 4u * GRID_M * SEGMENT_STRIDE];

// The bytes that were asked for, counted from the quad in which the segment starts: the first and the end.
uvec2 next_extent;
uvec4 next_quads[OWN_QUADS];
uint next_edge;

uint own_quad(uint i) { return DIVIDE_UP(next_extent.x, 16u) + i * GRID_K + OWN_K; }
bool is_whole(uint quad) { return quad < next_extent.y / 16u; }

// Eight invocations take the words of the first and of the last quad, so that nothing outside is read.
uint own_edge() { return OWN_K < 4u ? OWN_K : next_extent.y / 16u * 4u + OWN_K - 4u; }
bool has_edge() {
  bool has_head = next_extent.x != 0u && is_whole(0u);
  return !HAS_WHOLE_QUADS && (OWN_K < 4u ? has_head : OWN_K < 8u) && own_edge() >= next_extent.x / 4u &&
         4u * own_edge() < next_extent.y;
}

void prefetch_segment(Address row, uint first_block) {
  uint blocks = ARGUMENT(K) / (SUB_BLOCKS_PER_BLOCK * SUB_BLOCK_LENGTH);
  Address start = advance(row, first_block * BLOCK_BYTES);
  next_extent = uvec2(0u, min(blocks - min(first_block, blocks), SEGMENT_BLOCKS) * BLOCK_BYTES);
  if (!HAS_WHOLE_QUADS && next_extent.y != 0u) next_extent += start.x % 16u;
  start.x -= next_extent.x;
  Words4 quads = Words4(advance(start, 16u * own_quad(0u)));
  UNROLLED(i, OWN_QUADS)
    if (is_whole(own_quad(i))) next_quads[i] = quads.at[i * GRID_K];
  if (has_edge()) next_edge = Words(start).at[own_edge()];
}

// Returns where the segment starts, in bytes.
uint stage_segment() {
  uint first = OWN_M * SEGMENT_STRIDE;
  UNROLLED(i, OWN_QUADS) {
    if (!is_whole(own_quad(i))) continue;
    if (HAS_WHOLE_QUADS) {
      staged_quads[first + own_quad(i)] = next_quads[i];
    } else {
      UNROLLED(word, 4u) staged_words[4u * (first + own_quad(i)) + word] = next_quads[i][word];
    }
  }
  if (has_edge()) staged_words[4u * first + own_edge()] = next_edge;
  return 16u * first + next_extent.x;
}

// As load_span, where the low word of the address counts the staged bytes.
Span load_staged_span(Address address, uint bytes, uint alignment) {
  Span span;
  span.skipped = alignment < 4u ? address.x & 3u : 0u;
  UNROLLED(i, 9u) {
    uint word = address.x / 4u + i;
    span.word[i] = 4u * i + min(alignment, 4u) >= bytes + 4u ? 0u
                   : !HAS_WHOLE_QUADS                        ? staged_words[word]
                   : alignment == 16u                        ? staged_quads[address.x / 16u + i / 4u][i % 4u]
                                                             : staged_quads[word / 4u][word % 4u];
  }
  return span;
}
