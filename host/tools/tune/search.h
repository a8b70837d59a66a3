#pragma once

#include <atomic>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "host/managed/options.h"
#include "host/ops/tuning/table.h"
#include "host/tools/tune/need.h"

// The tuner's search for the fastest kernel of each shape. docs/tuning.md describes it.
namespace anygemm::host::tune {

struct Progress {
  double seconds = 0;
  uint64_t shapes = 0;
  uint64_t shapes_timed = 0;
  uint64_t candidates = 0;  // Timed in this run.
  double speedup = 1;       // Over the cost model's choices, as a geometric mean, weighted by any shares.
};

struct TuneOptions {
  DeviceOptions device;
  std::vector<AnyShape> shapes;  // These take equal turns.
  // In place of those: a program's needs, which share the time. They are asked for again as the table
  // changes.
  std::function<std::vector<Need>(const DeviceFacts&)> needs;
  double seconds = 120;
  // Empty: the file that the managed layer loads. The journal lies beside it.
  std::filesystem::path table;
  bool restarts = false;  // Forgets the journal's times, but not its bans.
  std::function<void(const Progress&)> show;
};

struct ShapeResult {
  AnyShape shape;
  double share = 0;     // Of a need, under the final table.
  std::string skipped;  // Why it has no times, if it has none.
  std::string untuned_kernel;
  std::string kernel;
  double untuned_seconds = 0;
  double seconds = 0;
  uint64_t candidates = 0;  // Over all runs.
};

enum class Ending { exhausted, out_of_time, interrupted, device_failed };

struct TuneResult {
  std::string device;
  std::filesystem::path table;
  Ending ending = Ending::exhausted;
  Progress progress;
  std::vector<ShapeResult> shapes;
  std::map<std::string, std::string> bans;  // The reason for each candidate, earlier runs' included.
  bool met_fault = false;                   // In this run, a candidate was wrong or took the device down.
};

// Searches for the fastest kernel of each shape. The table is rewritten as the search goes on, and
// keeps its entries for others. Throws Error if the search cannot start.
TuneResult search(const TuneOptions& options, const std::atomic<bool>& interrupted);

}  // namespace anygemm::host::tune
