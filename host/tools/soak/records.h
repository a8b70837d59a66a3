#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/element_type.h"
#include "host/tools/telemetry/reading.h"

// What a soak test is asked to do and what it finds, as plain data. Times count the seconds that it has run,
// over all its runs.

namespace anygemm::host::soak {

enum class Pattern { ladder, steady, memory, threads, pulse, calibration };
inline constexpr std::array<std::string_view, 6> kPatternNames{"ladder",  "steady", "memory",
                                                               "threads", "pulse",  "calibration"};

enum class Outcome {
  running,
  passed,
  skipped,
  interrupted,
  // The rest are faults.
  killed,  // The journal ends in this step: the machine, or the process, died.
  wrong_result,
  dropped_work,
  device_lost,
  timeout,
  driver_error,
  too_hot,
  ecc_error,
  memory_growth,
};
inline constexpr std::array<std::string_view, 13> kOutcomeNames{
    "running",     "passed",  "skipped",      "interrupted", "killed",    "wrong_result", "dropped_work",
    "device_lost", "timeout", "driver_error", "too_hot",     "ecc_error", "memory_growth"};

constexpr std::string_view name_of(Pattern pattern) { return kPatternNames.at(static_cast<size_t>(pattern)); }
constexpr std::string_view name_of(Outcome outcome) { return kOutcomeNames.at(static_cast<size_t>(outcome)); }
constexpr bool is_fault(Outcome outcome) { return outcome >= Outcome::killed; }

struct SoakLimits {
  uint32_t load_percent = 100;
  double budget_seconds = 0.1;  // Of one submission.
  uint64_t max_batch = 16384;
  bool operator==(const SoakLimits&) const = default;
};

struct SoakSettings {
  double seconds = 600;
  std::vector<Pattern> patterns{Pattern::ladder};
  SoakLimits limits;
  std::optional<uint32_t> memory_percent;  // Empty: by the kind of device.
  double max_celsius = 90;
  bool operator==(const SoakSettings&) const = default;
};

struct AttentionHeads {
  uint64_t heads = 1;
  uint64_t key_heads = 1;
};

// m x k weights by a batch of n tokens' f32 activations. Or else an attention of n queries over m keys, whose
// heads have k elements and whose cache has the type `weights`.
struct Shape {
  Type weights = Type::f16;
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
  std::optional<AttentionHeads> attention{};

  // An attention's mask hides a few of them.
  [[nodiscard]] double flops() const {
    const double gemms = attention ? 2 * static_cast<double>(attention->heads) : 1;
    return 2 * gemms * static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k);
  }
};

struct SoakStep {
  Pattern pattern = Pattern::ladder;
  std::vector<Shape> shapes;  // Each is repeated by a thread of its own.
  double hertz = 0;           // Of pulses.
  uint64_t fill_bytes = 0;    // GEMMs take turns among copies of the weights that fill this much.
  uint32_t lap = 0;
  double planned_seconds = 0;

  [[nodiscard]] bool is_attention() const { return !shapes.empty() && shapes.front().attention; }
};

// One wrong element, and how far the damage reaches.
struct Mismatch {
  uint64_t product = 0;  // Of the step. GEMM 0 is the one that the reference checks.
  uint64_t row = 0;
  uint64_t column = 0;
  uint32_t found_bits = 0;
  uint32_t expected_bits = 0;
  uint64_t wrong_elements = 0;
  uint64_t weights_copy = 0;
};

// What ends a step badly, other than an Error of the device: a wrong result, dropped work or an alarm.
struct SoakFault : std::runtime_error {
  SoakFault(Outcome kind, const std::string& message, std::optional<Mismatch> where = {})
      : std::runtime_error(message), outcome(kind), mismatch(where) {}

  Outcome outcome;
  std::optional<Mismatch> mismatch;
};

struct StepResult {
  Outcome outcome = Outcome::running;
  std::string message;
  std::optional<Mismatch> mismatch;
  std::string kernel;
  double ended_at = 0;
  uint64_t products = 0;  // Verified.
  // Per second. The first is by the host's clock, with the comparisons. The second is of the same GEMMs
  // alone, by the device's clock.
  double verified_flops = 0;
  double unverified_flops = 0;
  double product_seconds = 0;  // What the GEMMs take at the second rate.
  uint64_t weight_bytes = 0;   // Of the copies that were read.
};

struct StepRecord {
  uint64_t number = 0;    // From 1.
  uint64_t position = 0;  // In the run's schedule.
  SoakStep step;
  SoakLimits limits;
  double began_at = 0;
  StepResult result;
};

struct Sample {
  double seconds = 0;
  double flops = 0;  // Verified, per second.
  Reading reading;
  std::optional<uint64_t> host_bytes;
  uint64_t device_bytes = 0;
};

struct SoakDevice {
  std::string name;
  std::string driver;
  std::string uuid;
  uint32_t index = 0;
  uint64_t memory_bytes = 0;
  std::string sensors;              // SensorSource::name.
  std::optional<bool> is_software;  // Empty where the journal does not say.
  // As in SensorSource.
  std::string power_of{};
  std::string temperature_of{};
};

// The start of the test, or one resumption.
struct Run {
  SoakDevice device;
  SoakSettings settings;
  double began_at = 0;
  uint64_t unix_time = 0;
  bool continues = false;  // It goes on with the last run's schedule, rather than starting its own.
  std::string release;     // Of anygemm. Empty where the journal does not say.
  // False for a schedule that a release without attention began. It keeps its steps, and what they vouch for.
  bool ladder_has_attention = false;
};

struct Finish {
  // `passed` means without a fault. StepCoverage tells whether every step ran.
  Outcome outcome = Outcome::passed;
  double seconds = 0;
  double longest_submission_seconds = 0;
  uint64_t host_growth_bytes = 0;
  uint64_t device_growth_bytes = 0;
};

// All that a journal holds.
struct History {
  std::vector<Run> runs;
  std::vector<StepRecord> steps;
  std::vector<Sample> samples;
  std::vector<std::string> notes;
  std::optional<Finish> finish;  // Of the last run.
  double seconds = 0;            // Of the last entry.
  size_t first_step_of_run = 0;
  // Where the latest schedule began. Only the steps from there on vouch for the latest limits.
  size_t first_step_of_schedule = 0;
};

}  // namespace anygemm::host::soak
