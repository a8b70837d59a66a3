// Decides whether each BLAS call runs on the CPU or the GPU, from the times of earlier calls.
#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "backend/blas/call.h"

namespace anygemm::blas {

// Below this a device's latency alone outlasts any CPU.
inline constexpr double kLeastDeviceFlops = 0x1p22;

struct Work {
  double flops = 0;
  double bytes = 0;  // The bytes that would cross the bus.
  bool is_double = false;
  uint64_t kind = 0;  // Shared by calls with one type and layout whose m, n and k are within a factor of 2.
};

// For `parts` GEMMs that are run one after another, of which `call` is the largest.
Work work_of(const Call& call, double flops, int64_t parts = 1);

enum class Placement {
  cpu,
  cpu_while_opening,     // Another thread opens the device meanwhile.
  cpu_while_rehearsing,  // Another thread makes the same call on the device, and discards the result.
  open_first,  // The call is worth opening the device for. It is then placed again, by the device's real
               // rate.
  device,
};

struct Choice {
  Placement placement = Placement::cpu;
  double cpu_seconds = 0;    // Expected.
  uint32_t calls_ahead = 0;  // The calls that were on the device when this one joined them.
};

// The seconds that a call took, and each side's part in it. The two sides may run at once.
struct Timing {
  double total = 0;
  double cpu = 0;
  double device = 0;
};

// Sends each call to the side that has been faster on its kind. What it risks on the device (opening it,
// compiling, trying it) comes out of an allowance: a share of the time that the CPU would have taken, and
// whatever the device has saved. It reads no clock, and is for one thread at a time.
class PlacementRule {
 public:
  // The side of a cubic GEMM that is worth timing on the CPU before `work` is placed, or 0.
  [[nodiscard]] int64_t side_to_probe(const Work& work) const;
  void probed(const Work& work, int64_t side, double seconds);

  // Each must be followed by finished().
  Choice choose(const Work& work);
  void finished(const Work& work, const Choice& choice, const Timing& timing);

  void opened(double device_flops_per_second);

 private:
  struct Kind {
    double cpu_seconds_per_flop = 0;  // Zero until it is measured.
    double device_slowness = 1;       // Measured time over modelled time.
    uint64_t device_runs = 0;         // Rehearsals included.
    uint64_t contests = 0;
  };

  struct Precision {
    double best_cpu_rate = 0;
    int64_t probed_side = 0;
    bool is_probed_enough = false;
  };

  [[nodiscard]] double modelled_seconds(const Work& work) const;
  [[nodiscard]] double expected_cpu_seconds(const Work& work, const Kind& kind) const;
  [[nodiscard]] Placement first_placement(double cpu, double device) const;
  [[nodiscard]] Placement later_placement(Kind& kind, double cpu, double device) const;
  [[nodiscard]] bool affords(double loss, double cpu) const;
  void note_cpu_rate(const Work& work, double flops, double seconds);

  std::map<uint64_t, Kind> kinds_;
  std::array<Precision, 2> precisions_;
  double device_rate_ = 2e13;  // A good GPU's, until one is open.
  bool is_open_ = false;
  uint32_t preparing_ = 0;
  uint32_t on_device_ = 0;
  double allowance_ = 0;  // Seconds.
};

}  // namespace anygemm::blas
