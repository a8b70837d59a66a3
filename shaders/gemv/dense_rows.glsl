// One step of f32, f16 or bf16 weights, for gemv/plain.comp. An invocation's four octets of a row lie GRID_K
// octets apart, so that neighbours read neighbouring memory.
Run weight_runs[FRAGMENTS_M * 4u];
uint weights_k;

// The invocation along K that takes this octet of a step, and which of its four that is.
uvec2 octet_place(uint index) { return uvec2(index % GRID_K, index / GRID_K); }

uint own_octet_k(uint octet) { return weights_k + 8u * (octet * GRID_K + OWN_K); }

void load_rows(uint expert, bool is_wide) {
  UNROLLED(i, FRAGMENTS_M) {
    Address line = advance(matrix_address(i / SIDE_FRAGMENTS, 0u, expert), row_of(i), ARGUMENT(A_STRIDE));
    UNROLLED(octet, 4u) weight_runs[4u * i + octet] = load_octet(line, own_octet_k(octet), A_TYPE, is_wide);
  }
}

void load_weights(uint expert, uint first_k) {
  weights_k = first_k;
  if (is_aligned(matrix_address(0u, 0u, expert) | matrix_address(SIDES - 1u, 0u, expert),
                 ARGUMENT(A_STRIDE))) {
    load_rows(expert, true);
  } else {
    load_rows(expert, false);
  }
}

void multiply(float weight) {
  UNROLLED(octet, 4u) {
    if (own_octet_k(octet) >= ARGUMENT(K)) continue;
    UNROLLED(column, TILE_N) {
      uint at = slot_start(column, OWN_K) + 2u * octet;
      vec4 low = shared_quad(at), high = shared_quad(at + 1u);
      UNROLLED(i, FRAGMENTS_M) {
        Octet a = widened(weight_runs[4u * i + octet], A_TYPE);
        totals[i * TILE_N + column] += (dot(a.low, low) + dot(a.high, high)) * weight;
      }
    }
  }
}
