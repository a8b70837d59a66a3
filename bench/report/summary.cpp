#include "bench/report/summary.h"

#include <algorithm>
#include <cmath>

#include "host/cpu/portable/levels.h"

namespace anygemm::bench {
namespace {

constexpr uint64_t kLargestSmallBatch = 64;

std::string tokens_band(const BenchCase& gemm) {
  if (gemm.experts != 0) return gemm.n == 1 ? "experts, 1 token" : "experts, 2 tokens and up";
  if (gemm.n == 1) return "1 token";
  return gemm.n <= kLargestSmallBatch ? "2 to 64 tokens" : "65 tokens and up";
}

}  // namespace

double Band::mean_speedup() const { return std::exp(log_speedup_sum / compared); }

void Summary::add(const BenchCase& gemm, std::optional<double> speedup, std::optional<double> error,
                  host::Determinism level, bool without_plugin) {
  if (!host::is_quantized(gemm.a_type)) return;
  std::string conditions = conditions_of(gemm);
  if (level != host::Determinism::run) {
    conditions += ", " + std::string(host::level_name(level));
    add_to("all cases" + conditions, gemm, speedup, error, without_plugin);
  }
  add_to(tokens_band(gemm) + conditions, gemm, speedup, error, without_plugin);
}

void Summary::add_to(const std::string& name, const BenchCase& gemm, std::optional<double> speedup,
                     std::optional<double> error, bool without_plugin) {
  const auto known = std::ranges::find(bands_, name, &Band::name);
  Band& band = known != bands_.end() ? *known : bands_.emplace_back(Band{.name = name});
  ++band.cases;
  if (error && (std::isnan(*error) || *error > band.largest_error)) band.largest_error = *error;
  if (!speedup) return;
  if (band.compared == 0 || *speedup < band.least_speedup) {
    band.least_speedup = *speedup;
    band.least_case = name_of(gemm);
    band.least_case.resize(band.least_case.size() - conditions_of(gemm).size());
  }
  ++band.compared;
  if (without_plugin) ++band.without_plugin;
  band.log_speedup_sum += std::log(*speedup);
}

}  // namespace anygemm::bench
