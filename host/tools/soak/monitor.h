#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "host/tools/soak/growth_watch.h"
#include "host/tools/soak/journal.h"
#include "host/tools/soak/records.h"

// Samples the sensors while a soak test runs, and raises the alarms that end it.
namespace anygemm::host::soak {

// Counts a test's seconds, going on from those of its earlier runs.
class SoakClock {
 public:
  explicit SoakClock(double seconds_so_far) : offset_(seconds_so_far) {}
  [[nodiscard]] double now() const {
    return offset_ + std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  double offset_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

struct Progress {
  std::optional<StepRecord> step;
  Sample sample;
  uint64_t products = 0;  // Verified in this run.
  double ends_at = 0;
};

struct MonitorOptions {
  std::function<Sample(double seconds)> read;
  std::function<void(const Progress&)> show;  // Optional.
  double max_celsius = 0;
  double sample_seconds = 1;  // From one entry in the journal to the next. Sensors are read more often.
  double ends_at = 0;
  std::string temperature_of{};  // As in SensorSource.
};

// Reads the sensors on a thread of its own, so that a busy or hung device does not stop the readings. It
// journals them, shows the progress, and raises an alarm for heat, memory errors and leaks.
class Monitor {
 public:
  static constexpr uint64_t kNotableGrowthBytes = uint64_t{128} << 20U;
  static constexpr uint64_t kAlarmingGrowthBytes = uint64_t{1} << 30U;

  // The first reading is taken before this returns.
  Monitor(Journal& journal, const SoakClock& clock, MonitorOptions options);
  ~Monitor() { stop(); }
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  // All of these are safe from many threads.
  void begin_step(const StepRecord& record);
  void count(uint64_t products, double change_of_rate);
  // Whether the step now does nothing but repeat its GEMMs, so that memory should stay flat.
  void set_settled(bool settled);
  void throw_any_alarm() const;  // A SoakFault, or what kept a reading out of the journal.

  // Ends the readings.
  Finish finish(Outcome outcome);

 private:
  void stop();
  void take_reading();
  void watch_growth();
  void watch_sensors(const Reading& reading);
  void raise(const std::exception_ptr& alarm);

  Journal& journal_;
  const SoakClock& clock_;
  MonitorOptions options_;
  double next_entry_at_ = 0;
  std::optional<double> highest_celsius_;
  bool has_lacked_celsius_ = false;
  std::optional<uint64_t> first_corrected_;
  std::optional<uint64_t> first_uncorrected_;
  GrowthWatch host_growth_;
  GrowthWatch device_growth_;

  mutable std::mutex mutex_;  // Guards what follows. The members above belong to the thread.
  std::condition_variable stopping_;
  bool is_stopping_ = false;
  Progress progress_;
  double rate_ = 0;
  bool is_settled_ = false;
  bool stayed_settled_ = false;  // Since the last reading.
  std::exception_ptr alarm_;
  std::thread thread_;
};

}  // namespace anygemm::host::soak
