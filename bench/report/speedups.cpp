#include "bench/report/speedups.h"

#include <algorithm>

#include "bench/sides/ggml/backends.h"

namespace anygemm::bench {
namespace {

void compare_through_ggml(ResultRow& own, const ResultRow* plugin, const ResultRow& peer) {
  if (plugin == nullptr || plugin->outcome == RowOutcome::skipped) {
    own.host_time = HostTime::recording;
    own.speedups[peer.side] = peer.timing.seconds / (own.timing.seconds + own.recording_seconds.value_or(0));
  } else if (plugin->outcome == RowOutcome::timed) {
    own.host_time = HostTime::plugin;
    own.speedups[peer.side] = peer.timing.seconds / plugin->timing.seconds;
  }
}

}  // namespace

const ResultRow* plugin_row_for(const ResultRow& own, const std::vector<ResultRow>& rows) {
  const auto found = std::ranges::find_if(
      rows, [&](const ResultRow& row) { return row.side == kPluginSide && row.level == own.level; });
  return own.side == kOwnSide && found != rows.end() ? &*found : nullptr;
}

void add_speedups(std::vector<ResultRow>& rows) {
  for (ResultRow& own : rows) {
    if (own.side != kOwnSide || own.outcome != RowOutcome::timed) continue;
    for (const ResultRow& other : rows) {
      if (other.outcome != RowOutcome::timed || other.side == kPluginSide) continue;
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
