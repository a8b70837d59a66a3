#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/job.h"

namespace anygemm::bench {

// Cases that are averaged: those with alike token counts, routing and conditions.
struct Band {
  std::string name;
  uint32_t cases = 0;
  uint32_t compared = 0;  // Those that both anygemm and ggml ran. The speedups are theirs.
  double log_speedup_sum = 0;
  double least_speedup = 0;
  std::string least_case;
  double largest_error = 0;

  [[nodiscard]] double mean_speedup() const;  // Geometric.
};

// The speed beside ggml's, and the error, on quantized weights.
class Summary {
 public:
  void add(const Case& product, std::optional<double> speedup, std::optional<double> error);
  [[nodiscard]] const std::vector<Band>& bands() const { return bands_; }

 private:
  std::vector<Band> bands_;
};

}  // namespace anygemm::bench
