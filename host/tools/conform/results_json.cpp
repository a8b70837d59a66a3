#include "host/tools/conform/results_json.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <system_error>

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/device/facts_json.h"
#include "host/embedded/calls.h"

namespace anygemm::host::conform {
namespace {

using Json = nlohmann::ordered_json;

// Members may be added under one version. A change to an existing one needs the next.
constexpr uint64_t kFormatVersion = 1;
constexpr const char* kKind = "anygemm conform";
// Copying a JSON value recurses, and a report is not half as deep.
constexpr size_t kMostDepth = 32;
// An ordered object finds a member by looking at each in turn. A report's largest has a few dozen.
constexpr size_t kMostMembers = 1024;

[[noreturn]] void refuse(const std::string& message) { throw Error(Failure::invalid_argument, message); }

// A value, and the path to it for messages.
class Place {
 public:
  explicit Place(const Json& value, std::string path = {}) : value_(value), path_(std::move(path)) {}

  void require(bool holds, const std::string& rule) const {
    if (!holds) refuse((path_.empty() ? "it" : "\"" + path_ + "\"") + " must be " + rule);
  }

  Place operator[](const std::string& name) const {
    require(value_.is_object(), "an object");
    const std::string path = path_.empty() ? name : path_ + "." + name;
    if (!value_.contains(name)) refuse("\"" + path + "\" is missing");
    return Place(value_.at(name), path);
  }

  [[nodiscard]] std::vector<Place> items() const {
    require(value_.is_array(), "a list");
    std::vector<Place> places;
    for (const Json& item : value_)
      places.emplace_back(item, path_ + "[" + std::to_string(places.size()) + "]");
    return places;
  }

  [[nodiscard]] std::vector<std::string> names() const {
    require(value_.is_object(), "an object");
    std::vector<std::string> all;
    for (auto member = value_.begin(); member != value_.end(); ++member) all.push_back(member.key());
    return all;
  }

  [[nodiscard]] bool is_null() const { return value_.is_null(); }

  [[nodiscard]] std::string text() const {
    require(value_.is_string(), "a string");
    return value_.get<std::string>();
  }
  [[nodiscard]] std::string text_or_empty() const { return is_null() ? "" : text(); }

  [[nodiscard]] std::vector<std::string> texts() const {
    std::vector<std::string> all;
    for (const Place& item : items()) all.push_back(item.text());
    return all;
  }

  [[nodiscard]] bool flag() const {
    require(value_.is_boolean(), "true or false");
    return value_.get<bool>();
  }

  template <typename Count = uint64_t>
  [[nodiscard]] Count count() const {
    require(value_.is_number_unsigned() && value_.get<uint64_t>() <= std::numeric_limits<Count>::max(),
            "a count");
    return static_cast<Count>(value_.get<uint64_t>());
  }

  [[nodiscard]] double seconds() const {
    require(value_.is_number() && value_.get<double>() >= 0, "a number of seconds");
    return value_.get<double>();
  }

  template <typename Enum, size_t Count>
  [[nodiscard]] Enum one_of(const std::array<std::string_view, Count>& words) const {
    const auto found = std::ranges::find(words, text());
    std::string choices;
    for (const std::string_view word : words) choices += (choices.empty() ? "" : ", ") + std::string(word);
    require(found != words.end(), "one of " + choices);
    return static_cast<Enum>(found - words.begin());
  }

  [[nodiscard]] DeviceFacts facts() const {
    try {
      return facts_from_text(value_.dump());
    } catch (const Error& error) {
      refuse("in \"" + path_ + "\", " + error.what());
    }
  }

