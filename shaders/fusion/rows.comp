#version 460
// The part of a fusion that stands between the GEMMs of a prompt. An item is one row of its output: a token
// that is normed, or a gated product, or a mix of experts. It is written in the form that the next GEMM
// reads: as it lies, as the fragments of gemm/layouts/packed_fragments.glsl, or as 8-bit activations.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "common/row_scales.glsl"
#if defined(MMA_F16) || defined(MMA_BF16)
#define WRITES_FRAGMENTS
#include "gemm/mma/fragments.glsl"
#define SIDE(name) B_##name
#include "gemm/layouts/packed_fragments.glsl"
#undef SIDE
#endif
#include "fusion/functions.glsl"
// Above the level `run`, each stage follows its portable definition.
#if defined(PINS_STAGES) && !defined(PORTABLE)
#include "pinned/arithmetic.glsl"
#endif
#ifdef PINS_STAGES
#include "fusion/pinned_stages.glsl"
float sum_of(float x, float y) { return canonical(pinned_sum(vec4(x), vec4(y)).x); }
float multiply_add(float x, float y, float sum) { return sum_of(sum, pinned_product(vec4(x), vec4(y)).x); }
#else
float sum_of(float x, float y) { return x + y; }
float product_of(float x, float y) {
  precise float product = x * y;
  return product;
}
#define multiply_add fma
#define DEVICE_FIRST(statement) statement;
#endif

// host/ops/fusion/row_pass.cpp. `second` is the up product, the norm's weights or the experts' weights.
layout(push_constant) uniform Arguments {
  Address marks, first, second, target, ids, first_bias, second_bias;
  uint first_item, item_count, rows, width;
  // A token has `slots` rows. Only an input's rows may lie further apart from one token to the next.
  uint slots, first_stride, token_stride, second_stride, target_stride, id_stride, experts;
  float epsilon;
  Address residual;
}
args;

const uint UNROLL = 8u;
shared uvec2 partials[THREADS];

uint token, slot;
Address first_row, second_row;
float factor, prescale;

float element(Address line, uint k, uint type) {
  return type == TYPE_F32 ? Values(line).at[k] : load_element(advance(line, 2u * k), type);
}

float with_expert_bias(float value, uint input_index, uint own_slot, uint k) {
  if (!HAS_EXPERT_BIASES) return value;
  uint expert = Words(advance(args.ids, token, args.id_stride)).at[own_slot];
  if (expert >= args.experts) return value;
  Address biases = input_index == 0u ? args.first_bias : args.second_bias;
  return sum_of(value, element(advance(biases, expert, args.width * TYPE_BYTES(BIAS_TYPE)), k, BIAS_TYPE));
}

float mixed(uint k) {
  float sum = 0.0;
  for (uint each = 0u; each < args.slots; ++each) {
    float value =
        with_expert_bias(element(advance(first_row, each, args.first_stride), k, B_TYPE), 0u, each, k);
    sum = multiply_add(Values(second_row).at[each], value, sum);
  }
  return HAS_C ? sum_of(sum, element(advance(args.residual, token, args.target_stride), k, D_TYPE)) : sum;
}

#ifdef PINS_STAGES
vec4 finished(vec4 x, vec4 second) {
  if (GATE != 0u) return pinned_gate(x, second);
  return NORM != 0u ? canonical(pinned_normed(x, factor, second)) : x;
}
#else
vec4 finished(vec4 x, vec4 second) {
  UNROLLED(i, 4u) {
    if (GATE != 0u) {
      x[i] = gated(x[i], second[i]);
    } else if (NORM != 0u) {
      x[i] = product_of(product_of(x[i], prescale), factor);
      if (NORM == NORM_WEIGHTED) x[i] = product_of(x[i], second[i]);
    }
  }
  return x;
}
#endif

// An invocation's UNROLL elements from `start` on lie THREADS apart. All are loaded before one is used, and
// those past the end are read as the last.
struct Elements {
  vec4 quad[UNROLL / 4u];
};
#define PLACE(i) min(start + (i)*THREADS, args.width - 1u)
#define AT(elements, i) elements.quad[(i) / 4u][(i) % 4u]

Elements inputs_from(uint start) {
  Elements inputs;
  UNROLLED(i, UNROLL) AT(inputs, i) = MIXES_EXPERTS ? mixed(PLACE(i)) : element(first_row, PLACE(i), B_TYPE);
  return inputs;
}

