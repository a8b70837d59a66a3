// Averages the speedups of quantized GEMMs and of attention by band of token counts, for the end of a report.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "bench/cases/job.h"

namespace anygemm::bench {

// Cases that are averaged: those with similar token counts and the same expert routing, conditions and level.
// Attention and the stricter levels also have a band of all cases.
struct Band {
  std::string name;
  uint32_t cases = 0;
  uint32_t compared = 0;        // Those that both sides ran. The speedups are theirs.
  uint32_t without_plugin = 0;  // Those compared cases whose host time is the library's, not the plugin's.
  double log_speedup_sum = 0;
  double least_speedup = 0;
  std::string least_case;
  double largest_error = 0;

  [[nodiscard]] double mean_speedup() const;  // Geometric.
};

// The bands of the speedups over one other side.
class Summary {
 public:
  void add(const BenchCase& subject, std::optional<double> speedup, std::optional<double> error,
           host::Determinism level = host::Determinism::run, bool without_plugin = false);
  [[nodiscard]] const std::vector<Band>& bands() const { return bands_; }

 private:
  void add_to(const std::string& name, const BenchCase& subject, std::optional<double> speedup,
              std::optional<double> error, bool without_plugin);

  std::vector<Band> bands_;
};

}  // namespace anygemm::bench
