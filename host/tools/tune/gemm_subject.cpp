// A GEMM as the tuner's subject.
#include <array>
#include <utility>

#include "host/tools/tune/neighbours.h"
#include "host/tools/tune/subject.h"

namespace anygemm::host::tune {
namespace {

constexpr std::array<uint32_t, 14> kTriedSplits{1, 2, 3, 4, 5, 6, 7, 8, 12, 14, 16, 24, 32, 64};
constexpr std::array<uint32_t, 3> kTriedTailSplits{4, 8, 16};

uint64_t unrolled_fragments(const Kernel& kernel) {
  return uint64_t{kernel.fragments.m} * kernel.fragments.n * kernel.fragments.k;
}

harness::SharedWorkload workload_of(const GemmShape& shape) {
  std::vector<Operand> packed;
  if (shape.a.form == InputForm::packed) packed.push_back(Operand::a);
  if (shape.b.form == InputForm::packed) packed.push_back(Operand::b);
  return harness::gemm_workload(plain_problem_of(shape), std::move(packed));
}

class GemmSpace final : public SearchSpace {
 public:
  GemmSpace(const Problem& problem, const DeviceFacts& facts) : problem_(problem), facts_(facts) {}

  [[nodiscard]] std::vector<Candidate> built_in() const override { return rank_candidates(problem_, facts_); }

  [[nodiscard]] std::vector<Candidate> judge(std::span<const std::string> kernels) const override {
    std::vector<KernelChoice> choices;
    for (const std::string& kernel : kernels) choices.push_back(parse_kernel(kernel));
    return judge_kernels(problem_, facts_, choices);
  }

  [[nodiscard]] std::vector<Candidate> neighbours(const std::string& kernel) const override {
    const Kernel leader = parse_kernel(kernel).kernel;
    std::vector<KernelChoice> choices;
    for (const Kernel& neighbour : neighbours_of(leader)) {
      // A software driver can take many minutes to compile a larger one, and cannot be stopped.
      if (facts_.kind != DeviceKind::software || unrolled_fragments(neighbour) <= unrolled_fragments(leader))
        choices.push_back({neighbour});
    }
    return judge_kernels(problem_, facts_, choices);
  }

  [[nodiscard]] std::vector<Candidate> splits(const std::string& kernel) const override {
    const Kernel leader = parse_kernel(kernel).kernel;
    std::vector<KernelChoice> choices;
    choices.reserve(kTriedSplits.size() + kTriedTailSplits.size());
    for (const uint32_t split : kTriedSplits) choices.push_back({leader, split});
    for (const uint32_t split : kTriedTailSplits) choices.push_back({leader, split, true});
    return judge_kernels(problem_, facts_, choices);
  }

 private:
  Problem problem_;
  const DeviceFacts& facts_;
};

}  // namespace

Subject subject_for(const GemmShape& shape, const DeviceFacts& facts) {
  const auto problem = std::get<Problem>(workload_of(shape)->request(facts));
  const GemmShape seen = parse_shape(make_plan(problem, facts).shape);
  // The device may leave an input as it lies, and a wide GEMM is transposed.
  const bool is_same_gemm = seen.a.form == shape.a.form && seen.b.form == shape.b.form && seen.m == shape.m;
  if (!is_same_gemm) return subject_for(seen, facts);
  return {seen, problem, workload_of(seen), std::make_shared<GemmSpace>(problem, facts)};
}

}  // namespace anygemm::host::tune
