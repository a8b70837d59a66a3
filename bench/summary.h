#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/job.h"

namespace anygemm::bench {

// Cases that are averaged: those with alike token counts, routing, conditions and level. The stricter levels
// also have a band of all cases.
struct Band {
  std::string name;
  uint32_t cases = 0;
  uint32_t compared = 0;  // Those that both sides ran. The speedups are theirs.
  double log_speedup_sum = 0;
  double least_speedup = 0;
  std::string least_case;
  double largest_error = 0;

  [[nodiscard]] double mean_speedup() const;  // Geometric.
};

// The speed beside another side's, and the error, on quantized weights.
class Summary {
 public:
  void add(const Case& product, std::optional<double> speedup, std::optional<double> error,
           host::Determinism level = host::Determinism::run);
  [[nodiscard]] const std::vector<Band>& bands() const { return bands_; }

 private:
  void add_to(const std::string& name, const Case& product, std::optional<double> speedup,
              std::optional<double> error);

  std::vector<Band> bands_;
};

}  // namespace anygemm::bench
