#include "bench/report/report.h"

#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "bench/report/speedups.h"
#include "host/cpu/portable/levels.h"

namespace anygemm::bench {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kFormatVersion = 1;
constexpr double kMicroseconds = 1e6;
constexpr std::string_view kColumns =
    "  {:<56} {:>9} {:>7} {:>5} {:>7}{} {:>5} {:>7} {:<16} {:>4} {:>8} {:>6} {:>4} {:>5} {:>6}";

const char* name_of(RowOutcome outcome) {
  constexpr std::array<const char*, 4> kNames{"timed", "skipped", "wrong", "failed"};
  return kNames.at(static_cast<size_t>(outcome));
}

const char* name_of(host::Packing packing) {
  constexpr std::array kNames{"none",           "plain",          "f16_fragments",
                              "bf16_fragments", "int8_fragments", "int8_records"};
  return kNames.at(static_cast<size_t>(packing));
}

// Drivers name their statistics as they like. This is the largest one, over the pipelines, that has one of
// the names.
std::string largest_statistic(const ResultRow& row, std::initializer_list<std::string_view> names) {
  std::optional<double> largest;
  for (const PipelineReport& pipeline : row.pipelines) {
    for (const auto& [name, value] : pipeline.statistics) {
      if (std::ranges::find(names, name) != names.end()) largest = std::max(largest.value_or(0), value);
    }
  }
  return largest ? fmt::format("{:.0f}", *largest) : "";
}

std::string speedup_over(const ResultRow& row, const std::string& peer) {
  return row.speedups.contains(peer) ? fmt::format("{:.2f}", row.speedups.at(peer)) : "";
}

// One cell for each peer that has a column, each as wide as its heading.
template <typename Cell>
std::string peer_cells(const std::map<std::string, Summary>& peers, const Cell& cell) {
  std::string cells;
  for (const auto& peer : peers) {
    cells += fmt::format(" {:>{}}", cell(peer.first), std::max<size_t>(peer.first.size() + 1, 6));
  }
  return cells;
}

// A speedup is printed on the line whose time it divides by.
std::string peer_speedup(const ResultRow& row, const std::vector<ResultRow>& rows, const std::string& peer) {
  if (peer == kReadPeer) return speedup_over(row, peer);
  if (row.host_time == HostTime::recording && row.speedups.contains(peer))
    return speedup_over(row, peer) + "*";
  const auto own =
      std::ranges::find_if(rows, [&](const ResultRow& other) { return plugin_row_for(other, rows) == &row; });
  return own != rows.end() ? speedup_over(*own, peer) : "";
}

std::string microseconds(std::optional<double> seconds, int decimals) {
  return seconds ? fmt::format("{:.{}f}", *seconds * kMicroseconds, decimals) : "";
}

std::string line_of(const BenchCase& subject, const ResultRow& row, const std::string& peer_speedups) {
  std::string label = row.kernel.empty() ? row.side : row.kernel;
  if (row.level != host::Determinism::run) label = fmt::format("{}: {}", host::level_name(row.level), label);
  if (row.outcome != RowOutcome::timed) {
    return fmt::format("  {:<56} {}: {}", label, name_of(row.outcome), row.message);
  }
  const double seconds = row.timing.seconds;
  std::string line = fmt::format(
      kColumns, label, microseconds(seconds, 1), fmt::format("{:.4g}", flops_of(subject) / seconds / 1e12),
      fmt::format("{:.0f}", bytes_of(subject) / seconds / 1e9), speedup_over(row, "cublas"), peer_speedups,
      row.speedup_over_run ? fmt::format("{:.2f}", *row.speedup_over_run) : "",
      row.error ? fmt::format("{:.1e}", *row.error) : "", row.precision,
      row.timing.megahertz ? std::to_string(*row.timing.megahertz) : "",
      microseconds(row.estimated_seconds, 1), microseconds(row.recording_seconds, 2),
      largest_statistic(row, {"Register Count", "VGPRs", "Number of GPRs"}),
      largest_statistic(row, {"Local Memory Size", "Spilled VGPRs", "Spill Count", "Spills to memory"}),
      largest_statistic(row, {"Shared Memory Size", "LDS size"}));
  line.erase(line.find_last_not_of(' ') + 1);
  return row.speedups.contains(kOpenBlas) ? line + fmt::format("  {}x OpenBLAS", speedup_over(row, kOpenBlas))
                                          : line;
}

void print_bands(const Summary& summary, const std::string& ratio) {
  if (!summary.bands().empty()) std::cout << "\nGeometric means of " << ratio << "\n";
  for (const Band& band : summary.bands()) {
    std::cout << fmt::format("{}\n  {} of {} cases compared", band.name, band.compared, band.cases);
    if (band.compared != 0) {
      std::cout << fmt::format(": {:.2f}x, least {:.2f}x ({})", band.mean_speedup(), band.least_speedup,
                               band.least_case);
    }
    if (band.without_plugin != 0)
      std::cout << fmt::format("; {} without the plugin (*)", band.without_plugin);
    std::cout << fmt::format("; largest error {:.1e}\n", band.largest_error);
  }
}

Json json_of(const GemmCase& gemm) {
  const auto matrix = [](host::Type type, host::Layout layout) {
    return Json{{"type", host::info(type).name}, {"layout", bench::name_of(layout)}};
  };
  Json json{{"m", gemm.m},
            {"n", gemm.n},
            {"k", gemm.k},
            {"batch", gemm.batch},
            {"a", matrix(gemm.a_type, gemm.a_layout)},
            {"b", matrix(gemm.b_type, gemm.b_layout)},
            {"d", matrix(gemm.d_type, gemm.d_layout)},
            {"padding", gemm.padding},
            {"packed", gemm.packed},
            {"allowed_narrowing", gemm.narrowing}};
  if (host::is_groupwise(gemm.a_type)) {
    json.update({{"group_size", gemm.group_size}, {"zero_points", gemm.has_zeros}});
  }
  if (gemm.experts != 0) json.update({{"experts", gemm.experts}, {"used", gemm.used}});
  return json;
}

Json json_of(const host::AttentionShape& shape) {
  return {{"attention", host::text_of(shape)},
          {"queries", shape.queries},
          {"keys", shape.keys},
          {"heads", shape.heads},
          {"key_heads", shape.key_heads},
          {"key_dim", shape.key_dim},
          {"value_dim", shape.value_dim},
          {"batches", shape.batches},
          {"q_type", host::info(shape.q_type).name},
          {"k_type", host::info(shape.k_type).name},
          {"v_type", host::info(shape.v_type).name}};
}

Json json_of(const BenchCase& subject) {
  Json json{{"name", bench::name_of(subject)}};
  json.update(std::visit([](const auto& operation) { return json_of(operation); }, subject.operation));
  json["avoided"] = subject.avoided;
  json["masked"] = subject.masked;
  if (subject.attention() != nullptr) json["flops"] = flops_of(subject);
  return json;
}

Json json_of(const Band& band, const std::string& other) {
  Json json{{"band", band.name},
            {"cases", band.cases},
            {"largest_error", band.largest_error},
            {"compared", band.compared}};
  if (band.compared != 0) {
    json.update({{"mean_speedup_over_" + other, band.mean_speedup()},
                 {"least_speedup_over_" + other, band.least_speedup},
                 {"least_case", band.least_case}});
    if (other != "run" && other != kReadPeer) json["compared_without_plugin"] = band.without_plugin;
  }
  return json;
}

Json json_of(const BenchCase& subject, const ResultRow& row) {
  Json json{{"side", row.side}, {"outcome", name_of(row.outcome)}};
  if (!row.kernel.empty()) json["kernel"] = row.kernel;
  if (row.side == kOwnSide) json["determinism"] = host::level_name(row.level);
  if (row.is_ggml_backend) json["ggml_backend"] = true;
  if (row.error) json["relative_rms_error"] = *row.error;
  if (row.outcome != RowOutcome::timed) {
    json["message"] = row.message;
    return json;
  }
  json["precision"] = row.precision;
  json["seconds"] = row.timing.seconds;
  json["least_seconds"] = row.timing.least_seconds;
  json["most_seconds"] = row.timing.most_seconds;
  json["tflops"] = flops_of(subject) / row.timing.seconds / 1e12;
  if (subject.attention() != nullptr) json["cache_bytes_per_second"] = bytes_of(subject) / row.timing.seconds;
  json["products_a_round"] = row.timing.burst;
  if (row.timing.megahertz) json["clock_mhz"] = *row.timing.megahertz;
  if (row.side != kOwnSide) return json;
  json["speedup_over"] = row.speedups;
  if (row.speedup_over_run) json["speedup_over"]["run"] = *row.speedup_over_run;
  if (row.host_time != HostTime::none)
    json["host_time_beside_ggml"] = row.host_time == HostTime::plugin ? "plugin" : "recording";
  if (!row.estimated_seconds) return json;  // The CPU has no plan.
  json["estimated_seconds"] = row.estimated_seconds.value_or(0);
  json["recording_seconds"] = row.recording_seconds.value_or(0);
  json["packing"] = name_of(row.packing);
  json["split"] = row.split;
  json["dispatches"] = row.dispatches;
  json["workspace_bytes"] = row.workspace_bytes;
  json["pipelines"] = Json::array();
  for (const PipelineReport& pipeline : row.pipelines) {
    json["pipelines"].push_back({{"module", pipeline.module}, {"statistics", pipeline.statistics}});
  }
  return json;
}

}  // namespace

