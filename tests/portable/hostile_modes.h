// The floating-point modes that a host program might have set.
#pragma once

#include <cfenv>
#include <cstdint>

#include "host/cpu/portable/processor.h"

#if ANYGEMM_X86
#include <xmmintrin.h>
#endif

namespace anygemm::test {

// Threads that start meanwhile inherit them.
class HostileModes {
 public:
  explicit HostileModes(int rounding) {
    std::fegetenv(&saved_);
    std::feclearexcept(FE_ALL_EXCEPT);
    std::fesetround(rounding);
#if ANYGEMM_X86
    constexpr unsigned kFlushResultsAndOperands = 0x8040;
    constexpr unsigned kInvalidAndOverflowMasks = 0x0480;
    _mm_setcsr((_mm_getcsr() | kFlushResultsAndOperands) & ~kInvalidAndOverflowMasks);
#elif ANYGEMM_NEON
    constexpr uint64_t kFlushF16 = 1U << 19U;
    constexpr uint64_t kFlushDefaultNanAndAlternativeF16 = 7U << 24U;
    __asm__ volatile("msr fpcr, %0" : : "r"(state() >> 32U | kFlushF16 | kFlushDefaultNanAndAlternativeF16));
#endif
  }
  ~HostileModes() {
    std::fesetenv(&saved_);
#if ANYGEMM_X86
    // MinGW's fesetenv does not restore all of this register.
    _mm_setcsr(static_cast<unsigned>(saved_state_));
#endif
  }

  // The modes and the exception flags.
  static uint64_t state() {
#if ANYGEMM_X86
    return _mm_getcsr();
#elif ANYGEMM_NEON
    uint64_t control = 0;
    uint64_t status = 0;
    __asm__ volatile("mrs %0, fpcr\n mrs %1, fpsr" : "=r"(control), "=r"(status));
    return control << 32U | status;
#else
    return static_cast<uint64_t>(std::fegetround());
#endif
  }

 private:
  std::fenv_t saved_{};
  [[maybe_unused]] uint64_t saved_state_ = state();
};

}  // namespace anygemm::test
