#include "backend/blas/placement.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace anygemm::blas {
namespace {

// The share of the CPU's time that may be lost. With the probes, that keeps a program within a tenth of its
// old time in the BLAS.
constexpr double kAllowedShare = 0.08;
// The device must promise to be this much faster.
constexpr double kMargin = 1.25;
// Where the CPU seems no more than this much slower, it is timed again now and then.
constexpr double kCloseContest = 3;
constexpr uint64_t kFirstRematch = 4;

// Assumed, not measured. They decide when the device is first tried; the allowance is charged the real cost.
constexpr double kOpeningSeconds = 0.4;
constexpr double kCompilingSeconds = 0.3;
constexpr double kLatencySeconds = 3e-4;
constexpr double kBusBytesPerSecond = 1.2e10;
constexpr double kDoubleCost = 8;  // GPUs range from 2 to 64.

// A first call of a kind is simply timed on the CPU, unless it is as large as this.
constexpr double kLeastProbedFlops = 0x1p33;
constexpr double kProbeShare = 1.0 / 64;
constexpr int64_t kLeastProbeSide = 256;
constexpr int64_t kMostProbeSide = 2048;
constexpr double kTellingSeconds = 0.02;
// The CPU may be this much faster on a new kind than on any so far.
constexpr double kUnseenSpeedup = 1.25;
constexpr double kClockSeconds = 1e-9;

double cube_flops(int64_t side) { return 2.0 * static_cast<double>(side * side * side); }

}  // namespace

Work work_of(const Call& call, double flops, int64_t parts) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const auto matrices = [&](const View& view) { return view.batch_stride != 0 ? real(call.batches) : 1; };
  const double inputs =
      real(call.total_k()) * (real(call.m) * matrices(call.a) + real(call.n) * matrices(call.b));
  const double outputs = real(call.m) * real(call.n) * real(call.batches) * (is_complex(call.type) ? 2 : 1);
  auto kind = static_cast<uint64_t>(call.type);
  for (const bool flag : {call.a.row_stride == 1, call.b.row_stride == 1, call.beta == 0.0, call.adds_mirror,
                          call.triangle == Triangle::both}) {
    kind = kind << 1U | (flag ? 1U : 0U);
  }
  for (const int64_t side : {call.m, call.n, call.k, call.batches, parts})
    kind = kind << 8U | static_cast<uint64_t>(std::bit_width(static_cast<uint64_t>(side)));
  const double bytes = inputs * real(input_bytes(call.type)) + outputs * real(output_bytes(call.type));
  return {.flops = flops,
          .bytes = bytes * (flops / call.flops()),
          .is_double = is_double(call.type),
          .kind = kind};
}

int64_t PlacementRule::side_to_probe(const Work& work) const {
  if (work.flops < kLeastProbedFlops) return 0;
  const auto kind = kinds_.find(work.kind);
  const Precision& known = precisions_.at(work.is_double ? 1 : 0);
  if ((kind != kinds_.end() && kind->second.cpu_seconds_per_flop != 0) || known.is_probed_enough) return 0;
  const int64_t side = std::max(2 * known.probed_side, kLeastProbeSide);
  return cube_flops(side) <= kProbeShare * work.flops ? side : 0;
}

void PlacementRule::probed(const Work& work, int64_t side, double seconds) {
  note_cpu_rate(work, cube_flops(side), seconds);
  Precision& known = precisions_.at(work.is_double ? 1 : 0);
  known.probed_side = std::max(known.probed_side, side);
  // The first also pays for starting the CPU's threads, so it cannot show that the CPU is slow.
  if (side >= kMostProbeSide || (side > kLeastProbeSide && seconds > kTellingSeconds))
    known.is_probed_enough = true;
  allowance_ -= seconds;
}

Choice PlacementRule::choose(const Work& work) {
  Kind& kind = kinds_[work.kind];
  const double cpu = expected_cpu_seconds(work, kind);
  const double device = modelled_seconds(work) * kind.device_slowness * (1 + on_device_);
  const Choice choice{
      .placement = kind.device_runs == 0 ? first_placement(cpu, device) : later_placement(kind, cpu, device),
      .cpu_seconds = cpu,
      .calls_ahead = on_device_};
  if (choice.placement == Placement::device) {
    ++on_device_;
  } else if (choice.placement == Placement::cpu_while_opening ||
             choice.placement == Placement::cpu_while_rehearsing) {
    ++preparing_;
  }
  return choice;
}