Elements values_from(uint start) {
  Elements values = inputs_from(start), seconds;
  UNROLLED(i, UNROLL) {
    AT(seconds, i) = GATE != 0u              ? element(second_row, PLACE(i), B_TYPE)
                     : NORM == NORM_WEIGHTED ? Values(args.second).at[PLACE(i)]
                                             : 0.0;
  }
  UNROLLED(i, GATE != 0u && HAS_EXPERT_BIASES ? UNROLL : 0u) {
    AT(values, i) = with_expert_bias(AT(values, i), 0u, slot, PLACE(i));
    AT(seconds, i) = with_expert_bias(AT(seconds, i), 1u, slot, PLACE(i));
  }
  Elements results;
  DEVICE_FIRST(UNROLLED(i, UNROLL / 4u) results.quad[i] = finished(values.quad[i], seconds.quad[i]))
  return results;
}

// The sum of the first and the largest of the second, over the workgroup.
uvec2 combined(float own_sum, uint own_amax) {
  const uint WIDTH = 16u;
  partials[THREAD] = uvec2(floatBitsToUint(own_sum), own_amax);
  uvec2 total;
  UNROLLED(level, 2u) {
    barrier();
    float sum = 0.0;
    uint amax = 0u, first = level == 0u ? THREAD % WIDTH : 0u, stride = level == 0u ? WIDTH : 1u;
    if (level != 0u || THREAD < WIDTH) {
      for (uint i = 0u; i < (level == 0u ? THREADS / WIDTH : WIDTH); ++i) {
        uvec2 partial = partials[first + i * stride];
        sum += uintBitsToFloat(partial.x);
        amax = max(amax, partial.y);
      }
    }
    total = uvec2(floatBitsToUint(sum), amax);
    if (level == 0u && THREAD < WIDTH) partials[THREAD] = total;
  }
  barrier();
  return total;
}

// Elements past the row's end are zero.
#define FOR_EACH_ELEMENT(k, value, end, load, use)                                      \
  [[dont_unroll]] for (uint start = THREAD; start < (end); start += UNROLL * THREADS) { \
    Elements loaded = load(start);                                                      \
    UNROLLED(i, UNROLL) {                                                               \
      uint k = start + i * THREADS;                                                     \
      float value = k < args.width ? AT(loaded, i) : 0.0;                               \
      if (k < (end)) use;                                                               \
    }                                                                                   \
  }

#ifdef PINS_STAGES
const uint TEAM = THREADS;
#include "pinned/team.glsl"

void find_norm_factor() {
  uint amax = 0u;
  FOR_EACH_ELEMENT(k, value, args.width, inputs_from, amax = largest_of(amax, vec4(value)))
  amax = team_largest(amax);
  int exponent = norm_exponent(amax, args.epsilon);
  uvec2 squares = uvec2(0u);
  [[dont_unroll]] for (uint start = THREAD; start < args.width; start += UNROLL * THREADS) {
    Elements inputs = inputs_from(start);
    UNROLLED(i, UNROLL) AT(inputs, i) = start + i * THREADS < args.width ? AT(inputs, i) : 0.0;
    UNROLLED(i, UNROLL / 4u) squares = add_squares(squares, inputs.quad[i], exponent);
  }
  factor = pinned_norm_factor(team_total(squares), amax, args.width, args.epsilon);
}
#else
void find_norm_factor() {
  prescale = 1.0;
  [[dont_unroll]] for (uint attempt = 0u; attempt < 2u; ++attempt) {
    float own = 0.0;
    FOR_EACH_ELEMENT(k, value, args.width, inputs_from, own = fma(value * prescale, value * prescale, own))
    float squares = uintBitsToFloat(combined(own, 0u).x);
    factor = norm_factor(squares, args.width, args.epsilon, prescale);
    if (attempt == 0u) prescale = norm_prescale(squares, args.width, args.epsilon);
    if (prescale == 1.0) break;
  }
}
#endif

#ifdef WRITES_FRAGMENTS
shared uvec4 numbering[MMA_K * MMA_N / 8u];
shared uint places[MMA_K * MMA_N];

