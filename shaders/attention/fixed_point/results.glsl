// Where a fixed-point kernel's sums go: to the result, or to their row's totals.
bool adds_to_totals() { return (args.steps >> 31) != 0u; }

Words totals_of(uint row) {
  Row at = row_of(row);
  return Words(totals_address(
      args.slots, (tile.batch * query_count() + at.query) * key_heads() * group_heads() + at.head));
}

// By now row_totals holds the divisors.
void emit_sums(uint row, uint quad, uvec2 sums[4]) {
  if (!row_of(row).is_real || quad >= VALUE_QUADS) return;
  if (!writes_result()) {
    Words words = totals_of(row);
    UNROLLED(i, 4u) ADD_ATOMICALLY(words.at, 4u + 8u * quad + 2u * i, sums[i])
    return;
  }
  Divisor divisor = Divisor(uintBitsToFloat(row_totals[2u * row]), int(row_totals[2u * row + 1u]));
  store_quad(result_address(row), quad, results_of(sums, divisor));
}
