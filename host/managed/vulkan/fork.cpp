// An exit handler cannot be unregistered, and calling _exit ahead of the driver's would also skip those that
// the program registered earlier. So two handlers of ours bracket the driver's. In a forked child, the first
// of them to run has a thread run those in between, and abandons any that blocks. Only where they would harm
// the parent does it call _exit.
#include "host/managed/vulkan/fork.h"

#include <atomic>
#include <cstdlib>

#ifndef _WIN32
#include <pthread.h>
#endif

#ifdef __GLIBC__
#include <cxxabi.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <string>
#include <thread>

// Of the Itanium C++ ABI: it stands for this library, whose exit handlers dlclose runs and removes.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] void* __dso_handle;
#endif

namespace anygemm::host {
namespace {

constinit std::atomic<uint32_t> generation = 0;
[[maybe_unused]] constinit std::atomic<uint64_t> brackets = 0;
[[maybe_unused]] constinit std::atomic<uint64_t> inherited_brackets = 0;  // This many of the oldest.
constinit std::atomic<uint32_t> abrupt_devices = 0;
[[maybe_unused]] constinit std::atomic<bool> exits_abruptly = false;

void watch_for_forks() {
#ifndef _WIN32
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] {
    ++generation;
    inherited_brackets = brackets.load();
    if (abrupt_devices != 0) exits_abruptly = true;
  });
#endif
}

#ifdef __GLIBC__

constexpr std::chrono::milliseconds kPollInterval{2};
// A handler that stays blocked for so many polls in a row is taken to wait for a thread of the parent.
constexpr int kBlockedPolls = 25;

constinit std::atomic<pid_t> runner = 0;  // The thread that runs the driver's handlers.
// The brackets that the runner is inside. Those of threads that loaded drivers at the same time interleave.
constinit std::atomic<uint32_t> nesting = 0;

// A thread that only waits for a core or for the disk is in another state.
bool is_blocked(pid_t thread) {
  std::ifstream status("/proc/self/task/" + std::to_string(thread) + "/status");
  std::string word;
  while (status >> word && word != "State:") {
  }
  return !(status >> word) || word == "S";
}

void after_drivers_handlers() {
  if (runner != gettid() || --nesting != 0) return;
  // The program's own handlers come next, and are for the thread that called exit.
  while (true) pause();
}

// glibc gives a handler the status of the exit as a second argument.
void before_drivers_handlers(void* /*unused*/, int status) noexcept try {
  const bool is_inherited = --brackets < inherited_brackets;
  if (runner == gettid()) {
    ++nesting;
    return;
  }
  if (!is_inherited) return;
  if (exits_abruptly) {
    std::fflush(nullptr);
    _exit(status);
  }
  for (nesting = 1; nesting != 0;) {
    runner = 0;
    std::thread([] {
      runner = gettid();
      // With null it runs all exit handlers, newest first, and removes each before it runs.
      abi::__cxa_finalize(nullptr);
      nesting = 0;
    }).detach();
    for (int blocked = 0; nesting != 0 && blocked < kBlockedPolls;) {
      std::this_thread::sleep_for(kPollInterval);
      blocked = runner != 0 && is_blocked(runner) ? blocked + 1 : 0;
    }
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): with no thread to spare, exit runs them.
}

// dlclose runs this and then our handlers, at a time when the program's must not run.
[[gnu::destructor]] void forget_brackets() { inherited_brackets = 0; }

void open_bracket() { std::atexit(after_drivers_handlers); }

void close_bracket() {
  const auto untyped = reinterpret_cast<void (*)()>(before_drivers_handlers);
  if (abi::__cxa_atexit(reinterpret_cast<void (*)(void*)>(untyped), nullptr,
                        static_cast<void*>(&__dso_handle)) == 0)
    ++brackets;
}

#else

void open_bracket() {}
void close_bracket() {}

#endif

}  // namespace

ProcessStamp::ProcessStamp() : generation_(generation) { watch_for_forks(); }

bool ProcessStamp::is_inherited() const { return generation_ != generation; }

DriverLoading::DriverLoading() {
  watch_for_forks();
  open_bracket();
}

DriverLoading::~DriverLoading() { close_bracket(); }

AbruptChildExit::AbruptChildExit() { ++abrupt_devices; }

AbruptChildExit::~AbruptChildExit() { --abrupt_devices; }

}  // namespace anygemm::host
