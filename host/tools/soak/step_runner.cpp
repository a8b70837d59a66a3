#include "host/tools/soak/step_runner.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <future>
#include <new>
#include <thread>
#include <utility>

#include "host/core/error.h"

namespace anygemm::host::soak {
namespace {

// A round ends by waiting for the device, which then idles for some tens of microseconds.
constexpr double kLongestRoundSeconds = 0.25;
constexpr double kShortestRoundSeconds = 0.05;
// A timing is a burst of its own, so later ones would spoil the rhythm.
constexpr size_t kTimingsBeforePulses = 3;
// Windows sleeps in steps of 16 ms.
constexpr double kSleepErrorSeconds = 0.02;

// One thread of a step.
struct Lane {
  Lane(Device& device, PreparedWorkload prepared, const TrialOptions& options)
      : trial(device, std::move(prepared), options) {}

  Trial trial;
  std::vector<double> seconds_alone;
  uint64_t verified = 0;
  double rate = 0;
};

class StepRunner {
 public:
  StepRunner(const SoakContext& context, const SoakStep& step, const StepTimes& times)
      : context_(context), step_(step), times_(times) {}

  void run(std::vector<PreparedWorkload> prepared) {
    TrialOptions options = context_.trial;
    options.fill_bytes = step_.fill_bytes;
    options.always_enqueue = step_.pattern == Pattern::threads;
    for (PreparedWorkload& one : prepared) lanes_.emplace_back(context_.device, std::move(one), options);
    unsettled_lanes_ = lanes_.size();
    context_.device.wait();
    began_at_ = context_.clock.now();

    std::vector<std::future<void>> threads;
    threads.reserve(lanes_.size());
    for (Lane& lane : lanes_)
      threads.push_back(std::async(std::launch::async, [&] { drive_or_stop_all(lane); }));
    for (const std::future<void>& thread : threads) thread.wait();
    ended_at_ = context_.clock.now();
    for (std::future<void>& thread : threads) thread.get();
    for (Lane& lane : lanes_) lane.trial.finish_check();
    context_.monitor.throw_any_alarm();
  }

  // Also after a fault.
  void tally(StepResult& result) {
    double flops = 0;
    double repeated_flops = 0;
    for (Lane& lane : lanes_) {
      if (lanes_.size() == 1) result.kernel = lane.trial.kernel();
      if (lane.verified == 0) continue;
      std::ranges::sort(lane.seconds_alone);
      const auto products = static_cast<double>(lane.verified);
      result.products += lane.verified;
      result.product_seconds += products * lane.seconds_alone[(lane.seconds_alone.size() - 1) / 2];
      result.weight_bytes += lane.trial.weight_bytes_read();
      flops += products * lane.trial.flops();
      repeated_flops += (products - 1) * lane.trial.flops();
    }
    if (flops == 0) return;
    result.verified_flops = repeated_flops / (ended_at_ - began_at_);
    result.unverified_flops = flops / result.product_seconds;
  }

 private:
  void drive_or_stop_all(Lane& lane) {
    try {
      drive(lane);
    } catch (...) {
      has_failed_ = true;
      context_.monitor.set_settled(false);
      throw;
    }
  }

  void drive(Lane& lane) {
    for (bool is_settled = false;;) {
      run_round(lane);
      if (!lane.trial.is_checking()) lane.trial.finish_check();
      context_.monitor.throw_any_alarm();
      if (!is_settled && !lane.trial.is_checking() && times_.next_is_ready()) {
        is_settled = true;
        if (--unsettled_lanes_ == 0) context_.monitor.set_settled(true);
      }
      const double now = context_.clock.now();
      const bool is_over = lane.seconds_alone.size() >= times_.least_rounds &&
                           now >= (is_settled ? times_.due_at : times_.latest_at);
      if (is_over || context_.interrupted || has_failed_) break;
      // The queue's lock is not fair: a thread that never pauses can keep the others from it.
      if (lanes_.size() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    context_.monitor.count(0, -lane.rate);
  }

  void run_round(Lane& lane) {
    const double start = context_.clock.now();
    const uint64_t before = lane.trial.runs();
    const double longest = lanes_.size() > 1 ? kShortestRoundSeconds : kLongestRoundSeconds;
    const double seconds = std::clamp(times_.due_at - start, kShortestRoundSeconds, longest);
    if (step_.hertz == 0 || lane.seconds_alone.size() < kTimingsBeforePulses) {
      lane.seconds_alone.push_back(lane.trial.time_alone());
    }
    if (step_.hertz == 0) {
      lane.trial.repeat(seconds);
      lane.trial.verify();
    } else {
      do {
        pulse(lane.trial);
      } while (context_.clock.now() < start + seconds);
    }
    const uint64_t products = lane.trial.runs();
    const double rate =
        static_cast<double>(products - before) * lane.trial.flops() / (context_.clock.now() - start);
    context_.monitor.count(products - std::exchange(lane.verified, products),
                           rate - std::exchange(lane.rate, rate));
  }

  void pulse(Trial& trial) const {
    const double period = 1 / step_.hertz;
    const double end = context_.clock.now() + period;
    trial.repeat(period / 2);
    trial.verify();
    std::this_thread::sleep_for(
        std::chrono::duration<double>(end - context_.clock.now() - kSleepErrorSeconds));
    while (context_.clock.now() < end) std::this_thread::yield();
  }

  const SoakContext& context_;
  const SoakStep& step_;
  const StepTimes& times_;
  std::deque<Lane> lanes_;
  std::atomic<size_t> unsettled_lanes_ = 0;
  std::atomic<bool> has_failed_ = false;
  double began_at_ = 0;
  double ended_at_ = 0;
};

Outcome outcome_of(Failure failure) {
  if (failure == Failure::out_of_memory) return Outcome::skipped;
  if (failure == Failure::device_lost) return Outcome::device_lost;
  return failure == Failure::timeout ? Outcome::timeout : Outcome::driver_error;
}

}  // namespace

StepResult run_step(const SoakContext& context, const SoakStep& step,
                    const std::function<std::vector<PreparedWorkload>()>& take_inputs,
                    const StepTimes& times) {
  StepResult result;
  StepRunner runner(context, step, times);
  try {
    context.monitor.throw_any_alarm();
    runner.run(take_inputs());
    result.outcome = context.interrupted ? Outcome::interrupted : Outcome::passed;
  } catch (const SoakFault& fault) {
    result = {.outcome = fault.outcome, .message = fault.what(), .mismatch = fault.mismatch};
  } catch (const Error& error) {
    result = {.outcome = outcome_of(error.failure()), .message = error.what()};
  } catch (const std::bad_alloc&) {
    result = {.outcome = Outcome::skipped, .message = "the matrices do not fit in this computer's memory"};
  }
  context.monitor.set_settled(false);
  runner.tally(result);
  result.ended_at = context.clock.now();
  return result;
}

}  // namespace anygemm::host::soak
