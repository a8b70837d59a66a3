// A thread pool for the copies to and from staging memory, since one core copies more slowly than the bus.
// Starting threads for each copy would take as long as the copy. A pool lasts for one GEMM, or for a device
// whose caller allows threads to stay in its process.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace anygemm::host {

class CopyPool {
 public:
  // It must not throw.
  using Copy = std::function<void(uint64_t first, uint64_t bytes)>;

  // How many threads are worth starting to copy so much in all.
  static uint64_t threads_for(uint64_t total_bytes);

  // The count includes the caller's thread, and is lowered to the CPU's.
  explicit CopyPool(uint64_t threads);
  ~CopyPool();
  CopyPool(const CopyPool&) = delete;
  CopyPool& operator=(const CopyPool&) = delete;

  // Covers `bytes` with calls of `copy`, and returns when all are done. Calls must not be concurrent.
  void run(uint64_t bytes, const Copy& copy);

 private:
  void take_shares(std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable is_done_;
  const Copy* copy_ = nullptr;
  uint64_t bytes_ = 0;
  uint64_t taken_ = 0;
  uint64_t done_ = 0;
  bool is_stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace anygemm::host
