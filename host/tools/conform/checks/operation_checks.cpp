// Checks of what surrounds the K loop: epilogues, batches, groups and packing; and seeded random problems.
#include <array>
#include <deque>

#include "host/core/arithmetic.h"
#include "host/tools/conform/checks/kernel_paths.h"
#include "host/tools/conform/session.h"
#include "host/tools/conform/suite.h"
#include "host/tools/harness/problems.h"

namespace anygemm::host::conform {
namespace {

using namespace cases;

constexpr CaseOptions kExact{.data = Data::exact};

// The epilogue runs in the kernel, or after a split in a pass of its own.
void add_epilogue_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  struct Epilogue {
    const char* name;
    Activation activation;
    Bias bias;
    Type type;  // Of C, D and the bias.
    Spread whole;
    Spread split;
  };
  for (const Epilogue& epilogue :
       {Epilogue{
            "relu", Activation::relu, Bias::per_row, Type::f16, {.standard = kVector}, {.quick = kScalar}},
        Epilogue{
            "gelu", Activation::gelu, Bias::per_column, Type::f32, {.quick = kScalar}, {.standard = kMatrix}},
        Epilogue{"silu",
                 Activation::silu,
                 Bias::per_row,
                 Type::bf16,
                 {.standard = kMatrix},
                 {.standard = kVector}}}) {
    Problem problem = dense_problem(45, 21, 330, Type::f16, {true, true, epilogue.type != Type::bf16});
    problem.alpha = 0.125;
    problem.beta = -1.5;
    problem.activation = epilogue.activation;
    problem.bias = epilogue.bias;
    problem.c.type = problem.d.type = problem.bias_type = epilogue.type;
    const CaseOptions data{.d_is_c = epilogue.type == Type::f16, .offset_elements = {0, 0, 1, 1, 1}};
    const std::string name = std::string("operation/epilogue/") + epilogue.name;
    add_on_paths(suite, facts, name, epilogue.whole, {{problem, data}});
    TestGemms splits{{problem, data, {.forced_kernel = "/split3"}}};
    // Where D is C, a tile that both the head and the tail took would show.
    if (data.d_is_c) splits.push_back({problem, data, {.forced_kernel = "/split3-tail"}});
    add_on_paths(suite, facts, name + "-split", epilogue.split, splits);
  }
}

// Ties, the edge of overflow, and subnormal results.
TestGemm narrow_results(Type type) {
  constexpr std::array kF16{2049.0, 2051.0, -2049.25, 65519.0, 65520.0, 0x1.8p-24, 0x1p-25, 0x1.ffep-15};
  constexpr std::array kBf16{257.0, 259.0, -257.5, 0x1.fdp127, -0x1.ffp127, 0x1.01p-100, 0x1.03p-100, 511.0};
  Problem problem = dense_problem(kF16.size(), 3, 1, Type::f32);
  problem.d.type = type;
  return {.problem = problem,
          .data = kExact,
          .fill = [values = type == Type::f16 ? kF16 : kBf16](Case& test_case) {
            test_case.fill(Operand::a, [&](uint64_t row, uint64_t) { return values.at(row); });
            test_case.fill(Operand::b, [](uint64_t, uint64_t) { return 1.0; });
          }};
}

// Without a C, the strides travel in the push constants.
TestGemm broadcast_batches(double beta) {
  Problem problem = dense_problem(37, 19, 70, Type::f16);
  problem.batch_count = {6, 3};
  problem.beta = beta;
  problem.a.batch_stride = {2600, 5209};
  problem.a.batch_divisor = {3, 2};
  problem.b.batch_stride = {1333, 0};
  problem.c.batch_stride = {0, 711};
  problem.d.batch_stride = {2200, 705};
  return {problem, kExact};
}

void add_int8_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  // The sums pass 2^24, which a matrix unit that adds in f32 would round.
  Problem deep = dense_problem(5, 3, 2049, Type::i8);
  deep.alpha = -3;
  const auto fill = [](Case& test_case) {
    test_case.fill(Operand::a, [](uint64_t, uint64_t) { return 127.0; });
    test_case.fill(Operand::b, [](uint64_t k_index, uint64_t) { return k_index == 0 ? -128.0 : 127.0; });
  };
  add_on_paths(suite, facts, "operation/int8/exact", {.standard = kDot | kMatrix, .full = kIntegerPaths},
               {{.problem = deep, .fill = fill}});
  for (const auto& [type, paths] : {std::pair{Type::f32, kMatrix}, {Type::f16, kDot}, {Type::i8, kScalar}}) {
    Problem problem = dense_problem(45, 19, 64, Type::i8);
    problem.d.type = problem.c.type = type;
    problem.alpha = 1.0 / 512;
    problem.beta = 0.5;
    problem.has_a_scales = problem.has_b_scales = true;
    add_on_paths(suite, facts, "operation/int8/to-" + std::string(info(type).name),
                 {.standard = paths, .full = kIntegerPaths}, {{problem, {.offset_elements = {0, 0, 1, 3}}}});
  }
}

