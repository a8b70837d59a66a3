// Plans anygemm's rows for every case, and divides them into groups that are timed together.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/job.h"
#include "host/core/error.h"
#include "host/device/facts.h"
#include "host/ops/pack/packing.h"
#include "host/plan/plan.h"

namespace anygemm::bench {

// One row of anygemm's: a plan, or the planner's reason why there is none.
struct Entry {
  std::string kernel;  // As it was asked for.
  std::optional<host::PackingPlan> packing;
  host::Problem problem;  // At one level of determinism, with A as `packing` leaves it.
  host::Plan plan;
  std::optional<host::Error> refusal;
};

// Rows of one case that take turns with each other and the peers.
struct Group {
  const Job* job = nullptr;
  const Case* product = nullptr;
  std::vector<Entry> entries;
};

// Plans all rows, on the CPU's threads. The groups point into `jobs`.
std::vector<Group> line_up(const std::vector<Job>& jobs, const host::DeviceFacts& facts);

}  // namespace anygemm::bench
