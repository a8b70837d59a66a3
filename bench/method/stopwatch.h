// The host's clock, and the median by which repeated times are summed up.
#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace anygemm::bench {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Of two middle values, it is the upper one.
inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

}  // namespace anygemm::bench
