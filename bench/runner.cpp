#include "bench/runner.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <optional>

#include "bench/measure.h"
#include "bench/own_side.h"
#include "bench/peers/peers.h"
#include "bench/report.h"
#include "host/error.h"
#include "host/plan/planner.h"
#include "host/reference/parallel.h"

namespace anygemm::bench {
namespace {

// Kernels that take turns with the peers. More would delay the rows; fewer would retime the peers oftener.
constexpr size_t kGroupKernels = 8;
// Compiling never overlaps timing, so it runs ahead in batches that keep a large CPU busy.
constexpr size_t kKernelsCompiledAtOnce = 64;
constexpr uint64_t kStepsToCompile = uint64_t{1} << 30;
constexpr double kTimeoutSeconds = 20;

struct Group {
  const Job* job = nullptr;
  Case product;
  std::vector<std::string> kernels;
};

std::vector<Group> groups_of(const std::vector<Job>& jobs, const host::DeviceFacts& facts) {
  std::vector<Group> groups;
  for (const Job& job : jobs) {
    for (const Case& product : job.cases) {
      std::vector<std::string> kernels = job.kernels;
      if (job.all_kernels) {
        for (const host::Candidate& candidate : host::rank_candidates(problem_of(product), facts)) {
          if (candidate.rejection.empty()) kernels.push_back(candidate.kernel);
        }
      }
      if (kernels.empty()) kernels = {""};  // The planner's refusal says why there is none.
      for (size_t i = 0; i < kernels.size(); ++i) {
        if (i % kGroupKernels == 0) groups.push_back({.job = &job, .product = product, .kernels = {}});
        groups.back().kernels.push_back(kernels[i]);
      }
    }
  }
  return groups;
}

std::string precision_of(const Case& product, host::Narrowing narrowing) {
  if (product.d_type == host::Type::f64) return "f64";
  return std::string("f32") + (narrowing.f16 ? ", f16 in" : "") + (narrowing.bf16 ? ", bf16 in" : "");
}

void check(Contender& contender, Workload& workload, Row& row) {
  contender.compute(workload.result());
  const Verdict verdict = workload.judge(contender.narrowing());
  row.precision = precision_of(workload.product(), contender.narrowing());
  row.error = verdict.error;
  row.outcome = verdict.fault.empty() ? Outcome::timed : Outcome::wrong;
  row.message = verdict.fault;
}

void describe_plan(const host::PreparedProduct& product, Row& row) {
  row.kernel = product.plan().kernel;
  row.estimated_seconds = product.plan().seconds;
  row.workspace_bytes = product.plan().workspace_bytes;
  for (const host::PipelineStatistics& pipeline : product.statistics()) {
    PipelineReport& report = row.pipelines.emplace_back();
    report.module = pipeline.module;
    for (const host::Statistic& statistic : pipeline.statistics) {
      report.statistics[statistic.name] = statistic.value;
    }
  }
}

// One row of a group, and what is to be timed for it.
struct Entrant {
  Row row;
  std::shared_ptr<Contender> contender;

  [[nodiscard]] bool is_in_the_race() const { return row.outcome == Outcome::timed; }
  void drop(Outcome outcome, std::string message) {
    row.outcome = outcome;
    row.message = std::move(message);
  }
};

class Runner {
 public:
  explicit Runner(const Options& options)
      : options_(options),
        device_(open_device()),
        identity_(identity_of(*device_)),
        timer_(identity_),
        report_(options.json_file, identity_.name, device_->facts().driver_info),
        groups_(groups_of(options.jobs, device_->facts())) {
    for (const Job& job : options.jobs) {
      for (const std::string& name : job.peers) open_peer(name);
    }
  }

  bool run() {
    Stopwatch since_saved;
    for (size_t index = 0; index < groups_.size(); ++index) {
      if (index >= compiled_groups_) compile_from(index);
      run_group(groups_[index]);
      if (since_saved.seconds() < 2) continue;
      report_.save();
      since_saved = {};
    }
    report_.save();
    return all_right_;
  }

 private:
  [[nodiscard]] std::unique_ptr<host::Device> open_device() const {
    host::DeviceOptions options;
    options.device = options_.device;
    options.timeout_seconds = kTimeoutSeconds;
    options.capture_statistics = true;
    options.disk_cache = false;  // A sweep would fill the user's cache with kernels that no plan picks.
    options.instance.log = [](host::Severity severity, std::string_view message) {
      if (severity != host::Severity::note) std::cerr << message << "\n";
    };
    return std::make_unique<host::Device>(options);
  }

  void open_peer(const std::string& name) {
    if (peers_.contains(name)) return;
    std::unique_ptr<Peer>& peer = peers_[name];
    try {
      peer = name == "cublas" ? open_cublas(identity_) : open_ggml(identity_, options_.ggml_peer);
      report_.add_peer(name, peer->version());
    } catch (const std::exception& error) {
      report_.add_missing_peer(name, error.what());
    }
  }

  [[nodiscard]] host::PreparedProduct prepare(const Case& product, const std::string& kernel) const {
    host::PlanOptions options;
    options.forced_kernel = kernel;
    return device_->context().prepare(problem_of(product), options);
  }

  // The context keeps the pipelines, so that preparing the same kernels later costs nothing.
  void compile_from(size_t first_group) {
    std::vector<std::pair<const Case*, const std::string*>> kernels;
    compiled_groups_ = first_group;
    while (compiled_groups_ < groups_.size() && kernels.size() < kKernelsCompiledAtOnce) {
      const Group& group = groups_[compiled_groups_++];
      for (const std::string& kernel : group.kernels) kernels.emplace_back(&group.product, &kernel);
    }
    host::parallel_for(kernels.size(), kStepsToCompile, [&](uint64_t index) {
      try {
        std::ignore = prepare(*kernels[index].first, *kernels[index].second);
      } catch (const host::Error&) {
        return;  // The kernel's own row will meet the same error.
      }
    });
  }

