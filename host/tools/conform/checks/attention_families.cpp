#include "host/tools/conform/checks/attention_families.h"

#include <tuple>
#include <utility>

#include "host/ops/attention/planner.h"
#include "host/tools/conform/session.h"
#include "host/tools/harness/attention_runs.h"

namespace anygemm::host::conform {
namespace {

enum class Path { scalar, matrix, dot2 };

// Returns false if the path has no kernel for it.
bool force_path(TestAttention& test, Path path, const DeviceFacts& facts) {
  if (path == Path::scalar && test.attention.determinism == Determinism::run) test.attention.narrowing = {};
  std::vector<AttentionKernel> kernels =
      cases::kernels_of_family(path == Path::matrix, test.attention, facts);
  std::erase_if(kernels,
                [&](const AttentionKernel& kernel) { return kernel.uses_dot2 != (path == Path::dot2); });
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
  for (const auto& [path, suffix, level] : {std::tuple{Path::scalar, "/scalar", levels.scalar},
                                            {Path::matrix, "/matrix", levels.matrix},
                                            {Path::dot2, "/dot2", levels.scalar}}) {
    if (!level) continue;
    TestAttentions forced = tests;
    bool can_run = true;
    for (TestAttention& test : forced) can_run = can_run && force_path(test, path, facts);
    if (!can_run && path == Path::dot2) continue;
    if (!can_run) forced.clear();
    add_as_planned(suite, name + suffix, *level, forced, run);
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
  if (!tests.empty() && !tests.front().planning.forced_kernel.empty()) {
    const std::string& kernel = tests.front().planning.forced_kernel;
    const Attention& first = tests.front().attention;
    check.pipelines_name = kernel.substr(0, kernel.find('/'));
    for (const TensorDesc* tensor : {&first.q, &first.k, &first.v})
      check.pipelines_name.append(" ").append(info(tensor->type).name);
  }
  suite.push_back(std::move(check));
}

}  // namespace anygemm::host::conform
