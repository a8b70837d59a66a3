// Keeps all threads out of the driver while one of them forks.
#pragma once

#include <condition_variable>
#include <mutex>

namespace anygemm::blas {

class ForkGate {
 public:
  // Held by a thread for as long as it may be in the driver.
  class Pass {
   public:
    explicit Pass(ForkGate& gate);
    ~Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

   private:
    ForkGate& gate_;
  };

  // Returns whether the driver is now free of our threads. Whatever it returns, open() must follow.
  [[nodiscard]] bool shut();
  void open();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int passes_ = 0;
  int forks_ = 0;
};

}  // namespace anygemm::blas
