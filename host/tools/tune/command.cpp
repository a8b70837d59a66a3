#include <fmt/format.h>

#include <array>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/core/text.h"
#include "host/tools/cli/commands.h"
#include "host/tools/cli/report.h"
#include "host/tools/common/terminal.h"
#include "host/tools/common/values.h"
#include "host/tools/tune/search.h"
#include "host/tools/tune/suites.h"

namespace anygemm::host {
namespace {

constexpr size_t kMostLineBytes = 65536;
// Four times what one process logs.
constexpr size_t kMostShapes = size_t{1} << 18U;

// In the order of tune::Ending.
constexpr std::array<std::string_view, 4> kEndings{"exhausted", "out_of_time", "interrupted",
                                                   "device_failed"};
constexpr std::array<std::string_view, 4> kEndingTexts{
    "nothing promising was left to try", "the time was up; run it again to go on",
    "it was interrupted; run it again to go on", "the device failed; run it again to go on"};

GemmShape shape_from(const std::string& place, std::string_view text) {
  try {
    return parse_shape(lower_case(text));
  } catch (const Error& error) {
    throw Error(Failure::invalid_argument, place + ": " + error.what());
  }
}

// A log that many runs have shared repeats its shapes, so only the distinct ones are held.
void add_logged_shapes(std::set<GemmShape>& shapes, const std::string& name) {
  std::ifstream file(name, std::ios::binary);
  bool has_shape = false;
  std::string line(kMostLineBytes + 1, '\0');
  uint64_t number = 1;
  for (; file.getline(line.data(), std::ssize(line)); ++number) {
    const std::string_view whole(line.data(), static_cast<size_t>(file.gcount()) - (file.eof() ? 0 : 1));
    const std::string_view text = trimmed(without_byte_order_mark(whole.substr(0, whole.find('#'))));
    if (text.empty()) continue;
    has_shape = true;
    shapes.insert(shape_from(fmt::format("{}, line {}", name, number), text));
    if (shapes.size() > kMostShapes)
      throw Error(Failure::invalid_argument,
                  fmt::format("{}: a search takes at most {} shapes", name, kMostShapes));
  }
  if (static_cast<size_t>(file.gcount()) == kMostLineBytes) {
    throw Error(Failure::invalid_argument,
                fmt::format("{}, line {}: it is longer than {} bytes", name, number, kMostLineBytes));
  }
  if (!file.eof()) throw Error(Failure::invalid_argument, name + " cannot be read");
  if (!has_shape) throw Error(Failure::invalid_argument, name + " holds no shape");
}

std::vector<GemmShape> chosen_shapes(const TuneRequest& request) {
  // In their order, those with the same weights are neighbours.
  std::set<GemmShape> named;
  for (const std::string& text : request.shapes) named.insert(shape_from("--shape", text));
  for (const std::string& name : request.shape_files) add_logged_shapes(named, name);
  std::vector shapes(named.begin(), named.end());
  const std::map<std::string, std::vector<GemmShape>> suites = tune::suites();
  for (const std::string& name : request.suites) {
    const auto suite = suites.find(lower_case(trimmed(name)));
    if (suite == suites.end()) {
      std::string names;
      for (const auto& known : suites) names += (names.empty() ? "" : "|") + known.first;
      throw Error(Failure::invalid_argument, fmt::format("--suite is '{}', not one of {}", name, names));
    }
    shapes.insert(shapes.end(), suite->second.begin(), suite->second.end());
  }
  return shapes.empty() ? suites.at(tune::kDefaultSuite) : shapes;
}

class TuneProgress {
 public:
  explicit TuneProgress(double seconds) : ends_at_(seconds) {}
  ~TuneProgress() {
    if (is_terminal_ && next_at_ != 0) std::fprintf(stderr, "\r%79s\r", "");
  }
  TuneProgress(const TuneProgress&) = delete;
  TuneProgress& operator=(const TuneProgress&) = delete;

