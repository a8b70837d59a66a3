#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/job.h"
#include "bench/measure.h"
#include "bench/summary.h"
#include "host/tools/common/output_file.h"

namespace anygemm::bench {

enum class Outcome {
  timed,
  skipped,  // The side cannot run this case, or the kernel is not legal for it.
  wrong,
  failed,
};

// What the driver's compiler says of one pipeline.
struct PipelineReport {
  std::string module;
  std::map<std::string, double> statistics;
};

// One side's result on one case.
struct Row {
  std::string side;
  std::string kernel;
  Outcome outcome = Outcome::timed;
  std::string message;  // Why it was not timed.
  std::string precision;
  std::optional<double> error;  // None if the result was not checked.
  Timing timing;
  std::map<std::string, double> speedups;  // A peer's time, in the same turns, over this row's.

  // The rest is known of anygemm alone.
  std::optional<double> estimated_seconds;
  std::optional<double> recording_seconds;
  host::Determinism level = host::Determinism::run;
  std::optional<double> speedup_over_run;  // Of a stricter level.
  host::Packing packing = host::Packing::none;
  uint32_t split = 1;
  uint64_t dispatches = 0;
  uint64_t workspace_bytes = 0;
  std::vector<PipelineReport> pipelines;
};

inline constexpr const char* kOwnSide = "anygemm";
inline constexpr const char* kOpenBlas = "openblas";

// Compares the stricter levels with the fastest row of the level `run`, among rows that were timed together.
void add_speedups_over_run(std::vector<Row>& rows);

// The table on standard output, and the JSON file.
class Report {
 public:
  Report(const std::filesystem::path& json_file, std::string device, std::string driver);

  void add_peer(const std::string& name, const std::string& version);
  void add_missing_peer(const std::string& name, const std::string& reason);
  // Rows that were timed together. They are printed at once.
  void add_group(const Case& product, const Job& job, uint32_t a_copies, const std::vector<Row>& rows);
  // Of the whole run, and not of any product.
  void add_wall_time(const std::string& phase, double seconds) { wall_seconds_[phase] += seconds; }
  void print_summary() const;
  // Replaces the JSON file, if one was asked for, with all results so far. A stream waits for `finish`.
  void save() const;
  void finish() const;

 private:
  struct Group {
    Case product;
    Method method;
    uint32_t a_copies = 0;
    std::vector<Row> rows;
  };

  void write_json(const host::OutputFile& file) const;

  std::optional<host::OutputFile> json_file_;
  std::string device_;
  std::string driver_;
  std::map<std::string, std::string> peers_;
  std::map<std::string, std::string> missing_peers_;
  std::map<std::string, double> wall_seconds_;
  std::vector<Group> groups_;
  Summary summary_;  // Sweeps stay out of it.
  Summary strict_over_run_;
};

}  // namespace anygemm::bench
