#include "host/tools/conform/report/speed.h"

#include <fmt/format.h>

#include <set>

#include "host/tools/common/report.h"

namespace anygemm::host {

using namespace conform;

namespace {

// With fewer operations for each byte than this, as for one token, memory sets the pace.
constexpr double kLeastFlopsPerByte = 16;

std::string speed_text(const SpeedResult& result) {
  if (result.flops >= kLeastFlopsPerByte * result.bytes) return flops_text(result.flops / result.seconds);
  return flops_text(result.bytes / result.seconds, "B/s");
}

}  // namespace

Cell speed_cell(const SpeedResult* result) {
  if (result == nullptr) return {"-", Cell::Tone::faint};
  if (is_failure(result->outcome)) return {"FAIL", Cell::Tone::bad};
  if (result->outcome != Outcome::passed) return {"not timed", Cell::Tone::faint};
  return {speed_text(*result) + (result->peer ? fmt::format(", {:.2f}x", result->peer->speedup) : "") +
          (result->is_full_size ? "" : " *")};
}

Cell peer_cell(const DeviceReport& results) {
  for (const SpeedResult& result : results.speed) {
    if (result.peer) return {result.peer->version};
  }
  return {results.speed.empty() ? "-" : "none", Cell::Tone::faint};
}

std::string speed_details(const SpeedResult& result) {
  std::string text = result.shape.empty() ? "" : result.shape + "\n";
  if (!result.kernel.empty()) text += result.kernel + ": ";
  if (result.outcome != Outcome::passed)
    return text + (result.outcome == Outcome::not_run ? "not run" : std::string(name_of(result.outcome))) +
           ": " + result.message;
  text += seconds_text(result.seconds) + ", and " + seconds_text(result.recording_seconds) + " to record";
  return result.peer ? text + "; ggml-vulkan: " + seconds_text(result.peer->seconds) : text;
}

std::vector<std::string> no_peer_notes(const DeviceReport& results) {
  std::set<std::string> notes;
  for (const SpeedResult& result : results.speed) {
    if (!result.no_peer.empty()) notes.insert("No ggml-vulkan: " + result.no_peer);
  }
  return {notes.begin(), notes.end()};
}

}  // namespace anygemm::host
