// Widens a run of four elements, and tracks their range for guard.glsl.

vec4 guarded_quad(inout Range range, Run run, uint type) {
  if (type == TYPE_F16 && ROUNDS_TO_NEAREST && !is_redoing) {
    // Every finite f16 is within the guard's bounds, so only an exponent of all ones is looked for.
    // Those are widened at half the cost of widen_pair.
    uint carries = ((run.word[0] & 0x7c007c00u) + 0x04000400u) | ((run.word[1] & 0x7c007c00u) + 0x04000400u);
    range = Range(102u << 23, (carries & 0x80008000u) != 0u ? 0x7f800000u : range.largest | (142u << 23));
    return vec4(widen_f16_pair(run.word[0]), widen_f16_pair(run.word[1]));
  }
  vec4 values;
  UNROLLED(e, 4u) {
    values[e] = run_element(run, e, type);
    track_range(range, values[e]);
  }
  return values;
}
