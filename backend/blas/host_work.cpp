#include "backend/blas/host_work.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <new>

#include "host/core/parallel.h"

namespace anygemm::blas {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20U;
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

void in_parallel(int64_t count, int64_t operations_each, const std::function<void(int64_t, int64_t)>& task) {
  const auto threads = static_cast<int64_t>(host::worthwhile_threads(count, operations_each));
  if (threads == 1) return task(0, count);
  const int64_t share = std::max<int64_t>(count / (kSharesPerThread * threads), 1);
  std::atomic<int64_t> next = 0;
  host::run_on_threads(threads, [&](size_t /*thread*/) {
    for (int64_t first = next.fetch_add(share); first < count; first = next.fetch_add(share))
      task(first, std::min(first + share, count));
  });
}

}  // namespace anygemm::blas
