#include "host/tools/conform/worker.h"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <optional>

#include "host/core/error.h"
#include "host/managed/user_files/tuning_file.h"
#include "host/tools/conform/results_json.h"
#include "host/tools/conform/session.h"
#include "host/tools/conform/speed.h"
#include "host/tools/conform/suite.h"

namespace anygemm::host::conform {
namespace {

using Clock = std::chrono::steady_clock;

class Worker {
 public:
  explicit Worker(const Setup& setup)
      : setup_(setup),
        device_(options()),
        facts_(with_user_tuning(setup.masked.value_or(device_.facts()), {})),
        suite_(all_checks(facts_)) {}

  void run(std::string_view id) {
    const auto check = std::ranges::find(suite_, id, &Check::id);
    if (check == suite_.end())
      throw Error(Failure::driver, "the device or its tuning table has changed since the cases were listed");
    CaseResult result{.id = check->id, .group = check->group};
    const Clock::time_point start = Clock::now();
    bool is_sound = true;
    try {
      result.outcome = passes(*check, result) ? Outcome::passed : Outcome::failed;
    } catch (const Skip& skip) {
      result.outcome = Outcome::skipped;
      result.message = skip.what();
    } catch (const Error& error) {
      result.outcome = error.failure() == Failure::device_lost ? Outcome::lost : Outcome::failed;
      result.message = error.what();
      is_sound = false;
    } catch (const std::exception& error) {
      result.outcome = Outcome::failed;
      result.message = error.what();
      is_sound = false;
    }
    result.seconds += std::chrono::duration<double>(Clock::now() - start).count();
    say(is_sound ? word::kResult : word::kLastResult, to_line(result));
  }

 private:
  DeviceOptions options() {
    const auto log = [this](Severity severity, std::string_view message) {
      const std::scoped_lock lock(log_mutex_);
      if (severity == Severity::error && validation_error_.empty()) validation_error_ = message;
    };
    DeviceOptions options{
        .device = std::to_string(setup_.device),
        .instance = {.validation = setup_.validates ? Validation::required : Validation::off, .log = log},
        .timeout_seconds = 1e9,  // The supervisor watches the time.
        .disk_cache = false,
        .self_test = false,  // It would put another kernel in the place of a faulty one.
        .keep_loops_rolled = setup_.keeps_loops_rolled};
    // A software driver has no watchdog, and compiles within a submission. Slicing for that would only make
    // more pipelines.
    if (!setup_.takes_turns) options.submission_seconds = 600;
    return options;
  }

  bool passes(const Check& check, CaseResult& result) {
    device_.replace_facts(check.facts.value_or(facts_));
    device_.set_memory_limits({.allocation_bytes = facts_.max_allocation_bytes});
    Session session(device_, result);
    const TestGemms gemms = check.gemms ? check.gemms(device_.facts()) : TestGemms();
    session.compile(requests_of(check, gemms, device_.facts()));
    check.run(session, gemms);
    const std::scoped_lock lock(log_mutex_);
    session.require(validation_error_.empty(), "the validation layers report: " + validation_error_);
    validation_error_.clear();
    if (session.failures() > 1) result.message += "\nand " + std::to_string(session.failures() - 1) + " more";
    return session.failures() == 0;
  }

  Setup setup_;
  std::mutex log_mutex_;
  std::string validation_error_;
  Device device_;
  DeviceFacts facts_;
  std::vector<Check> suite_;
};

}  // namespace

void say(std::string_view word, std::string value) {
  std::ranges::replace(value, '\n', ' ');
  // The driver may have left a line open.
  const std::string line = "\n" + std::string(word::kMark) + std::string(word) + " " + value + "\n";
  std::fwrite(line.data(), 1, line.size(), stdout);
  std::fflush(stdout);
}

std::string next_line() {
  std::string line;
  for (int letter = std::getchar(); letter != EOF && letter != '\n'; letter = std::getchar())
    line += static_cast<char>(letter);
  return line;
}

int serve_supervisor() noexcept {
  // Ctrl-C reaches every process of the terminal, and is the supervisor's to act on.
  std::signal(SIGINT, SIG_IGN);
  std::optional<Worker> worker;
  try {
    for (std::string line = next_line(); !line.empty() && line != word::kQuit; line = next_line()) {
      const Message request(line);
      if (request.word == word::kList) {
        say(word::kDevices, to_line(list_devices()));
      } else if (request.word == word::kTime) {
        say(word::kSpeed, to_line(time_case(speed_task_from(request.value))));
      } else if (request.word == word::kOpen) {
        worker.emplace(setup_from(request.value));
        say(word::kOpened);
      } else if (request.word == word::kRun && worker) {
        worker->run(request.value);
      } else {
        throw Error(Failure::invalid_argument, "a worker was asked to " + line);
      }
    }
  } catch (const std::exception& error) {
    say(word::kError, error.what());
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}

}  // namespace anygemm::host::conform
