#include "host/tools/conform/supervisor.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <set>
#include <system_error>
#include <utility>

#include "host/core/error.h"
#include "host/tools/conform/process.h"
#include "host/tools/conform/results_json.h"
#include "host/tools/conform/worker.h"

namespace anygemm::host::conform {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kTick{100};
constexpr std::chrono::seconds kTimeToQuit{10};
// A device that is being reset may not open at once.
constexpr int kOpeningAttempts = 3;
constexpr size_t kDriverLines = 10;
constexpr size_t kDriverLineLength = 300;
// Far longer than any message.
constexpr size_t kMostLineBytes = size_t{1} << 24U;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::string silence_text(const Oversight& oversight) {
  return "made no progress for " + std::to_string(std::llround(std::ceil(oversight.timeout_seconds))) + " s";
}

// The supervisor's end of the connection to one worker.
class Link {
 public:
  void send(std::string_view word, std::string_view value = {}) {
    process_.write(std::string(word) + (value.empty() ? "" : " ") + std::string(value) + "\n");
  }

  // The messages that have come, without their mark. Never waits.
  std::vector<std::string> receive() {
    // Asked first, so that a worker's last words are read.
    const std::optional<std::string> ending = process_.ending();
    const std::string text = process_.read();
    std::vector<std::string> messages;
    for (const char letter : text) {
      if (letter != '\n') {
        if (letter != '\r' && unfinished_line_.size() < kMostLineBytes) unfinished_line_ += letter;
        continue;
      }
      const std::string line = std::exchange(unfinished_line_, {});
      if (line.starts_with(word::kMark)) {
        messages.push_back(line.substr(word::kMark.size()));
      } else {
        keep_driver_line(line);
      }
    }
    if (text.empty()) ending_ = ending;
    return messages;
  }

  // Set once receive() has returned all that a dead worker said.
  [[nodiscard]] const std::optional<std::string>& ending() const { return ending_; }

  // The last lines that the driver printed, to go at the end of a message; or nothing. They are then
  // forgotten.
  std::string take_driver_output() {
    if (ending_) keep_driver_line(std::exchange(unfinished_line_, {}));
    std::string text = driver_lines_.empty() ? "" : "\nThe driver printed:";
    for (const std::string& line : std::exchange(driver_lines_, {})) text += "\n  " + line;
    return text;
  }

  // Lets it close its device, which is when some drivers write their caches.
  void wait_for_end(Clock::time_point deadline) {
    while (!ending_ && Clock::now() < deadline) {
      WorkerProcess::wait_for_any(std::array{&process_}, std::chrono::milliseconds(50));
      receive();
    }
  }

  [[nodiscard]] WorkerProcess& process() { return process_; }

 private:
  void keep_driver_line(std::string_view line) {
    if (line.empty()) return;
    // Between words, since anonymise() would not know a part of a name.
    if (line.size() > kDriverLineLength) line = line.substr(0, line.rfind(' ', kDriverLineLength) + 1);
    std::string& kept = driver_lines_.emplace_back(line);
    for (char& letter : kept) {
      if (letter < ' ' || letter > '~') letter = ' ';
    }
    if (driver_lines_.size() > kDriverLines) driver_lines_.pop_front();
  }

  WorkerProcess process_;
  std::string unfinished_line_;
  std::deque<std::string> driver_lines_;
  std::optional<std::string> ending_;
};

// A place for a worker. One that dies leaves it to a new one.
struct Seat {
  std::unique_ptr<Link> link;
  bool has_opened = false;
  std::optional<size_t> job;
  std::set<std::string> pipelines;  // The pipelines_name of each check that it has been given.
  Clock::time_point job_began;
  Clock::time_point last_heard;
  bool waits_for_turn = false;
  bool has_turn = false;
};

class Supervisor {
 public:
  Supervisor(std::span<const Check* const> checks, const Oversight& oversight, DeviceReport& report)
      : checks_(checks), oversight_(oversight), report_(report), seats_(report.workers) {}

  // Runs those cases of the report, from `first` to before `end`, that have no outcome yet.
  void run(size_t first, size_t end) {
    for (size_t job = first; job < end; ++job) {
      if (report_.cases[job].outcome == Outcome::not_run) jobs_.push_back(job);
    }
    const auto is_busy = [](const Seat& seat) { return seat.job.has_value(); };
    while (report_.fault.empty() && (!jobs_.empty() || std::ranges::any_of(seats_, is_busy))) {
      std::vector<WorkerProcess*> processes;
      for (Seat& seat : seats_) {
        give_work(seat);
        if (seat.link) processes.push_back(&seat.link->process());
      }
      WorkerProcess::wait_for_any(processes, kTick);
      if (oversight_.should_stop()) report_.fault = kInterrupted;
      for (Seat& seat : seats_) {
        if (seat.link && report_.fault.empty()) attend(seat);
      }
      pass_turn();
      oversight_.show_progress(report_, nullptr);
    }
  }

