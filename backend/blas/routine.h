// The state of each exported routine, and the path that takes one call from its entry point to the CPU or the
// GPU.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>
#include <span>

#include "backend/blas/naming.h"
#include "backend/blas/next_blas.h"
#include "backend/blas/request.h"

namespace anygemm::blas {

enum class Outcome { device, next_blas, own_cpu, no_multiplication, refused };
inline constexpr size_t kOutcomeCount = 5;
inline constexpr size_t kOwnThunkCount = 15;
inline constexpr size_t kThunkCount = kNamingCount + kOwnThunkCount;
inline constexpr size_t kMostRoutines = 256;

struct Routine;

// One of a routine's entry points, with the BLAS that its callers share: see binding.h.
struct Thunk {
  static constexpr double kClosed = -std::numeric_limits<double>::infinity();

  void close_shortcut() { shortcut_below = kClosed; }

  // A call with fewer operations goes to `function` unexamined. It is raised only once that has been found.
  std::atomic<double> shortcut_below = kClosed;
  std::atomic<void*> function = nullptr;
  std::atomic<NextBlas*> next = nullptr;
  std::atomic<Routine*> routine = nullptr;  // It is set before any reference is pointed here.
  std::atomic<bool> is_lazy =
      false;  // It takes only first calls, for which a global BLAS would precede `next`.
};

// The symbols that differ only in their naming draw on the same thunks, whose code is most of ours to
// compile.
struct ThunkPool {
  void* (*address_at)(size_t index);  // The address of a thunk's code.
  std::array<Thunk, kThunkCount> thunks{};
};

// The module that last called a routine through dlsym's pointer, which cannot be redirected to a thunk.
struct UsualCaller {
  void remember(uintptr_t first, uintptr_t count, Thunk& its_thunk) {
    thunk = &its_thunk;
    begin = first;
    bytes = count;
  }
  [[nodiscard]] bool contains(const void* address) const {
    return reinterpret_cast<uintptr_t>(address) - begin < bytes;
  }

  std::atomic<uintptr_t> begin = 0;
  std::atomic<uintptr_t> bytes = 0;
  std::atomic<Thunk*> thunk = nullptr;
};

// One exported symbol. It needs no constructor to run, as another library's may call it first.
struct Routine {
  // For the callers that have no BLAS of their own.
  Thunk& shared_thunk() { return pool.thunks.at(naming.index); }
  // Some may be taken by the same routine under other names.
  std::span<Thunk> own_thunks() { return std::span(pool.thunks).last(kOwnThunkCount); }
  [[nodiscard]] void* address_of(const Thunk& thunk) const {
    return pool.address_at(&thunk - pool.thunks.data());
  }

  const char* name;
  const Naming& naming;
  ThunkPool& pool;
  UsualCaller usual_caller{};
  std::atomic<uint64_t> loads_at_last_search = 0;  // For the shared thunk's BLAS.
  std::array<std::atomic<uint64_t>, kOutcomeCount> counts{};
};

std::span<Routine* const> all_routines();

// Carries out a call that did not take the shortcut. `thunk` is null for a call by the exported symbol.
void serve(Routine& routine, Thunk* thunk, const void* return_address, const RawCall& raw);

}  // namespace anygemm::blas
