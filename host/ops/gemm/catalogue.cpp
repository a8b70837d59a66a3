#include "host/ops/gemm/catalogue.h"

#include <algorithm>

#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/order.h"

namespace anygemm::host {

std::vector<Kernel> catalogue(const Gemm& gemm, const Target& target) {
  constexpr size_t kUsualCount = 64;
  KernelLists lists;
  lists.rest.reserve(kUsualCount);
  for (const KernelFamily* family : kernel_families()) {
    if (family->takes_over == nullptr || family->takes_over(gemm)) family->candidates(gemm, target, lists);
  }
  std::vector<Kernel> kernels;
  kernels.reserve(kUsualCount);
  const auto add_once = [&](const Kernel& kernel) {
    if (std::ranges::find(kernels, kernel) == kernels.end()) kernels.push_back(kernel);
  };
  for (const std::vector<Kernel>* list : {&lists.first, &lists.rest}) {
    for (const Kernel& kernel : *list) {
      if (gemm.has_fixed_order_at(Determinism::batch)) {
        std::ranges::for_each(batch_variants(kernel, gemm), add_once);
      } else {
        add_once(kernel);
      }
    }
  }
  return kernels;
}

}  // namespace anygemm::host
