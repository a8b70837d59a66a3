// Measures what the managed queue's time budget and load limit cost a long GEMM, and prints a table for each
// case.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "bench/modes/modes.h"
#include "bench/sides/device_side.h"
#include "host/tools/harness/result_checker.h"
#include "host/tools/telemetry/nvml.h"

namespace anygemm::bench {
namespace {

using host::Operand;

constexpr host::Profile kUnsliced{.submission_seconds = 1e6};
constexpr std::array kBudgets{kUnsliced, host::Profile{}, host::Profile{.submission_seconds = 0.005}};
constexpr std::array<uint32_t, 4> kLoads{25, 50, 75, 100};
// A load's time is that of this many runs. Before it come the ramp, and the second over which NVML
// averages.
constexpr double kRunsAtALoad = 10;
constexpr double kSettlingShare = 2.5;
constexpr uint64_t kWindows = 61;
constexpr uint64_t kWindowBytes = uint64_t{1} << 18U;
constexpr double kErrorLimit = 2e-2;  // Relative RMS error.

// One case as a GEMM of a given duration: a number of batches, which share A and B.
class LongGemm {
 public:
  LongGemm(host::Device& device, const BenchCase& subject, const std::string& kernel)
      : device_(device),
        case_(subject),
        inputs_(workload_of(subject, host::Determinism::run), {}),
        problem_(std::get<host::Problem>(inputs_.workload().request(device.facts()))),
        options_{.forced_kernel = kernel, .avoided_kernels = subject.avoided},
        harness_(device),
        batch_bytes_(extent_bytes(problem_, Operand::d)) {
    harness_.load({device, inputs_});
    problem_.d.batch_stride[1] = batch_bytes_ / element_bytes(problem_.d.type);
  }

  // Returns what is wrong with the result, or nothing.
  std::string stretch_to(double seconds) {
    device_.set_limits(kUnsliced);
    // The first turn compiles, and the second raises the clock.
    for (const double length : {0.0, seconds / 4, seconds}) {
      const double batches = length == 0 ? 1 : length / run() * static_cast<double>(problem_.batch_count[1]);
      const uint64_t most = std::max<uint64_t>(device_.memory_limits().allocation_bytes / batch_bytes_, 1);
      problem_.batch_count[1] = std::clamp<uint64_t>(std::llround(batches), 1, most);
      d_ = {};
      d_ = device_.allocate(batch_bytes_ * problem_.batch_count[1]);
      if (length == 0) run();
    }
    poison();
    run();
    windows_ = read_windows();
    host::harness::ResultChecker checker(inputs_);
    device_.download(d_, d_.bytes() - batch_bytes_, checker.result());
    return checker.check_roughly(kErrorLimit).fault;
  }

  // Plans, submits and waits. Returns the host's seconds, without any time for compiling.
  double run() {
    const host::CompiledPlan compiled = device_.prepare(problem_, options_);
    host::Operands operands = harness_.operands(0);
    operands[Operand::d] = d_.span();
    kernel_ = compiled.plan().kernel;
    device_.wait();
    const Stopwatch running;
    device_.run(compiled, operands);
    return running.seconds();
  }

  void poison() { device_.fill(d_, 0, d_.bytes(), host::harness::kPoisonWord); }
  [[nodiscard]] bool has_same_bits() { return read_windows() == windows_; }
  [[nodiscard]] double teraflops(double seconds) const {
    return flops_of(case_) * static_cast<double>(problem_.batch_count[1]) / seconds / 1e12;
  }
  [[nodiscard]] std::string title() const {
    return fmt::format("{}, {} times in one GEMM: {}", name_of(case_), problem_.batch_count[1], kernel_);
  }

 private:
  // Reading all of D would take longer than the runs.
  std::vector<std::byte> read_windows() {
    const uint64_t spacing = d_.bytes() / kWindows;
    const uint64_t size = std::min(spacing, kWindowBytes);
    std::vector<std::byte> bytes(kWindows * size);
    for (uint64_t window = 0; window < kWindows; ++window)
      device_.download(d_, (window + 1) * spacing - size, std::span(bytes).subspan(window * size, size));
    return bytes;
  }