BenchReport::BenchReport(const std::filesystem::path& json_file, std::string device, std::string driver)
    : device_(std::move(device)), driver_(std::move(driver)) {
  if (!json_file.empty()) json_file_.emplace(json_file);
  if (json_file_ && json_file_->is_standard_output()) std::cout.rdbuf(std::cerr.rdbuf());
  std::cout << "Device: " << device_ << " (" << driver_ << ")\n";
}

void BenchReport::add_peer(const std::string& name, const std::string& version) {
  peers_[name] = version;
  std::cout << "Peer: " << name << " " << version << "\n";
}

void BenchReport::add_missing_peer(const std::string& name, const std::string& reason) {
  missing_peers_[name] = reason;
  std::cout << "No " << name << ": " << reason << "\n";
}

void BenchReport::add_group(const BenchCase& subject, const BenchJob& job, uint32_t a_copies,
                            const std::vector<ResultRow>& rows) {
  if (groups_.empty()) {
    std::cout << fmt::format(kColumns, "", "us", "TFLOPS", "GB/s", "xcublas",
                             peer_cells(summaries_, [](const std::string& name) { return "x" + name; }),
                             "xrun", "error", "precision", "MHz", "est. us", "rec us", "regs", "spill",
                             "shared")
              << "\n";
  }
  if (groups_.empty() || groups_.back().subject != subject) std::cout << bench::name_of(subject) << "\n";
  for (const ResultRow& row : rows) {
    const auto cell = [&](const std::string& peer) { return peer_speedup(row, rows, peer); };
    std::cout << line_of(subject, row, peer_cells(summaries_, cell)) << "\n";
    const bool is_bad = row.outcome == RowOutcome::wrong || row.outcome == RowOutcome::failed;
    if (is_bad && (row.side == kOwnSide || row.side == kPluginSide)) is_all_right_ = false;
  }
  std::cout.flush();
  groups_.push_back({.subject = subject, .method = job.method, .a_copies = a_copies, .rows = rows});
  if (job.is_sweep()) return;
  for (const ResultRow& own : rows) {
    if (own.side != kOwnSide) continue;
    // The plugin may round activations further than the case allows, so its error counts too.
    const std::optional<double> error =
        own.host_time == HostTime::plugin ? std::max(own.error, plugin_row_for(own, rows)->error) : own.error;
    for (auto& [peer, summary] : summaries_) {
      const auto speedup = own.speedups.contains(peer) ? std::optional(own.speedups.at(peer)) : std::nullopt;
      if (peer == kReadPeer) {
        summary.add(subject, speedup, own.error, own.level);
      } else {
        summary.add(subject, speedup, error, own.level, own.host_time == HostTime::recording);
      }
    }
    if (own.level != host::Determinism::run && job.levels_of(subject).front() == host::Determinism::run) {
      strict_over_run_.add(subject, own.speedup_over_run, own.error, own.level);
    }
  }
}

