#include "host/tools/tune/search.h"

#include <algorithm>
#include <chrono>
#include <limits>
#include <optional>
#include <thread>
#include <utility>

#include "host/tools/tune/compilers.h"
#include "host/tools/tune/contest.h"
#include "host/tools/tune/kernel_runner.h"
#include "host/tools/tune/proposer.h"
#include "host/tools/tune/table_file.h"
#include "host/tools/tune/time_shares.h"

namespace anygemm::host::tune {
namespace {

using Clock = std::chrono::steady_clock;

// In one visit to a shape: the newcomers that race its leader, those that are sent to be compiled, and the
// proposals that are looked at for either.
constexpr size_t kNewcomers = 8;
constexpr size_t kOrders = 4;
constexpr size_t kLookedAt = 48;
// Of the search's time: the most that one run may take.
constexpr double kLongestShare = 0.01;
// Also of that: the most for one race of a need, and for asking what the needs are.
constexpr double kLongestRaceShare = 0.02;
constexpr double kMostReviewShare = 0.04;
// A first turn also fills and checks the operands. What earlier runs spent is known only by their candidates.
constexpr double kTurnSeconds = 0.25;
constexpr double kEarlierCandidateSeconds = 0.05;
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

class Search {
 public:
  Search(const TuneOptions& options, const std::atomic<bool>& interrupted)
      : options_(options),
        interrupted_(interrupted),
        device_(std::make_unique<Device>(for_tuning(options.device))),
        facts_(device_->facts()),
        file_(options.table, options.device, facts_),
        earlier_(file_.load().table),
        journal_(std::make_shared<Journal>(std::filesystem::path(file_.path()) += ".journal", facts_,
                                           options.restarts, options.device.instance.log)),
        proposer_(*journal_, with_shipped_entries(earlier_, facts_)),
        session_(std::make_unique<Session>(*device_, journal_)) {
    for (const AnyShape& shape : options.shapes) enter(shape, [&] { return subject_for(shape, facts_); });
    for (Contest& contest : contests_) {
      if (contest.result.skipped.empty()) take_stock(contest);
    }
    if (!options.needs) return;
    slowness_ = session_->runner.slowness();
    review_needs(earlier_);
  }

