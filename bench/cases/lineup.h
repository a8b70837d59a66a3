// Plans anygemm's rows for every case, and divides them into groups that are timed together.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/cases/job.h"
#include "host/core/error.h"
#include "host/device/facts.h"
#include "host/ops/request.h"

namespace anygemm::bench {

// How one row packs the weights before the timing. That depends on the row's level and on --mask.
struct Prepacking {
  host::PackingRequest request;
  host::PackingPlan planned;

  // Whether both give the same bytes, from the same weights.
  bool operator==(const Prepacking& other) const {
    return planned.plan.pipelines == other.planned.plan.pipelines &&
           planned.packed_bytes == other.planned.packed_bytes;
  }
};

// One row of anygemm's: a plan, or the planner's reason why there is none.
struct PlannedRow {
  std::string kernel;  // As it was asked for.
  host::Determinism level = host::Determinism::run;
  std::optional<Prepacking> packing;
  host::Request request;  // With the weights as `packing` leaves them.
  host::Plan plan;
  std::optional<host::Error> refusal;

  // The plan's, and then the packing's.
  [[nodiscard]] std::vector<host::PipelineKey> pipelines() const;
};

// Rows of one case that take turns with each other and the peers.
struct RowGroup {
  const BenchJob* job = nullptr;
  const BenchCase* subject = nullptr;
  std::vector<PlannedRow> entries;
};

// Plans all rows, on the CPU's threads. The groups point into `jobs`.
std::vector<RowGroup> line_up(const std::vector<BenchJob>& jobs, const host::DeviceFacts& facts);

}  // namespace anygemm::bench