TestGemms groups_of(const Problem& common) {
  TestGemms gemms;
  for (const auto& [m, n, k] :
       {std::array<uint64_t, 3>{80, 33, 512}, {0, 4, 256}, {1, 1, 256}, {16, 70, 768}, {9, 9, 0}}) {
    Problem problem = common;
    problem.m = m;
    problem.n = n;
    problem.k = k;
    problem.alpha = static_cast<double>(1 + gemms.size());
    problem.beta = static_cast<double>(gemms.size() % 2);
    pad_strides(problem, 1, gemms.size() % 2);
    gemms.push_back({problem, {.seed = gemms.size() + 1}});
  }
  return gemms;
}

void check_groups(Session& session, const TestGemms& groups, const PlanOptions& planning) {
  std::vector<Problem> problems;
  std::vector<Judged> all;
  for (const TestGemm& group : groups) {
    problems.push_back(group.problem);
    all.push_back({group.make_case()});
  }
  const CompiledPlan compiled = session.device().prepare(problems, planning);
  session.on_device([&] {
    std::deque<ResidentCase> residents;
    std::vector<Operands> operands;
    operands.reserve(all.size());
    for (const Judged& one : all)
      operands.push_back(residents.emplace_back(session.device(), one.test_case).operands());
    session.device().run(compiled, operands);
    for (size_t i = 0; i < all.size(); ++i) all[i].output = {residents[i].output(), compiled.plan().kernel};
  });
  for (const Judged& one : all) session.judge(one.test_case, one.output);
}

void add_group_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  Problem quantized = quantized_problem(8, 8, 256, Type::w4);
  quantized.narrowing.f16 = true;
  for (const auto& [problem, paths] :
       {std::pair{dense_problem(8, 8, 256, Type::f16), kScalar}, {quantized, kMatrix}}) {
    const size_t first = suite.size();
    add_on_paths(suite, facts, "operation/groups/" + std::string(info(problem.a.type).name),
                 {.standard = paths, .full = kScalar | kVector | kMatrix}, {{problem}});
    // The one GEMM has only served to choose a kernel. Its pipeline is not that of a grouped GEMM.
    for (Check& check : std::span(suite).subspan(first)) {
      check.run = [groups = groups_of(problem), planning = check.gemms(facts).at(0).planning](
                      Session& session, const TestGemms& /*none*/) {
        check_groups(session, groups, planning);
      };
      check.gemms = nullptr;
    }
  }
}

void check_packing(Session& session, const TestGemms& gemms) {
  const TestGemm& gemm = gemms.at(0);
  const Case test_case = gemm.make_case();
  static_cast<void>(session.device().prepare_packing(gemm.problem, Operand::a, Direction::unpack));
  Output output;
  session.on_device([&] {
    ResidentCase resident(session.device(), test_case);
    resident.pack(Operand::a);
    session.require(resident.unpacks_to_same_bytes(Operand::a), "unpacking did not give the weights back");
    output = resident.run_guarded(gemm.planning);
  });
  session.judge(test_case, output);
}

