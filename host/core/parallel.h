// Shares work among short-lived threads. It is all inline, so that clients of the C API can use it too.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <thread>
#include <vector>

#include "host/core/arithmetic.h"

namespace anygemm::host {

// A core needs some hundreds of microseconds for these, which is well above the cost of starting a thread.
inline constexpr uint64_t kLeastOperationsPerThread = uint64_t{1} << 20U;

// `wanted`, but at least 1 and at most the CPU's threads. Counting those is slow, so small jobs skip it.
inline uint64_t usable_threads(uint64_t wanted) {
  return wanted < 2 ? 1 : std::clamp<uint64_t>(std::thread::hardware_concurrency(), 1, wanted);
}

// Starts work(1) to work(count - 1), each on a thread; number 0 is left to the caller. The system may allow
// fewer threads, so they must take their shares from a common supply. `work` must not throw.
template <typename Work>
std::vector<std::thread> start_threads(uint64_t count, const Work& work) {
  std::vector<std::thread> threads;
  try {
    while (threads.size() + 1 < count) threads.emplace_back(work, threads.size() + 1);
  } catch (const std::exception&) {
    // The threads that did start share the work.
  }
  return threads;
}

// The same, but it runs work(0) too, and waits for the others.
template <typename Work>
void run_on_threads(uint64_t count, const Work& work) {
  std::vector<std::thread> threads = start_threads(count, work);
  work(size_t{0});
  for (std::thread& thread : threads) thread.join();
}

// For `count` tasks, each of roughly `operations_each` arithmetic operations.
inline uint64_t worthwhile_threads(uint64_t count, uint64_t operations_each) {
  return usable_threads(
      std::min(count, saturating_multiply(count, operations_each) / kLeastOperationsPerThread));
}

inline bool& is_inside_parallel_for() {
  thread_local bool is_inside = false;
  return is_inside;
}

// Calls task(0) to task(count - 1) in any order, on as many threads as are worthwhile. A nested call stays on
// its thread. Rethrows the first exception.
inline void parallel_for(uint64_t count, uint64_t operations_each,
                         const std::function<void(uint64_t)>& task) {
  const uint64_t threads = is_inside_parallel_for() ? 1 : worthwhile_threads(count, operations_each);
  if (threads == 1) {
    for (uint64_t index = 0; index < count; ++index) task(index);
    return;
  }
  std::atomic<uint64_t> next = 0;
  std::atomic<bool> has_failed = false;
  std::exception_ptr first_exception;
  run_on_threads(threads, [&](size_t /*thread*/) {
    is_inside_parallel_for() = true;
    try {
      for (uint64_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      next = count;
      if (!has_failed.exchange(true)) first_exception = std::current_exception();
    }
    is_inside_parallel_for() = false;
  });
  if (first_exception) std::rethrow_exception(first_exception);
}

}  // namespace anygemm::host