  host::Device& device_;
  BenchCase case_;
  host::harness::HostInputs inputs_;
  host::Problem problem_;
  host::PlanOptions options_;
  host::harness::Harness harness_;
  uint64_t batch_bytes_;
  host::Buffer d_;
  std::vector<std::byte> windows_;
  std::string kernel_;
};

struct SlicingRow {
  double budget = 0;
  std::vector<double> seconds;
  uint64_t submissions = 0;
  double longest = 0;
  bool has_same_bits = true;
};

void time_once(host::Device& device, LongGemm& gemm, SlicingRow& row) {
  gemm.poison();
  device.wait();
  const uint64_t submissions = device.counters().submissions;
  row.seconds.push_back(gemm.run());
  row.budget = device.limits().submission_seconds;
  row.submissions = device.counters().submissions - submissions;
  row.longest = std::max(row.longest, device.counters().longest_submission);
  row.has_same_bits = gemm.has_same_bits() && row.has_same_bits;
}

bool study_slicing(host::Device& device, LongGemm& gemm, const Method& method) {
  std::array<std::array<SlicingRow, 2>, kBudgets.size()> rows;
  for (uint32_t round = 0; round < method.rounds; ++round) {
    for (size_t index = 0; index < kBudgets.size(); ++index) {
      const auto before = rows.at(index);
      // A turn in which a pipeline was compiled is taken again.
      for (size_t compiled = 0; std::exchange(compiled, device.context().compiled_pipelines()) != compiled;) {
        auto& [first, learnt] = rows.at(index) = before;
        device.set_limits(kBudgets.at(index));
        time_once(device, gemm, first);
        if (index != 0) time_once(device, gemm, learnt);
      }
    }
  }

  fmt::print("{:>9} {:>7} {:>9} {:>8} {:>7} {:>12} {:>11}  bits\n", "budget ms", "pace", "ms", "TFLOPS",
             "cost", "submissions", "longest ms");
  const double unsliced = median(rows[0][0].seconds);
  bool all_same = true;
  for (const auto& pair : rows) {
    for (const SlicingRow& row : pair) {
      if (row.seconds.empty()) continue;
      const double seconds = median(row.seconds);
      const bool is_sliced = row.budget != kUnsliced.submission_seconds;
      fmt::print("{:>9} {:>7} {:>9.2f} {:>8.4g} {:>+6.1f}% {:>12} {:>11.2f}  {}\n",
                 is_sliced ? fmt::format("{:g}", row.budget * 1e3) : "none",
                 &row == pair.data() ? "unknown" : "learnt", seconds * 1e3, gemm.teraflops(seconds),
                 (seconds / unsliced - 1) * 100, row.submissions, row.longest * 1e3,
                 row.has_same_bits ? "same" : "DIFFER");
      all_same = all_same && row.has_same_bits;
    }
  }
  return all_same;
}

std::string mean_text(const std::vector<double>& values) {
  if (values.empty()) return "-";
  return fmt::format("{:.0f}",
                     std::reduce(values.begin(), values.end()) / static_cast<double>(values.size()));
}

bool study_load(host::Device& device, LongGemm& gemm, const Method& method) {
  const host::Nvml sensors(identity_of(device).uuid);
  fmt::print("{:>6} {:>8} {:>6} {:>6}  bits\n", "load", "TFLOPS", "watts", "MHz");
  bool all_same = true;
  for (const uint32_t load : kLoads) {
    device.set_limits({.load_percent = load});
    for (double spent = 0; spent < kSettlingShare * method.seconds ||
                           device.ramped_load_percent() < device.limits().load_percent;) {
      spent += gemm.run();
    }
    gemm.poison();
    std::vector<double> seconds;
    std::vector<double> watts;
    std::vector<double> megahertz;
    while (std::reduce(seconds.begin(), seconds.end()) < method.seconds) {
      seconds.push_back(gemm.run());
      const host::Reading reading = sensors.read();
      if (reading.watts) watts.push_back(*reading.watts);
      if (reading.megahertz) megahertz.push_back(*reading.megahertz);
    }
    const bool is_same = gemm.has_same_bits();
    fmt::print("{:>5}% {:>8.4g} {:>6} {:>6}  {}\n", device.limits().load_percent,
               gemm.teraflops(median(seconds)), mean_text(watts), mean_text(megahertz),
               is_same ? "same" : "DIFFER");
    all_same = all_same && is_same;
  }
  return all_same;
}

}  // namespace

bool run_study(const Options& options) {
  const BenchJob& job = options.jobs.front();
  const auto is_unfit = [](const BenchCase& each) {
    return each.gemm() == nullptr || each.gemm()->experts != 0;
  };
  if (job.is_sweep() || std::ranges::any_of(job.cases, is_unfit))
    throw std::invalid_argument("--study takes one kernel, and neither experts nor attention");

  host::Device device({.device = options.device, .instance = {.log = print_warning}});
  fmt::print("{}\n", device.facts().name);
  const bool is_slicing = options.study == Study::slicing;
  bool all_right = true;
  for (const BenchCase& each : job.cases) {
    LongGemm gemm(device, each, job.kernels.front());
    const std::string fault = gemm.stretch_to(job.method.seconds / (is_slicing ? 1 : kRunsAtALoad));
    fmt::print("\n{}\n", gemm.title());
    if (!fault.empty()) fmt::print("WRONG: {}\n", fault);
    all_right =
        fault.empty() && (is_slicing ? study_slicing : study_load)(device, gemm, job.method) && all_right;
  }
  return all_right;
}

}  // namespace anygemm::bench
