#include "host/managed/user_files/tuning_file.h"

#include <bit>
#include <fstream>
#include <utility>

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/core/output_stream.h"
#include "host/core/utf8_paths.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kMostTuningBytes = uint64_t{16} << 20U;
// A server meets every batch size sooner or later.
constexpr size_t kMostLoggedShapes = 65536;

// An editor may leave the last line without its ending.
bool ends_in_mid_line(const std::filesystem::path& path) {
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return false;
  std::ifstream file(path, std::ios::binary);
  char last = '\n';
  file.seekg(-1, std::ios::end).get(last);
  return last != '\n';
}

// An engine's keys grow with every token. So all counts between two powers of two share one line of the log.
std::string log_key_of(const std::string& text) {
  if (!is_attention_shape(text)) return text;
  AttentionShape shape = parse_attention_shape(text);
  for (uint64_t* count : {&shape.queries, &shape.keys}) *count = std::min(*count, std::bit_floor(*count) + 1);
  return text_of(shape);
}

}  // namespace

std::filesystem::path tuning_path(const DeviceFacts& device, const std::filesystem::path& directory) {
  const std::filesystem::path folder = directory.empty() ? default_config_directory() : directory;
  return folder.empty() ? folder : folder / ("tuning-" + identity_of(device) + ".txt");
}

StoredTuning load_tuning(const std::filesystem::path& path, const DeviceFacts& device) {
  try {
    std::string text = read_small_file(path, kMostTuningBytes);
    TuningTable table = parse_tuning(text, device);
    return {std::move(text), std::move(table)};
  } catch (const Error& error) {
    throw Error(error.failure(), "the tuning table " + path_text(path) + " " + error.what());
  }
}

std::shared_ptr<const TuningTable> tuning_for(const DeviceFacts& device, const DeviceOptions& options) {
  std::filesystem::path path = options.tuning_file;
  if (path.empty()) path = environment_path("ANYGEMM_TUNING");
  if (path == kNoTuning) return std::make_shared<TuningTable>();
  if (path.empty()) {
    path = tuning_path(device, options.profile_directory);
    if (std::error_code error; !std::filesystem::exists(path, error)) return nullptr;
  }
  const Log& log = options.instance.log;
  try {
    auto table = std::make_shared<TuningTable>(with_shipped_entries(load_tuning(path, device).table, device));
    if (log) log(Severity::note, "using the tuning table " + path_text(path));
    return table;
  } catch (const Error& error) {
    if (log) log(Severity::warning, std::string(error.what()) + "; it is ignored");
    return nullptr;
  }
}

DeviceFacts with_user_tuning(DeviceFacts device, const InstanceOptions& instance) {
  device.tuning = tuning_for(device, {.instance = instance});
  return device;
}

ShapeLog::ShapeLog(Log log) : log_(std::move(log)), path_(environment_path("ANYGEMM_SHAPE_LOG")) {}

void ShapeLog::add(const std::string& shape) {
  const std::scoped_lock lock(mutex_);
  if (path_.empty() || shape.empty() || logged_.size() == kMostLoggedShapes ||
      !logged_.insert(log_key_of(shape)).second)
    return;
  // One write for each line, so that several processes can share the file.
  const std::string line = (ends_in_mid_line(path_) ? "\n" : "") + shape + "\n";
  if (*open_output(path_, std::ios::app) << line << std::flush) return;
  if (log_) log_(Severity::warning, "the shape log " + path_text(path_) + " cannot be written");
  path_.clear();
}

}  // namespace anygemm::host
