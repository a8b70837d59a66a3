// The cases of `anygemm report`, each in several sizes, so that a slow device can be given a small one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "bench/cases/job.h"

namespace anygemm::bench {

struct ShortCase {
  std::string id;                // Reports are compared by it, so it must keep its meaning.
  std::vector<BenchCase> sizes;  // From the smallest to the full one.
};

std::vector<ShortCase> short_suite();

// The largest size that is safe to run, given that the size `timed` took `seconds`. It is never a smaller
// one.
size_t largest_safe_size(const ShortCase& subject, size_t timed, double seconds, uint64_t memory_bytes);

// The usual method, for a device with so much memory.
Method short_method(uint64_t memory_bytes);

}  // namespace anygemm::bench
