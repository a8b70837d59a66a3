#include "backend/blas/host_work.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <new>
#include <thread>
#include <vector>

namespace anygemm::blas {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20U;
// Some hundreds of microseconds: well above the cost of starting a thread.
constexpr double kLeastStepsPerThread = 0x1p20;
constexpr int64_t kSharesPerThread = 4;

}  // namespace

void* Scratch::reserve(size_t bytes) {
  if (bytes <= bytes_) return memory_.get();
  memory_.reset();
  bytes_ = 0;
  if (bytes < 2 * kHugePageBytes) {
    memory_.reset(std::malloc(bytes));
  } else {
    // Faulting in small pages would take longer than the transfer that fills them.
    bytes = (bytes / kHugePageBytes + 1) * kHugePageBytes;
    memory_.reset(std::aligned_alloc(kHugePageBytes, bytes));
#ifdef MADV_HUGEPAGE
    if (memory_) madvise(memory_.get(), bytes, MADV_HUGEPAGE);
#endif
  }
  if (!memory_) throw std::bad_alloc();
  bytes_ = bytes;
  return memory_.get();
}

void in_parallel(int64_t count, int64_t steps_each, const std::function<void(int64_t, int64_t)>& task) {
  const auto whole = static_cast<double>(count);
  const double worthwhile = std::min(whole, whole * static_cast<double>(steps_each) / kLeastStepsPerThread);
  if (worthwhile < 2) {
    task(0, count);
    return;
  }
  const auto thread_count =
      static_cast<size_t>(std::min<double>(worthwhile, std::max(std::thread::hardware_concurrency(), 1U)));
  const int64_t share = std::max<int64_t>(count / (kSharesPerThread * static_cast<int64_t>(thread_count)), 1);
  std::atomic<int64_t> next = 0;
  const auto work = [&] {
    for (int64_t first = next.fetch_add(share); first < count; first = next.fetch_add(share))
      task(first, std::min(first + share, count));
  };
  std::vector<std::thread> threads;
  try {
    while (threads.size() + 1 < thread_count) threads.emplace_back(work);
  } catch (const std::exception&) {
    // The threads that did start share the work.
  }
  work();
  for (std::thread& thread : threads) thread.join();
}

}  // namespace anygemm::blas