  void dismiss() {
    for (Seat& seat : seats_) {
      if (seat.job || !seat.has_opened) seat = {};
      if (seat.link) seat.link->send(word::kQuit);
    }
    const Clock::time_point deadline = Clock::now() + kTimeToQuit;
    for (Seat& seat : seats_) {
      if (seat.link) seat.link->wait_for_end(deadline);
    }
  }

 private:
  void give_work(Seat& seat) {
    if (seat.job || jobs_.empty() || (!seat.link && !start_worker(seat))) return;
    const auto is_anothers = [&](size_t job) {
      const std::string& name = checks_[job]->pipelines_name;
      const auto has_them = [&](const Seat& other) { return other.pipelines.contains(name); };
      return !name.empty() && !has_them(seat) && std::ranges::any_of(seats_, has_them);
    };
    // Compiling them again is better only than idling.
    auto next = std::ranges::find_if_not(jobs_, is_anothers);
    if (next == jobs_.end()) next = jobs_.begin();
    const size_t job = *next;
    jobs_.erase(next);
    seat.pipelines.insert(checks_[job]->pipelines_name);
    seat.job = job;
    seat.job_began = seat.last_heard = Clock::now();
    seat.link->take_driver_output();
    seat.link->send(word::kRun, report_.cases[job].id);
  }

  bool start_worker(Seat& seat) {
    // There may be no room for one more beside those that did open the device.
    if (failed_openings_ != 0 &&
        std::ranges::any_of(seats_, [](const Seat& other) { return other.link != nullptr; }))
      return false;
    seat.link = std::make_unique<Link>();
    seat.link->send(word::kOpen, to_line(report_.setup));
    return true;
  }

  void attend(Seat& seat) {
    for (const std::string& line : seat.link->receive()) {
      if (!seat.link) return;
      seat.last_heard = Clock::now();
      try {
        hear(seat, Message(line));
      } catch (const Error& error) {
        give_up(seat, Outcome::crashed, std::string("the worker's answer was garbled: ") + error.what());
      }
    }
    if (!seat.link) return;
    if (const std::optional<std::string> ending = seat.link->ending()) {
      give_up(seat, Outcome::crashed, "the worker process " + *ending);
    } else if (seat.job && !seat.waits_for_turn &&
               seconds_since(seat.last_heard) > oversight_.timeout_seconds) {
      give_up(seat, Outcome::hung, "the worker process " + silence_text(oversight_) + ", and was ended");
    }
  }

  void hear(Seat& seat, const Message& message) {
    if (message.word == word::kOpened) {
      seat.has_opened = true;
      failed_openings_ = 0;
    } else if (message.word == word::kWantsTurn) {
      seat.waits_for_turn = true;
    } else if (message.word == word::kEndsTurn) {
      seat.has_turn = false;
    } else if (message.word == word::kError) {
      give_up(seat, Outcome::failed, std::string(message.value));
    } else if (message.word == word::kResult) {
      record(seat, result_from(message.value));
    } else if (message.word == word::kLastResult) {
      retire(seat, result_from(message.value));
    }
  }

  void give_up(Seat& seat, Outcome outcome, const std::string& message) {
    retire(seat, {.outcome = outcome, .message = message, .seconds = seconds_since(seat.job_began)});
  }

  // Ends a worker whose case, or whose opening of the device, went wrong.
  void retire(Seat& seat, const CaseResult& result) {
    if (!seat.has_opened) {
      if (++failed_openings_ >= kOpeningAttempts && std::ranges::none_of(seats_, &Seat::has_opened))
        report_.fault = "the device cannot be opened: " + result.message + seat.link->take_driver_output();
      start_again(seat);
      return;
    }
    // A reset that one worker causes may take the device from all. Only that one had work on it.
    const bool may_have_reset =
        report_.setup.takes_turns && seat.has_turn && result.outcome != Outcome::failed;
    const bool may_be_bystander =
        report_.setup.takes_turns && !seat.has_turn && result.outcome == Outcome::lost;
    if (seat.job && !(may_be_bystander && repeated_.insert(*seat.job).second)) record(seat, result);
    start_again(seat);
    if (may_have_reset) std::ranges::for_each(seats_, [this](Seat& other) { start_again(other); });
  }

