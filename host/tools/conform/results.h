#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/device/facts.h"
#include "host/managed/listing.h"

// What a run of the portability suite finds, as plain data.
namespace anygemm::host::conform {

// Each has all cases of the one before.
enum class Level { quick, standard, full };
inline constexpr std::array<std::string_view, 3> kLevelNames{"quick", "default", "full"};

enum class Outcome {
  passed,
  failed,   // A wrong result, or an error from the driver.
  crashed,  // The worker process died.
  hung,
  lost,  // The device was lost, or dropped work.
  skipped,
  not_run,  // The run ended first.
};
inline constexpr std::array<std::string_view, 7> kOutcomeNames{"passed", "failed",  "crashed", "hung",
                                                               "lost",   "skipped", "not_run"};

constexpr std::string_view name_of(Level level) { return kLevelNames.at(static_cast<size_t>(level)); }
constexpr std::string_view name_of(Outcome outcome) { return kOutcomeNames.at(static_cast<size_t>(outcome)); }
constexpr bool is_failure(Outcome outcome) { return outcome >= Outcome::failed && outcome <= Outcome::lost; }

// One fact about the device's arithmetic, or about a pipeline.
struct Finding {
  std::string name;
  std::string value;
};

struct CaseResult {
  std::string id;
  std::string group;  // The same on every device, though an id may name a device's own kernel.
  Outcome outcome = Outcome::not_run;
  std::string message;    // What went wrong, or why it was skipped.
  std::string reproduce;  // Of a failure: the command that runs it alone.
  double seconds = 0;
  uint64_t products = 0;                      // That were judged.
  std::map<std::string, std::string> hashes;  // What the device gave for portable cases, by their names.
  std::vector<Finding> arithmetic;
};

// ggml-vulkan's side of one case of the benchmark.
struct PeerSpeed {
  std::string version;
  double seconds = 0;
  std::optional<double> error;
  double speedup = 0;  // Its time over ours, with host time on both sides.
};

// One case of the benchmark. Only one that has passed was timed.
struct SpeedResult {
  std::string id;
  Outcome outcome = Outcome::not_run;
  std::string message;
  std::string shape;  // As anygemm-bench names it.
  bool is_full_size = false;
  std::string kernel;
  double flops = 0;  // This and the next three are of one run.
  double bytes = 0;
  double seconds = 0;
  double recording_seconds = 0;
  std::optional<double> error;      // Relative RMS.
  std::vector<Finding> statistics;  // The driver's, of each pipeline.
  std::optional<PeerSpeed> peer;
  std::string no_peer;  // Why there is none.
};

// What a worker needs to time one. The paths are in UTF-8.
struct SpeedTask {
  std::string id;
  uint32_t device = 0;
  uint64_t memory_bytes = 0;
  std::string peer_program;
  std::string peer_library;  // If it is empty, the program finds ggml-vulkan.
};

// How a worker opens its device.
struct Setup {
  uint32_t device = 0;
  std::optional<DeviceFacts> masked;  // What to plan for, in place of the device's own facts.
  bool keeps_loops_rolled = false;
  bool validates = false;
  bool takes_turns = false;  // Only one worker at a time may have work on the device.
};

struct Counts {
  uint64_t passed = 0;
  uint64_t failed = 0;  // In any way.
  uint64_t skipped = 0;
  uint64_t not_run = 0;

  void add(Outcome outcome) {
    if (outcome == Outcome::passed) ++passed;
    if (is_failure(outcome)) ++failed;
    if (outcome == Outcome::skipped) ++skipped;
    if (outcome == Outcome::not_run) ++not_run;
  }
};

struct DeviceReport {
  DeviceListing device;
  Setup setup;
  std::vector<std::string> quirks;
  std::string fault;  // What failed the run, apart from its cases.
  uint32_t workers = 0;
  double seconds = 0;
  std::vector<CaseResult> cases;
  std::vector<SpeedResult> speed;  // Only `anygemm report` measures it.

  [[nodiscard]] Counts counts() const {
    Counts all;
    for (const CaseResult& result : cases) all.add(result.outcome);
    return all;
  }

  [[nodiscard]] bool passed() const {
    const Counts all = counts();
    return fault.empty() && all.passed != 0 && all.failed == 0 && all.not_run == 0;
  }
};

struct Report {
  std::string release;  // Of anygemm.
  Level level = Level::standard;
  std::vector<std::string> filters;
  std::string mask;  // As the user named it.
  std::vector<DeviceReport> devices;

  [[nodiscard]] bool passed() const {
    for (const DeviceReport& device : devices) {
      if (!device.passed()) return false;
    }
    return !devices.empty();
  }
};

}  // namespace anygemm::host::conform
