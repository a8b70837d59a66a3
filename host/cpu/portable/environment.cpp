#include "host/cpu/portable/environment.h"

#include <cfenv>
#include <cfloat>
#include <cstdint>

#include "host/cpu/portable/processor.h"

#if ANYGEMM_X86
#include <xmmintrin.h>
#endif

namespace anygemm::host {
namespace {

static_assert(FLT_EVAL_METHOD == 0, "portable bits need each f32 operation rounded to f32");

#if ANYGEMM_X86
// Not every C library's FE_DFL_ENV clears the flush flags.
struct IeeeScope {
  static constexpr unsigned kOnlyTrapsMasked = 0x1f80;
  unsigned saved = _mm_getcsr();

  IeeeScope() { _mm_setcsr(kOnlyTrapsMasked); }
  ~IeeeScope() { _mm_setcsr(saved); }
};
#elif ANYGEMM_NEON
// glibc's FE_DFL_ENV leaves some of FPCR's modes as they are, among them AHP, with which f16 has no
// infinities.
struct IeeeScope {
  uint64_t control = 0;
  uint64_t status = 0;

  IeeeScope() {
    __asm__ volatile("mrs %0, fpcr\n mrs %1, fpsr\n msr fpcr, xzr"
                     : "=r"(control), "=r"(status)
                     :
                     : "memory");
  }
  ~IeeeScope() { __asm__ volatile("msr fpcr, %0\n msr fpsr, %1" : : "r"(control), "r"(status) : "memory"); }
};
#else
struct IeeeScope {
  std::fenv_t saved{};

  IeeeScope() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~IeeeScope() { std::fesetenv(&saved); }
};
#endif

}  // namespace

void in_ieee_environment(const std::function<void()>& work) {
  // A compiler may move arithmetic that it can see across a change of modes. It cannot see through this.
  const std::function<void()>* volatile hidden = &work;
  const IeeeScope scope;
  (*hidden)();
}

}  // namespace anygemm::host