  void start_again(Seat& seat) {
    if (seat.job) jobs_.push_front(*seat.job);
    seat = {};
  }

  void record(Seat& seat, CaseResult result) {
    CaseResult& entry = report_.cases.at(seat.job.value());
    result.id = entry.id;
    result.group = entry.group;
    if (is_failure(result.outcome)) result.message += seat.link->take_driver_output();
    entry = std::move(result);
    seat.job.reset();
    seat.has_turn = false;
    oversight_.show_progress(report_, &entry);
  }

  // To the case that is first in the run's order.
  void pass_turn() {
    while (!report_.setup.takes_turns || std::ranges::none_of(seats_, &Seat::has_turn)) {
      Seat* next = nullptr;
      for (Seat& seat : seats_) {
        if (seat.waits_for_turn && (next == nullptr || seat.job < next->job)) next = &seat;
      }
      if (next == nullptr) return;
      next->waits_for_turn = false;
      next->has_turn = true;
      next->last_heard = Clock::now();
      next->link->send(word::kGo);
    }
  }

  std::span<const Check* const> checks_;  // In the order of the report's cases.
  const Oversight& oversight_;
  DeviceReport& report_;
  std::vector<Seat> seats_;
  std::deque<size_t> jobs_;    // Places in the report's cases.
  std::set<size_t> repeated_;  // Those that have had their second chance.
  int failed_openings_ = 0;    // In a row.
};

}  // namespace

std::vector<DeviceListing> list_devices_apart(const Oversight& oversight) {
  Link link;
  link.send(word::kList);
  const Clock::time_point start = Clock::now();
  while (!link.ending() && seconds_since(start) <= oversight.timeout_seconds) {
    WorkerProcess::wait_for_any(std::array{&link.process()}, kTick);
    for (const std::string& line : link.receive()) {
      const Message answer(line);
      if (answer.word == word::kDevices) return devices_from(answer.value);
      if (answer.word == word::kError) throw Error(Failure::no_device, std::string(answer.value));
    }
  }
  throw Error(Failure::driver, "the process that lists the Vulkan devices " +
                                   link.ending().value_or(silence_text(oversight)) +
                                   link.take_driver_output());
}

SpeedResult time_apart(const SpeedTask& task, const Oversight& oversight) try {
  Link link;
  const auto gone_wrong = [&](Outcome outcome, const std::string& message) {
    return SpeedResult{.outcome = outcome, .message = message + link.take_driver_output()};
  };
  link.send(word::kTime, to_line(task));
  for (Clock::time_point last_heard = Clock::now(); !link.ending();) {
    WorkerProcess::wait_for_any(std::array{&link.process()}, kTick);
    for (const std::string& line : link.receive()) {
      last_heard = Clock::now();
      const Message answer(line);
      if (answer.word == word::kError) return gone_wrong(Outcome::failed, std::string(answer.value));
      if (answer.word != word::kSpeed) continue;
      SpeedResult result = speed_from(answer.value);
      if (is_failure(result.outcome)) result.message += link.take_driver_output();
      link.send(word::kQuit);
      link.wait_for_end(Clock::now() + kTimeToQuit);
      return result;
    }
    if (oversight.should_stop()) return {.outcome = Outcome::not_run, .message = kInterrupted};
    if (seconds_since(last_heard) > oversight.timeout_seconds)
      return gone_wrong(Outcome::hung, "the worker process " + silence_text(oversight) + ", and was ended");
  }
  return gone_wrong(Outcome::crashed, "the worker process " + link.ending().value_or(""));
} catch (const std::exception& error) {
  return {.outcome = Outcome::failed, .message = error.what()};
}

void run_checks(std::span<const Check* const> checks, const Oversight& oversight, DeviceReport& report) {
  const Clock::time_point start = Clock::now();
  for (const Check* check : checks) {
    report.cases.push_back({.id = check->id,
                            .group = check->group,
                            .outcome = check->skip.empty() ? Outcome::not_run : Outcome::skipped,
                            .message = check->skip});
  }
  Supervisor supervisor(checks, oversight, report);
  try {
    supervisor.run(0, 1);
    if (const CaseResult& first = report.cases.at(0);
        first.outcome == Outcome::failed || first.outcome == Outcome::lost)
      report.fault = "this driver computes nothing: the simplest shader gave no result";
    supervisor.run(1, report.cases.size());
  } catch (const std::system_error& error) {
    report.fault = error.what();
  }
  supervisor.dismiss();
  report.seconds = seconds_since(start);
}

}  // namespace anygemm::host::conform
