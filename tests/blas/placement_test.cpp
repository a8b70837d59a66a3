// Tests the rule that places calls on the CPU or the GPU, on simulated machines.
#include "backend/blas/placement.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <set>

namespace anygemm::test {
namespace {

using namespace blas;

struct Machine {
  double cpu_rate = 1.8e12;
  double device_rate = 4.5e13;
  double claimed_device_rate = 5e13;
  double bus_rate = 2.5e10;
  double opening = 0.4;
  double compiling = 0.3;
};

class Program {
 public:
  explicit Program(const Machine& machine) : machine_(machine) {}

  // Returns the seconds that it took.
  double multiply(int64_t side) {
    const View view{.row_stride = 1};
    const Work work = work_of({.m = side, .n = side, .k = side, .a = view, .b = view}, flops(side));
    double probes = 0;
    while (const int64_t probe = rule_.side_to_probe(work)) {
      rule_.probed(work, probe, cpu_seconds(probe));
      probes += cpu_seconds(probe);
    }
    const Choice choice = rule_.choose(work);
    placement = choice.placement;
    Timing timing;
    if (placement != Placement::device && placement != Placement::open_first) timing.cpu = cpu_seconds(side);
    if (placement == Placement::cpu_while_opening || placement == Placement::open_first) {
      timing.device = machine_.opening;
      rule_.opened(machine_.claimed_device_rate);
    } else if (placement != Placement::cpu) {
      timing.device =
          device_seconds(side) + (compiled_.insert(work.kind).second ? machine_.compiling : 0) + stall;
    }
    timing.total = std::max(timing.cpu, timing.device);
    rule_.finished(work, choice, timing);
    return probes + timing.total + (placement == Placement::open_first ? multiply(side) : 0);
  }

  // Few threads share a small GEMM.
  [[nodiscard]] double cpu_seconds(int64_t side) const { return flops(side) / machine_.cpu_rate + 4e-5; }
  [[nodiscard]] double device_seconds(int64_t side) const {
    return 2e-4 + flops(side) / machine_.device_rate + 12.0 * side * side / machine_.bus_rate;
  }

  Placement placement = Placement::cpu;  // Of the last call.
  double stall = 0;                      // Added to the device's time.

 private:
  static double flops(int64_t side) { return 2.0 * side * side * side; }

  Machine machine_;
  PlacementRule rule_;
  std::set<uint64_t> compiled_;
};

TEST_CASE("no program loses a tenth of its time to the device, however soon it ends", "[blas]") {
  const Machine slow_cpu{.cpu_rate = 4e9};
  const Machine weak_gpu{.device_rate = 3e11, .claimed_device_rate = 4e11};
  const Machine narrow_bus{.bus_rate = 1.2e10};
  for (const Machine& machine : {Machine{}, slow_cpu, weak_gpu, narrow_bus}) {
    for (const int64_t side : {128, 300, 512, 1024, 2048, 3000, 4096, 8192, 16384}) {
      Program program(machine);
      double seconds = 0;
      double worst = 0;
      for (int calls = 1; calls <= 5000; ++calls) {
        seconds += program.multiply(side);
        worst = std::max(worst, seconds / (calls * program.cpu_seconds(side)));
      }
      CAPTURE(machine.cpu_rate, machine.device_rate, machine.bus_rate, side);
      CHECK(worst < 1.1);
    }
  }
}

TEST_CASE("large GEMMs reach a faster device by their third call", "[blas]") {
  Program program({});
  program.multiply(8192);
  CHECK(program.placement == Placement::cpu_while_opening);
  program.multiply(8192);
  for (int calls = 0; calls < 100; ++calls) CHECK(program.multiply(8192) == program.device_seconds(8192));
}

TEST_CASE("a first call that repays all the setting up goes to the device", "[blas]") {
  Program program({.cpu_rate = 4e9});
  CHECK(program.multiply(4096) < 1);
  CHECK(program.placement == Placement::device);
}

TEST_CASE("each size ends on its faster side", "[blas]") {
  Program program({});
  for (int round = 0; round < 300; ++round) {
    for (const int64_t side : {256, 2048, 4096}) {
      program.multiply(side);
      if (round > 280) CHECK(program.placement == (side == 256 ? Placement::cpu : Placement::device));
    }
  }
}

TEST_CASE("a device that disappoints is dropped, and one that recovers is taken again", "[blas]") {
  Program program({});
  for (int calls = 0; calls < 20; ++calls) program.multiply(8192);
  program.stall = 3;
  int on_device = 0;
  for (int calls = 0; calls < 100; ++calls) on_device += program.multiply(8192) > 3 ? 1 : 0;
  CHECK(on_device <= 4);
  program.stall = 0;
  for (int calls = 0; calls < 20; ++calls) program.multiply(8192);
  CHECK(program.placement == Placement::device);
}

}  // namespace
}  // namespace anygemm::test
