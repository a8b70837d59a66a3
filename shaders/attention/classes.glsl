// Sorts the steps of an item into three classes. A step that is hidden from the whole tile is skipped, a
// clear one pays for no mask, and only a mixed one reads it. A class changes the time, but never a bit:
// treating any step as mixed gives the same result.
const uint CLASS_WORDS = 32u;
// A bit for each step of the chunk.
shared uint seen_steps[CLASS_WORDS], mixed_steps[CLASS_WORDS];

const uint MASK_RUN = 16u / TYPE_BYTES(MASK_TYPE);  // The elements of 16 bytes.
// Minus infinity, in each element of a word.
const uint HIDDEN_WORD = MASK_TYPE == TYPE_F32   ? 0xff800000u
                         : MASK_TYPE == TYPE_F16 ? 0xfc00fc00u
                                                 : 0xff80ff80u;

// The keys of the chunk.
uint chunk_keys() { return min(args.key_count - tile.first_key, chunk_steps() * STEP); }

// The bits of one word for the steps from `first` to `end`.
uint steps_between(uint word, uint first, uint end) {
  uvec2 below = min(uvec2(first, end) - min(uvec2(first, end), 32u * word), 32u);
  uvec2 bits = mix((uvec2(1u) << (below & 31u)) - 1u, uvec2(0xffffffffu), equal(below, uvec2(32u)));
  return bits.y & ~bits.x;
}

// The keys of the chunk that lie within a query's reach: the first and the end.
uvec2 reach_of(uint query) {
  if (REACH_BEFORE == UNLIMITED_REACH && REACH_AFTER == UNLIMITED_REACH) return uvec2(0u, chunk_keys());
  int position = args.first_position + int(query) - int(tile.first_key);
  ivec2 keys = ivec2(position - int(REACH_BEFORE), position + int(REACH_AFTER) + 1);
  return uvec2(clamp(keys, 0, int(chunk_keys())));
}

// The seen and the mixed steps of one word, as the positions alone have them, among those of this dispatch.
uvec2 classes_by_position(uint word) {
  uvec2 first = reach_of(tile.first_query), last = reach_of(tile.last_query);
  uint seen =
      steps_between(word, max(first.x / STEP, first_step()), min(DIVIDE_UP(last.y, STEP), end_step()));
  uint clear = steps_between(word, DIVIDE_UP(last.x, STEP), first.y / STEP);
  return uvec2(seen, MAX_BIAS != 0u && !has_mask() ? 0xffffffffu : ~clear);
}

// This invocation's share of the mask's verdict on the steps of one word.
uvec2 scan_mask(uint word) {
  const uint IN_FLIGHT = 4u;
  uint first_key = 32u * STEP * word, keys = min(chunk_keys() - min(chunk_keys(), first_key), 32u * STEP);
  uint runs = mask_is_aligned() ? keys / MASK_RUN : keys;
  // The keys that make no whole run are taken to be mixed.
  uvec2 classes = uvec2(mask_is_aligned() && keys % MASK_RUN != 0u ? 1u << (keys / STEP) : 0u);
  if (runs == 0u) return classes;

  // The heads of a query share a line of the mask, unless they have planes of their own.
  uint lines =
      MASK_HEADS == 1u ? tile.last_query - tile.first_query + 1u : min(row_count() - tile.first_row, ROWS);
  uint shift = uint(findMSB(2u * runs - 1u)), places = lines << shift;
#define LINE(place)                                                                    \
  mask_address(MASK_HEADS == 1u ? Row(true, tile.first_query + ((place) >> shift), 0u) \
                                : row_of((place) >> shift))
#define RUN(place) min((place) & ((1u << shift) - 1u), runs - 1u)
#define SCAN_RUN(place)                                                                                  \
  {                                                                                                      \
    uvec4 words = Words4(advance(LINE(place), first_key * TYPE_BYTES(MASK_TYPE))).at[RUN(place)];        \
    classes |= uvec2(words != uvec4(HIDDEN_WORD), words != uvec4(0u)) << (RUN(place) * MASK_RUN / STEP); \
  }
  first_key += tile.first_key;
  // The last invocations go first, as the first ones are waiting for the queries.
  uint start = THREADS - 1u - THREAD;
  if (mask_is_aligned() && places <= THREADS) {
    if (start < places) SCAN_RUN(start)
  } else if (mask_is_aligned()) {
    [[dont_unroll]] for (; start < places; start += IN_FLIGHT * THREADS) {
      UNROLLED(i, IN_FLIGHT) SCAN_RUN(min(start + i * THREADS, places - 1u))
    }
  } else {
    [[dont_unroll]] for (uint place = start; place < places; place += THREADS) {
      uint bits = load_bits(advance(LINE(place), first_key + RUN(place), ELEMENT_STRIDE(MASK)), MASK_TYPE);
      bool is_seen = bits != (MASK_TYPE == TYPE_F32 ? HIDDEN_WORD : HIDDEN_WORD >> 16);
      classes |= uvec2(is_seen, bits != 0u) << (RUN(place) / STEP);
    }
  }
#undef LINE
#undef RUN
#undef SCAN_RUN
  return classes;
}

// Where classify.comp leaves the mask's verdicts. The key heads share them, unless the mask has heads.
Words2 stored_classes() { return Words2(slot_address(tile.item - (MASK_HEADS == 1u ? tile.key_head : 0u))); }
