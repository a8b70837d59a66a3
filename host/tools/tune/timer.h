#pragma once

#include <functional>
#include <span>
#include <utility>
#include <vector>

// How the tuner compares kernels' times fairly.
namespace anygemm::host::tune {

// Runs some work on the device, and returns its seconds.
using Burst = std::function<double()>;

// Times kernels against each other on a device whose clock may sink while it idles or compiles. No sensor is
// needed: a yardstick, always the same work, shows the clock and raises it.
class Timer {
 public:
  static constexpr unsigned kTurns = 3;
  // The fastest of many noisy times is too fast, so a new leader must win again, by this much.
  static constexpr unsigned kRematchTurns = 5;
  static constexpr double kLeastGain = 1.01;

  // Without a yardstick the clock is taken to be steady.
  explicit Timer(Burst yardstick) : yardstick_(std::move(yardstick)) {}

  // The bursts take turns. Returns the median seconds of each; those that are far behind drop out early.
  std::vector<double> race(std::span<const Burst> bursts, unsigned turns);
  // A race, and a rematch of the first burst with those that beat it.
  std::vector<double> challenge(std::span<const Burst> bursts);

 private:
  [[nodiscard]] bool clock_is_up();
  void raise_clock();

  Burst yardstick_;
  double yardstick_seconds_ = 0;  // At the highest clock that the device keeps; zero until that is known.
};

}  // namespace anygemm::host::tune