void add_packing_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  for (const TypeInfo& type : kTypes) {
    if (type.type == Type::i32) continue;
    // Neither side is whole panels or blocks of prepacked weights, but they are near enough for packing to
    // pay.
    const bool quantized = is_quantized(type.type);
    Problem problem = quantized ? quantized_problem(335, 3, round_up(1312, type.length), type.type)
                                : dense_problem(335, 3, 2001, type.type);
    problem.narrowing.f16 = quantized;
    const bool is_usual = type.type == Type::f16 || type.type == Type::q6_k || type.type == Type::w4;
    add_planned(suite, facts, "operation/pack/" + std::string(type.name),
                is_usual ? Level::standard : Level::full,
                {{problem, {.offset_elements = {1}}, {}, {Operand::a}}}, check_packing);
  }
  for (const bool as_bytes : {false, true}) {
    Problem problem = quantized_problem(48, 21, 512, Type::q4_0);
    problem.narrowing = {.f16 = !as_bytes, .int8 = as_bytes};
    add_planned(suite, facts, as_bytes ? "operation/pack/activations-int8" : "operation/pack/activations-f16",
                Level::standard, {{problem, {}, {}, {Operand::b}}});
  }
}

void add_weight_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  Problem routed = routed_problem(Type::q4_k, {5, 2, 23});
  routed.narrowing = {.f16 = true, .int8 = true};
  add_on_paths(suite, facts, "operation/quantized-experts",
               {.standard = kDot | kMatrix, .full = kIntegerPaths}, {{routed, {.stray_ids = true}}});
  for (const auto& [groups, paths] : {std::pair{Groups{64, Type::bf16, true}, kVector},
                                      {Groups{128, Type::f16, false}, kMatrix},
                                      {Groups{0, Type::f16, true}, kScalar}}) {
    Problem problem = quantized_problem(48, 5, 640, groups.size == 64 ? Type::w8 : Type::w4);
    problem.groups = groups;
    problem.narrowing = {.f16 = true, .int8 = true};
    add_on_paths(suite, facts,
                 "operation/group-size/" + (groups.size != 0 ? std::to_string(groups.size) : "row"),
                 {.standard = paths, .full = kIntegerPaths}, {{problem, kExact}});
  }
  // The last block of rows is short.
  Problem blocks = quantized_problem(272, 5, 384, Type::fp8_e4m3);
  blocks.groups = {.size = 128, .scale_type = Type::f32, .rows = 128};
  blocks.narrowing.f16 = true;
  add_on_paths(suite, facts, "operation/block-scales", {.standard = kMatrix, .full = kIntegerPaths},
               {{blocks, kExact}, {blocks, kExact, {}, {Operand::a}}});
}

void add_random_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  constexpr uint64_t kUsualSeeds = 6;
  for (uint64_t seed = 1; seed <= 200; ++seed) {
    const ProblemLimits limits{.f64 = seed > kUsualSeeds,
                               .quantized = seed % 3 == 0,
                               .int8 = seed % 4 == 0,
                               .routed = seed % 5 == 0};
    // One of each kind: dense, int8, routed and quantized.
    const bool is_usual = seed == 1 || (seed >= 4 && seed <= kUsualSeeds);
    add_planned(suite, facts, "operation/random/" + std::to_string(seed),
                is_usual ? Level::standard : Level::full,
                {{random_problem(seed, limits), random_case_options(seed)}});
  }
}

}  // namespace

void add_operation_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  add_epilogue_checks(suite, facts);
  add_on_paths(suite, facts, "operation/rounding", {.standard = kScalar, .full = kVector},
               {narrow_results(Type::f16), narrow_results(Type::bf16)});
  add_on_paths(suite, facts, "operation/batches", {.standard = kScalar | kFragments},
               {broadcast_batches(1), broadcast_batches(0)});
  add_int8_checks(suite, facts);
  add_group_checks(suite, facts);
  add_packing_checks(suite, facts);
  add_weight_checks(suite, facts);
  add_random_checks(suite, facts);
}

}  // namespace anygemm::host::conform
