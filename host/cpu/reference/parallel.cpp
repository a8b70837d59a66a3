#include "host/cpu/reference/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "host/core/arithmetic.h"

namespace anygemm::host {
namespace {

// Some hundreds of microseconds: well above the cost of starting a thread.
constexpr uint64_t kLeastStepsPerThread = uint64_t{1} << 20;

bool& is_worker() {
  thread_local bool flag = false;
  return flag;
}

}  // namespace

void parallel_for(uint64_t count, uint64_t steps_each, const std::function<void(uint64_t)>& task) {
  const uint64_t worthwhile = std::min(count, saturating_multiply(count, steps_each) / kLeastStepsPerThread);
  if (worthwhile < 2 || is_worker()) {
    for (uint64_t index = 0; index < count; ++index) task(index);
    return;
  }

  std::atomic<uint64_t> next = 0;
  std::mutex mutex;
  std::exception_ptr first_exception;
  const auto work = [&] {
    is_worker() = true;
    try {
      for (uint64_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      next = count;
      const std::scoped_lock lock(mutex);
      if (!first_exception) first_exception = std::current_exception();
    }
    is_worker() = false;
  };

  const uint64_t thread_count = std::min<uint64_t>(worthwhile, std::thread::hardware_concurrency());
  std::vector<std::thread> threads;
  threads.reserve(thread_count);
  while (threads.size() + 1 < thread_count) {
    try {
      threads.emplace_back(work);
    } catch (const std::system_error&) {
      break;  // The threads that did start share the work.
    }
  }
  work();
  for (std::thread& thread : threads) thread.join();
  if (first_exception) std::rethrow_exception(first_exception);
}

}  // namespace anygemm::host
