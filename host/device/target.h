// The device that a plan is made for: the facts that it reports, together with its quirks.
#pragma once

#include <cstdint>

#include "host/device/facts.h"
#include "host/device/quirks.h"

namespace anygemm::host {

struct Target {
  explicit Target(const DeviceFacts& device) : facts(device), quirks(quirks_for(device)) {}

  const DeviceFacts& facts;
  Quirks quirks;

  [[nodiscard]] uint32_t compute_units() const {
    return facts.compute_units != 0 ? facts.compute_units : quirks.assumed_compute_units;
  }

  // The subgroup size of the matrix kernels.
  [[nodiscard]] uint32_t matrix_subgroup_size() const {
    const uint32_t wanted = quirks.matrix_subgroup_size;
    const bool possible =
        facts.choose_subgroup_size && wanted >= facts.min_subgroup_size && wanted <= facts.max_subgroup_size;
    return possible && wanted != 0 ? wanted : facts.subgroup_size;
  }
};

}  // namespace anygemm::host
