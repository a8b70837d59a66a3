#include "bench/method/entrant.h"

#include "bench/report/speedups.h"

namespace anygemm::bench {
namespace {

std::string precision_of(const BenchCase& gemm, const Contender& contender) {
  if (!contender.has_result()) return "";
  if (contender.is_rough()) return "its default";
  if (gemm.a_type == host::Type::i8) return "i32";
  if (gemm.d_type == host::Type::f64) return "f64";
  const host::Narrowing narrowing = contender.narrowing();
  const std::string inputs = std::string(narrowing.f16 ? "/f16" : "") + (narrowing.bf16 ? "/bf16" : "") +
                             (narrowing.int8 ? "/int8" : "") + (narrowing.f16_pairs ? "/f16 pairs" : "");
  return inputs.empty() ? "f32" : "f32, " + inputs.substr(1) + " in";
}

}  // namespace

void Entrant::check(host::harness::ResultChecker& checker) {
  if (!contender->has_result()) return;
  contender->compute(checker.result());
  const auto [fault, error] =
      contender->is_rough() ? checker.check_roughly() : checker.check(contender->narrowing());
  row.error = error;
  if (!fault.empty()) drop(RowOutcome::wrong, fault);
}

std::vector<ResultRow> time_entrants(std::vector<Entrant> entrants, const BenchCase& gemm, TurnTimer& timer,
                                     const Method& method) {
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
      row.precision = precision_of(gemm, *entrant.contender);
      row.recording_seconds = entrant.contender->recording_seconds();
      if (!row.timing.failure.empty()) entrant.drop(RowOutcome::failed, row.timing.failure);
    }
    rows.push_back(std::move(row));
  }
  add_speedups(rows);
  return rows;
}

}  // namespace anygemm::bench
