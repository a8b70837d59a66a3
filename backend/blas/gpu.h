// The process's one device, reached through the C API. It is not closed at exit: the driver may be unloaded
// before us, and other threads may still be multiplying. Safe from many threads.
#pragma once

#include <anygemm.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "backend/blas/call.h"
#include "backend/blas/fork_gate.h"
#include "backend/blas/real_gemm.h"
#include "backend/blas/settings.h"

namespace anygemm::blas {

class Gpu {
 public:
  // If `ruled_out` gives a reason, the device is never used.
  Gpu(const Settings& settings, const char* ruled_out);

  // These two never wait.
  [[nodiscard]] bool has_loaded_a_driver() const { return has_loaded_a_driver_; }
  [[nodiscard]] bool may_take(Type type) const;  // True while it has not been opened.

  // Opens it at the first call. Returns its rough f32 operations a second, or 0 if it cannot be used.
  double open();

  // False if the device did not do it.
  bool multiply(const RealGemm& gemm, uint32_t determinism);
  // Returns its floating-point exceptions, or nothing if the device did not do it. C is then as it was.
  std::optional<int> update(const Call& call, uint32_t determinism);

  // Its name, or why there is none.
  [[nodiscard]] std::string description();

  // The device is closed for a fork, and the parent opens it again at its next call.
  void before_fork();
  void after_fork_in_parent();

 private:
  void open_first_named(anygemm_error& error);
  bool is_ready();
  bool try_to_open(const char* name, anygemm_error& error);
  void rule_out(const std::string& reason, Verbosity level);
  void note_failure(anygemm_status status, const char* message);

  const Settings& settings_;
  std::atomic<bool> has_loaded_a_driver_;
  std::atomic<bool> is_ruled_out_;
  std::atomic<bool> lacks_f64_ = false;
  std::atomic<bool> has_warned_ = false;

  ForkGate gate_;
  std::mutex opening_;
  anygemm_device* device_ = nullptr;
  double rate_ = 0;

  std::mutex describing_;  // Apart, so that an exit does not wait for a driver.
  std::string description_;
};

}  // namespace anygemm::blas
