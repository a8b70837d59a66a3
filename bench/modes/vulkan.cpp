// Runs the jobs on a Vulkan device, beside the peers, and reopens the device if a kernel loses it.
#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "bench/cases/lineup.h"
#include "bench/method/entrant.h"
#include "bench/modes/modes.h"
#include "bench/sides/device_side.h"
#include "bench/sides/peers.h"
#include "host/core/error.h"
#include "host/core/parallel.h"

namespace anygemm::bench {
namespace {

// Nothing is compiled during timing. Compiling runs ahead in batches that keep a large CPU busy.
constexpr size_t kPipelinesCompiledAtOnce = 192;
constexpr uint64_t kStepsToCompile = uint64_t{1} << 30;
constexpr double kTimeoutSeconds = 20;
constexpr double kLeastSecondsBetweenSaves = 2;
// The file of a long sweep grows, and writing it must stay a small share of the time.
constexpr double kWorkForEachSave = 30;

void describe_plan(const host::CompiledPlan& compiled, ResultRow& row) {
  row.kernel = compiled.plan().kernel;
  row.estimated_seconds = compiled.plan().seconds;
  row.split = compiled.plan().split;
  row.dispatches = compiled.plan().dispatches.size();
  row.workspace_bytes = compiled.plan().workspace_bytes;
  for (const host::PipelineStatistics& pipeline : compiled.statistics()) {
    PipelineReport& report = row.pipelines.emplace_back();
    report.module = pipeline.module;
    for (const host::Statistic& statistic : pipeline.statistics) {
      report.statistics[statistic.name] = statistic.value;
    }
  }
}

// ggml's interface has no way to choose a kernel or to hide a feature of the device.
bool plugin_can_run(const BenchJob& job) {
  return !job.is_sweep() && job.kernels.front().empty() && job.cases.front().avoided.empty() &&
         job.cases.front().masked.empty();
}

// One packing of the weights on the device, and the current case's other operands if it has used them.
struct PackedOperands {
  std::optional<Prepacking> packing;
  host::harness::DeviceBlock weights;
  std::unique_ptr<host::harness::Harness> harness;
};

class VulkanRunner {
 public:
  explicit VulkanRunner(const Options& options)
      : options_(options),
        device_(open_device()),
        identity_(identity_of(*device_)),
        timer_(identity_),
        report_(options.json_file, identity_.name, device_->facts().driver_info),
        groups_(line_up(options.jobs, device_->facts())) {
    for (const BenchJob& job : options.jobs) {
      for (const std::string& name : job.peers) open_peer(name);
      const auto is_open_backend = [&](const std::string& name) {
        return peers_.at(name) && ggml_backend(name) != nullptr;
      };
      if (std::ranges::none_of(job.peers, is_open_backend)) continue;
      for (const BenchCase& subject : job.cases) {
        for (const std::string& name : plugins_for(job, subject)) open_peer(name);
      }
    }
  }

  BenchReport run() && {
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
    return std::move(report_);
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
    options.instance.log = print_warning;
    return std::make_unique<host::Device>(options);
  }

  [[nodiscard]] const GgmlBackend* ggml_backend(const std::string& name) const {
    const auto found = std::ranges::find(options_.ggml_backends, name, &GgmlBackend::name);
    return found != options_.ggml_backends.end() ? &*found : nullptr;
  }

