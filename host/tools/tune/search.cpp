#include "host/tools/tune/search.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>
#include <set>
#include <stdexcept>
#include <thread>
#include <utility>

#include "host/core/files.h"
#include "host/managed/user_files/tuning_file.h"
#include "host/tools/common/command.h"
#include "host/tools/tune/compilers.h"
#include "host/tools/tune/kernel_runner.h"
#include "host/tools/tune/proposer.h"

namespace anygemm::host::tune {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

// In one visit to a shape: the newcomers that race its leader, those that are sent to be compiled, and the
// proposals that are looked at for either.
constexpr size_t kNewcomers = 8;
constexpr size_t kOrders = 4;
constexpr size_t kLookedAt = 48;
constexpr unsigned kTurns = 3;
// The fastest of many noisy times is too fast, so a new leader must win again, by this much.
constexpr unsigned kRematchTurns = 5;
constexpr double kLeastGain = 1.01;
// Of the search's time: the most that one run may take.
constexpr double kLongestShare = 0.01;
constexpr int kMostLosses = 3;
constexpr std::chrono::milliseconds kPause{200};

bool ends_device(const Error& error) {
  return error.failure() == Failure::device_lost || error.failure() == Failure::timeout;
}

DeviceOptions for_tuning(DeviceOptions options) {
  options.tuning_file = kNoTuning;
  // Every candidate is verified at full size, and most are never wanted again.
  options.self_test = false;
  options.disk_cache = false;
  return options;
}

fs::path prepared_table_path(const TuneOptions& options, const DeviceFacts& facts) {
  fs::path path =
      options.table.empty() ? tuning_path(facts, options.device.profile_directory) : options.table;
  if (path.empty()) refuse("there is no place for the table; set XDG_CONFIG_HOME");
  if (std::error_code error; options.table.empty()) fs::create_directories(path.parent_path(), error);
  if (const std::error_code obstacle = obstacle_to_replacing(path)) {
    refuse("the table " + path_text(path) + " must be an ordinary file that can be written (" +
           obstacle.message() + ")");
  }
  return path;
}

// A file of the user's choice that is not this device's table may be anything, and is not replaced.
StoredTuning earlier_table(const fs::path& path, const TuneOptions& options, const DeviceFacts& facts) {
  if (std::error_code error; !fs::exists(path, error) || fs::is_empty(path, error)) return {};
  try {
    return load_tuning(path, facts);
  } catch (const Error& error) {
    refuse(std::string(error.what()) + "; move it away" +
           (options.table.empty() ? "" : ", or choose another --output"));
  }
}

// All that is lost with the device.
struct Session {
  Session(Device& device, std::shared_ptr<Journal> journal)
      : runner(device),
        timer(runner.yardstick()),
        compilers(device.context(), std::move(journal),
                  std::max(std::thread::hardware_concurrency(), 2U) - 1) {}

  KernelRunner runner;
  Timer timer;
  Compilers compilers;
};

struct Contest {
  Subject subject;
  ShapeResult result;

  [[nodiscard]] bool is_new() const { return result.skipped.empty() && result.kernel.empty(); }
};

class Search {
 public:
  Search(const TuneOptions& options, const std::atomic<bool>& interrupted)
      : options_(options),
        interrupted_(interrupted),
        device_(std::make_unique<Device>(for_tuning(options.device))),
        facts_(device_->facts()),
        path_(prepared_table_path(options, facts_)),
        earlier_(earlier_table(path_, options, facts_).table),
        journal_(std::make_shared<Journal>(fs::path(path_) += ".journal", facts_, options.restarts,
                                           options.device.instance.log)),
        proposer_(*journal_, with_shipped_entries(earlier_, facts_)),
        session_(std::make_unique<Session>(*device_, journal_)) {
    std::set<AnyShape> seen;
    for (const AnyShape& shape : options.shapes) {
      Contest contest = contest_for(shape);
      if (seen.insert(contest.result.shape).second) contests_.push_back(std::move(contest));
    }
    for (Contest& contest : contests_) {
      if (contest.result.skipped.empty()) take_stock(contest);
    }
  }

