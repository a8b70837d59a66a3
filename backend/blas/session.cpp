#include "backend/blas/session.h"

#include <pthread.h>

#include <cerrno>
#include <memory>
#include <string>
#include <utility>

#include "backend/blas/host_work.h"
#include "backend/blas/linker/binding.h"

namespace anygemm::blas {
namespace {

constinit std::atomic<Session*> the_session = nullptr;
// A driver's threads and handles do not survive a fork, and most cannot be set up a second time.
constinit std::atomic<bool> has_inherited_a_driver = false;
constinit std::atomic<bool> is_forked = false;

// The session that this thread has stopped for its fork.
thread_local Session* stopped = nullptr;

void stop_before_fork() {
  stopped = the_session;
  if (stopped != nullptr) stopped->gpu.before_fork();
}

void go_on_in_parent() {
  if (stopped != nullptr) stopped->gpu.after_fork_in_parent();
}

void start_afresh_in_child() {
  is_forked = true;
  Session* inherited = the_session.exchange(nullptr);
  if (inherited == nullptr) return;
  if (inherited->gpu.has_loaded_a_driver()) has_inherited_a_driver = true;
  // The child reads the settings again, and they may have changed.
  for (Routine* routine : all_routines()) {
    for (Thunk& thunk : routine->pool.thunks) thunk.close_shortcut();
    for (std::atomic<uint64_t>& calls : routine->counts) calls = 0;
  }
}

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(stop_before_fork, go_on_in_parent, start_afresh_in_child);
}

[[gnu::destructor]] void report_at_exit() {
  const DefaultArithmetic arithmetic;
  if (has_bypassed_a_caller()) Session::current().report_lapse(Lapse::bypassed);
  if (Session* session = the_session) {
    session->print_counts();
  } else if (!is_forked) {
    read_settings().log(
        Verbosity::info,
        std::string(program_invocation_short_name) +
            " made no BLAS call that reached this library. It cannot see the calls to a BLAS that is "
            "linked statically or has symbol names that it does not know");
  }
}

}  // namespace

// It takes no lock, which a fork could leave held. Of threads that race to make it, one wins.
Session& Session::current() {
  Session* existing = the_session;
  if (existing != nullptr) return *existing;
  const DefaultArithmetic arithmetic;
  const char* reason =
      has_inherited_a_driver ? "this process was forked from one that had loaded a driver" : nullptr;
  auto made = std::make_unique<Session>(read_settings(), reason);
  if (!the_session.compare_exchange_strong(existing, made.get())) return *existing;
  for (const std::string& complaint : made->settings.complaints)
    made->settings.log(Verbosity::warning, complaint);
  return *made.release();
}

Session::Session(Settings given, const char* no_device_reason)
    : settings(std::move(given)), gpu(settings, no_device_reason) {}

void Session::count(Routine& routine, Outcome outcome) {
  if (settings.verbosity != Verbosity::info) return;
  if (routine.counts.at(static_cast<size_t>(outcome))++ != 0) return;
  for (std::atomic<Routine*>& place : called_) {
    Routine* listed = nullptr;
    if (place.compare_exchange_strong(listed, &routine) || listed == &routine) return;
  }
}

void Session::report_lapse(Lapse lapse) {
  const uint32_t bit = 1U << static_cast<uint32_t>(lapse);
  if (settings.determinism == ANYGEMM_DETERMINISM_RUN || (reported_lapses_.fetch_or(bit) & bit) != 0) return;
  std::string message = settings.determinism == ANYGEMM_DETERMINISM_BATCH ? "ANYGEMM_DETERMINISM=batch"
                                                                          : "ANYGEMM_DETERMINISM=portable";
  message += " does not hold for ";
  switch (lapse) {
    case Lapse::no_device:
      message += "the calls that the CPU has to take (device: " + gpu.description() + ")";
      break;
    case Lapse::no_portable_form:
      message += "the d and z routines, as f64 has no portable form";
      break;
    case Lapse::not_understood:
      message +=
          "a call that was left to the next BLAS: it has an argument that the reference BLAS refuses or that "
          "needs more than 32 bits, or the width of its integers is not known";
      break;
    case Lapse::bypassed:
      message += "the callers of some BLAS libraries, as too many were loaded at once";
      break;
  }
  settings.log(Verbosity::warning, message);
}

void Session::print_counts() {
  if (settings.verbosity != Verbosity::info) return;
  constexpr std::array<const char*, kOutcomeCount> kPlaces{"device", "next BLAS", "own CPU code",
                                                           "no product", "refused"};
  settings.log(Verbosity::info, "device: " + gpu.description());
  for (Routine* routine : called_) {
    if (routine == nullptr) break;
    std::string line = routine->name;
    for (size_t outcome = 0; outcome < kOutcomeCount; ++outcome)
      line += (outcome == 0 ? ": " : ", ") + std::to_string(routine->counts.at(outcome)) + " " +
              kPlaces.at(outcome);
    settings.log(Verbosity::info, line);
  }
  for (const std::string& library : next_libraries()) settings.log(Verbosity::info, "next BLAS: " + library);
}

}  // namespace anygemm::blas
