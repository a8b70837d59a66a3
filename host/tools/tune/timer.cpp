#include "host/tools/tune/timer.h"

#include <algorithm>
#include <limits>

namespace anygemm::host::tune {
namespace {

// An idle H100 sinks to a sixth of its clock, and needs 0.6 s of load to come back.
constexpr double kRaisingSeconds = 1;
constexpr double kClockTolerance = 1.12;
constexpr double kFarBehind = 1.25;
constexpr int kMostStarts = 3;
// In case a timer says that no time passes.
constexpr int kMostYardsticks = 10000;

std::vector<double> medians_of_turns(std::span<const Burst> bursts, unsigned turns) {
  std::vector<std::vector<double>> seconds(bursts.size());
  double best = std::numeric_limits<double>::infinity();
  for (unsigned turn = 0; turn < turns; ++turn) {
    for (size_t i = 0; i < bursts.size(); ++i) {
      // One slow turn may have been a disturbance.
      if (turn > 1 && std::ranges::min(seconds[i]) > kFarBehind * best) continue;
      best = std::min(best, seconds[i].emplace_back(bursts[i]()));
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& own : seconds) {
    std::ranges::sort(own);
    medians.push_back(own[(own.size() - 1) / 2]);
  }
  return medians;
}

}  // namespace

bool Timer::clock_is_up() {
  if (!yardstick_) return true;
  const double seconds = yardstick_();
  if (seconds > kClockTolerance * yardstick_seconds_) return false;
  yardstick_seconds_ = std::min(yardstick_seconds_, seconds);
  return true;
}

// If load does not bring the clock back, heat or a power limit holds it down, and that is the new standard.
void Timer::raise_clock() {
  double least = std::numeric_limits<double>::infinity();
  double spent = 0;
  for (int count = 0; spent < kRaisingSeconds && count < kMostYardsticks; ++count) {
    const double seconds = yardstick_();
    if (seconds <= kClockTolerance * yardstick_seconds_) return;
    least = std::min(least, seconds);
    spent += seconds;
  }
  yardstick_seconds_ = least;
}

std::vector<double> Timer::race(std::span<const Burst> bursts, unsigned turns) {
  for (int start = 1;; ++start) {
    if (!clock_is_up()) raise_clock();
    std::vector<double> medians = medians_of_turns(bursts, turns);
    if (start == kMostStarts || clock_is_up()) return medians;
  }
}

std::vector<double> Timer::challenge(std::span<const Burst> bursts) {
  std::vector<double> seconds = race(bursts, kTurns);
  std::vector<size_t> ahead{0};
  std::vector<Burst> finalists{bursts[0]};
  for (size_t i = 1; i < bursts.size(); ++i) {
    if (seconds[i] >= seconds[0]) continue;
    ahead.push_back(i);
    finalists.push_back(bursts[i]);
  }
  if (ahead.size() > 1) {
    const std::vector<double> again = race(finalists, kRematchTurns);
    for (size_t i = 1; i < ahead.size(); ++i) {
      const bool has_won = again[i] * kLeastGain < again[0];
      seconds[ahead[i]] = seconds[0] * std::max(again[i] / again[0], has_won ? 0 : kLeastGain);
    }
  }
  return seconds;
}

}  // namespace anygemm::host::tune