  TuneResult run() {
    while (!ending()) {
      // A compiler that ends in mid-pass may leave something for the shapes that have had their turn.
      const bool were_idle = session_->compilers.is_idle();
      const uint64_t candidates = candidates_;
      const size_t bans = journal_->ban_count();
      // Every shape has its first race before any has another.
      const bool some_are_new = std::ranges::any_of(contests_, &Contest::is_new);
      for (Contest& contest : contests_) {
        if (ending()) break;
        if (some_are_new ? contest.is_new() : contest.result.skipped.empty()) visit_and_recover(contest);
        show_progress();
      }
      if (candidates_ != candidates) save_table();
      if (ending() || candidates_ != candidates || journal_->ban_count() != bans) continue;
      is_exhausted_ = were_idle && session_->compilers.is_idle() && !has_ordered_;
      if (!std::exchange(has_ordered_, false) && !is_exhausted_) session_->compilers.wait(kPause);
    }
    const Ending ended = ending().value_or(Ending::exhausted);
    for (Contest& contest : contests_) {
      if (contest.result.skipped.empty()) take_stock(contest);
    }
    save_table();
    TuneResult result{facts_.name, path_, ended, progress(), {}, journal_->bans(), met_fault_};
    for (const Contest& contest : contests_) {
      ShapeResult& shape = result.shapes.emplace_back(contest.result);
      if (shape.skipped.empty() && shape.kernel.empty()) shape.skipped = "the search ended before its turn";
    }
    return result;
  }

 private:
  [[nodiscard]] double elapsed() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

  [[nodiscard]] std::optional<Ending> ending() const {
    if (!session_) return Ending::device_failed;
    if (is_exhausted_) return Ending::exhausted;
    if (interrupted_) return Ending::interrupted;
    return elapsed() >= options_.seconds ? std::optional(Ending::out_of_time) : std::nullopt;
  }

  [[nodiscard]] Progress progress() const {
    Progress now{.seconds = elapsed(), .shapes = contests_.size(), .candidates = candidates_};
    double logarithms = 0;
    for (const Contest& contest : contests_) {
      if (contest.result.kernel.empty()) continue;
      ++now.shapes_timed;
      logarithms += std::log(contest.result.untuned_seconds / contest.result.seconds);
    }
    if (now.shapes_timed != 0) now.speedup = std::exp(logarithms / static_cast<double>(now.shapes_timed));
    return now;
  }

  // Not after every shape, as it looks at them all.
  void show_progress() {
    if (!options_.show || Clock::now() < next_shown_) return;
    options_.show(progress());
    next_shown_ = Clock::now() + kPause;
  }

  [[nodiscard]] Contest contest_for(const AnyShape& shape) const {
    Contest contest{.result = {.shape = shape}};
    try {
      contest.subject = subject_for(shape, facts_);
      contest.result.shape = contest.subject.shape;
      contest.result.skipped = session_->runner.why_too_large(contest.subject);
      const bool is_too_long =
          plan_request(contest.subject.request, facts_, {}).seconds > kLongestShare * options_.seconds;
      if (contest.result.skipped.empty() && is_too_long && journal_->times_of(contest.subject.shape).empty())
        contest.result.skipped = "it takes too long for this --time";
    } catch (const Error& error) {
      contest.result.skipped = error.what();
    }
    return contest;
  }

  // Brings the result and the table's entry up to date with the journal.
  void take_stock(Contest& contest) {
    const Subject& subject = contest.subject;
    ShapeResult& result = contest.result;
    proposer_.learn(subject);
    result = {.shape = subject.shape, .untuned_kernel = proposer_.untuned(subject)};
    if (result.untuned_kernel.empty()) result.skipped = "no kernel is left for it";
    const std::vector<Candidate> standings = proposer_.standings(subject);
    const auto untuned = std::ranges::find(standings, result.untuned_kernel, &Candidate::kernel);
    if (untuned == standings.end()) return;
    const Candidate& best = untuned->seconds < kLeastGain * standings[0].seconds ? *untuned : standings[0];
    result.kernel = best.kernel;
    result.seconds = best.seconds;
    result.untuned_seconds = untuned->seconds;
    result.candidates = standings.size();
    const double weight = best.seconds / untuned->seconds * Proposer::estimate(subject, untuned->kernel) /
                          Proposer::estimate(subject, best.kernel);
    tuned_.set(subject.shape, best.kernel, weight);
  }

