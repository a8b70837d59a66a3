// The state of the BLAS library in one process: its settings, its device, its placement rule and its counts.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "backend/blas/gpu.h"
#include "backend/blas/placement.h"
#include "backend/blas/routine.h"
#include "backend/blas/settings.h"

namespace anygemm::blas {

// Why a call did not get the bits that ANYGEMM_DETERMINISM asks for.
enum class Lapse { no_device, no_portable_form, not_understood, bypassed };

// It is made at the first call and never destroyed. A forked child gets a new one, since the old one's locks
// may be held by threads that the child does not have.
class Session {
 public:
  static Session& current();

  Session(Settings given, const char* no_device_reason);

  void count(Routine& routine, Outcome outcome);
  // Warns once of each kind, unless nothing was asked for.
  void report_lapse(Lapse lapse);
  void print_counts();

  const Settings settings;
  Gpu gpu;
  std::mutex rule_mutex;
  PlacementRule rule;  // Guarded by `rule_mutex`.

 private:
  std::atomic<uint32_t> reported_lapses_ = 0;  // A bit for each.
  // In the order of their first calls, and then null.
  std::array<std::atomic<Routine*>, kMostRoutines> called_{};
};

}  // namespace anygemm::blas
