#include "bench/report/summary.h"

#include <algorithm>
#include <cmath>

#include "host/cpu/portable/levels.h"

namespace anygemm::bench {
namespace {

constexpr uint64_t kLargestSmallBatch = 64;
constexpr uint64_t kMostFewQueries = 16;

std::string tokens_band(const GemmCase& gemm) {
  if (gemm.experts != 0) return gemm.n == 1 ? "experts, 1 token" : "experts, 2 tokens and up";
  if (gemm.n == 1) return "1 token";
  return gemm.n <= kLargestSmallBatch ? "2 to 64 tokens" : "65 tokens and up";
}

std::string queries_band(uint64_t queries) {
  if (queries == 1) return "attention, 1 query";
  return queries <= kMostFewQueries ? "attention, 2 to 16 queries" : "attention, 17 queries and up";
}

}  // namespace

double Band::mean_speedup() const { return std::exp(log_speedup_sum / compared); }

void Summary::add(const BenchCase& subject, std::optional<double> speedup, std::optional<double> error,
                  host::Determinism level, bool without_plugin) {
  std::string conditions = conditions_of(subject);
  if (level != host::Determinism::run) conditions += ", " + std::string(host::level_name(level));
  const auto add_to_band = [&](const std::string& name) {
    add_to(name + conditions, subject, speedup, error, without_plugin);
  };
  if (const host::AttentionShape* shape = subject.attention()) {
    add_to_band("attention, all cases");
    add_to_band(queries_band(shape->queries));
  } else if (host::is_quantized(weight_type_of(subject))) {
    if (level != host::Determinism::run) add_to_band("all cases");
    add_to_band(tokens_band(*subject.gemm()));
  }
}

void Summary::add_to(const std::string& name, const BenchCase& subject, std::optional<double> speedup,
                     std::optional<double> error, bool without_plugin) {
  const auto known = std::ranges::find(bands_, name, &Band::name);
  Band& band = known != bands_.end() ? *known : bands_.emplace_back(Band{.name = name});
  ++band.cases;
  if (error && (std::isnan(*error) || *error > band.largest_error)) band.largest_error = *error;
  if (!speedup) return;
  if (band.compared == 0 || *speedup < band.least_speedup) {
    band.least_speedup = *speedup;
    band.least_case = name_of(subject);
    band.least_case.resize(band.least_case.size() - conditions_of(subject).size());
  }
  ++band.compared;
  if (without_plugin) ++band.without_plugin;
  band.log_speedup_sum += std::log(*speedup);
}

}  // namespace anygemm::bench
