#include "host/cpu/portable/kernels.h"

#include <array>
#include <string>

#include "host/core/error.h"
#include "host/cpu/portable/processor.h"

#if ANYGEMM_X86 && defined(_MSC_VER)
#include <intrin.h>
#elif ANYGEMM_X86
#include <cpuid.h>
#endif

namespace anygemm::host {
namespace {

#if ANYGEMM_X86
struct CpuidLeaf {
  uint32_t eax = 0;
  uint32_t ebx = 0;
  uint32_t ecx = 0;
  uint32_t edx = 0;
};

#ifdef _MSC_VER
CpuidLeaf cpuid(int leaf) {
  std::array<int, 4> registers{};
  __cpuidex(registers.data(), leaf, 0);
  return std::bit_cast<CpuidLeaf>(registers);
}

uint32_t registers_that_the_system_saves() { return static_cast<uint32_t>(_xgetbv(0)); }
#else
CpuidLeaf cpuid(int leaf) {
  CpuidLeaf found;
  __cpuid_count(leaf, 0, found.eax, found.ebx, found.ecx, found.edx);
  return found;
}

uint32_t registers_that_the_system_saves() {
  uint32_t low = 0;
  __asm__ volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}
#endif

VectorWidth detect_widest() {
  constexpr uint32_t kXsaveAvxAndF16c = 7U << 27U;
  constexpr uint32_t kAvx2 = 1U << 5U;
  constexpr uint32_t kAvx512Foundation = 1U << 16U;
  constexpr uint32_t kYmmState = 0x06;
  constexpr uint32_t kZmmState = 0xe6;
  const auto has = [](uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; };
  if (cpuid(0).eax < 7 || !has(cpuid(1).ecx, kXsaveAvxAndF16c)) return VectorWidth::sse2;
  const uint32_t features = cpuid(7).ebx;
  const uint32_t saved = registers_that_the_system_saves();
  if (!has(features, kAvx2) || !has(saved, kYmmState)) return VectorWidth::sse2;
  return has(features, kAvx512Foundation) && has(saved, kZmmState) ? VectorWidth::avx512 : VectorWidth::avx2;
}
#else
// Every arm64 CPU has NEON.
VectorWidth detect_widest() { return ANYGEMM_NEON ? VectorWidth::neon : VectorWidth::plain; }
#endif

VectorWidth widest() {
  static const VectorWidth found = detect_widest();
  return found;
}

}  // namespace

std::string_view width_name(VectorWidth width) {
  constexpr std::array<std::string_view, 6> kNames{"", "plain", "NEON", "SSE2", "AVX2", "AVX-512"};
  return kNames.at(static_cast<size_t>(width == VectorWidth::widest ? widest() : width));
}

bool cpu_has(VectorWidth width) { return width == VectorWidth::neon ? width == widest() : width <= widest(); }

const portable::Kernels& portable::kernels_for(VectorWidth width) {
  if (!cpu_has(width)) throw Error(Failure::unsupported, "this CPU lacks " + std::string(width_name(width)));
  switch (width == VectorWidth::widest ? widest() : width) {
#if ANYGEMM_X86
    case VectorWidth::sse2:
      return kSse2Kernels;
    case VectorWidth::avx2:
      return kAvx2Kernels;
    case VectorWidth::avx512:
      return kAvx512Kernels;
#elif ANYGEMM_NEON
    case VectorWidth::neon:
      return kNeonKernels;
#endif
    default:
      return kPlainKernels;
  }
}

}  // namespace anygemm::host
