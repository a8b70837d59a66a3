#include "bench/method/timer.h"

#include <algorithm>
#include <cmath>
#include <exception>

namespace anygemm::bench {
namespace {

// ggml's graphs and CUDA's take about 10 us a GEMM to build.
constexpr double kLongestBurst = 2048;
// An idle H100 under Vulkan sinks to 345 MHz, and needs 0.6 s of load to come back.
constexpr double kClockRecoverySeconds = 0.7;
// Handing a burst over takes up to 0.4 ms. That is taken off, unless one GEMM is so long that it is noise.
constexpr uint32_t kLeastBurstToCorrect = 8;
constexpr double kLongRunSeconds = 0.015;

struct Turns {
  Contender* contender = nullptr;
  RowTiming timing;
  std::vector<double> seconds;
  std::vector<double> megahertz;
};

// Applies an action to each contender that has not failed yet. False if none is left.
template <typename Action>
bool take_turns(std::vector<Turns>& sides, const Action& action) {
  bool any_left = false;
  for (Turns& side : sides) {
    if (!side.timing.failure.empty()) continue;
    try {
      action(side);
      any_left = true;
    } catch (const std::exception& error) {
      side.timing.failure = error.what();
    }
  }
  return any_left;
}

void run_and_fit_burst(Turns& side, double turn_seconds) {
  RowTiming& timing = side.timing;
  timing.burst = std::max(timing.burst, 1U);
  timing.seconds = side.contender->time_burst(timing.burst) / timing.burst;
  const double shortest = timing.seconds < kLongRunSeconds ? kLeastBurstToCorrect : 1;
  const double fitting = std::clamp(std::round(turn_seconds / timing.seconds), shortest, kLongestBurst);
  // Each new length is a new command buffer or graph, so one that is near enough stays.
  if (fitting > timing.burst * 1.25 || fitting < timing.burst * 0.75 || timing.burst < shortest) {
    timing.burst = static_cast<uint32_t>(fitting);
  }
}

// Submitting and waking up cost each side differently, and a burst of one GEMM pays both as well.
double seconds_a_run(Contender& contender, uint32_t burst) {
  if (burst < kLeastBurstToCorrect) return contender.time_burst(burst) / burst;
  contender.time_burst(1);  // The first work after a switch between processes or APIs starts late.
  const double one = contender.time_burst(1);
  const double all = contender.time_burst(burst);
  const bool was_disturbed = one > all / 2;
  return was_disturbed ? all / burst : (all - one) / (burst - 1);
}

}  // namespace

bool TurnTimer::needs_more_warmth(double seconds_so_far, const Method& method) const {
  const std::optional<uint32_t> now = clock_.megahertz();
  if (!now) return seconds_so_far < std::min(kClockRecoverySeconds, 3 * method.seconds);
  // The power limit takes up to a quarter off the clock; idling takes far more.
  const bool is_up = highest_megahertz_ != 0 && *now > highest_megahertz_ * 0.7;
  return !is_up && seconds_so_far < kClockRecoverySeconds;
}

std::vector<RowTiming> TurnTimer::time(std::span<Contender* const> contenders, const Method& method) {
  std::vector<Turns> sides(contenders.size());
  for (size_t i = 0; i < sides.size(); ++i) sides[i].contender = contenders[i];

  const auto warm_up = [&](Turns& side) { run_and_fit_burst(side, method.seconds / method.rounds); };
  const Stopwatch warming;
  for (int pass = 0; pass < 3 || needs_more_warmth(warming.seconds(), method); ++pass) {
    if (!take_turns(sides, warm_up)) break;
  }

  for (uint32_t round = 0; round < method.rounds; ++round) {
    take_turns(sides, [&](Turns& side) {
      side.seconds.push_back(seconds_a_run(*side.contender, side.timing.burst));
      if (const std::optional<uint32_t> now = clock_.megahertz()) {
        side.megahertz.push_back(*now);
        highest_megahertz_ = std::max(highest_megahertz_, *now);
      }
    });
  }

  take_turns(sides, [](Turns& side) {
    side.timing.seconds = median(side.seconds);
    side.timing.least_seconds = std::ranges::min(side.seconds);
    side.timing.most_seconds = std::ranges::max(side.seconds);
    if (!side.megahertz.empty()) side.timing.megahertz = static_cast<uint32_t>(median(side.megahertz));
  });
  std::vector<RowTiming> timings;
  timings.reserve(sides.size());
  for (const Turns& side : sides) timings.push_back(side.timing);
  return timings;
}

}  // namespace anygemm::bench
