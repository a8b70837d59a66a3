#version 460
// The portable product of quantized weights and a few columns of 8-bit activations. The terms of a sum are
// independent, so invocations spread along k to make them, as in the vector kernel, and leave them in shared
// memory. One invocation for each sum then adds them in their order. A step is whole chunks.
#extension GL_GOOGLE_include_directive : require
#include "common/prelude.glsl"

#include "gemm/work.glsl"
#include "gemm/load/run.glsl"
#include "gemm/load/slice.glsl"
#include "gemm/mma/dot_slice.glsl"

#include "gemm/load/dot_slices.glsl"
#include "gemm/portable/terms.glsl"
#include "gemm/store/epilogue.glsl"

uint worker_m() { return THREAD / WORKERS_K; }
uint worker_k() { return THREAD % WORKERS_K; }

const uint A_SLICES = REPEAT_M;
uvec2 A_slice_place(uint i) { return uvec2(worker_m() * REPEAT_M + i, worker_k()); }
#include "gemm/load/block_reader.glsl"

DotSlice A_current[A_SLICES];

const uint B_RECORDS = TILE_N * WORKERS_K, B_SLICES = DIVIDE_UP(B_RECORDS, THREADS);
DotSlice B_slices[B_SLICES];
Source B_records;
const bool B_is_regular = true;
// [half][column][slice]
shared uvec4 B_values[2u * B_RECORDS];
shared vec2 B_factors[B_RECORDS];

void B_start_reading(Source source) { B_records = source; }

void B_read_whole() {
  UNROLLED(i, B_SLICES) B_slices[i] = read_record(B_records, uvec2(i * WORKERS_M + worker_m(), worker_k()));
  B_records.first_k += TILE_K;
}

void B_read_ragged() { B_read_whole(); }

#include "gemm/load/both_readers.glsl"

const bool USES_SHARED = true;

void publish(uint copy) {
  UNROLLED(i, A_SLICES) A_current[i] = dot_slice_of(A_slices[i]);
  UNROLLED(i, B_SLICES) {
    uint record = i * THREADS + THREAD;
    if (B_RECORDS % THREADS != 0u && record >= B_RECORDS) continue;
    UNROLLED(j, 2u) B_values[j * B_RECORDS + record] = B_slices[i].values[j];
    B_factors[record] = B_slices[i].factors;
  }
}

// [column][row][slice]. The odd pitch puts the sums in different banks.
const uint SUMS = TILE_M * TILE_N, TERM_PITCH = WORKERS_K + 1u;
shared float step_terms[SUMS * TERM_PITCH];
// Not zero once a term of this item may have been one that the device cannot add.
shared uint has_wild_terms;

// That of sum number THREAD.
float total;

// Factors within these bounds give terms that are zero or from 2^-103 to 2^98, of which any k can be added.
bool are_tame(vec4 factors) { return is_within(factors, -40, 38); }

void leave_terms() {
  vec4 factors = vec4(0.0), second_factors = vec4(0.0);
  UNROLLED(i, REPEAT_M) {
    factors[i] = A_current[i].factors.x;
    second_factors[i] = A_current[i].factors.y;
  }
  bool a_is_tame = are_tame(factors) && are_tame(second_factors);
  [[dont_unroll]] for (uint column = 0u; column < TILE_N; ++column) {
    uint record = column * WORKERS_K + worker_k();
    DotSlice b = DotSlice(uvec4[2](B_values[record], B_values[B_RECORDS + record]), B_factors[record]);
    Terms terms = Terms(vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0));
    UNROLLED(i, REPEAT_M) set_term(terms, i, A_current[i], b);
    vec4 values;
    if (ROUNDS_TO_NEAREST && a_is_tame && are_tame(b.factors.xxxx)) {
      values = device_terms(terms);
    } else {
      values = pinned_terms(terms);
      atomicOr(has_wild_terms, 1u);
    }
    UNROLLED(i, REPEAT_M)
      step_terms[(column * TILE_M + worker_m() * REPEAT_M + i) * TERM_PITCH + worker_k()] = values[i];
  }
}

void add_terms() {
  const uint CHUNK_SLICES = CHUNK_LENGTH / SLICE_LENGTH;
  bool is_tame = has_wild_terms == 0u && are_safe_addends(vec4(total));
  [[dont_unroll]] for (uint first = 0u; first < WORKERS_K; first += CHUNK_SLICES) {
    uint at = THREAD * TERM_PITCH + first;
    vec4 chunk = vec4(0.0);
    if (ROUNDS_TO_NEAREST && is_tame) {
      UNROLLED(i, CHUNK_SLICES) chunk = device_sum(chunk, vec4(step_terms[at + i]));
      total = device_sum(vec4(total), chunk).x;
    } else {
      [[dont_unroll]] for (uint i = 0u; i < CHUNK_SLICES; ++i) chunk =
          pinned_sum(chunk, vec4(step_terms[at + i]));
      total = pinned_sum(vec4(total), chunk).x;
    }
  }
}

void multiply(uint copy) {
  leave_terms();
  barrier();
  if (THREAD < SUMS) add_terms();
}

void begin_sums(Work work, uint item) {
  if (THREAD == 0u) has_wild_terms = 0u;
  total = work.resumes && THREAD < SUMS ? Sums(suspended_sums_of(item)).at[THREAD] : 0.0;
}

void end_sums(Work work, uint item) {
  if (THREAD >= SUMS) return;
  uvec2 place = uvec2(THREAD % TILE_M, THREAD / TILE_M);
  if (work.suspends) {
    Sums(suspended_sums_of(item)).at[THREAD] = total;
  } else {
    emit_one(locate_destination(work.tile, item), D_M_MAJOR ? place.y : place.x,
             D_M_MAJOR ? place.x : place.y, total);
  }
}

#include "gemm/main_loop.glsl"
