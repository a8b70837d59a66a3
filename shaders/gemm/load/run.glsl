// Vectorized loads of dense operands. A run is up to 32 bytes of consecutive elements, as they lie in memory.
// It is not converted until it is used, so that nothing waits for a prefetch.
struct Run {
  uint word[8];
};

#define RUN_ALIGNMENT(bytes) LESSER(bytes, 16u)

// `index` counts multiples of the run's alignment, which `base` has.
Run load_aligned_run(Address base, uint index, uint bytes) {
  uvec4 low = uvec4(0u), high = uvec4(0u);
  if (bytes == 4u) low.x = Words(base).at[index];
  if (bytes == 8u) low.xy = Words2(base).at[index];
  if (bytes >= 16u) low = Words4(base).at[index];
  if (bytes == 32u) high = Words4(base).at[index + 1u];
  return Run(uint[8](low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w));
}

// Reads only words that hold one of the first `valid_bytes`, and gives zeros after those.
Run load_checked_run(Address address, uint valid_bytes, uint bytes, uint element_bytes) {
  uint skipped = element_bytes < 4u ? address.x & 3u : 0u;
  uint end = valid_bytes == 0u ? 0u : skipped + valid_bytes;
  Words words = Words(containing_word(address));
  uint raw[9];
  UNROLLED(i, 9u) {
    raw[i] = 0u;
    if (4u * i < bytes + 4u - min(element_bytes, 4u) && 4u * i < end) raw[i] = words.at[i];
  }
  Run run;
  UNROLLED(i, 8u) {
    run.word[i] = raw[i];
    if (element_bytes < 4u && 4u * i < bytes) {
      uint shifted = (raw[i] >> (8u * skipped)) | ((raw[i + 1u] << 8u) << (24u - 8u * skipped));
      uint kept = valid_bytes - min(valid_bytes, 4u * i);
      run.word[i] = kept >= 4u ? shifted : shifted & ((1u << (8u * kept)) - 1u);
    }
  }
  return run;
}

Accum run_element(Run run, uint index, uint type) {
#if defined(ACCUMULATE_I32)
  return bitfieldExtract(int(run.word[index / 4u]), int(index % 4u * 8u), 8);
#elif defined(ACCUMULATE_F64)
  return packDouble2x32(uvec2(run.word[2u * index], run.word[2u * index + 1u]));
#else
  if (type == TYPE_F32) return uintBitsToFloat(run.word[index]);
  return widen_pair(run.word[index / 2u], type)[index % 2u];
#endif
}
