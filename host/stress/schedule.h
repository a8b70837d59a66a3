#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/stress/records.h"

namespace anygemm::host::stress {

struct Capacity {
  double flops = 0;               // Per second, as measured.
  uint64_t memory_bytes = 0;      // What the test may use.
  uint64_t allocation_bytes = 0;  // Of one buffer.
};

struct Schedule {
  std::vector<Step> steps;         // Their planned seconds add up to the test's.
  std::vector<std::string> notes;  // What had to be made smaller, or left out.
};

// Throws Error for a setting that is out of range.
void validate(const SoakSettings& settings);

// For people, as in "ladder: q4_k 14336 x 4096, batch 512".
std::string describe(const Step& step);

// The ladder's batch sizes, from 1 up to `max_batch` itself.
std::vector<uint64_t> rungs_up_to(uint64_t max_batch);

// A pure function. The shapes are those of real models, unless the device is too slow or too small for them.
Schedule make_schedule(const SoakSettings& settings, const Capacity& capacity);

}  // namespace anygemm::host::stress
