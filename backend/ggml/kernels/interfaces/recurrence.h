// The constants and arguments of delta_net.comp and scan.comp.
#pragma once

#include "common.h"

BEGIN_KERNEL(RecurrenceKernel)
  // A row s of the state takes a token's key k and one element v of its value, and gives s . q.
  //                     s becomes                              gates     first_extra  second_extra
  SHARED DELTA = 0u;  // s w + k beta (v - s w . k)             log w     beta         ids
  SHARED MAMBA = 1u;  // s exp(A dt) + k dt v                   dt        A            ids
  SHARED GLA = 2u;    // s w + k v                              w
  SHARED RWKV6 = 3u;  // The same, but gives (s + u k v) . q    w         u
  SHARED RWKV7 = 4u;  // s w + k v + b (s . a)                  w         a            b
  CONSTANT(1, KIND, DELTA);
  CONSTANT(2, QUADS, 32u);            // Of a row of the state.
  CONSTANT(3, PARTS, 4u);             // The invocations that share a row.
  CONSTANT(4, CHUNK, 8u);             // The tokens that are taken together.
  CONSTANT(5, DECAYS_BY_COLUMN, 0u);  // w, or A, is a row and not a number.
  CONSTANT(6, HAS_IDS, 0u);           // They name each sequence's first state.
  CONSTANT(7, SCALE, 0u);             // The bits of the result's factor.
  // A replay has no results. In their place, `target` says how many of the tokens each sequence takes.
  CONSTANT(8, IS_REPLAY, 0u);

  BEGIN_ARGUMENTS
    Address queries, keys, gates, first_extra, second_extra, states, next_states, target;
    Rows values;                                      // By head, token and sequence.
    uint head_stride, token_stride, sequence_stride;  // Of the queries and the keys. All else is contiguous.
    uint all_tokens;                                  // Of a sequence.
    uint tokens_and_sharers;  // The tokens to take, and the sequences that have the same queries and keys.
    uint heads_and_key_heads;
    uint rows_and_states;  // The rows of a head, and the states that an id may name.
  END_ARGUMENTS
END_KERNEL