  void show(const tune::Progress& now) {
    if (now.seconds < next_at_) return;
    next_at_ = now.seconds + (is_terminal_ ? 0.2 : 5);
    const std::string line =
        fmt::format("{:.0f} of {:.0f} s: {} of {} shapes, {} candidates, {:.2f} times as fast", now.seconds,
                    ends_at_, now.shapes_timed, now.shapes, now.candidates, now.speedup);
    std::fprintf(stderr, is_terminal_ ? "\r%-79.79s" : "%s\n", line.c_str());
  }

 private:
  bool is_terminal_ = is_progress_on_terminal();
  double ends_at_;
  double next_at_ = 0;
};

void print_tuning_as_json(const tune::TuneResult& result) {
  Json shapes = Json::array();
  for (const tune::ShapeResult& shape : result.shapes) {
    Json& entry = shapes.emplace_back(Json{{"shape", text_of(shape.shape)}});
    if (shape.kernel.empty()) {
      entry["skipped"] = shape.skipped;
      continue;
    }
    entry.update({{"kernel", shape.kernel},
                  {"seconds", shape.seconds},
                  {"untuned_kernel", shape.untuned_kernel},
                  {"untuned_seconds", shape.untuned_seconds},
                  {"candidates", shape.candidates}});
  }
  print_json({{"device", result.device},
              {"table", path_text(result.table)},
              {"ending", kEndings.at(static_cast<size_t>(result.ending))},
              {"seconds", result.progress.seconds},
              {"candidates", result.progress.candidates},
              {"speedup", result.progress.speedup},
              {"shapes", shapes},
              {"banned", result.bans}});
}

void print_tuning_as_text(const tune::TuneResult& result) {
  for (const tune::ShapeResult& shape : result.shapes) {
    fmt::print("{}\n", text_of(shape.shape));
    if (shape.kernel.empty()) {
      fmt::print("  skipped: {}\n", shape.skipped);
      continue;
    }
    fmt::print("  {}, {:.2f} times as fast, best of {}: {}\n", seconds_text(shape.seconds),
               shape.untuned_seconds / shape.seconds, shape.candidates, shape.kernel);
  }
  for (const auto& [candidate, reason] : result.bans) fmt::print("banned: {}: {}\n", candidate, reason);
  const tune::Progress& progress = result.progress;
  fmt::print("\n");
  print_field("device", result.device);
  print_field("tuned",
              fmt::format("{} of {} shapes, with {} new candidates in {:.0f} s", progress.shapes_timed,
                          progress.shapes, progress.candidates, progress.seconds));
  print_field("gain", fmt::format("{:.2f} times the speed of the cost model's choices, as a geometric mean",
                                  progress.speedup));
  print_field("ended", kEndingTexts.at(static_cast<size_t>(result.ending)));
  print_field("table", path_text(result.table));
}

}  // namespace

ExitStatus run_tune(const CommonOptions& common, const TuneRequest& request) {
  if (common.device == kReferenceDevice)
    throw Error(Failure::invalid_argument, "cpu is the reference, and has no kernels to tune");
  if (request.seconds == 0) throw Error(Failure::invalid_argument, "--time must be more than 0");
  const Profile limits = request.limits.value_or(Profile());
  tune::TuneOptions options{.device = {.device = common.device,
                                       .instance = instance_options(),
                                       .submission_seconds = limits.submission_seconds,
                                       .load_percent = limits.load_percent,
                                       .max_batch = limits.max_batch,
                                       .keep_loops_rolled = request.rolled},
                            .shapes = chosen_shapes(request),
                            .table = request.output.value_or(""),
                            .restarts = request.restart};
  options.seconds = request.seconds.value_or(options.seconds);
  catch_interruptions();
  const tune::TuneResult result = [&] {
    TuneProgress progress(options.seconds);
    options.show = [&](const tune::Progress& now) { progress.show(now); };
    return tune::search(options, interrupted);
  }();
  (common.json ? print_tuning_as_json : print_tuning_as_text)(result);
  const bool is_sound = !result.met_fault && result.ending != tune::Ending::device_failed;
  const bool has_result = result.progress.shapes_timed != 0 || result.ending == tune::Ending::interrupted;
  return is_sound && has_result ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace anygemm::host
