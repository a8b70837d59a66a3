// Runs the jobs on the CPU: the portable GEMM, beside OpenBLAS.
#include <algorithm>
#include <functional>
#include <string>
#include <thread>

#include "bench/method/entrant.h"
#include "bench/modes/modes.h"
#include "bench/sides/cpu_side.h"
#include "bench/sides/peers.h"
#include "host/cpu/portable/gemm.h"

namespace anygemm::bench {
namespace {

// A side that cannot take the case throws, as it loads or as it computes.
Entrant enter(ResultRow row, host::harness::ResultChecker& checker,
              const std::function<std::unique_ptr<Contender>()>& load) {
  Entrant entrant{.row = std::move(row)};
  try {
    entrant.contender = load();
    entrant.check(checker);
  } catch (const std::runtime_error& error) {
    entrant.drop(RowOutcome::skipped, error.what());
  }
  return entrant;
}

std::unique_ptr<Contender> load_own_side(const CaseData& data, uint32_t threads) {
  const host::Problem problem = problem_of(*data.subject.gemm());
  const host::Narrowing used{.int8 = problem.narrowing.int8 && host::is_quantized(problem.a.type)};
  return std::make_unique<CpuContender>(data, used, [problem, threads](const host::Operands& operands) {
    host::portable_gemm(problem, operands, {.thread_count = threads});
  });
}

}  // namespace

bool run_on_cpu(const Options& options) {
  const uint32_t threads =
      options.cpu_threads != 0 ? options.cpu_threads : std::max(std::thread::hardware_concurrency(), 1U);
  const std::string width(host::width_name(host::VectorWidth::widest));
  BenchReport report(options.json_file, kCpuDevice,
                     std::to_string(threads) + (threads == 1 ? " thread" : " threads"));
  std::unique_ptr<Peer> openblas;
  try {
    if (std::ranges::any_of(options.jobs, [](const BenchJob& job) { return !job.peers.empty(); })) {
      openblas = open_openblas(threads);
      report.add_peer(kOpenBlas, openblas->version());
    }
  } catch (const std::runtime_error& error) {
    report.add_missing_peer(kOpenBlas, error.what());
  }

  TurnTimer timer({.name = kCpuDevice});
  for (const BenchJob& job : options.jobs) {
    for (const BenchCase& subject : job.cases) {
      const CaseData data(subject, job.method.rotation_bytes);
      host::harness::ResultChecker checker = data.checker();
      std::vector<Entrant> entrants{
          enter({.side = kOwnSide, .kernel = width, .level = host::Determinism::portable}, checker,
                [&] { return load_own_side(data, threads); })};
      if (openblas && !job.peers.empty())
        entrants.push_back(enter({.side = kOpenBlas}, checker, [&] { return openblas->load(data); }));
      report.add_group(subject, job, data.copies, time_entrants(entrants, subject, timer, job.method));
      report.save();
    }
  }
  report.finish();
  return report.is_all_right();
}

}  // namespace anygemm::bench
