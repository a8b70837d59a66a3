#include "host/tools/soak/conductor.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <future>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "host/managed/submission/trace.h"
#include "host/tools/soak/recovery.h"
#include "host/tools/soak/schedule.h"
#include "host/tools/soak/sensors.h"
#include "host/tools/soak/step_runner.h"

namespace anygemm::host::soak {
namespace {

using std::to_string;

// Each has 64 times the work of the last, and runs only if it would take under a tenth of a second.
constexpr std::array kCalibrationShapes{Shape{Type::f16, 256, 32, 256}, Shape{Type::f16, 1024, 128, 1024},
                                        Shape{Type::f16, 4096, 512, 4096}};
constexpr double kLongestCalibrationSeconds = 0.1;
// The median passes over a timing in which a driver compiled something.
constexpr size_t kCalibrationRounds = 4;

// Any other kind of device takes its memory from the computer's.
constexpr uint32_t kDiscreteMemoryPercent = 80;
constexpr uint32_t kSharedMemoryPercent = 25;

double sample_seconds_for(double test_seconds) {
  constexpr double kUsualSamples = 500;
  constexpr double kMostSamples = 20000;
  return std::max(std::clamp(test_seconds / kUsualSamples, 0.1, 1.0), test_seconds / kMostSamples);
}

uint64_t memory_bytes_for(const SoakSettings& settings, const Device& device) {
  const bool is_discrete = device.facts().kind == DeviceKind::discrete;
  return device.memory_limits().total_bytes / 100 *
         settings.memory_percent.value_or(is_discrete ? kDiscreteMemoryPercent : kSharedMemoryPercent);
}

// A software driver only emulates them. Weights that were packed for them would suit no small kernel.
DeviceFacts without_matrix_units(DeviceFacts facts) {
  facts.matrix_shapes.clear();
  facts.flexible_matrix_shapes = false;
  return facts;
}

// How far the latest schedule has come.
struct Place {
  double ends_at = 0;
  double flops = 0;  // Its calibration's rate; zero if that has not finished.
  bool ladder_has_attention = true;
  size_t position = 0;
  std::set<Pattern> patterns_run;
  std::optional<StepCoverage>
      left_over;  // If the schedule is at its end, and this run takes what it left out.
};

Place place_in(const History& history, bool has_reached_end) {
  const Run& start = *std::ranges::find(history.runs.rbegin(), history.runs.rend(), false, &Run::continues);
  Place place{.ends_at = start.began_at + start.settings.seconds,
              .ladder_has_attention = history.runs.back().ladder_has_attention};
  double calibrated = 0;
  for (const StepRecord& record : std::span(history.steps).subspan(history.first_step_of_schedule)) {
    const bool passed = record.result.outcome == Outcome::passed;
    if (record.step.pattern == Pattern::calibration) {
      if (passed) calibrated = record.result.unverified_flops;
      continue;
    }
    place.flops = calibrated;
    place.position = record.position + (record.result.outcome == Outcome::interrupted ? 0 : 1);
    if (passed) place.patterns_run.insert(record.step.pattern);
  }
  if (history.runs.back().continues && (has_reached_end || history.seconds >= place.ends_at))
    place.left_over.emplace(history);
  return place;
}

// Takes a schedule step by step, and enters each in the journal before the device gets any of its work.
class Conductor {
 public:
  Conductor(Journal& journal, const SoakContext& context, SoakSettings settings, Place place,
            uint64_t steps_so_far, Trace* trace)
      : journal_(journal),
        trace_(trace),
        context_(context),
        settings_(std::move(settings)),
        place_(std::move(place)),
        steps_(steps_so_far),
        input_cache_(context.device) {}

  Outcome run() {
    if (place_.flops == 0) {
      if (const Outcome outcome = calibrate(); outcome != Outcome::passed) return outcome;
    }
    const Schedule schedule =
        make_schedule(settings_,
                      {.flops = place_.flops,
                       .memory_bytes = context_.trial.memory_bytes,
                       .allocation_bytes = context_.device.memory_limits().allocation_bytes},
                      place_.ladder_has_attention);
    for (const std::string& note : schedule.notes) journal_.note(note, Journal::About::schedule);
    const Outcome outcome =
        place_.left_over ? make_up(schedule.steps, *place_.left_over) : follow(schedule.steps);
    return outcome == Outcome::passed && place_.patterns_run.empty() ? Outcome::skipped : outcome;
  }

 private:
  using Preparation = std::future<std::vector<PreparedWorkload>>;

  Preparation prepare(const SoakStep& step) {
    return std::async(std::launch::async, [this, step] { return input_cache_.prepare(step); });
  }

  StepResult take(const SoakStep& step, uint64_t position,
                  const std::function<std::vector<PreparedWorkload>()>& take_inputs, const StepTimes& times) {
    const StepRecord record{.number = ++steps_,
                            .position = position,
                            .step = step,
                            .limits = settings_.limits,
                            .began_at = context_.clock.now()};
    journal_.add(record);
    if (trace_ != nullptr) trace_->note("step " + to_string(record.number) + ", " + describe(step));
    context_.monitor.begin_step(record);
    StepResult result = run_step(context_, step, take_inputs, times);
    journal_.add(result);
    return result;
  }

  Outcome calibrate() {
    for (Shape shape : kCalibrationShapes) {
      shape.n = std::min(shape.n, settings_.limits.max_batch);
      if (place_.flops != 0 && shape.flops() > place_.flops * kLongestCalibrationSeconds) break;
      const SoakStep step{.pattern = Pattern::calibration, .shapes = {shape}};
      const StepResult result =
          take(step, 0, [&] { return input_cache_.prepare(step); },
               {.next_is_ready = [] { return true; }, .least_rounds = kCalibrationRounds});
      if (result.outcome == Outcome::skipped && place_.flops != 0) break;
      if (result.outcome != Outcome::passed) return result.outcome;
      place_.flops = result.unverified_flops;
    }
    return Outcome::passed;
  }

