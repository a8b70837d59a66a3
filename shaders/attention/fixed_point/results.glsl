// Where a fixed-point kernel's sums go: to the result, or to their row's totals.
bool adds_to_totals() { return (args.steps >> 31) != 0u; }

Words totals_of(uint row) {
  Row at = row_of(row);
  return Words(totals_address(
      args.slots, (tile.batch * query_count() + at.query) * key_heads() * group_heads() + at.head));
}

// By now row_totals holds the divisors.
Divisor row_divisor(uint row) {
  return Divisor(uintBitsToFloat(row_totals[2u * row]), int(row_totals[2u * row + 1u]));
}

void add_to_totals(uint row, uint column, uvec2 sum) {
  Words words = totals_of(row);
  ADD_ATOMICALLY(words.at, 4u + 2u * column, sum)
}

void emit_sum(uint row, uint column, uvec2 sum) {
  if (!row_of(row).is_real) return;
  if (writes_result()) {
    Words(result_address(row)).at[column] =
        floatBitsToUint(results_of(uvec2[](sum, sum, sum, sum), row_divisor(row)).x);
  } else {
    add_to_totals(row, column, sum);
  }
}

void emit_sums(uint row, uint quad, uvec2 sums[4]) {
  if (!row_of(row).is_real || quad >= VALUE_QUADS) return;
  if (writes_result()) {
    store_quad(result_address(row), quad, results_of(sums, row_divisor(row)));
  } else {
    UNROLLED(i, 4u) add_to_totals(row, 4u * quad + i, sums[i]);
  }
}
