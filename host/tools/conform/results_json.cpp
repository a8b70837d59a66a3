#include "host/tools/conform/results_json.h"

#include <cerrno>
#include <cmath>
#include <fstream>
#include <set>
#include <system_error>

#include "host/core/files.h"
#include "host/device/facts_json.h"
#include "host/embedded/calls.h"
#include "host/tools/common/command.h"
#include "host/tools/common/json_fields.h"

namespace anygemm::host {
namespace conform {
namespace {

// Members may be added under one version. A change to an existing one needs the next.
constexpr uint64_t kFormatVersion = 1;
constexpr const char* kKind = "anygemm conform";
// Copying a JSON value recurses, and a report is not half as deep.
constexpr size_t kMostDepth = 32;
// An ordered object finds a member by looking at each in turn. A report's largest has a few dozen.
constexpr size_t kMostMembers = 1024;

// Goes over the text before it is parsed. A callback of the parser could do the same, but with one the parser
// searches a whole list again after each object in it.
class SizeCheck : public Json::json_sax_t {
 public:
  bool start_object(size_t /*members*/) override { return enter(); }
  bool start_array(size_t /*items*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }
  bool key(string_t& /*name*/) override {
    if (++members_.back() > kMostMembers)
      refuse("an object in it has more than " + std::to_string(kMostMembers) + " members");
    return true;
  }
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  // The parser is about to meet it too.
  bool parse_error(size_t /*place*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool enter() {
    if (members_.size() == kMostDepth) refuse("it is nested too deeply");
    members_.push_back(0);
    return true;
  }
  bool leave() {
    members_.pop_back();
    return true;
  }

  std::vector<size_t> members_;  // Of each value that is open.
};

Json parsed(std::string_view text) {
  try {
    SizeCheck check;
    Json::sax_parse(text.begin(), text.end(), &check);
    return Json::parse(text.begin(), text.end());
  } catch (const Json::exception& error) {
    // The rest quotes the file, whose bytes may be anything.
    const std::string_view message = error.what();
    refuse("it is not whole JSON: " + std::string(message.substr(0, message.find("; last read"))));
  }
}

// A driver's names need not be UTF-8.
std::string dumped(const Json& value, int indent = -1) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

const char* verdict_name(bool passed) { return passed ? "passed" : "failed"; }

// The next four store a member in a form of its own.
struct TextOrNull {
  std::string& text;

  [[nodiscard]] Json json() const { return text_or_null(text); }
  void read(const JsonPlace& place) const {
    if (!place.value.is_null()) read_json(place, text);
  }
};

struct RoundedSeconds {
  double& seconds;

  [[nodiscard]] Json json() const { return std::round(seconds * 1e3) / 1e3; }
  void read(const JsonPlace& place) const {
    place.require(place.value.is_number() && place.value.get<double>() >= 0, "a number of seconds");
    read_json(place, seconds);
  }
};

// Pairs of a name and a text, as an object; null if there are none.
template <typename Pairs>
struct NamedTexts {
  Pairs& pairs;
  bool are_hashes = false;

  [[nodiscard]] Json json() const {
    Json object;
    for (const auto& [name, text] : pairs) object[name] = text;
    return object;
  }
  void read(const JsonPlace& place) const {
    place.require(place.value.is_null() || place.value.is_object(), "an object");
    for (const auto& member : place.value.items()) {
      std::string text;
      read_json(place[member.key()], text);
      const bool is_hash =
          text.size() == 16 && text.find_first_not_of("0123456789abcdef") == std::string::npos;
      place[member.key()].require(is_hash || !are_hashes, "16 hexadecimal digits");
      pairs.insert(pairs.end(), {member.key(), text});
    }
  }
};

// Facts is DeviceFacts, as the driver gave them, or an optional one, as a mask left them.
template <typename Facts>
struct Description {
  static constexpr bool kIsCaptured = std::same_as<Facts, DeviceFacts>;
  Facts& facts;

  [[nodiscard]] Json json() const {
    const std::optional<DeviceFacts> given = facts;
    Json description = given ? parsed(facts_text(*given)) : Json();
    if (kIsCaptured) description["source"] = "Captured from the driver";
    return description;
  }
  void read(const JsonPlace& place) const {
    try {
      if (kIsCaptured || !place.value.is_null()) facts = facts_from_text(place.value.dump());
    } catch (const Error& error) {
      refuse("in \"" + place.path + "\", " + error.what());
    }
  }
};

// The verdicts and the counts repeat what the cases say, so a report that has lost or changed some is
// noticed.
void check_repeated(const JsonPlace& place, const Json& expected) {
  place.require(place.value == expected, expected.dump() + ", to go by its cases");
}

void check_device(const JsonPlace& place, const DeviceReport& report) {
  std::set<std::string> ids;
  for (size_t index = 0; index < report.cases.size(); ++index)
    place["cases"][index]["id"].require(ids.insert(report.cases[index].id).second, "unlike every other");
  const Json counts = json_of(report.counts());
  for (const auto& count : counts.items()) check_repeated(place["counts"][count.key()], count.value());
  check_repeated(place["verdict"], verdict_name(report.passed()));
}

}  // namespace
}  // namespace conform

void each_field(DeviceListing& device, const auto& field) {
  field("index", device.index);
  field("name", Json(device.facts.name));
  field("driver", device.driver_name);
  field("vulkan_version", Json(version_text(device.api_version)));
  field("api_version", device.api_version);
  field("memory_bytes", device.memory_bytes);
  field("unusable", conform::TextOrNull{device.unusable});
  field("facts", conform::Description<DeviceFacts>{device.facts});
}

namespace conform {

constexpr auto stored_names(Level /*any*/) { return kLevelNames; }
constexpr auto stored_names(Outcome /*any*/) { return kOutcomeNames; }

void each_field(CaseResult& result, const auto& field) {
  field("id", result.id);
  field("group", result.group);
  field("outcome", result.outcome);
  field("message", TextOrNull{result.message});
  field("reproduce", TextOrNull{result.reproduce});
  field("seconds", RoundedSeconds{result.seconds});
  field("products", result.products);
  field("hashes", NamedTexts<decltype(result.hashes)>{result.hashes, true});
  field("arithmetic", NamedTexts<decltype(result.arithmetic)>{result.arithmetic});
}

void each_field(PeerSpeed& peer, const auto& field) {
  field("version", peer.version);
  field("seconds", peer.seconds);
  field("relative_rms_error", peer.error);
  field("speedup", peer.speedup);
}

void each_field(SpeedResult& result, const auto& field) {
  field("id", result.id);
  field("outcome", result.outcome);
  field("message", TextOrNull{result.message});
  field("shape", TextOrNull{result.shape});
  field("full_size", result.is_full_size);
  field("kernel", TextOrNull{result.kernel});
  field("flops", result.flops);
  field("bytes", result.bytes);
  field("seconds", result.seconds);
  field("recording_seconds", result.recording_seconds);
  field("relative_rms_error", result.error);
  field("statistics", NamedTexts<decltype(result.statistics)>{result.statistics});
  field("peer", result.peer);
  field("no_peer", TextOrNull{result.no_peer});
}

void each_field(SpeedTask& task, const auto& field) {
  field("id", task.id);
  field("device", task.device);
  field("memory_bytes", task.memory_bytes);
  field("peer_program", task.peer_program);
  field("peer_library", task.peer_library);
}

void each_field(Setup& setup, const auto& field) {
  field("index", setup.device);
  field("masked_facts", Description<decltype(setup.masked)>{setup.masked});
  field("loops_rolled", setup.keeps_loops_rolled);
  field("validated", setup.validates);
  field("took_turns", setup.takes_turns);
}

void each_field(DeviceReport& report, const auto& field) {
  field("verdict", Json(verdict_name(report.passed())));
  field("fault", TextOrNull{report.fault});
  field("counts", json_of(report.counts()));
  each_field(report.device, field);
  each_field(report.setup, field);
  field("quirks", report.quirks);
  field("workers", report.workers);
  field("seconds", RoundedSeconds{report.seconds});
  field("speed", speed_json(report.speed));  // Older reports lack it, so read_speed() reads it.
  field("cases", report.cases);
}

namespace {

void read_speed(const JsonPlace& device, DeviceReport& report) {
  if (!device.value.contains("speed")) return;
  read_json(device["speed"], report.speed);
  std::set<std::string> ids;
  for (size_t index = 0; index < report.speed.size(); ++index) {
    const SpeedResult& result = report.speed[index];
    const JsonPlace place = device["speed"][index];
    place["id"].require(ids.insert(result.id).second, "unlike every other");
    place["seconds"].require(result.outcome != Outcome::passed || result.seconds > 0, "above zero");
    device["fault"].require(!is_failure(result.outcome) || !report.fault.empty(),
                            "a string, to go by its benchmark");
  }
}

}  // namespace

Json speed_json(const std::vector<SpeedResult>& speed) { return json_of(speed); }

void each_field(Report& report, const auto& field) {
  field("format_version", Json(kFormatVersion));
  field("report", Json(kKind));
  field("release", report.release);
  field("verdict", Json(verdict_name(report.passed())));
  field("level", report.level);
  field("filters", report.filters);
  field("mask", TextOrNull{report.mask});
  field("devices", report.devices);
}

std::string report_text(const Report& report) { return dumped(json_of(report), 2) + "\n"; }

Report report_from(std::string_view text) {
  const Json whole = parsed(text);
  if (!whole.is_object() || !whole.contains("report") || whole.at("report") != kKind)
    refuse("it is not a report of `anygemm conform`");
  const JsonPlace place{whole};
  uint64_t version = 0;
  read_json(place["format_version"], version);
  if (version != kFormatVersion) {
    refuse("its format has version " + std::to_string(version) + ", and this release reads version " +
           std::to_string(kFormatVersion));
  }
  auto report = record_from<Report>(whole);
  place["devices"].require(!report.devices.empty(), "a list of one device or more");
  for (size_t index = 0; index < report.devices.size(); ++index) {
    read_speed(place["devices"][index], report.devices[index]);
    check_device(place["devices"][index], report.devices[index]);
  }
  check_repeated(place["verdict"], verdict_name(report.passed()));
  return report;
}

Report load_report(const std::filesystem::path& file) {
  // Many times the size of a full run on a dozen devices.
  constexpr size_t kMostBytes = size_t{1} << 28U;
  try {
    std::ifstream stream(file, std::ios::binary);
    if (!stream) refuse("cannot open it: " + std::generic_category().message(errno));
    std::string text;
    std::array<char, 65536> block{};
    while (stream.read(block.data(), block.size()).gcount() != 0) {
      text.append(block.data(), static_cast<size_t>(stream.gcount()));
      if (text.size() > kMostBytes) refuse("it is larger than 256 MiB, the most for a report");
    }
    if (text.empty()) refuse(stream.bad() ? "cannot read it" : "it is empty");
    return report_from(text);
  } catch (const Error& error) {
    refuse(path_text(file) + ": " + error.what());
  }
}

std::string to_line(const Setup& setup) { return dumped(json_of(setup)); }
std::string to_line(const CaseResult& result) { return dumped(json_of(result)); }
std::string to_line(const SpeedTask& task) { return dumped(json_of(task)); }
std::string to_line(const SpeedResult& result) { return dumped(json_of(result)); }

std::string to_line(std::vector<DeviceListing> devices) {
  for (DeviceListing& device : devices) {
    // A device below the baseline may have limits that no description can hold.
    if (!device.unusable.empty()) device.facts = {.name = device.facts.name, .kind = device.facts.kind};
  }
  return dumped(json_of(devices));
}

Setup setup_from(std::string_view line) { return record_from<Setup>(parsed(line)); }
CaseResult result_from(std::string_view line) { return record_from<CaseResult>(parsed(line)); }
SpeedTask speed_task_from(std::string_view line) { return record_from<SpeedTask>(parsed(line)); }
SpeedResult speed_from(std::string_view line) { return record_from<SpeedResult>(parsed(line)); }
std::vector<DeviceListing> devices_from(std::string_view line) {
  return record_from<std::vector<DeviceListing>>(parsed(line));
}

}  // namespace conform
}  // namespace anygemm::host