  Outcome follow(const std::vector<SoakStep>& steps) {
    for (size_t first = place_.position; first < steps.size();) {
      // One pattern's steps of one lap have a share of the time, so that they cannot take another's.
      size_t end = first;
      while (end < steps.size() && steps[end].pattern == steps[first].pattern &&
             steps[end].lap == steps[first].lap)
        ++end;
      const double ends_at = due_at(std::span(steps).subspan(first), end - first, place_.ends_at);
      for (; first < end; ++first) {
        if (context_.interrupted) return Outcome::interrupted;
        if (context_.clock.now() >= ends_at && place_.patterns_run.contains(steps[first].pattern)) continue;
        const Outcome outcome = take_and_look_ahead(
            steps, first, due_at(std::span(steps).subspan(first, end - first), 1, ends_at), ends_at);
        if (outcome != Outcome::passed && outcome != Outcome::skipped) return outcome;
      }
    }
    return Outcome::passed;
  }

  // Each step gets its planned time however long its set-up takes, so that the test can be completed.
  Outcome make_up(const std::vector<SoakStep>& steps, const StepCoverage& coverage) {
    for (size_t position = 0; position < steps.size() && steps[position].lap == 0; ++position) {
      if (!coverage.lacks(steps[position])) continue;
      if (context_.interrupted) return Outcome::interrupted;
      const double due_at = context_.clock.now() + steps[position].planned_seconds;
      const Outcome outcome = take_and_look_ahead(steps, position, due_at, due_at);
      if (outcome != Outcome::passed && outcome != Outcome::skipped) return outcome;
    }
    return Outcome::passed;
  }

  Outcome take_and_look_ahead(const std::vector<SoakStep>& steps, size_t position, double due_at,
                              double latest_at) {
    const auto take_inputs = [&] {
      if (!next_.valid() || next_position_ != position) {
        next_ = {};  // Waits for it.
        next_ = prepare(steps[position]);
      }
      std::vector<PreparedWorkload> ready = next_.get();
      next_position_ = position + 1;
      if (next_position_ < steps.size() && context_.clock.now() < latest_at)
        next_ = prepare(steps[next_position_]);
      return ready;
    };
    const auto next_is_ready = [&] {
      return !next_.valid() || next_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    };
    const Outcome outcome =
        take(steps[position], position, take_inputs, {due_at, latest_at, next_is_ready}).outcome;
    if (outcome == Outcome::passed) place_.patterns_run.insert(steps[position].pattern);
    return outcome;
  }

  // When the first `count` of these steps have had their share of the time that is left, so that delays do
  // not add up.
  [[nodiscard]] double due_at(std::span<const SoakStep> steps, size_t count, double all_due_at) const {
    const auto planned = [](std::span<const SoakStep> some) {
      double seconds = 0;
      for (const SoakStep& step : some) seconds += step.planned_seconds;
      return seconds;
    };
    const double now = context_.clock.now();
    return now + (all_due_at - now) * planned(steps.first(count)) / planned(steps);
  }

  Journal& journal_;
  Trace* trace_;  // May be null.
  const SoakContext& context_;
  SoakSettings settings_;
  Place place_;
  uint64_t steps_;
  InputCache input_cache_;
  Preparation next_;
  size_t next_position_ = 0;
};

}  // namespace

void soak_device(Journal& journal, const SoakOptions& options, const std::atomic<bool>& interrupted) {
  const SoakSettings& settings = options.settings;
  validate(settings);
  const History& history = journal.history();
  const SoakClock clock(history.seconds);
  DeviceOptions device_options = options.device;
  device_options.load_percent = settings.limits.load_percent;
  device_options.submission_seconds = settings.limits.budget_seconds;
  device_options.obey_user_limits = false;  // Or the journal would not say what was tested.

  Device device(device_options);
  if (device.facts().kind == DeviceKind::software) device.replace_facts(without_matrix_units(device.facts()));
  Sensors sensors(device, options.hwmon_root);

  const std::chrono::system_clock::duration date = std::chrono::system_clock::now().time_since_epoch();
  const bool has_reached_end = history.finish && history.finish->outcome == Outcome::passed;
  const bool continues = continues_schedule(history, settings);
  journal.add(
      Run{.device = sensors.describe(),
          .settings = settings,
          .began_at = history.seconds,
          .unix_time = static_cast<uint64_t>(std::chrono::duration_cast<std::chrono::seconds>(date).count()),
          .continues = continues,
          .release = options.release,
          .ladder_has_attention = !continues || history.runs.back().ladder_has_attention});
  const SensorSource source = sensors.source();
  for (const std::string& note : source.notes) journal.note(note);
  if (options.on_begin) options.on_begin();
  Place place = place_in(history, has_reached_end);
  const uint64_t steps_so_far = history.steps.empty() ? 0 : history.steps.back().number;
  Monitor monitor(journal, clock,
                  {.read = [&](double seconds) { return sensors.read(seconds); },
                   .show = options.show,
                   .max_celsius = settings.max_celsius,
                   .sample_seconds = sample_seconds_for(settings.seconds),
                   .ends_at = place.ends_at,
                   .temperature_of = source.temperature_of});
  const SoakContext context{
      device, monitor, clock, interrupted, {.memory_bytes = memory_bytes_for(settings, device)}};
  Finish finish = monitor.finish(
      Conductor(journal, context, settings, std::move(place), steps_so_far, options.device.trace.get())
          .run());
  finish.longest_submission_seconds = device.counters().longest_submission;
  journal.add(finish);
}

}  // namespace anygemm::host::soak
