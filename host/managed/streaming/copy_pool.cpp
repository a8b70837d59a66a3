#include "host/managed/streaming/copy_pool.h"

#include <algorithm>

#include "host/core/parallel.h"

namespace anygemm::host {
namespace {

// A core needs some hundreds of microseconds for this, which is well above the cost of starting a thread.
constexpr uint64_t kLeastBytesPerThread = uint64_t{4} << 20U;
constexpr uint64_t kShareBytes = uint64_t{512} << 10U;
// Far fewer threads saturate a bus, unless they meet page faults, as in an output that was just allocated.
constexpr uint64_t kMostThreads = 16;

}  // namespace

uint64_t CopyPool::threads_for(uint64_t total_bytes) {
  return std::min(total_bytes / kLeastBytesPerThread, kMostThreads);
}

CopyPool::CopyPool(uint64_t threads) {
  threads_ = start_threads(usable_threads(threads), [this](size_t /*thread*/) {
    std::unique_lock lock(mutex_);
    while (!is_stopping_) {
      has_work_.wait(lock, [this] { return is_stopping_ || taken_ < bytes_; });
      take_shares(lock);
    }
  });
}

CopyPool::~CopyPool() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void CopyPool::run(uint64_t bytes, const Copy& copy) {
  if (threads_.empty() || bytes <= kShareBytes) {
    copy(0, bytes);
    return;
  }
  std::unique_lock lock(mutex_);
  copy_ = &copy;
  bytes_ = bytes;
  taken_ = done_ = 0;
  has_work_.notify_all();
  take_shares(lock);
  is_done_.wait(lock, [this] { return done_ == bytes_; });
}

void CopyPool::take_shares(std::unique_lock<std::mutex>& lock) {
  while (taken_ < bytes_) {
    const uint64_t first = taken_;
    const uint64_t size = std::min(bytes_ - first, kShareBytes);
    const Copy& copy = *copy_;
    taken_ += size;
    lock.unlock();
    copy(first, size);
    lock.lock();
    done_ += size;
    if (done_ == bytes_) is_done_.notify_one();
  }
}

}  // namespace anygemm::host
