#include "host/tools/soak/monitor.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

namespace anygemm::host::soak {
namespace {

using std::to_string;

constexpr double kLongestPauseSeconds = 0.5;

uint64_t rise(const std::optional<uint64_t>& first, const std::optional<uint64_t>& now) {
  return first && now && *now > *first ? *now - *first : 0;
}

}  // namespace

Monitor::Monitor(Journal& journal, const SoakClock& clock, MonitorOptions options)
    : journal_(journal), clock_(clock), options_(std::move(options)) {
  progress_.ends_at = options_.ends_at;
  take_reading();
  thread_ = std::thread([this] {
    const std::chrono::duration<double> pause(std::min(options_.sample_seconds, kLongestPauseSeconds));
    std::unique_lock lock(mutex_);
    while (!stopping_.wait_for(lock, pause, [this] { return is_stopping_; })) {
      lock.unlock();
      try {
        take_reading();
      } catch (const std::exception&) {
        raise(std::current_exception());
      }
      lock.lock();
    }
  });
}

void Monitor::stop() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  stopping_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Monitor::begin_step(const StepRecord& record) {
  const std::scoped_lock lock(mutex_);
  progress_.step = record;
  rate_ = 0;
  is_settled_ = stayed_settled_ = false;
}

void Monitor::count(uint64_t products, double change_of_rate) {
  const std::scoped_lock lock(mutex_);
  progress_.products += products;
  rate_ += change_of_rate;
}

void Monitor::set_settled(bool settled) {
  const std::scoped_lock lock(mutex_);
  is_settled_ = settled;
  stayed_settled_ = stayed_settled_ && settled;
}

void Monitor::raise(const std::exception_ptr& alarm) {
  const std::scoped_lock lock(mutex_);
  if (!alarm_) alarm_ = alarm;
}

void Monitor::throw_any_alarm() const {
  const std::scoped_lock lock(mutex_);
  if (alarm_) std::rethrow_exception(alarm_);
}

void Monitor::take_reading() {
  std::unique_lock lock(mutex_);
  const bool follows_a_pause = !std::exchange(stayed_settled_, is_settled_);
  lock.unlock();
  const Sample sample = options_.read(clock_.now());
  lock.lock();
  Progress progress = progress_;
  progress.sample = sample;
  progress.sample.flops = std::max(rate_, 0.0);
  const bool is_settled = stayed_settled_;
  const bool was_alarmed = static_cast<bool>(alarm_);
  lock.unlock();

  if (follows_a_pause) {
    host_growth_.pause();
    device_growth_.pause();
  }
  if (is_settled && progress.step) {
    host_growth_.observe(sample.host_bytes.value_or(0), progress.step->step.lap);
    device_growth_.observe(sample.device_bytes, progress.step->step.lap);
  }
  watch_growth();
  watch_sensors(sample.reading);
  lock.lock();
  const bool is_new_alarm = alarm_ && !was_alarmed;
  lock.unlock();
  // The verdict tells the highest temperature, and whether it was always watched, from the journal's samples.
  const std::optional<double>& celsius = sample.reading.celsius;
  const bool is_news = celsius ? celsius > highest_celsius_ : !std::exchange(has_lacked_celsius_, true);
  highest_celsius_ = std::max(highest_celsius_, celsius);
  if (sample.seconds >= next_entry_at_ || is_new_alarm || is_news) {
    next_entry_at_ = sample.seconds + 0.9 * options_.sample_seconds;
    journal_.add(progress.sample);
  }
  if (options_.show) options_.show(progress);
}

void Monitor::watch_growth() {
  for (const auto& [whose, bytes] :
       {std::pair("host", host_growth_.growth()), {"device", device_growth_.growth()}}) {
    const std::string grew = std::string("use of ") + whose + " memory grew by ";
    if (bytes >= kNotableGrowthBytes) {
      journal_.note("The test's " + grew + "over " + to_string(kNotableGrowthBytes >> 20U) +
                    " MiB while it only repeated products. The driver, or anygemm, may leak.");
    }
    if (bytes >= kAlarmingGrowthBytes) {
      raise(std::make_exception_ptr(
          SoakFault(Outcome::memory_growth, "the " + grew + to_string(bytes >> 20U) + " MiB")));
    }
  }
}

void Monitor::watch_sensors(const Reading& reading) {
  if (reading.celsius && *reading.celsius >= options_.max_celsius) {
    raise(std::make_exception_ptr(SoakFault(
        Outcome::too_hot, (options_.temperature_of.empty() ? "the GPU" : options_.temperature_of) +
                              " is at " + to_string(std::lround(*reading.celsius)) + " C, and the limit is " +
                              to_string(std::lround(options_.max_celsius)) + " C")));
  }
  if (!first_corrected_) first_corrected_ = reading.corrected_errors;
  if (!first_uncorrected_) first_uncorrected_ = reading.uncorrected_errors;
  if (rise(first_corrected_, reading.corrected_errors) != 0) {
    journal_.note(
        "ECC corrected errors in the GPU's memory during the test. The results were right, but the memory "
        "may be failing.");
  }
  if (const uint64_t errors = rise(first_uncorrected_, reading.uncorrected_errors); errors != 0) {
    raise(std::make_exception_ptr(
        SoakFault(Outcome::ecc_error, "ECC's count of uncorrected errors rose by " + to_string(errors))));
  }
}

Finish Monitor::finish(Outcome outcome) {
  stop();
  return {.outcome = outcome,
          .seconds = clock_.now(),
          .host_growth_bytes = host_growth_.growth(),
          .device_growth_bytes = device_growth_.growth()};
}

}  // namespace anygemm::host::soak