  // The file is read again, since the user may have edited it during a long search.
  void save_table() {
    const auto [earlier_text, earlier] = earlier_table(path_, options_, facts_);
    TuningTable table = tuned_;
    table.fill_from(earlier);
    for (const auto& [shape, tuned] : table.named_entries()) {
      if (journal_->is_banned(candidate_key(shape, tuned.choice))) table.erase(shape);
    }
    const std::string text =
        earlier_text.empty() ? format_tuning(table, facts_) : rewrite_tuning(earlier_text, table);
    if (const std::error_code error =
            replace_file(path_, {std::as_bytes(std::span(text))}, Durability::synced))
      throw std::runtime_error("the table " + path_text(path_) + " cannot be written (" + error.message() +
                               ")");
  }

  // Whether it can be tried now. If not, and `orders` allow, it is sent to be compiled.
  bool is_ready(const Subject& subject, const std::string& kernel, size_t& orders) {
    const std::vector<PipelineKey> pipelines = session_->runner.pipelines_of(subject, kernel);
    const Context& context = device_->context();
    if (std::ranges::all_of(pipelines, [&](const PipelineKey& key) { return context.has_compiled(key); }))
      return true;
    if (orders != 0 && session_->compilers.add(candidate_key(subject.shape, kernel), pipelines)) {
      has_ordered_ = true;
      --orders;
    }
    return false;
  }

  // The leader comes first. At a shape's first race that is the cost model's choice, by which all are
  // measured. The incumbent is waited for too, or a short search could replace it with a slower kernel.
  std::vector<std::string> line_up(const Contest& contest) {
    const Subject& subject = contest.subject;
    const ShapeResult& result = contest.result;
    std::vector<std::string> kernels{result.kernel.empty() ? result.untuned_kernel : result.kernel};
    if (std::string incumbent = proposer_.untimed_incumbent(subject);
        !incumbent.empty() && incumbent != kernels[0])
      kernels.push_back(std::move(incumbent));
    size_t orders = kernels.size();
    bool are_ready = true;
    for (const std::string& kernel : kernels) are_ready = is_ready(subject, kernel, orders) && are_ready;
    if (!are_ready) return {};
    orders = session_->compilers.has_room() ? kOrders : 0;
    const std::vector<Candidate> proposals = proposer_.proposals(subject);
    for (size_t i = 0; i < std::min(proposals.size(), kLookedAt) && kernels.size() <= kNewcomers; ++i) {
      const std::string& kernel = proposals[i].kernel;
      if (std::ranges::find(kernels, kernel) == kernels.end() && is_ready(subject, kernel, orders))
        kernels.push_back(kernel);
    }
    return kernels.size() > 1 || result.kernel.empty() ? kernels : std::vector<std::string>();
  }

  // Runs `work` with these candidates written down, so that they are banned if it takes the device down.
  template <typename Work>
  void at_risk(const AnyShape& shape, std::span<const std::string> kernels, const Work& work) {
    std::vector<std::string> keys;
    for (const std::string& kernel : kernels) keys.push_back(candidate_key(shape, kernel));
    journal_->begin(keys);
    try {
      work();
    } catch (const Error& error) {
      if (error.failure() == Failure::out_of_memory) {
        journal_->end(keys);
      } else {
        for (const std::string& key : keys) journal_->ban(key, error.what());
      }
      throw;
    }
    journal_->end(keys);
  }

  void drop_wrong(const AnyShape& shape, std::vector<std::string>& kernels) {
    std::erase_if(kernels, [&](const std::string& kernel) {
      const std::string key = candidate_key(shape, kernel);
      if (journal_->is_banned(key)) return true;
      std::string fault;
      at_risk(shape, {&kernel, 1}, [&] { fault = session_->runner.verify(kernel); });
      if (fault.empty()) return false;
      met_fault_ = true;
      journal_->ban(key, "a wrong result: " + fault);
      return true;
    });
  }

