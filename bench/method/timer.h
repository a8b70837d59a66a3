#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/cases/job.h"
#include "bench/method/contender.h"
#include "host/tools/telemetry/nvml.h"

// The benchmark's method of timing: warm-up, the length of a burst, and alternating turns.
namespace anygemm::bench {

struct RowTiming {
  std::string failure;  // If it is not empty, the rest means nothing.
  double seconds = 0;   // Of one run: the median over the rounds.
  double least_seconds = 0;
  double most_seconds = 0;
  uint32_t burst = 0;                 // Runs in one turn.
  std::optional<uint32_t> megahertz;  // The median at the ends of its turns.
};

// Times contenders in alternating turns, so that heat and the power limit weigh on all alike.
class TurnTimer {
 public:
  explicit TurnTimer(const DeviceIdentity& device) : clock_(device.uuid) {}

  std::vector<RowTiming> time(std::span<Contender* const> contenders, const Method& method);

 private:
  [[nodiscard]] bool needs_more_warmth(double seconds_so_far, const Method& method) const;

  host::Nvml clock_;
  uint32_t highest_megahertz_ = 0;
};

}  // namespace anygemm::bench
