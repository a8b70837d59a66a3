#include "host/ops/gemm/families/family.h"

#include <algorithm>
#include <array>

namespace anygemm::host {

// The table of families.
extern const KernelFamily kScalarFamily, kVectorFamily, kPortableVectorFamily, kMatrixFamily, kDotFamily,
    kPortableMatrixFamily, kGemvFamily, kGemvMatrixFamily, kOrderedGemvMatrixFamily, kPortableGemvFamily,
    kDot2Family, kDotMatrixFamily;
constexpr std::array kFamilies{&kScalarFamily,       &kVectorFamily,     &kPortableVectorFamily,
                               &kMatrixFamily,       &kDotFamily,        &kPortableMatrixFamily,
                               &kGemvFamily,         &kGemvMatrixFamily, &kOrderedGemvMatrixFamily,
                               &kPortableGemvFamily, &kDot2Family,       &kDotMatrixFamily};

std::span<const KernelFamily* const> kernel_families() { return kFamilies; }

const KernelFamily& family_of(Family id) { return **std::ranges::find(kFamilies, id, &KernelFamily::id); }

const KernelFamily& family_of(const Kernel& kernel, const Gemm& gemm) {
  for (const KernelFamily* family : kFamilies) {
    if (family->id == kernel.family && family->takes_over != nullptr && family->takes_over(gemm))
      return *family;
  }
  return family_of(kernel.family);
}

std::string module_for_types(const Kernel& kernel, const Gemm& gemm) {
  return std::string(family_name(kernel.family))
      .append("_")
      .append(info(is_quantized(gemm.a.type) ? gemm.a.type : gemm.accumulator_type()).name);
}

uint32_t accumulator_bytes_of(const Kernel& /*kernel*/, const Gemm& gemm) { return gemm.accumulator_bytes(); }

}  // namespace anygemm::host
