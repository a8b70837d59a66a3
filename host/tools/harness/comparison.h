#pragma once

#include <cstdint>

#include "host/managed/device.h"

// Compares results on the device, bit for bit, so that the reference need check only one of them.
namespace anygemm::host::harness {

// What comparisons leave in the device's memory, which starts as zeros. Laid out as in compare.comp.
struct Findings {
  // One word that differed, from the first comparison that met any.
  uint32_t has_mismatch = 0;
  uint32_t wrong_words = 0;
  uint32_t run = 0;
  uint32_t index = 0;
  uint32_t found = 0;
  uint32_t expected = 0;
  // One run whose completion counter was wrong.
  uint32_t has_dropped = 0;
  uint32_t dropped_run = 0;
  uint32_t workgroups_ran = 0;
  uint32_t workgroups_expected = 0;
};

// The arguments of compare.comp. Results start at multiples of 16 bytes, and a vector is four words.
struct Comparison {
  uint64_t expected = 0;
  uint64_t results = 0;
  uint64_t findings = 0;
  uint64_t result_marks = 0;  // Optional: each result's completion counter, which is checked and zeroed.
  uint64_t stride = 0;        // From one result to the next, in bytes.
  uint32_t count = 1;
  uint32_t first_run = 0;        // The number to report for the first result.
  uint32_t words = 0;            // Of one result.
  uint32_t edge_vectors = 0;     // This many at each end of a result are then poisoned.
  uint32_t workgroups_each = 0;  // What every completion counter should hold.
};

// Compares `count` results of this size with the expected one.
CustomKernel comparison_kernel(const Device& device, uint64_t result_bytes, uint32_t count);

// Whether all of `expected`, whose size is a multiple of 16, equals the start of `result`. It waits.
bool have_same_bits(Device& device, const Buffer& expected, const Buffer& result);

}  // namespace anygemm::host::harness