// Where a packed fragment keeps each of its elements, [column][k]. The device is asked by loading a fragment
// whose elements' bits are their own numbers.
void find_places() {
  for (uint i = THREAD; i < MMA_K * MMA_N / 2u; i += THREADS) {
    numbering[i / 4u][i % 4u] = 0x00020002u * i + 0x3c013c00u;
    places[2u * i] = 2u * i;
    places[2u * i + 1u] = 2u * i + 1u;
  }
  barrier();
  if (B_HAS_LANE_ORDER && gl_SubgroupID == 0u) {
    B_Fragment numbers;
    coopMatLoad(numbers, numbering, 0u, MMA_K / 8u, gl_CooperativeMatrixLayoutColumnMajor);
    UNROLLED(word, B_LANE_WORDS) {
      uint pair = mma_word(MmaWord(numbers[2u * word], numbers[2u * word + 1u])) - 0x3c003c00u;
      uint place = 2u * ((word / B_PIECE_WORDS * LANES + gl_SubgroupInvocationID) * B_PIECE_WORDS +
                         word % B_PIECE_WORDS);
      places[pair & 0xffffu] = place;
      places[pair >> 16] = place + 1u;
    }
  }
  barrier();
}

// The row is written as it is while its amax is found, and again with a scale in the rare case that f16 does
// not hold it. Rows past the last fill the last fragments with zeros.
void write_row(uint row) {
  uint end = (DIVIDE_UP(args.width, MMA_K) + 1u) * MMA_K;
  Address own = advance(advance(args.target, row / MMA_N, B_FRAGMENT_BYTES),
                        2u * places[row % MMA_N * MMA_K + THREAD % MMA_K]);
#define STORE(k, value) \
  store_half_word(advance(own, (k) / MMA_K, args.target_stride), round_to_mma_type(vec2(value)))
  if (row >= args.rows) {
    for (uint k = THREAD; k < end; k += THREADS) STORE(k, 0.0);
    return;
  }
  float scale = 1.0;
  [[dont_unroll]] for (uint attempt = 0u; attempt < 2u; ++attempt) {
    uint amax = 0u;
    FOR_EACH_ELEMENT(k, value, end, values_from, {
      amax = max(amax, floatBitsToUint(value) & 0x7fffffffu);
      STORE(k, value * scale);
    })
    if (MMA_TYPE != TYPE_F16 || D_TYPE == TYPE_F16 || attempt != 0u) break;
    amax = combined(0.0, amax).y;
    uint slots = amax_slots(args.width);
    Address amaxes = advance(advance(args.target, end / MMA_K, args.target_stride), row, 4u * slots);
    if (THREAD < slots) Words(amaxes).at[THREAD] = amax;
    if (fits_f16(amax, MIN_DENSE_AMAX)) break;
    scale = scale_for(restoring_root(amax, MIN_DENSE_AMAX));
  }
}
#else
#include "gemm/layouts/quantized_activations.glsl"

// The blocks of one round, with a spare word each that avoids bank conflicts.
const uint ROUND_BLOCKS = UNROLL * THREADS / 32u;
shared float block_values[B_PACKED ? 33u * ROUND_BLOCKS : 1u];
float B_sub_block_element(uint sub_block, uint i) { return block_values[33u * sub_block + i]; }
#ifdef PORTABLE
#include "gemm/portable/quantize_block.glsl"
#else
#include "passes/parts/quantize_block.glsl"
#endif

// B_PACKED asks for 8-bit activations.
void write_row(uint row) {
  Address target = advance(args.target, row, args.target_stride);
  if (!B_PACKED) {
    FOR_EACH_ELEMENT(k, value, args.width, values_from,
                     store_element(advance(target, k * TYPE_BYTES(D_TYPE)), value, D_TYPE))
    return;
  }
  [[dont_unroll]] for (uint first = 0u; first < args.width; first += 32u * ROUND_BLOCKS) {
    barrier();
    Elements values = values_from(first + THREAD);
    UNROLLED(i, UNROLL) block_values[i * THREADS + THREAD + (i * THREADS + THREAD) / 32u] = AT(values, i);
    barrier();
    uint block = first / 32u + THREAD;
    if (THREAD < ROUND_BLOCKS && block < args.width / 32u)
      quantize_q8_block(advance(target, block, ACTIVATION_BLOCK_BYTES), THREAD);
  }
}
#endif

uint pass_items() { return args.item_count; }

void process_item(uint item) {
  uint row = args.first_item + item;
  token = MIXES_EXPERTS ? row : row / args.slots;
  slot = MIXES_EXPERTS ? 0u : row - token * args.slots;
  first_row = advance(advance(args.first, token, args.token_stride), slot, args.first_stride);
  second_row = advance(args.second, row, args.second_stride);
#ifdef WRITES_FRAGMENTS
  find_places();
#endif
  if (NORM != 0u && row < args.rows) find_norm_factor();
  write_row(row);
}

#include "common/pass_main.glsl"
