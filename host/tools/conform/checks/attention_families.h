#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/tools/conform/check.h"
#include "host/tools/harness/attention_case.h"

// How checks of attention are spread over its two families of kernels, and how they are run.
namespace anygemm::host::conform {

// Takes the legal kernels of a family, from the fewest rows to the most.
using KernelPicker = std::function<AttentionKernel(std::span<const AttentionKernel>)>;

// One attention of a check, with its data and the options to plan it with.
struct TestAttention {
  Attention attention;
  uint32_t split = 1;
  std::function<void(cases::AttentionCase&)> fill{};  // Replaces drawn values by chosen ones.
  cases::AttentionCaseOptions data{};
  PlanOptions planning{};  // A workspace limit of zero stands for the least that the plan allows.
  KernelPicker pick = [](std::span<const AttentionKernel> kernels) { return cases::small_kernel(kernels); };

  [[nodiscard]] cases::AttentionCase make_case() const;
};

using TestAttentions = std::vector<TestAttention>;

struct JudgedAttention {
  cases::AttentionCase test_case;
  cases::Output output;
};

using AttentionRunner = std::function<void(Session&, const TestAttentions&)>;

// Makes the cases, runs them in one turn, and judges every element against the reference.
std::vector<JudgedAttention> run_attentions(Session& session, const TestAttentions& tests);
void judge(Session& session, const JudgedAttention& one);

// The least level that has a check on each family, if any does.
struct FamilyLevels {
  std::optional<Level> scalar = Level::standard;
  std::optional<Level> matrix = Level::standard;
};

// Appends attention/NAME/scalar and attention/NAME/matrix, which force kernels of that family.
// On the first, no narrowing is allowed, so that its results are held to f32's bound. Where the scalar family
// can use f16 dot products, attention/NAME/dot2 forces those.
void add_on_families(std::vector<Check>& suite, const DeviceFacts& facts, const std::string& name,
                     FamilyLevels levels, const TestAttentions& tests,
                     const AttentionRunner& run = run_attentions);

// Appends attention/NAME, whose tests keep their own planning.
void add_as_planned(std::vector<Check>& suite, const std::string& name, Level level,
                    const TestAttentions& tests, const AttentionRunner& run = run_attentions);

}  // namespace anygemm::host::conform