void PlacementRule::finished(const Work& work, const Choice& choice, const Timing& timing) {
  if (choice.placement == Placement::open_first) {
    allowance_ -= timing.total;
    return;
  }
  Kind& kind = kinds_[work.kind];
  double unaided = choice.cpu_seconds;
  if (choice.placement == Placement::device) {
    --on_device_;
  } else {
    // A call that shared the machine with our other thread would have been shorter by itself.
    const bool was_hindered = choice.placement != Placement::cpu && kind.cpu_seconds_per_flop != 0;
    unaided = was_hindered ? std::min(timing.cpu, choice.cpu_seconds) : timing.cpu;
    if (choice.placement != Placement::cpu) --preparing_;
    // Noise only ever slows a call, so a faster time is taken at once and a slower one gradually.
    const double seen = std::max(timing.cpu, kClockSeconds) / work.flops;
    double& known = kind.cpu_seconds_per_flop;
    known = known == 0 || seen < known ? seen : known + (seen - known) / 8;
    note_cpu_rate(work, work.flops, timing.cpu);
  }
  allowance_ += (1 + kAllowedShare) * unaided - timing.total;

  if (choice.placement != Placement::device && choice.placement != Placement::cpu_while_rehearsing) return;
  const double seen = timing.device / (modelled_seconds(work) * (1 + choice.calls_ahead));
  // The first run may have compiled, so it counts only in the device's favour.
  if (kind.device_runs == 0) kind.device_slowness = std::min(seen, 1.0);
  if (kind.device_runs == 1) kind.device_slowness = seen;
  if (kind.device_runs > 1) kind.device_slowness = std::min(seen, (kind.device_slowness + seen) / 2);
  ++kind.device_runs;
}

void PlacementRule::opened(double device_flops_per_second) {
  is_open_ = true;
  device_rate_ = device_flops_per_second;
}

double PlacementRule::modelled_seconds(const Work& work) const {
  return kLatencySeconds + work.bytes / kBusBytesPerSecond +
         work.flops * (work.is_double ? kDoubleCost : 1) / device_rate_;
}

// Zero if nothing is known, which keeps the call on the CPU.
double PlacementRule::expected_cpu_seconds(const Work& work, const Kind& kind) const {
  if (kind.cpu_seconds_per_flop != 0) return work.flops * kind.cpu_seconds_per_flop;
  const double rate = precisions_.at(work.is_double ? 1 : 0).best_cpu_rate;
  return work.flops >= kLeastProbedFlops && rate != 0 ? work.flops / (kUnseenSpeedup * rate) : 0;
}

Placement PlacementRule::first_placement(double cpu, double device) const {
  if (kMargin * device >= cpu) return Placement::cpu;
  const double setting_up = (is_open_ ? 0 : kOpeningSeconds) + kCompilingSeconds;
  if (kMargin * (setting_up + device) < cpu) return is_open_ ? Placement::device : Placement::open_first;
  if (preparing_ != 0) return Placement::cpu;
  if (!is_open_) return affords(kOpeningSeconds - cpu, cpu) ? Placement::cpu_while_opening : Placement::cpu;
  return affords(kCompilingSeconds + device - cpu, cpu) ? Placement::cpu_while_rehearsing : Placement::cpu;
}

// The loser gets another chance at ever longer intervals, since one slow run may have misjudged it.
Placement PlacementRule::later_placement(Kind& kind, double cpu, double device) const {
  const bool device_wins = kMargin * device < cpu;
  ++kind.contests;
  const bool is_rematch = kind.contests >= kFirstRematch && std::has_single_bit(kind.contests) &&
                          affords(std::abs(cpu - device), cpu);
  if (device_wins) return is_rematch && cpu < kCloseContest * device ? Placement::cpu : Placement::device;
  return is_rematch ? Placement::device : Placement::cpu;
}

bool PlacementRule::affords(double loss, double cpu) const {
  return loss <= std::max(allowance_ + kAllowedShare * cpu, 0.0);
}

void PlacementRule::note_cpu_rate(const Work& work, double flops, double seconds) {
  Precision& known = precisions_.at(work.is_double ? 1 : 0);
  known.best_cpu_rate = std::max(known.best_cpu_rate, flops / std::max(seconds, kClockSeconds));
}

}  // namespace anygemm::blas
