// The inputs of one case in host memory. They are made once, and every side computes from the same ones.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "bench/cases/job.h"
#include "host/core/arithmetic.h"
#include "host/tools/harness/host_inputs.h"
#include "host/tools/harness/result_checker.h"

namespace anygemm::bench {

using host::harness::Role;

inline constexpr uint64_t kIdSets = 61;
inline constexpr uint64_t kMostCopies = 2048;

struct CaseData {
  // `weights` may be those of another case whose workload has the same weights_key.
  CaseData(const BenchCase& source, uint64_t rotation, host::harness::SharedBlock weights = {})
      : subject(source),
        inputs(workload_of(source), {.id_sets = kIdSets}, std::move(weights)),
        rotation_bytes(rotation),
        copy_stride(host::round_up(bytes(Role::weights).size(), host::harness::kBlockAlignment)),
        copies(static_cast<uint32_t>(
            std::clamp<uint64_t>(host::divide_up(rotation, copy_stride), 1, kMostCopies))) {}

  // The ids are all kIdSets sets, or none without experts.
  [[nodiscard]] std::span<const std::byte> bytes(Role role) const { return inputs.block(role)->bytes; }
  // Empty if the case has no such input.
  [[nodiscard]] std::span<const std::byte> bytes(Role role, host::Operand operand) const {
    const host::Span place = inputs.block(role)->layout.offsets[operand];
    return bytes(role).subspan(place.address, place.bytes);
  }

  [[nodiscard]] bool shares_weights_with(const BenchCase& other, uint64_t rotation) const {
    return rotation == rotation_bytes && workload_of(other)->weights_key() == inputs.workload().weights_key();
  }

  // The reference takes seconds for every row of even a small attention, so it judges a sample of the rows.
  [[nodiscard]] host::harness::ResultChecker checker() const {
    return host::harness::ResultChecker(
        inputs, subject.attention() != nullptr ? host::Coverage::screened : host::Coverage::automatic);
  }

  BenchCase subject;
  host::harness::HostInputs inputs;
  // Each run of a burst reads the next of several copies of the weights, which add up to rotation_bytes.
  uint64_t rotation_bytes;
  uint64_t copy_stride;
  uint32_t copies;
};

}  // namespace anygemm::bench