  // Times are kept on the scale of the leader's first, since the device may be slower today than it was then.
  Times race(const std::vector<std::string>& kernels, double leaders_seconds) {
    std::vector<Burst> bursts;
    bursts.reserve(kernels.size());
    for (const std::string& kernel : kernels) bursts.push_back(session_->runner.burst(kernel));
    std::vector<double> seconds = session_->timer.race(bursts, kTurns);
    std::vector<size_t> ahead{0};
    std::vector<Burst> finalists{bursts[0]};
    for (size_t i = 1; i < kernels.size(); ++i) {
      if (seconds[i] >= seconds[0]) continue;
      ahead.push_back(i);
      finalists.push_back(bursts[i]);
    }
    if (ahead.size() > 1) {
      const std::vector<double> again = session_->timer.race(finalists, kRematchTurns);
      for (size_t i = 1; i < ahead.size(); ++i) {
        const bool has_won = again[i] * kLeastGain < again[0];
        seconds[ahead[i]] = seconds[0] * std::max(again[i] / again[0], has_won ? 0 : kLeastGain);
      }
    }
    const double scale = leaders_seconds != 0 ? leaders_seconds / seconds[0] : 1;
    Times times;
    for (size_t i = 0; i < kernels.size(); ++i) times[kernels[i]] = seconds[i] * scale;
    return times;
  }

  void visit(Contest& contest) {
    const AnyShape& shape = contest.subject.shape;
    const ShapeResult& result = contest.result;
    for (const std::string* kernel : {&result.kernel, &result.untuned_kernel}) {
      if (journal_->is_banned(candidate_key(shape, *kernel))) take_stock(contest);
    }
    if (!result.skipped.empty()) return;
    std::vector<std::string> kernels = line_up(contest);
    if (kernels.empty()) return;
    const std::string leader = kernels[0];
    session_->runner.load(contest.subject);
    drop_wrong(shape, kernels);
    if (kernels.empty() || kernels[0] != leader) return;
    Times times;
    at_risk(shape, kernels, [&] { times = race(kernels, result.seconds); });
    if (!result.kernel.empty()) times.erase(leader);
    journal_->add(shape, times);
    candidates_ += times.size();
    take_stock(contest);
  }

  void visit_and_recover(Contest& contest) {
    const size_t bans = journal_->ban_count();
    try {
      visit(contest);
    } catch (const Error& error) {
      const Log& log = options_.device.instance.log;
      if (log) log(Severity::warning, text_of(contest.result.shape) + ": " + error.what());
      // With no candidate to blame, the same would happen at every visit.
      if (journal_->ban_count() == bans) contest.result.skipped = error.what();
      met_fault_ = met_fault_ || error.failure() != Failure::out_of_memory;
      if (ends_device(error)) {
        reopen(error.failure());
      } else {
        session_->runner.unload_all();
      }
    }
  }

  // A device that hangs still has our work, and is left alone.
  void reopen(Failure failure) {
    session_.reset();
    device_.reset();
    if (failure == Failure::timeout || ++losses_ == kMostLosses) return;
    try {
      device_ = std::make_unique<Device>(for_tuning(options_.device));
      session_ = std::make_unique<Session>(*device_, journal_);
    } catch (const Error& error) {
      if (const Log& log = options_.device.instance.log) log(Severity::error, error.what());
    }
  }

  const TuneOptions& options_;
  const std::atomic<bool>& interrupted_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_shown_;
  std::unique_ptr<Device> device_;
  DeviceFacts facts_;
  fs::path path_;
  TuningTable earlier_;  // Read before the journal is opened, so that a refusal leaves no file behind.
  TuningTable tuned_;
  std::shared_ptr<Journal> journal_;
  Proposer proposer_;
  std::unique_ptr<Session> session_;  // Null once the device has failed for good.
  std::vector<Contest> contests_;
  uint64_t candidates_ = 0;
  int losses_ = 0;
  bool has_ordered_ = false;
  bool is_exhausted_ = false;
  bool met_fault_ = false;
};

}  // namespace

TuneResult search(const TuneOptions& options, const std::atomic<bool>& interrupted) {
  return Search(options, interrupted).run();
}

}  // namespace anygemm::host::tune
