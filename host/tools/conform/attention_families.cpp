#include "host/tools/conform/attention_families.h"

#include <utility>

#include "host/ops/attention/planner.h"
#include "host/tools/conform/session.h"
#include "host/tools/harness/attention_runs.h"

namespace anygemm::host::conform {
namespace {

// Returns false if the family has no kernel for it.
bool force_family(TestAttention& test, bool uses_matrix_units, const DeviceFacts& facts) {
  if (!uses_matrix_units && test.attention.determinism == Determinism::run) test.attention.narrowing = {};
  const std::vector<AttentionKernel> kernels =
      cases::kernels_of_family(uses_matrix_units, test.attention, facts);
  if (kernels.empty()) return false;
  test.planning.forced_kernel = cases::forcing(test.pick(kernels), test.split).forced_kernel;
  if (test.planning.workspace_limit == 0)
    test.planning.workspace_limit = least_workspace_bytes(test.attention, facts, test.planning);
  return true;
}

}  // namespace

cases::AttentionCase TestAttention::make_case() const {
  cases::AttentionCase test_case(attention, data);
  if (fill) fill(test_case);
  return test_case;
}

std::vector<JudgedAttention> run_attentions(Session& session, const TestAttentions& tests) {
  std::vector<JudgedAttention> all;
  all.reserve(tests.size());
  for (const TestAttention& test : tests) all.push_back({test.make_case()});
  session.on_device([&] {
    for (size_t i = 0; i < tests.size(); ++i) {
      all[i].output = cases::run_guarded(session.device(), all[i].test_case, tests[i].planning);
      say(word::kAlive);
    }
  });
  for (const JudgedAttention& one : all) judge(session, one);
  return all;
}

void judge(Session& session, const JudgedAttention& one) {
  const cases::Verdict verdict = one.test_case.verdict(one.output);
  session.count_result();
  session.require(verdict.passed, verdict.message);
}

void add_on_families(std::vector<Check>& suite, const DeviceFacts& facts, const std::string& name,
                     FamilyLevels levels, const TestAttentions& tests, const AttentionRunner& run) {
  for (const auto& [uses_matrix_units, level] : {std::pair{false, levels.scalar}, {true, levels.matrix}}) {
    if (!level) continue;
    TestAttentions forced = tests;
    bool can_run = true;
    for (TestAttention& test : forced) can_run = can_run && force_family(test, uses_matrix_units, facts);
    if (!can_run) forced.clear();
    add_as_planned(suite, name + (uses_matrix_units ? "/matrix" : "/scalar"), *level, forced, run);
    if (!can_run) suite.back().skip = "the device has no matrix units that suit this attention";
  }
}

void add_as_planned(std::vector<Check>& suite, const std::string& name, Level level,
                    const TestAttentions& tests, const AttentionRunner& run) {
  Check check{.id = "attention/" + name,
              .group = "attention/" + name.substr(0, name.find('/')),
              .level = level,
              .run = [tests, run](Session& session, const TestGemms& /*gemms*/) { run(session, tests); }};
  for (const TestAttention& test : tests) check.others.emplace_back(test.attention, test.planning);
  suite.push_back(std::move(check));
}

}  // namespace anygemm::host::conform
