#include "bench/speedups.h"

#include <algorithm>

#include "bench/ggml_backends.h"

namespace anygemm::bench {
namespace {

void compare_through_ggml(Row& own, const Row* plugin, const Row& peer) {
  if (plugin == nullptr || plugin->outcome == Outcome::skipped) {
    own.host_time = HostTime::recording;
    own.speedups[peer.side] = peer.timing.seconds / (own.timing.seconds + own.recording_seconds.value_or(0));
  } else if (plugin->outcome == Outcome::timed) {
    own.host_time = HostTime::plugin;
    own.speedups[peer.side] = peer.timing.seconds / plugin->timing.seconds;
  }
}

}  // namespace

const Row* plugin_row_for(const Row& own, const std::vector<Row>& rows) {
  const auto found = std::ranges::find_if(
      rows, [&](const Row& row) { return row.side == kPluginSide && row.level == own.level; });
  return own.side == kOwnSide && found != rows.end() ? &*found : nullptr;
}

void add_speedups(std::vector<Row>& rows) {
  for (Row& own : rows) {
    if (own.side != kOwnSide || own.outcome != Outcome::timed) continue;
    for (const Row& other : rows) {
      if (other.outcome != Outcome::timed || other.side == kPluginSide) continue;
      const double speedup = other.timing.seconds / own.timing.seconds;
      if (other.is_ggml_backend) {
        compare_through_ggml(own, plugin_row_for(own, rows), other);
      } else if (other.side != kOwnSide) {
        own.speedups[other.side] = speedup;
      } else if (own.level != host::Determinism::run && other.level == host::Determinism::run) {
        own.speedup_over_run = std::min(own.speedup_over_run.value_or(speedup), speedup);
      }
    }
  }
}

}  // namespace anygemm::bench
