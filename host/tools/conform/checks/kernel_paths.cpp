#include "host/tools/conform/checks/kernel_paths.h"

#include <algorithm>
#include <utility>

#include "host/ops/gemm/catalogue.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/legality.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/tuning/table.h"
#include "host/tools/harness/problems.h"

namespace anygemm::host::conform {
namespace {

struct KernelPath {
  KernelPaths bit;
  std::string name;
  Family family;
};

KernelPaths kind_of(const KernelFamily& family) {
  if (family.quantizes_activations) return kDot;
  if (family.multiplies_halves) return kMatrix;
  return family.reads_inputs_as_stored ? kVector : kScalar;
}

// One for each name in the table of families, in the order of their kinds. GEMV kernels take too few shapes,
// so they have checks of their own.
std::vector<KernelPath> kernel_paths() {
  std::vector<KernelPath> paths{{kFragments, "fragments", Family::matrix}};
  for (const KernelFamily* family : kernel_families()) {
    if (family->takes_over == nullptr && !family->is_gemv)
      paths.push_back({kind_of(*family), std::string(family->name), family->id});
  }
  std::ranges::stable_sort(paths, {}, &KernelPath::bit);
  return paths;
}

// The first two parts of an id.
std::string group_of(const std::string& id) { return id.substr(0, id.find('/', id.find('/') + 1)); }

}  // namespace

void add_on_paths(std::vector<Check>& suite, const DeviceFacts& facts, const std::string& name, Spread spread,
                  const TestGemms& gemms, const Runner& run) {
  KernelPaths seen = 0;
  for (const KernelPath& path : kernel_paths()) {
    const bool is_first_of_kind = (std::exchange(seen, seen | path.bit) & path.bit) == 0;
    if (((spread.quick | spread.standard | spread.full) & path.bit) == 0) continue;
    Check check{.id = name + "/" + path.name, .group = group_of(name), .run = run};
    if ((spread.standard & path.bit) != 0) check.level = Level::standard;
    if ((spread.quick & path.bit) != 0) check.level = Level::quick;
    TestGemms forced = gemms;
    for (TestGemm& gemm : forced) {
      const Problem problem = gemm.as_run(facts);
      Kernel kernel = cases::small_kernel(path.family, problem, facts);
      if (path.bit == kFragments) kernel.a_packed = kernel.b_packed = true;
      if (check.skip.empty()) check.skip = why_ineligible(kernel, problem, facts);
      std::string& split = gemm.planning.forced_kernel;
      split = name_of(kernel) + (split.empty() ? "/split1" : split);
    }
    check.gemms = [forced](const DeviceFacts& /*facts*/) { return forced; };
    // A later family of a kind suits fewer types and devices, and takes only the checks that it can run.
    if (is_first_of_kind || check.skip.empty()) suite.push_back(std::move(check));
  }
}

Check& add_planned(std::vector<Check>& suite, const DeviceFacts& facts, const std::string& id, Level level,
                   const TestGemms& gemms, const Runner& run) {
  Check check{.id = id,
              .group = group_of(id),
              .level = level,
              .gemms = [gemms](const DeviceFacts& /*facts*/) { return gemms; },
              .run = run};
  for (const TestGemm& gemm : gemms) {
    if (gemm.problem.d.type == Type::f64 && !facts.float64)
      check.skip = why_ineligible(Kernel{}, gemm.problem, facts);
  }
  return suite.emplace_back(std::move(check));
}

std::string why_ineligible(const Kernel& kernel, const Problem& problem, const DeviceFacts& facts) {
  const Target target(facts);
  return why_illegal(kernel, Gemm(problem, target), target);
}

std::vector<Kernel> choosable_kernels(const Problem& problem, const DeviceFacts& facts) {
  const Target target(facts);
  const Gemm gemm(problem, target);
  std::vector<Kernel> kernels = catalogue(gemm, target);
  for (const auto& [shape, tuned] : (facts.tuning ? *facts.tuning : shipped_tuning(facts)).entries) {
    const Kernel& kernel = tuned.choice.kernel;
    const bool is_alike = shape.a.type == problem.a.type && shares_kernels_with(shape, problem.determinism);
    if (is_alike && std::ranges::count(kernels, kernel) == 0 && why_illegal(kernel, gemm, target).empty())
      kernels.push_back(kernel);
  }
  return kernels;
}

PlanOptions forcing_least_split(const Kernel& kernel, const Problem& problem, const DeviceFacts& facts) {
  const PlanOptions whole = cases::forcing(kernel);
  return rank_candidates(problem, facts, whole).at(0).rejection.empty() ? whole
                                                                        : cases::forcing(kernel, kMaxSplitK);
}

std::string family_and_type(const Kernel& kernel) {
  const std::string family(family_name(kernel.family));
  return family_of(kernel.family).uses_matrix_units && !family_of(kernel.family).quantizes_activations
             ? family + "-" + std::string(mma_type_name(kernel.mma_type))
             : family;
}

uint64_t cost_of(const Kernel& kernel) {
  // A software driver spells out each element of a fragment.
  const uint64_t weight = family_of(kernel.family).uses_matrix_units ? 256 : 1;
  return weight * uint64_t{kernel.fragments.m} * kernel.fragments.n * kernel.fragments.k * kernel.grid_size();
}

}  // namespace anygemm::host::conform
