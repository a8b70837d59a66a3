#include "host/tools/tune/command.h"

#include <fmt/format.h>

#include <array>
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/core/text.h"
#include "host/core/utf8_paths.h"
#include "host/managed/device.h"
#include "host/tools/common/flag_values.h"
#include "host/tools/common/report.h"
#include "host/tools/common/terminal.h"
#include "host/tools/tune/models/model_needs.h"
#include "host/tools/tune/search.h"
#include "host/tools/tune/suites.h"

namespace anygemm::host {
namespace {

constexpr size_t kMostLineBytes = 65536;
// Four times what one process logs.
constexpr size_t kMostShapes = size_t{1} << 18U;
constexpr uint64_t kMostTokens = 65536;
constexpr size_t kMostTokenCounts = 16;
constexpr uint64_t kMostContext = uint64_t{1} << 24U;

// In the order of tune::Ending.
constexpr std::array<std::string_view, 4> kEndings{"exhausted", "out_of_time", "interrupted",
                                                   "device_failed"};
constexpr std::array<std::string_view, 4> kEndingTexts{
    "nothing promising was left to try", "the time was up; run it again to continue",
    "it was interrupted; run it again to continue", "the device failed; run it again to continue"};

AnyShape shape_from(const std::string& place, std::string_view text) {
  try {
    return parse_any_shape(text);
  } catch (const Error& error) {
    refuse(place + ": " + error.what());
  }
}

// A log that many runs have shared repeats its shapes, so only the distinct ones are held.
void add_logged_shapes(std::set<AnyShape>& shapes, const std::string& name) {
  std::ifstream file(utf8_path(name), std::ios::binary);
  bool has_shape = false;
  std::string line(kMostLineBytes + 1, '\0');
  uint64_t number = 1;
  for (; file.getline(line.data(), std::ssize(line)); ++number) {
    const std::string_view whole(line.data(), static_cast<size_t>(file.gcount()) - (file.eof() ? 0 : 1));
    const std::string text = normalized(without_byte_order_mark(whole.substr(0, whole.find('#'))));
    if (text.empty()) continue;
    has_shape = true;
    shapes.insert(shape_from(fmt::format("{}, line {}", name, number), text));
    if (shapes.size() > kMostShapes)
      refuse(fmt::format("{}: a search takes at most {} shapes", name, kMostShapes));
  }
  if (static_cast<size_t>(file.gcount()) == kMostLineBytes) {
    refuse(fmt::format("{}, line {}: it is longer than {} bytes", name, number, kMostLineBytes));
  }
  if (!file.eof()) refuse(name + " cannot be read");
  if (!has_shape) refuse(name + " holds no shape");
}

std::vector<AnyShape> chosen_shapes(const TuneRequest& request) {
  // The set sorts them so that shapes with the same weights are next to each other.
  std::set<AnyShape> named;
  for (const std::string& text : request.shapes) named.insert(shape_from("--shape", text));
  for (const std::string& name : request.shape_files) add_logged_shapes(named, name);
  std::vector shapes(named.begin(), named.end());
  const std::map<std::string, std::vector<AnyShape>> suites = tune::suites();
  for (const std::string& name : request.suites) {
    const auto suite = parse_choice<std::vector<AnyShape>>(
        "--suite", ascii_lower_case(std::string(trimmed(name))), {suites.begin(), suites.end()});
    shapes.insert(shapes.end(), suite.begin(), suite.end());
  }
  return shapes.empty() ? suites.at(tune::kDefaultSuite) : shapes;
}

template <typename Value>
Value typed_choice(const std::string& name, const std::string& text, const Choices<Value>& choices) {
  return parse_choice(name, normalized(text), choices);
}

uint64_t count_up_to(uint64_t most, const std::string& flag, uint64_t count) {
  if (count == 0 || count > most) refuse(fmt::format("{} must be from 1 to {}", flag, most));
  return count;
}

tune::Usage usage_of(const TuneRequest& request) {
  tune::Usage usage;
  if (request.tokens.size() > kMostTokenCounts)
    refuse(fmt::format("--tokens takes at most {} counts", kMostTokenCounts));
  for (const std::string& text : request.tokens)
    usage.tokens.push_back(count_up_to(kMostTokens, "--tokens", parse_count("--tokens", text)));
  usage.context = count_up_to(kMostContext, "--context", request.context.value_or(usage.context));
  if (request.cache_types.size() > 2) refuse("--cache-type takes one type, or the keys' and the values'");
  if (!request.cache_types.empty()) {
    Choices<Type> types;
    for (const Type type : {Type::f32, Type::f16, Type::bf16, Type::q8_0, Type::q4_0, Type::q4_1,
                            Type::iq4_nl, Type::q5_0, Type::q5_1})
      types.emplace_back(info(type).name, type);
    usage.key_cache = typed_choice("--cache-type", request.cache_types.front(), types);
    usage.value_cache = typed_choice("--cache-type", request.cache_types.back(), types);
  }
  // The plugin reads the same variable.
  constexpr const char* kVariable = "ANYGEMM_DETERMINISM";
  const std::string level = request.determinism.value_or(environment_variable(kVariable));
  if (request.determinism || !trimmed(level).empty()) {
    usage.determinism = typed_choice<Determinism>(
        request.determinism ? "--determinism" : kVariable, level,
        {{"run", Determinism::run}, {"batch", Determinism::batch}, {"portable", Determinism::portable}});
  }
  return usage;
}

tune::Model model_in(const std::filesystem::path& path) {
  const tune::GgufHeader header = tune::read_gguf(path);
  try {
    return tune::model_of(header);
  } catch (const Error& error) {
    refuse(path_text(path) + " " + error.what());
  }
}

Json json_of(const std::optional<tune::Model>& model) {
  if (!model) return nullptr;
  return {{"architecture", model->architecture}, {"layers", model->layers}, {"notes", model->notes}};
}

void print_model(const tune::Model& model) {
  print_field("model", model.architecture + ", " + counted(model.layers, "layer"));
  for (const std::string& note : model.notes) print_field("note", note);
}

std::string share_text(double share) {
  return share != 0 ? fmt::format(" ({:.1f}% of the time)", 100 * share) : "";
}

void list_needs(const tune::Model& model, const tune::TuneOptions& options, bool as_json) {
  DeviceOptions device = options.device;
  device.tuning_file = options.table;
  const DeviceFacts facts = Device(device).facts();
  Json shapes = Json::array();
  for (const tune::Need& need : options.needs(facts)) {
    shapes.push_back({{"shape", text_of(need.shape)}, {"share", need.share}, {"kernel", need.incumbent}});
    if (!as_json) fmt::print("{}{}\n  {}\n", text_of(need.shape), share_text(need.share), need.incumbent);
  }
  if (as_json) return print_json({{"device", facts.name}, {"model", json_of(model)}, {"shapes", shapes}});
  fmt::print("\n");
  print_field("device", facts.name);
  print_model(model);
}

void print_tuning_as_json(const tune::TuneResult& result, const std::optional<tune::Model>& model) {
  Json shapes = Json::array();
  for (const tune::ShapeResult& shape : result.shapes) {
    Json& entry = shapes.emplace_back(Json{{"shape", text_of(shape.shape)}});
    if (model) entry["share"] = shape.share;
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
              {"model", json_of(model)},
              {"table", path_text(result.table)},
              {"ending", kEndings.at(static_cast<size_t>(result.ending))},
              {"seconds", result.progress.seconds},
              {"candidates", result.progress.candidates},
              {"speedup", result.progress.speedup},
              {"shapes", shapes},
              {"banned", result.bans}});
}

void print_tuning_as_text(const tune::TuneResult& result, const std::optional<tune::Model>& model) {
  for (const tune::ShapeResult& shape : result.shapes) {
    fmt::print("{}{}\n", text_of(shape.shape), share_text(shape.share));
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
  if (model) print_model(*model);
  print_field("tuned",
              fmt::format("{} of {} shapes, with {} new candidates in {:.0f} s", progress.shapes_timed,
                          progress.shapes, progress.candidates, progress.seconds));
  if (progress.shapes_timed != 0) {
    print_field("gain",
                fmt::format("{:.2f} times the speed of the cost model's choices, as a {}geometric mean",
                            progress.speedup, model ? "weighted " : ""));
  }
  print_field("ended", kEndingTexts.at(static_cast<size_t>(result.ending)));
  print_field("table", path_text(result.table));
}

}  // namespace

ExitStatus run_tune(const CommonOptions& common, const TuneRequest& request) {
  require_vulkan_device(common, "tune");
  if (request.seconds == 0) refuse("--time must be more than 0");
  DeviceOptions device = device_options(common, request.limits);
  device.keep_loops_rolled = request.rolled;
  tune::TuneOptions options{
      .device = device, .table = request.output.value_or(""), .restarts = request.restart};
  options.seconds = request.seconds.value_or(options.seconds);
  std::optional<tune::Model> model;
  if (request.model) {
    options.needs = [&model, usage = usage_of(request)](const DeviceFacts& facts) {
      return tune::needs_of(*model, usage, facts);
    };
    model = model_in(*request.model);
  } else {
    options.shapes = chosen_shapes(request);
  }
  if (model && request.lists) {
    list_needs(*model, options, common.json);
    return ExitStatus::done;
  }
  catch_interruptions();
  const tune::TuneResult result = [&] {
    ProgressLine line(5);
    options.show = [&](const tune::Progress& now) {
      if (!line.is_due(now.seconds)) return;
      line.show(fmt::format("{:.0f} of {:.0f} s: {} of {} shapes, {} candidates, {:.2f} times as fast",
                            now.seconds, options.seconds, now.shapes_timed, now.shapes, now.candidates,
                            now.speedup));
    };
    return tune::search(options, stop_requested);
  }();
  (common.json ? print_tuning_as_json : print_tuning_as_text)(result, model);
  const bool is_sound = !result.met_fault && result.ending != tune::Ending::device_failed;
  const bool has_result = result.progress.shapes_timed != 0 || result.ending == tune::Ending::interrupted;
  return is_sound && has_result ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace anygemm::host