  [[nodiscard]] std::vector<std::string> plugins_for(const BenchJob& job, const BenchCase& subject) const {
    std::vector<std::string> names;
    if (job.skips_plugin || !plugin_can_run(job)) return names;
    for (const GgmlBackend& backend : options_.ggml_backends) {
      if (std::ranges::count(job.levels_of(subject), backend.plugin_level) != 0)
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
        if (!backend->plugin_level) report_.add_column(name);
      }
      if (name == kReadPeer) {
        peer = open_reader(*device_);
        report_.add_column(name);
      }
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
      for (const PlannedRow& entry : groups_[compiled_groups_++].entries) {
        for (const host::PipelineKey& key : entry.pipelines()) {
          if (compiled_.insert(key).second) keys.push_back(key);
        }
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

  // The last case's memory is freed first, except for weights that serve this one too.
  void load(const RowGroup& group) {
    const uint64_t rotation_bytes = group.job->method.rotation_bytes;
    const bool keeps_weights = data_ && data_->shares_weights_with(*group.subject, rotation_bytes);
    if (keeps_weights && data_->subject == *group.subject) return;
    const host::harness::SharedBlock weights = keeps_weights ? data_->inputs.block(Role::weights) : nullptr;
    peer_entrants_.clear();
    for (PackedOperands& resident : residents_) resident.harness.reset();
    if (!keeps_weights) residents_.clear();
    checker_.reset();
    data_.reset();
    data_ = std::make_unique<CaseData>(*group.subject, rotation_bytes, weights);
    checker_ = std::make_unique<host::harness::ResultChecker>(data_->checker());
  }

  // Levels share their buffers, unless they pack the weights differently.
  host::harness::Harness& harness_for(const RowGroup& group, const PlannedRow& entry) {
    auto found = std::ranges::find(residents_, entry.packing, &PackedOperands::packing);
    if (found == residents_.end()) {
      std::erase_if(residents_, [&](const PackedOperands& resident) {
        return std::ranges::count(group.entries, resident.packing, &PlannedRow::packing) == 0;
      });
      found =
          residents_.insert(residents_.end(), {entry.packing, load_weights(*device_, *data_, entry.packing)});
    }
    if (!found->harness) {
      auto harness = std::make_unique<host::harness::Harness>(*device_);
      harness->load({*device_, data_->inputs, found->weights});
      found->harness = std::move(harness);
    }
    return *found->harness;
  }

  Entrant enter_kernel(const RowGroup& group, const PlannedRow& entry) {
    Entrant entrant{.row = {.side = kOwnSide, .kernel = entry.kernel, .level = entry.level}};
    if (entry.packing) entrant.row.packing = entry.packing->planned.packed.packing;
    host::Narrowing narrowing = data_->inputs.workload().narrowing();
    if (entry.level == host::Determinism::portable) narrowing = {.int8 = narrowing.int8};
    try {
      if (entry.refusal) throw host::Error(*entry.refusal);
      // The embedded layer's plan, in one slice, as an engine records it.
      host::CompiledPlan compiled = device_->context().prepare(entry.request, {}, entry.plan);
      describe_plan(compiled, entrant.row);
      entrant.contender = std::make_shared<DeviceContender>(*device_, harness_for(group, entry),
                                                            std::move(compiled), narrowing);
      const std::vector<host::PipelineKey>& keys = entry.plan.pipelines;
      const auto is_proven = [&](const host::PipelineKey& key) { return proven_.contains(key); };
      if (group.job->method.checks_once && std::ranges::all_of(keys, is_proven)) return entrant;
      entrant.check(*checker_);
      if (entrant.is_to_be_timed()) proven_.insert(keys.begin(), keys.end());
    } catch (const host::Error& error) {
      const bool is_illegal =
          error.failure() == host::Failure::invalid_argument || error.failure() == host::Failure::unsupported;
      entrant.drop(is_illegal ? RowOutcome::skipped : RowOutcome::failed, error.what());
    }
    return entrant;
  }

  // A peer is loaded and checked once for a case, however many groups share it.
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
      entrant.contender = peers_.at(name)->load(*data_);
      entrant.check(*checker_);
    } catch (const std::exception& error) {
      entrant.drop(entrant.contender ? RowOutcome::failed : RowOutcome::skipped, error.what());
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

  void add_to_report(const RowGroup& group, const std::vector<ResultRow>& rows) {
    report_.add_group(*group.subject, *group.job, data_->copies, rows);
  }

  // If a kernel loses the device, only its row is reported, and its index is returned.
  std::optional<size_t> try_group(const RowGroup& group) {
    std::vector<Entrant> entrants;
    for (const PlannedRow& entry : group.entries) {
      in_phase(kOwnSide, [&] { entrants.push_back(enter_kernel(group, entry)); });
      if (entrants.back().row.outcome == RowOutcome::failed && !device_works()) {
        add_to_report(group, {entrants.back().row});
        return entrants.size() - 1;
      }
    }
    for (const std::string& name : group.job->peers) {
      if (peers_.at(name)) in_phase(name, [&] { entrants.push_back(enter_peer(name)); });
    }
    const bool times_ggml = std::ranges::any_of(entrants, [](const Entrant& entrant) {
      return entrant.row.is_ggml_backend && entrant.is_to_be_timed();
    });
    for (const std::string& name : plugins_for(*group.job, *group.subject)) {
      if (times_ggml && peers_.at(name)) in_phase(kPluginSide, [&] { entrants.push_back(enter_peer(name)); });
    }
    std::vector<ResultRow> rows;
    in_phase("timing", [&] { rows = time_entrants(entrants, *group.subject, timer_, group.job->method); });
    add_to_report(group, rows);
    return std::nullopt;
  }

  void run_group(RowGroup group) {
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
  TurnTimer timer_;
  BenchReport report_;
  std::vector<RowGroup> groups_;
  size_t compiled_groups_ = 0;
  std::set<host::PipelineKey> compiled_;
  std::set<host::PipelineKey> proven_;                  // Pipelines that have passed a check.
  std::map<std::string, std::unique_ptr<Peer>> peers_;  // Null for one that is missing.

  std::unique_ptr<CaseData> data_;
  std::unique_ptr<host::harness::ResultChecker> checker_;
  std::vector<PackedOperands> residents_;
  std::map<std::string, Entrant> peer_entrants_;
};

}  // namespace

BenchReport measure_on_vulkan(const Options& options) { return VulkanRunner(options).run(); }

bool run_on_vulkan(const Options& options) { return measure_on_vulkan(options).is_all_right(); }

}  // namespace anygemm::bench