void BenchReport::print_summary() const {
  const auto has_star = [](const ReportedGroup& group) {
    return std::ranges::count(group.rows, HostTime::recording, &ResultRow::host_time) != 0;
  };
  if (std::ranges::any_of(groups_, has_star))
    std::cout << "\n* The plugin did not run this row, so our side of the ratio is `us` plus `rec us`.\n";
  for (const auto& [peer, summary] : summaries_)
    print_bands(summary,
                peer + "'s time over ours" + (peer == kReadPeer ? "" : ", with host time on both sides"));
  print_bands(strict_over_run_, "our time at the level run over that at a stricter one");
}

void BenchReport::save() const {
  if (json_file_ && !json_file_->is_stream()) write_json(*json_file_);
}

void BenchReport::finish() const {
  if (json_file_) write_json(*json_file_);
}

void BenchReport::write_json(const host::OutputFile& file) const {
  Json json{{"format_version", kFormatVersion},
            {"device", device_},
            {"driver", driver_},
            {"peers", peers_},
            {"missing_peers", missing_peers_},
            {"wall_seconds", wall_seconds_},
            {"summary", Json::array()},
            {"levels", Json::array()},
            {"groups", Json::array()}};
  for (const auto& [peer, summary] : summaries_) {
    Json& bands = peer == kGgmlVulkan ? json["summary"] : (json["other_summaries"][peer] = Json::array());
    for (const Band& band : summary.bands()) bands.push_back(json_of(band, peer));
  }
  for (const Band& band : strict_over_run_.bands()) json["levels"].push_back(json_of(band, "run"));
  for (const ReportedGroup& group : groups_) {
    Json rows = Json::array();
    for (const ResultRow& row : group.rows) {
      if (row.side == kPluginSide) continue;
      rows.push_back(json_of(group.subject, row));
      if (const ResultRow* plugin = plugin_row_for(row, group.rows))
        rows.back()["plugin"] = json_of(group.subject, *plugin);
    }
    json["groups"].push_back({{"case", json_of(group.subject)},
                              {"rounds", group.method.rounds},
                              {"copies_of_a", group.a_copies},
                              {"rows", std::move(rows)}});
  }
  file.write([&](std::ostream& stream) {
    stream << json.dump(1, ' ', false, Json::error_handler_t::replace) << "\n";
  });
}

}  // namespace anygemm::bench
