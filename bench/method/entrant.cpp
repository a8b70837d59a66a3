#include "bench/method/entrant.h"

#include "bench/report/speedups.h"

namespace anygemm::bench {
namespace {

std::string precision_of(const BenchCase& subject, const Contender& contender) {
  if (!contender.has_result()) return "";
  if (contender.rough_error_limit()) return "its default";
  host::Narrowing narrowing = contender.narrowing();
  if (const GemmCase* gemm = subject.gemm()) {
    if (gemm->a_type == host::Type::i8) return "i32";
    if (gemm->d_type == host::Type::f64) return "f64";
  } else {
    // Attention rounds only to the 16-bit type that suits its cache.
    const host::Type cache = weight_type_of(subject);
    narrowing = {.f16 = narrowing.f16 && cache != host::Type::bf16 && cache != host::Type::f32,
                 .bf16 = narrowing.bf16 && cache == host::Type::bf16};
  }
  const std::string inputs = std::string(narrowing.f16 ? "/f16" : "") + (narrowing.bf16 ? "/bf16" : "") +
                             (narrowing.int8 ? "/int8" : "") + (narrowing.f16_pairs ? "/f16 pairs" : "");
  return inputs.empty() ? "f32" : "f32, " + inputs.substr(1) + " in";
}

}  // namespace

void Entrant::check(host::harness::ResultChecker& checker) {
  if (!contender->has_result()) return;
  contender->compute(checker.result());
  const std::optional<double> limit = contender->rough_error_limit();
  const auto [fault, error] = limit ? checker.check_roughly(*limit) : checker.check(contender->narrowing());
  row.error = error;
  if (!fault.empty()) drop(RowOutcome::wrong, fault);
}

std::vector<ResultRow> time_entrants(std::vector<Entrant> entrants, const BenchCase& subject,
                                     TurnTimer& timer, const Method& method) {
  std::vector<Contender*> contenders;
  for (const Entrant& entrant : entrants) {
    if (entrant.is_to_be_timed()) contenders.push_back(entrant.contender.get());
  }
  const std::vector<RowTiming> timings = timer.time(contenders, method);
  auto timing = timings.begin();
  std::vector<ResultRow> rows;
  for (Entrant& entrant : entrants) {
    ResultRow& row = entrant.row;
    if (entrant.is_to_be_timed()) {
      row.timing = *timing++;
      row.precision = precision_of(subject, *entrant.contender);
      row.recording_seconds = entrant.contender->recording_seconds();
      if (!row.timing.failure.empty()) entrant.drop(RowOutcome::failed, row.timing.failure);
    }
    rows.push_back(std::move(row));
  }
  add_speedups(rows);
  return rows;
}

}  // namespace anygemm::bench