  TuneResult run() {
    while (!ending()) {
      // A compiler that ends in mid-pass may leave something for the shapes that have had their turn.
      const bool were_idle = session_->compilers.is_idle();
      const uint64_t candidates = candidates_;
      const size_t bans = journal_->ban_count();
      options_.needs ? visit_by_shares() : visit_in_turn();
      const bool has_raced = candidates_ != candidates;
      if (ending()) break;
      const bool has_new_needs =
          candidates_ != saved_candidates_ && (!has_raced || elapsed() >= next_saved_) && save();
      if (has_raced || has_new_needs || journal_->ban_count() != bans) continue;
      is_exhausted_ = were_idle && session_->compilers.is_idle() && !has_ordered_;
      if (!std::exchange(has_ordered_, false) && !is_exhausted_) session_->compilers.wait(kPause);
    }
    const Ending ended = ending().value_or(Ending::exhausted);
    for (Contest& contest : contests_) {
      if (contest.result.skipped.empty()) take_stock(contest);
    }
    save();
    return {facts_.name,           file_.path(),     ended,     progress(),
            results_of(contests_), journal_->bans(), met_fault_};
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

  [[nodiscard]] Progress progress() const { return progress_of(contests_, elapsed(), candidates_); }

  // Not after every shape, as it looks at them all.
  void show_progress() {
    if (!options_.show || Clock::now() < next_shown_) return;
    options_.show(progress());
    next_shown_ = Clock::now() + kPause;
  }

  // Returns the number of the shape's contest, which may be an earlier one.
  size_t enter(const AnyShape& shape, const std::function<Subject()>& make_subject) {
    if (const auto known = numbers_.find(shape); known != numbers_.end()) return known->second;
    Contest contest{.result = {.shape = shape}};
    try {
      contest.subject = make_subject();
      contest.result.shape = contest.subject.shape;
      contest.result.skipped = session_->runner.why_too_large(contest.subject);
      const bool is_too_long =
          plan_request(contest.subject.request, facts_, {}).seconds > kLongestShare * options_.seconds;
      if (contest.result.skipped.empty() && is_too_long && journal_->times_of(contest.subject.shape).empty())
        contest.result.skipped = "it takes too long for this --time";
    } catch (const Error& error) {
      contest.result.skipped = error.what();
    }
    const auto [place, is_new] = numbers_.try_emplace(contest.result.shape, contests_.size());
    if (is_new) contests_.push_back(std::move(contest));
    return numbers_[shape] = place->second;
  }

  // A table can move a program to other shapes, as when it makes packing the activations worth while. Returns
  // whether there are new ones.
  bool review_needs(const TuningTable& table) {
    DeviceFacts facts = facts_;
    facts.tuning = std::make_shared<TuningTable>(with_shipped_entries(table, facts_));
    const size_t known = contests_.size();
    const uint64_t room =
        std::min(session_->runner.room_bytes(), device_->memory_limits().allocation_bytes / 2);
    for (Contest& contest : contests_) contest.share = 0;
    for (const Need& need : options_.needs(facts)) {
      const size_t number = enter(need.shape, [&] { return subject_for(need, facts_, room, slowness_); });
      contests_[number].share = contests_[number].share.value_or(0) + need.share;
    }
    for (size_t number = 0; number < contests_.size(); ++number) {
      Contest& contest = contests_[number];
      shares_.set_share(number, *contest.share);
      if (number < known || !contest.result.skipped.empty()) continue;
      take_stock(contest);
      shares_.charge(number, kEarlierCandidateSeconds * static_cast<double>(contest.result.candidates));
    }
    return contests_.size() != known;
  }

  // Returns whether the table has given the program new needs.
  bool save() {
    const double start = elapsed();
    const TuningTable table = file_.save(tuned_, *journal_);
    saved_candidates_ = candidates_;
    if (!options_.needs || !session_) return false;
    const bool has_new_needs = review_needs(table);
    next_saved_ = elapsed() + (elapsed() - start) / kMostReviewShare;
    return has_new_needs;
  }

  // Every shape has its first race before any has another.
  void visit_in_turn() {
    const bool some_are_new = std::ranges::any_of(contests_, &Contest::is_new);
    for (Contest& contest : contests_) {
      if (ending()) break;
      if (some_are_new ? contest.is_new() : contest.result.skipped.empty()) visit_and_recover(contest);
      show_progress();
    }
  }

  // A shape that waits for the compilers lets the next ones pass. Once a shape has raced, none passes that is
  // due after it.
  void visit_by_shares() {
    double last_due = std::numeric_limits<double>::infinity();
    for (const size_t number : shares_.queue()) {
      if (ending() || shares_.due_at(number) > last_due) break;
      if (!contests_[number].result.skipped.empty()) continue;
      const double start = elapsed();
      const uint64_t candidates = candidates_;
      const uint64_t orders = orders_;
      visit_and_recover(contests_[number]);
      const double compiling = session_ ? session_->compilers.seconds_per_candidate() : 0;
      shares_.charge(number, static_cast<double>(orders_ - orders) * compiling);
      if (candidates_ != candidates) {
        shares_.charge(number, elapsed() - start);
        last_due = std::min(last_due, shares_.due_at(number));
      }
      show_progress();
    }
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
    const Candidate& best =
        untuned->seconds < Timer::kLeastGain * standings[0].seconds ? *untuned : standings[0];
    result.kernel = best.kernel;
    result.seconds = best.seconds;
    result.untuned_seconds = untuned->seconds;
    result.candidates = standings.size();
    const double weight = best.seconds / untuned->seconds * Proposer::estimate(subject, untuned->kernel) /
                          Proposer::estimate(subject, best.kernel);
    tuned_.set(subject.shape, best.kernel, weight);
  }

  // Whether it can be tried now. If not, and `orders` allow, it is sent to be compiled.
  bool is_ready(const Subject& subject, const std::string& kernel, size_t& orders) {
    const std::vector<PipelineKey> pipelines = session_->runner.pipelines_of(subject, kernel);
    const Context& context = device_->context();
    if (std::ranges::all_of(pipelines, [&](const PipelineKey& key) { return context.has_compiled(key); }))
      return true;
    if (orders != 0 && session_->compilers.add(candidate_key(subject.shape, kernel), pipelines)) {
      has_ordered_ = true;
      ++orders_;
      --orders;
    }
    return false;
  }

  // Fewer on a slow device, where one need's race would take the others' time.
  [[nodiscard]] size_t most_newcomers(const Contest& contest) const {
    if (!contest.share) return kNewcomers;
    const Subject& subject = contest.subject;
    const ShapeResult& result = contest.result;
    const double seconds = result.kernel.empty()
                               ? slowness_ * Proposer::estimate(subject, result.untuned_kernel)
                               : result.seconds;
    const double each = (Timer::kTurns + Timer::kRematchTurns) * seconds / subject.scale;
    return static_cast<size_t>(
        std::clamp<double>(kLongestRaceShare * options_.seconds / each, 1, kNewcomers));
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
    // The needs come in the order of their turns, and the later ones must not crowd the compilers.
    size_t orders = !contest.share || session_->compilers.has_room() ? kernels.size() : 0;
    bool are_ready = true;
    for (const std::string& kernel : kernels) are_ready = is_ready(subject, kernel, orders) && are_ready;
    if (!are_ready) return {};
    orders = session_->compilers.has_room() ? kOrders : 0;
    const size_t newcomers = most_newcomers(contest);
    const std::vector<Candidate> proposals = proposer_.proposals(subject);
    for (size_t i = 0; i < std::min(proposals.size(), kLookedAt) && kernels.size() <= newcomers; ++i) {
      const std::string& kernel = proposals[i].kernel;
      if (std::ranges::find(kernels, kernel) == kernels.end() && is_ready(subject, kernel, orders))
        kernels.push_back(kernel);
    }
    // Timing the leader alone gains nothing, so a need waits for a rival if it has any.
    const bool may_run_alone = result.kernel.empty() &&
                               (!contest.share || std::ranges::all_of(proposals, [&](const Candidate& other) {
                                 return other.kernel == kernels[0];
                               }));
    return kernels.size() > 1 || may_run_alone ? kernels : std::vector<std::string>();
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
  Times race(const Subject& subject, const std::vector<std::string>& kernels, double leaders_seconds) {
    std::vector<Burst> bursts;
    bursts.reserve(kernels.size());
    for (const std::string& kernel : kernels) {
      const double unseen = subject.space->unseen_seconds(kernel) / subject.scale;
      bursts.emplace_back([burst = session_->runner.burst(kernel), unseen] { return burst() + unseen; });
    }
    const std::vector<double> seconds = session_->timer.challenge(bursts);
    const double scale = leaders_seconds != 0 ? leaders_seconds / seconds[0] : subject.scale;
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
    at_risk(shape, kernels, [&] { times = race(contest.subject, kernels, result.seconds); });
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
  TableFile file_;
  TuningTable earlier_;  // Read before the journal is opened, so that a refusal leaves no file behind.
  TuningTable tuned_;
  std::shared_ptr<Journal> journal_;
  Proposer proposer_;
  std::unique_ptr<Session> session_;  // Null once the device has failed for good.
  std::vector<Contest> contests_;
  std::map<AnyShape, size_t> numbers_;  // Of the contests, by each shape that has led to one.
  TimeShares shares_{kTurnSeconds};
  uint64_t candidates_ = 0;
  uint64_t saved_candidates_ = 0;
  uint64_t orders_ = 0;
  double next_saved_ = 0;
  double slowness_ = 1;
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