 private:
  const Json& value_;
  std::string path_;
};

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

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json in_milliseconds(double seconds) { return std::round(seconds * 1e3) / 1e3; }
const char* verdict_name(bool passed) { return passed ? "passed" : "failed"; }

Json json_of(const DeviceFacts& facts) { return parsed(facts_text(facts)); }

Json json_of(const std::vector<Finding>& findings) {
  Json object = Json::object();
  for (const Finding& finding : findings) object[finding.name] = finding.value;
  return object;
}

Json json_of(const CaseResult& result) {
  return {{"id", result.id},
          {"group", result.group},
          {"outcome", name_of(result.outcome)},
          {"message", text_or_null(result.message)},
          {"reproduce", text_or_null(result.reproduce)},
          {"seconds", in_milliseconds(result.seconds)},
          {"products", result.products},
          {"hashes", result.hashes.empty() ? Json() : Json(result.hashes)},
          {"arithmetic", result.arithmetic.empty() ? Json() : json_of(result.arithmetic)}};
}

CaseResult result_at(const Place& place) {
  CaseResult result{.id = place["id"].text(),
                    .group = place["group"].text(),
                    .outcome = place["outcome"].one_of<Outcome>(kOutcomeNames),
                    .message = place["message"].text_or_empty(),
                    .reproduce = place["reproduce"].text_or_empty(),
                    .seconds = place["seconds"].seconds(),
                    .products = place["products"].count()};
  if (const Place hashes = place["hashes"]; !hashes.is_null()) {
    for (const std::string& name : hashes.names()) {
      const std::string& hash = result.hashes[name] = hashes[name].text();
      hashes[name].require(
          hash.size() == 16 && hash.find_first_not_of("0123456789abcdef") == std::string::npos,
          "16 hexadecimal digits");
    }
  }
  if (const Place findings = place["arithmetic"]; !findings.is_null()) {
    for (const std::string& name : findings.names())
      result.arithmetic.push_back({name, findings[name].text()});
  }
  return result;
}

Json json_of(const DeviceListing& device) {
  Json facts = json_of(device.facts);
  facts["source"] = "Captured from the driver";
  return {{"index", device.index},
          {"name", device.facts.name},
          {"driver", device.driver_name},
          {"vulkan_version", version_text(device.api_version)},
          {"api_version", device.api_version},
          {"memory_bytes", device.memory_bytes},
          {"unusable", text_or_null(device.unusable)},
          {"facts", facts}};
}

DeviceListing listing_at(const Place& place) {
  return {.index = place["index"].count<uint32_t>(),
          .facts = place["facts"].facts(),
          .unusable = place["unusable"].text_or_empty(),
          .driver_name = place["driver"].text(),
          .api_version = place["api_version"].count<uint32_t>(),
          .memory_bytes = place["memory_bytes"].count()};
}

Json json_of(const Setup& setup) {
  return {{"index", setup.device},
          {"masked_facts", setup.masked ? json_of(*setup.masked) : Json()},
          {"loops_rolled", setup.keeps_loops_rolled},
          {"validated", setup.validates},
          {"took_turns", setup.takes_turns}};
}

Setup setup_at(const Place& place) {
  Setup setup{.device = place["index"].count<uint32_t>(),
              .keeps_loops_rolled = place["loops_rolled"].flag(),
              .validates = place["validated"].flag(),
              .takes_turns = place["took_turns"].flag()};
  if (const Place masked = place["masked_facts"]; !masked.is_null()) setup.masked = masked.facts();
  return setup;
}

Json json_of(const Counts& counts) {
  return {{"passed", counts.passed},
          {"failed", counts.failed},
          {"skipped", counts.skipped},
          {"not_run", counts.not_run}};
}

Json json_of(const DeviceReport& report) {
  Json cases = Json::array();
  for (const CaseResult& result : report.cases) cases.push_back(json_of(result));
  Json object{{"verdict", verdict_name(report.passed())},
              {"fault", text_or_null(report.fault)},
              {"counts", json_of(report.counts())}};
  object.update(json_of(report.device));
  object.update(json_of(report.setup));
  object.update(Json{{"quirks", report.quirks},
                     {"workers", report.workers},
                     {"seconds", in_milliseconds(report.seconds)},
                     {"cases", std::move(cases)}});
  return object;
}

// The verdicts and the counts repeat what the cases say, so a report that has lost or changed some is
// noticed.
void check_verdict(const Place& place, bool passed) {
  const std::string verdict = verdict_name(passed);
  place["verdict"].require(place["verdict"].text() == verdict, "\"" + verdict + "\", to go by its cases");
}

DeviceReport device_report_at(const Place& place) {
  DeviceReport report{.device = listing_at(place),
                      .setup = setup_at(place),
                      .quirks = place["quirks"].texts(),
                      .fault = place["fault"].text_or_empty(),
                      .workers = place["workers"].count<uint32_t>(),
                      .seconds = place["seconds"].seconds()};
  std::set<std::string> ids;
  for (const Place& item : place["cases"].items()) {
    report.cases.push_back(result_at(item));
    item["id"].require(ids.insert(report.cases.back().id).second, "unlike every other");
  }
  const Json counts = json_of(report.counts());
  for (const std::string& name : Place(counts).names()) {
    const Place stored = place["counts"][name];
    stored.require(stored.count() == counts.at(name).get<uint64_t>(),
                   counts.at(name).dump() + ", to go by its cases");
  }
  check_verdict(place, report.passed());
  return report;
}

Report report_in(const Json& whole) {
  if (!whole.is_object() || !whole.contains("report") || whole.at("report") != kKind)
    refuse("it is not a report of `anygemm conform`");
  const Place place(whole);
  if (const uint64_t version = place["format_version"].count(); version != kFormatVersion) {
    refuse("its format has version " + std::to_string(version) + ", and this release reads version " +
           std::to_string(kFormatVersion));
  }
  Report report{.release = place["release"].text(),
                .level = place["level"].one_of<Level>(kLevelNames),
                .filters = place["filters"].texts(),
                .mask = place["mask"].text_or_empty()};
  for (const Place& item : place["devices"].items()) report.devices.push_back(device_report_at(item));
  place["devices"].require(!report.devices.empty(), "a list of one device or more");
  check_verdict(place, report.passed());
  return report;
}

}  // namespace

std::string report_text(const Report& report) {
  Json devices = Json::array();
  for (const DeviceReport& device : report.devices) devices.push_back(json_of(device));
  const Json whole{{"format_version", kFormatVersion},  {"report", kKind},
                   {"release", report.release},         {"verdict", verdict_name(report.passed())},
                   {"level", name_of(report.level)},    {"filters", report.filters},
                   {"mask", text_or_null(report.mask)}, {"devices", std::move(devices)}};
  return dumped(whole, 2) + "\n";
}

Report report_from(std::string_view text) { return report_in(parsed(text)); }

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

std::string to_line(const std::vector<DeviceListing>& devices) {
  Json list = Json::array();
  for (DeviceListing device : devices) {
    // A device below the baseline may have limits that no description can hold.
    if (!device.unusable.empty()) device.facts = {.name = device.facts.name, .kind = device.facts.kind};
    list.push_back(json_of(device));
  }
  return dumped(list);
}

Setup setup_from(std::string_view line) { return setup_at(Place(parsed(line))); }
CaseResult result_from(std::string_view line) { return result_at(Place(parsed(line))); }

std::vector<DeviceListing> devices_from(std::string_view line) {
  const Json list = parsed(line);
  std::vector<DeviceListing> devices;
  for (const Place& item : Place(list).items()) devices.push_back(listing_at(item));
  return devices;
}

}  // namespace anygemm::host::conform
