#include "bench/runner.h"

#include <algorithm>
#include <iostream>
#include <map>
#include <optional>
#include <set>

#include "bench/lineup.h"
#include "bench/measure.h"
#include "bench/own_side.h"
#include "bench/peers/peers.h"
#include "bench/report.h"
#include "bench/speedups.h"
#include "host/core/error.h"
#include "host/core/parallel.h"

namespace anygemm::bench {
namespace {

// Nothing is compiled during timing. Compiling runs ahead in batches that keep a large CPU busy.
constexpr size_t kPipelinesCompiledAtOnce = 192;
constexpr uint64_t kStepsToCompile = uint64_t{1} << 30;
constexpr const char* kReadPeer = "read";
constexpr double kTimeoutSeconds = 20;
constexpr double kLeastSecondsBetweenSaves = 2;
// The file of a long sweep grows, and writing it must stay a small share of the time.
constexpr double kWorkForEachSave = 30;

std::string precision_of(const Case& product, const Contender& contender) {
  if (contender.is_rough()) return "its default";
  if (product.a_type == host::Type::i8) return "i32";
  if (product.d_type == host::Type::f64) return "f64";
  const host::Narrowing narrowing = contender.narrowing();
  const std::string inputs = std::string(narrowing.f16 ? "/f16" : "") + (narrowing.bf16 ? "/bf16" : "") +
                             (narrowing.int8 ? "/int8" : "") + (narrowing.f16_pairs ? "/f16 pairs" : "");
  return inputs.empty() ? "f32" : "f32, " + inputs.substr(1) + " in";
}

void check(Contender& contender, Workload& workload, Row& row) {
  contender.compute(workload.result());
  const Verdict verdict =
      contender.is_rough() ? workload.judge_roughly() : workload.judge(contender.narrowing());
  row.error = verdict.error;
  row.outcome = verdict.fault.empty() ? Outcome::timed : Outcome::wrong;
  row.message = verdict.fault;
}

void describe_plan(const host::CompiledPlan& product, Row& row) {
  row.kernel = product.plan().kernel;
  row.estimated_seconds = product.plan().seconds;
  row.split = product.plan().split;
  row.dispatches = product.plan().dispatches.size();
  row.workspace_bytes = product.plan().workspace_bytes;
  for (const host::PipelineStatistics& pipeline : product.statistics()) {
    PipelineReport& report = row.pipelines.emplace_back();
    report.module = pipeline.module;
    for (const host::Statistic& statistic : pipeline.statistics) {
      report.statistics[statistic.name] = statistic.value;
    }
  }
}

// ggml's interface has no way to choose a kernel or to hide a feature of the device.
bool plugin_can_run(const Job& job) {
  return !job.is_sweep() && job.kernels.front().empty() && job.cases.front().avoided.empty() &&
         job.cases.front().masked.empty();
}

// One row of a group, and what is to be timed for it.
struct Entrant {
  Row row;
  std::shared_ptr<Contender> contender;

  [[nodiscard]] bool is_to_be_timed() const { return row.outcome == Outcome::timed; }
  void drop(Outcome outcome, std::string message) {
    row.outcome = outcome;
    row.message = std::move(message);
  }
};

// One packing of the weights on the device, and the current workload's other operands if it has used them.
struct Resident {
  std::unique_ptr<OwnWeights> weights;
  std::unique_ptr<OwnOperands> operands;
};

class Runner {
 public:
  explicit Runner(const Options& options)
      : options_(options),
        device_(open_device()),
        identity_(identity_of(*device_)),
        timer_(identity_),
        report_(options.json_file, identity_.name, device_->facts().driver_info),
        groups_(line_up(options.jobs, device_->facts())) {
    for (const Job& job : options.jobs) {
      for (const std::string& name : job.peers) open_peer(name);
      const auto is_open_backend = [&](const std::string& name) {
        return peers_.at(name) && ggml_backend(name) != nullptr;
      };
      if (std::ranges::none_of(job.peers, is_open_backend)) continue;
      for (const std::string& name : plugins_for(job)) open_peer(name);
    }
  }

  bool run() {
    Stopwatch since_saved;
    double pause = kLeastSecondsBetweenSaves;
    for (size_t index = 0; index < groups_.size(); ++index) {
      if (index >= compiled_groups_) in_phase("compiling", [&] { compile_from(index); });
      run_group(groups_[index]);
      if (since_saved.seconds() < pause) continue;
      const Stopwatch saving;
      report_.save();
      pause = std::max(kLeastSecondsBetweenSaves, kWorkForEachSave * saving.seconds());
      since_saved = {};
    }
    report_.finish();
    report_.print_summary();
    return all_right_;
  }

 private:
  template <typename Work>
  void in_phase(const std::string& phase, const Work& work) {
    const Stopwatch since_begun;
    work();
    report_.add_wall_time(phase, since_begun.seconds());
  }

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