  void load(const Group& group) {
    const uint64_t rotation_bytes = group.job->method.rotation_bytes;
    if (workload_ && workload_->product() == group.product && rotation_bytes_ == rotation_bytes) return;
    peer_entrants_.clear();
    operands_.reset();
    workload_.reset();
    workload_ = std::make_unique<Workload>(group.product, rotation_bytes);
    rotation_bytes_ = rotation_bytes;
  }

  Entrant enter_kernel(const std::string& kernel) {
    Entrant entrant;
    entrant.row.side = kOwnSide;
    entrant.row.kernel = kernel;
    try {
      host::PreparedProduct product = prepare(workload_->product(), kernel);
      describe_plan(product, entrant.row);
      if (!operands_) operands_ = std::make_unique<OwnOperands>(*device_, *workload_);
      entrant.contender = std::make_shared<OwnContender>(*device_, *operands_, std::move(product));
      check(*entrant.contender, *workload_, entrant.row);
    } catch (const host::Error& error) {
      const bool is_illegal =
          error.failure() == host::Failure::invalid_argument || error.failure() == host::Failure::unsupported;
      entrant.drop(is_illegal ? Outcome::skipped : Outcome::failed, error.what());
    }
    return entrant;
  }

  // A peer is loaded and checked once for a workload, however many groups share it.
  Entrant enter_peer(const std::string& name) {
    const auto [place, is_new] = peer_entrants_.try_emplace(name);
    Entrant& entrant = place->second;
    if (!is_new) return entrant;
    entrant.row.side = name;
    try {
      entrant.contender = peers_.at(name)->load(*workload_);
      check(*entrant.contender, *workload_, entrant.row);
    } catch (const std::exception& error) {
      entrant.drop(entrant.contender ? Outcome::failed : Outcome::skipped, error.what());
    }
    return entrant;
  }

  [[nodiscard]] bool device_works() const {
    try {
      device_->time([](VkCommandBuffer) {});
      return true;
    } catch (const host::Error&) {
      return false;
    }
  }

  void time(std::vector<Entrant>& entrants, const Method& method) {
    std::vector<Entrant*> racing;
    std::vector<Contender*> contenders;
    for (Entrant& entrant : entrants) {
      if (!entrant.is_in_the_race()) continue;
      racing.push_back(&entrant);
      contenders.push_back(entrant.contender.get());
    }
    const std::vector<Timing> timings = timer_.time(contenders, method);
    for (size_t i = 0; i < racing.size(); ++i) {
      racing[i]->row.timing = timings[i];
      if (!timings[i].failure.empty()) racing[i]->drop(Outcome::failed, timings[i].failure);
    }
    for (Entrant* entrant : racing) {
      const auto* own = dynamic_cast<const OwnContender*>(entrant->contender.get());
      if (own == nullptr || !entrant->is_in_the_race()) continue;
      entrant->row.recording_seconds = own->recording_seconds();
      for (const Entrant* peer : racing) {
        if (peer->row.side == kOwnSide || !peer->is_in_the_race()) continue;
        entrant->row.speedups[peer->row.side] = peer->row.timing.seconds / entrant->row.timing.seconds;
      }
    }
  }

  void publish(const Group& group, const std::vector<Entrant>& entrants) {
    std::vector<Row> rows;
    for (const Entrant& entrant : entrants) {
      const Row& row = rows.emplace_back(entrant.row);
      const bool is_bad = row.outcome == Outcome::wrong || row.outcome == Outcome::failed;
      if (is_bad && row.side == kOwnSide) all_right_ = false;
    }
    report_.add_group(group.product, group.job->method, workload_->a_copies(), rows);
  }

  // If a kernel loses the device, only its row is published, and its index is returned.
  std::optional<size_t> try_group(const Group& group) {
    std::vector<Entrant> entrants;
    for (const std::string& kernel : group.kernels) {
      entrants.push_back(enter_kernel(kernel));
      if (entrants.back().row.outcome == Outcome::failed && !device_works()) {
        publish(group, {entrants.back()});
        return entrants.size() - 1;
      }
    }
    for (const std::string& name : group.job->peers) {
      if (peers_.at(name)) entrants.push_back(enter_peer(name));
    }
    time(entrants, group.job->method);
    publish(group, entrants);
    return std::nullopt;
  }

  void run_group(Group group) {
    load(group);
    while (!group.kernels.empty()) {
      const std::optional<size_t> culprit = try_group(group);
      if (!device_works()) {
        operands_.reset();
        device_.reset();
        device_ = open_device();
        compiled_groups_ = 0;
      }
      if (!culprit) return;
      group.kernels.erase(group.kernels.begin() + static_cast<std::ptrdiff_t>(*culprit));
    }
  }

  const Options& options_;
  std::unique_ptr<host::Device> device_;
  DeviceIdentity identity_;
  Timer timer_;
  Report report_;
  std::vector<Group> groups_;
  size_t compiled_groups_ = 0;
  std::map<std::string, std::unique_ptr<Peer>> peers_;  // Null for one that is missing.
  bool all_right_ = true;

  std::unique_ptr<Workload> workload_;
  uint64_t rotation_bytes_ = 0;
  std::unique_ptr<OwnOperands> operands_;
  std::map<std::string, Entrant> peer_entrants_;
};

}  // namespace

bool run_jobs(const Options& options) { return Runner(options).run(); }

}  // namespace anygemm::bench
