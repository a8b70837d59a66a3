// The steps that make a row of the report, on a Vulkan device and on the CPU alike: check, and then time.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "bench/report/report.h"
#include "host/tools/harness/result_checker.h"

namespace anygemm::bench {

// One row of a group, and what is to be timed for it.
struct Entrant {
  ResultRow row;
  std::shared_ptr<Contender> contender;

  [[nodiscard]] bool is_to_be_timed() const { return row.outcome == RowOutcome::timed; }
  // Computes a result, notes its error, and drops the row if it is wrong.
  void check(host::harness::ResultChecker& checker);
  void drop(RowOutcome outcome, std::string message) {
    row.outcome = outcome;
    row.message = std::move(message);
  }
};

// Times those that have not been dropped, in alternating turns. Returns every row, with its speedups.
std::vector<ResultRow> time_entrants(std::vector<Entrant> entrants, const BenchCase& subject,
                                     TurnTimer& timer, const Method& method);

}  // namespace anygemm::bench
