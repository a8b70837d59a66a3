#include "backend/blas/session.h"

#include <pthread.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "backend/blas/host_work.h"

namespace anygemm::blas {
namespace {

constinit std::atomic<Session*> the_session = nullptr;
// A driver's threads and handles do not survive a fork, and most cannot be set up a second time.
constinit std::atomic<bool> has_inherited_a_driver = false;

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
  Session* inherited = the_session.exchange(nullptr);
  if (inherited == nullptr) return;
  if (inherited->gpu.has_loaded_a_driver()) has_inherited_a_driver = true;
  inherited->forget_counts();
}

[[gnu::constructor]] void watch_for_forks() {
  pthread_atfork(stop_before_fork, go_on_in_parent, start_afresh_in_child);
}

[[gnu::destructor]] void report_at_exit() {
  if (Session* session = the_session) session->print_counts();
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

void Session::print_counts() {
  if (settings.verbosity != Verbosity::info) return;
  constexpr std::array<const char*, kOutcomeCount> kPlaces{"device", "next BLAS", "own CPU code",
                                                           "no product", "refused"};
  settings.log(Verbosity::info, "device: " + gpu.description());
  std::vector<std::string> libraries;
  for (Routine* routine : called_) {
    if (routine == nullptr) break;
    std::string line = routine->next.name;
    for (size_t outcome = 0; outcome < kOutcomeCount; ++outcome)
      line += (outcome == 0 ? ": " : ", ") + std::to_string(routine->counts.at(outcome)) + " " +
              kPlaces.at(outcome);
    settings.log(Verbosity::info, line);
    const std::string library = library_of(routine->next.address);
    if (!library.empty() && std::ranges::count(libraries, library) == 0) libraries.push_back(library);
  }
  for (const std::string& library : libraries) settings.log(Verbosity::info, "next BLAS: " + library);
}

void Session::forget_counts() {
  for (Routine* routine : called_) {
    if (routine == nullptr) break;
    for (std::atomic<uint64_t>& calls : routine->counts) calls = 0;
  }
}

}  // namespace anygemm::blas
