// One step of the tokens, for gemv/matrix.comp: a subgroup loads them, rounds them and keeps them as
// fragments.
const uint OWN_OCTETS = GREATER(STEP_K / (8u * LANES), 1u);
const uint B_WORDS = GREATER(MMA_K * MMA_N / LANES / 2u, 1u);

B_Fragment token_fragments[FRAGMENTS_K];
// For each token: the inverse of the step's scale, the sum of each of this lane's groups, which meets the
// weights' offset, and this lane's share of the squares so far.
float inverses[TILE_N], token_sums[TILE_N * OWN_GROUPS], squares[TILE_N];
// Each half of a word has one bit set, whose number is the group that its column takes in a round.
uint word_groups[B_WORDS];

// The device is asked which column an element lies in, by loading a fragment whose rows are all alike.
void begin_tokens() {
  UNROLLED(token, TILE_N) squares[token] = 0.0;
  if (SPREAD == 1u) return;
  uint word = LANE % (MMA_N / 2u);
  scratch[SCRATCH + word / 4u][word % 4u] =
      0x40004000u | (1u << 2u * word % SPREAD) | (0x10000u << (2u * word + 1u) % SPREAD);
  sync_lanes();
  B_Fragment groups;
  coopMatLoad(groups, scratch, SCRATCH, 0u, gl_CooperativeMatrixLayoutRowMajor);
  UNROLLED(i, B_WORDS) word_groups[i] = mma_word(MmaWord(groups[2u * i], groups[2u * i + 1u]));
}

// Zeros all the columns but those that take this group.
B_Fragment only_group(B_Fragment all, uint group) {
  if (SPREAD == 1u) return all;
  B_Fragment kept = all;
  // A driver whose fragments are not the size that was planned for gives NaN, never a wrong number.
  uint poison = uint(all.length()) == 2u * B_WORDS ? 0u : 0xffffffffu;
  UNROLLED(i, B_WORDS) {
    uint mask = ((word_groups[i] >> group) & 0x00010001u) * 0xffffu;
    MmaWord pair = mma_elements((mma_word(MmaWord(all[2u * i], all[2u * i + 1u])) & mask) | poison);
    kept[2u * i] = pair.x;
    kept[2u * i + 1u] = pair.y;
  }
  return kept;
}

// More would take too many registers while the panels stream past.
const bool PREFETCHES_TOKENS = TILE_N <= 2u;
Run runs[TILE_N * OWN_OCTETS];
Octet norm_weights[OWN_OCTETS];

uint octet_k(uint i) { return (i * LANES + LANE) * 8u; }

// Activations that are not aligned are loaded when they are staged, and this reads the weights in their
// place.
void prefetch_tokens(Step step) {
  bool is_wide = activations_are_aligned();
  UNROLLED(i, OWN_OCTETS) {
    uint k = step.first_k + octet_k(i);
    norm_weights[i] = load_norm_weights(k);
    UNROLLED(token, TILE_N) {
      Address line = is_wide ? activations_of(step.slot, token) : ADDRESS_ARGUMENT(MATRICES);
      runs[token * OWN_OCTETS + i] = load_octet(line, is_wide ? k : 0u, B_TYPE, true);
    }
  }
}

void load_unaligned_tokens(Step step) {
  UNROLLED(token, TILE_N) {
    Address line = activations_of(step.slot, token);
    UNROLLED(i, OWN_OCTETS)
      runs[token * OWN_OCTETS + i] = load_octet(line, step.first_k + octet_k(i), B_TYPE, false);
  }
}

// Each token's part of a step has a scale of its own, so rounding it costs no range.
void stage_token(Step step, uint token) {
  Octet octets[OWN_OCTETS];
  uint amax = 0u;
  UNROLLED(i, OWN_OCTETS) {
    bool is_inside = IS_WHOLE_STEPS || step.first_k + octet_k(i) < ARGUMENT(K);
    octets[i] = weighted(runs[token * OWN_OCTETS + i], norm_weights[i], prescale_of(token), is_inside,
                         squares[token]);
    amax = max(amax, amax_of(octets[i]));
  }
  const bool IS_SCALED = MMA_TYPE == TYPE_F16 && (B_TYPE != TYPE_F16 || NORM != 0u);
  if (IS_SCALED) OVER_LANES(amax, max);
  vec2 scale = IS_SCALED ? scale_and_inverse(amax) : vec2(1.0);
  inverses[token] = scale.y * weight_of(step.slot);
  UNROLLED(i, OWN_OCTETS) {
    vec4 low = octets[i].low * scale.x, high = octets[i].high * scale.x;
    uvec4 words = uvec4(round_to_mma_type(low.xy), round_to_mma_type(low.zw), round_to_mma_type(high.xy),
                        round_to_mma_type(high.zw));
    uint k = octet_k(i), group = k / SCALE_LENGTH;
    uint line =
        SCRATCH + (token * SPREAD + group % SPREAD) * COLUMN_OCTETS + group / SPREAD * (SCALE_LENGTH / 8u);
    if (!IS_WHOLE_STEPS && step.first_k + k >= ARGUMENT(K)) words = uvec4(0u);
#ifdef HAS_CODEBOOK
    if (PERMUTES_K) {
      STORE_PERMUTED(scratch, line, k % SCALE_LENGTH / 8u, words);
      continue;
    }
#endif
    scratch[line + k % SCALE_LENGTH / 8u] = words;
  }
}

void load_token_fragments(Step step) {
  if (!PREFETCHES_TOKENS) prefetch_tokens(step);
  [[dont_flatten]] if (!activations_are_aligned()) load_unaligned_tokens(step);
  sync_lanes();
  UNROLLED(token, TILE_N) stage_token(step, token);
  sync_lanes();
  Accumulator sums[ROUNDS];
  UNROLLED(round, ROUNDS) {
    Accumulator sum = Accumulator(0.0);
    UNROLLED(i, GROUP_FRAGMENTS) {
      B_Fragment all;
      coopMatLoad(all, scratch, SCRATCH + (round * SCALE_LENGTH + i * MMA_K) / 8u, COLUMN_OCTETS,
                  gl_CooperativeMatrixLayoutColumnMajor);
      if (HAS_OFFSET) sum = coopMatMulAdd(A_Fragment(MmaElement(1.0)), all, sum);
      UNROLLED(group, SPREAD)
        token_fragments[(round * SPREAD + group) * GROUP_FRAGMENTS + i] = only_group(all, group);
    }
    sums[round] = sum;
  }
  if (!HAS_OFFSET) return;
  sync_lanes();
  UNROLLED(round, ROUNDS) store_round(sums[round], round);
  sync_lanes();
  UNROLLED(token, TILE_N)
    UNROLLED(i, OWN_GROUPS) token_sums[token * OWN_GROUPS + i] = own_sum(token, i);
}
