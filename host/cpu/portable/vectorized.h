// Lets the compiler vectorise plain loops for the CPU at hand.
#pragma once

#include "host/cpu/portable/kernels.h"
#include "host/cpu/portable/processor.h"

namespace anygemm::host::portable {

#if ANYGEMM_X86 && defined(__GNUC__)
// Only what is inlined here gets AVX2, so the linker never meets a wide copy of a shared function.
template <typename Work>
[[gnu::target("avx2"), gnu::flatten]] void run_with_avx2(const Work& work) {
  work();
}
#else
template <typename Work>
void run_with_avx2(const Work& work) {
  work();
}
#endif

// A compiler keeps the order of float operations when it vectorises, so the width changes no bit.
template <typename Work>
void run_vectorized(const Kernels& kernels, const Work& work) {
  if (kernels.has_avx2) return run_with_avx2(work);
  work();
}

}  // namespace anygemm::host::portable
