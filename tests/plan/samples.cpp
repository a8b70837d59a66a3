#include "tests/plan/samples.h"

#include <array>
#include <catch2/catch_test_macros.hpp>

#include "host/ops/gemm/planner.h"
#include "host/ops/pack/packing.h"
#include "tests/support/case.h"

namespace anygemm::test {

using namespace host;

namespace {

using Visit = std::function<void(const Plan&)>;

Problem routed_layer(Type weights, uint64_t tokens, Narrowing narrowing) {
  constexpr uint64_t kUsed = 8;
  Problem problem = layer_problem(768, 1, 2048, weights, narrowing);
  problem.batch_count = {kUsed, tokens};
  problem.routing = {.experts = 128, .id_stride = {1, kUsed}, .b_period = 1};
  problem.a.batch_stride[0] = problem.m * problem.k;
  problem.b.batch_stride = {problem.k, problem.k};
  problem.d.batch_stride = {problem.m, problem.m * kUsed};
  return problem;
}

// `problems` is one Problem, or the groups of one launch.
template <typename Problems>
void visit_every_kernel(const Problems& problems, const DeviceFacts& facts, const Visit& visit) {
  for (const Candidate& candidate : rank_candidates(problems, facts)) {
    if (candidate.rejection.empty()) visit(make_plan(problems, facts, {.forced_kernel = candidate.kernel}));
  }
}

void visit_plain_and_packed(const Problem& plain, bool every_kernel, const DeviceFacts& facts,
                            const Visit& visit) {
  CAPTURE(describe(plain));
  const PackingPlan weights = make_packing_plan(plain, Operand::a, Direction::pack, facts);
  const PackingPlan activations = make_packing_plan(plain, Operand::b, Direction::pack, facts);
  visit(weights.plan);
  visit(activations.plan);
  visit(make_packing_plan(plain, Operand::a, Direction::unpack, facts).plan);

  std::array<Problem, 3> forms{plain, plain, plain};
  forms[1].a = forms[2].a = weights.packed;
  forms[2].b = activations.packed;
  for (const Problem& problem : forms) {
    visit(make_plan(problem, facts));
    if (every_kernel) visit_every_kernel(problem, facts, visit);
  }
}

void visit_groups(Type weights, Narrowing narrowing, const DeviceFacts& facts, const Visit& visit) {
  CAPTURE(info(weights).name);
  std::vector<Problem> groups;
  for (const uint64_t n : {1, 0, 700, 33})
    groups.push_back(layer_problem(1024 + 64 * n, n, 2048, weights, narrowing));
  visit_every_kernel(groups, facts, visit);
  for (Problem& group : groups) group.a = make_packing_plan(group, Operand::a, Direction::pack, facts).packed;
  visit(make_plan(groups, facts));
}

}  // namespace

std::vector<Problem> varied_problems() {
  std::vector<Problem> problems;
  for (const Type type : {Type::f32, Type::f16, Type::bf16}) {
    for (const auto& [m, n, k] : std::initializer_list<std::array<uint64_t, 3>>{{8192, 8192, 8192},
                                                                                {4095, 4097, 4093},
                                                                                {1024, 1024, 1024},
                                                                                {4096, 1, 14336},
                                                                                {8, 4096, 14336},
                                                                                {4096, 32, 4096},
                                                                                {1, 1, 1},
                                                                                {2, 3, 50'000'000},
                                                                                {50'000'000, 2, 3},
                                                                                {300, 200, 0}}) {
      problems.push_back(dense_problem(m, n, k, type, {m % 2 == 0, n % 2 == 0, k % 2 == 0}));
    }
  }
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    problems.push_back(
        random_problem(seed, {.max_dimension = 9000, .max_multiplications = uint64_t{1} << 36}));
  }
  return problems;
}

void for_each_inference_plan(const DeviceFacts& facts, const Visit& visit) {
  constexpr Narrowing kAny{.f16 = true, .int8 = true};
  for (const TypeInfo& weights : kTypes) {
    if (!is_quantized(weights.type) && weights.type != Type::i8 && weights.type != Type::f16) continue;
    visit_plain_and_packed(layer_problem(4096, 1, 14336, weights.type, {}), false, facts, visit);
    visit_plain_and_packed(layer_problem(14336, 512, 4096, weights.type, kAny), true, facts, visit);
  }
  for (const Type weights : {Type::f16, Type::i8, Type::q4_k, Type::w4}) {
    // More rows than 65,535 workgroups would cover with the smallest tiles.
    visit_plain_and_packed(layer_problem(1'000'003, 9, 256, weights, kAny), false, facts, visit);
    visit_plain_and_packed(routed_layer(weights, 1, {}), false, facts, visit);
    visit_plain_and_packed(routed_layer(weights, 4096, kAny), true, facts, visit);
    visit_groups(weights, kAny, facts, visit);
  }
}

void for_each_ordered_plan(const DeviceFacts& facts, const Visit& visit) {
  for (const Determinism level : {Determinism::batch, Determinism::portable}) {
    for (const Type weights : {Type::f32, Type::f16, Type::i8, Type::q6_k, Type::iq4_nl}) {
      const Narrowing narrowing{.f16 = weights != Type::f32, .int8 = weights == Type::q6_k};
      for (Problem problem :
           {layer_problem(4096, 1, 14336, weights, narrowing),
            layer_problem(2, 3, 1'024'000, weights, narrowing), layer_problem(1, 1, 256, weights, narrowing),
            routed_layer(weights, 64, narrowing)}) {
        problem.determinism = level;
        visit_plain_and_packed(problem, false, facts, visit);
      }
      Problem large = layer_problem(14336, 512, 4096, weights, narrowing);
      large.determinism = level;
      visit_every_kernel(large, facts, visit);
    }
  }
}

}  // namespace anygemm::test