  [[nodiscard]] const GgmlBackend* ggml_backend(const std::string& name) const {
    const auto found = std::ranges::find(options_.ggml_backends, name, &GgmlBackend::name);
    return found != options_.ggml_backends.end() ? &*found : nullptr;
  }

  [[nodiscard]] std::vector<std::string> plugins_for(const Job& job) const {
    std::vector<std::string> names;
    for (const GgmlBackend& backend : options_.ggml_backends) {
      if (plugin_can_run(job) && std::ranges::count(job.levels, backend.plugin_level) != 0)
        names.push_back(backend.name);
    }
    return names;
  }

  void open_peer(const std::string& name) {
    if (peers_.contains(name)) return;
    std::unique_ptr<Peer>& peer = peers_[name];
    try {
      if (name == "cublas") peer = open_cublas(identity_);
      if (const GgmlBackend* backend = ggml_backend(name)) {
        peer = open_ggml(identity_, options_.ggml_peer, *backend);
        if (!backend->plugin_level) report_.add_ggml_column(name);
      }
      if (name == kReadPeer) peer = open_reader(*device_);
      report_.add_peer(name, peer->version());
    } catch (const std::exception& error) {
      report_.add_missing_peer(name, error.what());
    }
  }

  // The context keeps the pipelines, so that preparing their plans later costs nothing.
  void compile_from(size_t first_group) {
    std::vector<host::PipelineKey> keys;
    compiled_groups_ = first_group;
    while (compiled_groups_ < groups_.size() && keys.size() < kPipelinesCompiledAtOnce) {
      const Group& group = groups_[compiled_groups_++];
      const auto add_new = [&](const host::Plan& plan) {
        for (const host::PipelineKey& key : plan.pipelines) {
          if (compiled_.insert(key).second) keys.push_back(key);
        }
      };
      for (const Entry& entry : group.entries) {
        if (entry.packing) add_new(entry.packing->plan);
        add_new(entry.plan);
      }
    }
    host::parallel_for(keys.size(), kStepsToCompile, [&](uint64_t index) {
      try {
        std::ignore = device_->context().prepare({}, {}, {.pipelines = {keys[index]}});
      } catch (const host::Error&) {
        return;  // The kernel's own row will meet the same error.
      }
    });
  }

  void load(const Group& group) {
    const uint64_t rotation_bytes = group.job->method.rotation_bytes;
    const bool keeps_weights = weights_ && weights_->serves(*group.product, rotation_bytes);
    if (keeps_weights && workload_->product() == *group.product) return;
    peer_entrants_.clear();
    for (Resident& resident : residents_) resident.operands.reset();
    workload_.reset();
    if (!keeps_weights) {
      residents_.clear();
      weights_.reset();
      weights_ = std::make_shared<Weights>(*group.product, rotation_bytes);
    }
    workload_ = std::make_unique<Workload>(*group.product, weights_);
  }

  // Levels share their buffers, unless they pack A differently.
  OwnOperands& operands_for(const Group& group, const Entry& entry) {
    const auto fits = [&](const Resident& resident) {
      return resident.weights->was_packed_by(entry.packing);
    };
    auto found = std::ranges::find_if(residents_, fits);
    if (found == residents_.end()) {
      std::erase_if(residents_, [&](const Resident& resident) {
        return std::ranges::none_of(group.entries, [&](const Entry& other) {
          return resident.weights->was_packed_by(other.packing);
        });
      });
      found = residents_.insert(residents_.end(),
                                {std::make_unique<OwnWeights>(*device_, *workload_, entry.packing)});
    }
    if (!found->operands)
      found->operands = std::make_unique<OwnOperands>(*device_, *workload_, *found->weights);
    return *found->operands;
  }

