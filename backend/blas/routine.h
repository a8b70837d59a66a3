#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <limits>

#include "backend/blas/call.h"
#include "backend/blas/process.h"

namespace anygemm::blas {

enum class Outcome { device, next_blas, own_cpu, no_product, refused };
inline constexpr size_t kOutcomeCount = 5;

// One exported symbol. It needs no constructor to run, as another library's may call it first.
struct Routine {
  constexpr explicit Routine(const char* name) : next{name} {}

  // A call with fewer operations goes to `next` unexamined. It is raised only once `next` has been found.
  std::atomic<double> shortcut_below = -std::numeric_limits<double>::infinity();
  ForeignFunction next;
  std::array<std::atomic<uint64_t>, kOutcomeCount> counts{};
};

// Repeats the caller's call on another library's function of the same name.
struct Forwarder {
  void (*call)(const void* arguments, void* function);
  const void* arguments;

  void operator()(void* function) const { call(arguments, function); }
};

// Carries out a call that did not take the shortcut. `flops` is the count that the shortcut is judged by.
void serve(Routine& routine, double flops, const Call& call, const Forwarder& forward);

}  // namespace anygemm::blas
