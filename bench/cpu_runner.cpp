#include "bench/cpu_runner.h"

#include <algorithm>
#include <functional>
#include <string>
#include <thread>

#include "bench/cpu_side.h"
#include "bench/peers/peers.h"
#include "bench/report.h"
#include "host/cpu/portable/gemm.h"

namespace anygemm::bench {
namespace {

// The sides of one case: anygemm, and then any peer.
class Race {
 public:
  explicit Race(Workload& workload) : workload_(workload) {}

  // A side that cannot take the case throws.
  void enter(Row row, const std::function<std::unique_ptr<Contender>()>& load) {
    std::unique_ptr<Contender> contender;
    try {
      contender = load();
      contender->compute(workload_.result());
      const Verdict verdict = workload_.judge(contender->narrowing());
      row.precision = workload_.product().a_type == host::Type::i8 ? "i32"
                      : contender->narrowing().int8                ? "f32, int8 in"
                                                                   : "f32";
      row.error = verdict.error;
      row.outcome = verdict.fault.empty() ? Outcome::timed : Outcome::wrong;
      row.message = verdict.fault;
    } catch (const std::runtime_error& error) {
      row.outcome = Outcome::skipped;
      row.message = error.what();
    }
    if (row.outcome == Outcome::timed) contenders_.push_back(std::move(contender));
    rows_.push_back(std::move(row));
  }

  std::vector<Row> run(Timer& timer, const Method& method) {
    std::vector<Contender*> racing(contenders_.size());
    std::ranges::transform(contenders_, racing.begin(), &std::unique_ptr<Contender>::get);
    const std::vector<Timing> timings = timer.time(racing, method);
    auto timing = timings.begin();
    Row& own = rows_.front();
    for (Row& row : rows_) {
      if (row.outcome != Outcome::timed) continue;
      row.timing = *timing++;
      if (!row.timing.failure.empty()) {
        row.outcome = Outcome::failed;
        row.message = row.timing.failure;
      } else if (&row != &own && own.outcome == Outcome::timed) {
        own.speedups[row.side] = row.timing.seconds / own.timing.seconds;
      }
    }
    return rows_;
  }

 private:
  Workload& workload_;
  std::vector<Row> rows_;
  std::vector<std::unique_ptr<Contender>> contenders_;  // Of the rows that are to be timed.
};

std::unique_ptr<Contender> load_own_side(const Workload& workload, uint32_t threads) {
  const host::Problem& problem = workload.problem();
  const host::Narrowing used{.int8 = problem.narrowing.int8 && host::is_quantized(problem.a.type)};
  return std::make_unique<CpuContender>(workload, used, [&problem, threads](const host::Operands& operands) {
    host::portable_gemm(problem, operands, {.thread_count = threads});
  });
}

}  // namespace

bool run_on_cpu(const Options& options) {
  const uint32_t threads =
      options.cpu_threads != 0 ? options.cpu_threads : std::max(std::thread::hardware_concurrency(), 1U);
  const std::string width(host::width_name(host::VectorWidth::widest));
  Report report(options.json_file, kCpuDevice,
                std::to_string(threads) + (threads == 1 ? " thread" : " threads"));
  std::unique_ptr<Peer> openblas;
  try {
    if (std::ranges::any_of(options.jobs, [](const Job& job) { return !job.peers.empty(); })) {
      openblas = open_openblas(threads);
      report.add_peer(kOpenBlas, openblas->version());
    }
  } catch (const std::runtime_error& error) {
    report.add_missing_peer(kOpenBlas, error.what());
  }

  Timer timer({.name = kCpuDevice});
  bool all_right = true;
  for (const Job& job : options.jobs) {
    for (const Case& product : job.cases) {
      Workload workload(product, std::make_shared<Weights>(product, job.method.rotation_bytes));
      Race race(workload);
      race.enter({.side = kOwnSide, .kernel = width, .level = host::Determinism::portable},
                 [&] { return load_own_side(workload, threads); });
      if (openblas && !job.peers.empty())
        race.enter({.side = kOpenBlas}, [&] { return openblas->load(workload); });
      const std::vector<Row> rows = race.run(timer, job.method);
      if (rows[0].outcome == Outcome::wrong || rows[0].outcome == Outcome::failed) all_right = false;
      report.add_group(product, job, workload.weights().copies(), rows);
      report.save();
    }
  }
  report.finish();
  return all_right;
}

}  // namespace anygemm::bench
