// The benchmark's results, as a table on standard output and as a JSON file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/cases/job.h"
#include "bench/method/timer.h"
#include "bench/report/summary.h"
#include "bench/sides/ggml/backends.h"
#include "host/tools/common/output_file.h"

namespace anygemm::bench {

enum class RowOutcome {
  timed,
  skipped,  // The side cannot run this case, or the kernel is not legal for it.
  wrong,
  failed,
};

// How a row of anygemm's pays for host time in its speedups over ggml backends, which always pay theirs.
enum class HostTime {
  none,       // It has no such speedup.
  plugin,     // The plugin's time is used in place of the row's.
  recording,  // The row's time to record is added to its time.
};

// What the driver's compiler says of one pipeline.
struct PipelineReport {
  std::string module;
  std::map<std::string, double> statistics;
};

// One side's result on one case.
struct ResultRow {
  std::string side;
  std::string kernel;
  RowOutcome outcome = RowOutcome::timed;
  std::string message;  // Why it was not timed.
  std::string precision;
  std::optional<double> error;  // None if the result was not checked.
  RowTiming timing;
  bool is_ggml_backend = false;

  // Only anygemm's rows have the rest. The plugin's have a level.
  std::map<std::string, double> speedups;  // A peer's time, in the same turns, over ours.
  HostTime host_time = HostTime::none;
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
inline constexpr const char* kReadPeer = "read";

class BenchReport {
 public:
  BenchReport(const std::filesystem::path& json_file, std::string device, std::string driver);

  void add_peer(const std::string& name, const std::string& version);
  void add_missing_peer(const std::string& name, const std::string& reason);
  // Gives a ggml backend or the reader a column and a summary, as ggml-vulkan always has. Call it before
  // add_group.
  void add_column(const std::string& name) { summaries_[name]; }
  // Rows that were timed together. They are printed at once.
  void add_group(const BenchCase& subject, const BenchJob& job, uint32_t a_copies,
                 const std::vector<ResultRow>& rows);
  // Of the whole run, and not of any case.
  void add_wall_time(const std::string& phase, double seconds) { wall_seconds_[phase] += seconds; }
  // Whether no row of anygemm's or of its plugin's was wrong or failed.
  [[nodiscard]] bool is_all_right() const { return is_all_right_; }
  // By name: each peer's version, and why each other one is missing.
  [[nodiscard]] const std::map<std::string, std::string>& peers() const { return peers_; }
  [[nodiscard]] const std::map<std::string, std::string>& missing_peers() const { return missing_peers_; }
  // Of the latest group. anygemm's come first.
  [[nodiscard]] const std::vector<ResultRow>& last_rows() const { return groups_.back().rows; }
  void print_summary() const;
  // Replaces the JSON file, if one was asked for, with all results so far. A stream waits for `finish`.
  void save() const;
  void finish() const;

 private:
  struct ReportedGroup {
    BenchCase subject;
    Method method;
    uint32_t a_copies = 0;
    std::vector<ResultRow> rows;
  };

  void write_json(const host::OutputFile& file) const;

  std::optional<host::OutputFile> json_file_;
  std::string device_;
  std::string driver_;
  std::map<std::string, std::string> peers_;
  std::map<std::string, std::string> missing_peers_;
  std::map<std::string, double> wall_seconds_;
  std::vector<ReportedGroup> groups_;
  std::map<std::string, Summary> summaries_{{kGgmlVulkan, {}}};  // By peer. Sweeps stay out of them.
  Summary strict_over_run_;
  bool is_all_right_ = true;
};

}  // namespace anygemm::bench