  Entrant enter_kernel(const Group& group, const Entry& entry) {
    Entrant entrant;
    entrant.row.side = kOwnSide;
    entrant.row.kernel = entry.kernel;
    entrant.row.packing = entry.problem.a.packing;
    entrant.row.level = entry.problem.determinism;
    try {
      if (entry.refusal) throw host::Error(*entry.refusal);
      // The embedded layer's plan, in one slice, as an engine records it.
      host::CompiledPlan product = device_->context().prepare(entry.problem, {}, entry.plan);
      describe_plan(product, entrant.row);
      entrant.contender = std::make_shared<OwnContender>(*device_, operands_for(group, entry),
                                                         std::move(product), entrant.row.level);
      entrant.row.precision = precision_of(*group.product, *entrant.contender);
      const std::vector<host::PipelineKey>& keys = entry.plan.pipelines;
      const auto is_proven = [&](const host::PipelineKey& key) { return proven_.contains(key); };
      if (group.job->method.checks_once && std::ranges::all_of(keys, is_proven)) return entrant;
      check(*entrant.contender, *workload_, entrant.row);
      if (entrant.is_to_be_timed()) proven_.insert(keys.begin(), keys.end());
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
    const GgmlBackend* backend = ggml_backend(name);
    const bool is_plugin = backend != nullptr && backend->plugin_level;
    entrant.row.side = is_plugin ? kPluginSide : name;
    entrant.row.is_ggml_backend = backend != nullptr;
    if (is_plugin) entrant.row.level = *backend->plugin_level;
    try {
      entrant.contender = peers_.at(name)->load(*workload_);
      if (!entrant.contender->multiplies()) return entrant;
      entrant.row.precision = precision_of(workload_->product(), *entrant.contender);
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
    std::vector<Entrant*> timed;
    std::vector<Contender*> contenders;
    for (Entrant& entrant : entrants) {
      if (!entrant.is_to_be_timed()) continue;
      timed.push_back(&entrant);
      contenders.push_back(entrant.contender.get());
    }
    const std::vector<Timing> timings = timer_.time(contenders, method);
    for (size_t i = 0; i < timed.size(); ++i) {
      timed[i]->row.timing = timings[i];
      if (!timings[i].failure.empty()) timed[i]->drop(Outcome::failed, timings[i].failure);
    }
    for (Entrant* entrant : timed) {
      const auto* own = dynamic_cast<const OwnContender*>(entrant->contender.get());
      if (own == nullptr || !entrant->is_to_be_timed()) continue;
      entrant->row.recording_seconds = own->recording_seconds();
    }
  }

  void add_to_report(const Group& group, const std::vector<Entrant>& entrants) {
    std::vector<Row> rows;
    for (const Entrant& entrant : entrants) {
      const Row& row = rows.emplace_back(entrant.row);
      const bool is_bad = row.outcome == Outcome::wrong || row.outcome == Outcome::failed;
      if (is_bad && (row.side == kOwnSide || row.side == kPluginSide)) all_right_ = false;
    }
    add_speedups(rows);
    report_.add_group(*group.product, *group.job, workload_->weights().copies(), rows);
  }

  // If a kernel loses the device, only its row is reported, and its index is returned.
  std::optional<size_t> try_group(const Group& group) {
    std::vector<Entrant> entrants;
    for (const Entry& entry : group.entries) {
      in_phase(kOwnSide, [&] { entrants.push_back(enter_kernel(group, entry)); });
      if (entrants.back().row.outcome == Outcome::failed && !device_works()) {
        add_to_report(group, {entrants.back()});
        return entrants.size() - 1;
      }
    }
    for (const std::string& name : group.job->peers) {
      if (peers_.at(name)) in_phase(name, [&] { entrants.push_back(enter_peer(name)); });
    }
    const bool times_ggml = std::ranges::any_of(entrants, [](const Entrant& entrant) {
      return entrant.row.is_ggml_backend && entrant.is_to_be_timed();
    });
    for (const std::string& name : plugins_for(*group.job)) {
      if (times_ggml && peers_.at(name)) in_phase(kPluginSide, [&] { entrants.push_back(enter_peer(name)); });
    }
    in_phase("timing", [&] { time(entrants, group.job->method); });
    add_to_report(group, entrants);
    return std::nullopt;
  }

  void run_group(Group group) {
    in_phase("data", [&] { load(group); });
    while (!group.entries.empty()) {
      const std::optional<size_t> culprit = try_group(group);
      if (!device_works()) {
        residents_.clear();
        peer_entrants_.erase(kReadPeer);
        const bool had_reader = peers_.erase(kReadPeer) != 0;
        device_.reset();
        device_ = open_device();
        if (had_reader) open_peer(kReadPeer);
        compiled_groups_ = 0;
        compiled_.clear();
      }
      if (!culprit) return;
      group.entries.erase(group.entries.begin() + static_cast<std::ptrdiff_t>(*culprit));
    }
  }

  const Options& options_;
  std::unique_ptr<host::Device> device_;
  DeviceIdentity identity_;
  Timer timer_;
  Report report_;
  std::vector<Group> groups_;
  size_t compiled_groups_ = 0;
  std::set<host::PipelineKey> compiled_;
  std::set<host::PipelineKey> proven_;                  // Pipelines that have passed a check.
  std::map<std::string, std::unique_ptr<Peer>> peers_;  // Null for one that is missing.
  bool all_right_ = true;

  std::shared_ptr<const Weights> weights_;
  std::unique_ptr<Workload> workload_;
  std::vector<Resident> residents_;
  std::map<std::string, Entrant> peer_entrants_;
};

}  // namespace

bool run_jobs(const Options& options) { return Runner(options).run(); }

}  // namespace anygemm::bench
