// Kinds of fault that users of other libraries have met, each reduced to a small input.
#include <algorithm>
#include <array>
#include <future>
#include <limits>

#include "host/managed/streaming/host_gemm.h"
#include "host/tools/conform/checks/kernel_paths.h"
#include "host/tools/conform/session.h"
#include "host/tools/conform/suite.h"
#include "host/tools/harness/far_apart.h"
#include "host/tools/harness/problems.h"

namespace anygemm::host::conform {
namespace {

using namespace cases;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr CaseOptions kExact{.data = Data::exact};
constexpr Spread kAlways{.quick = kFloatPaths};

TestGemm constant_gemm(const Problem& problem, double a, double b) {
  return {.problem = problem, .data = kExact, .fill = [=](Case& test_case) {
            test_case.fill(Operand::a, [=](uint64_t, uint64_t) { return a; });
            test_case.fill(Operand::b, [=](uint64_t, uint64_t) { return b; });
          }};
}

TestGemms special_values() {
  const auto a_at = [](uint64_t row, uint64_t k_index) {
    if (k_index != 36 || row < 39) return 1.0;
    return row == 40 ? kInfinity : std::numeric_limits<double>::quiet_NaN();
  };
  return {{.problem = dense_problem(41, 19, 37, Type::f16), .fill = [=](Case& test_case) {
             test_case.fill(Operand::a, a_at);
             test_case.fill(Operand::b, [](uint64_t, uint64_t) { return 1.0; });
           }}};
}

TestGemms without_sums() {
  Problem scaled = dense_problem(133, 70, 9, Type::f32);
  scaled.alpha = 0;
  scaled.beta = 2;
  Problem shallow = scaled;
  shallow.k = 0;
  shallow.alpha = 3;
  return {{dense_problem(4, 4, 0, Type::f32)}, {scaled}, {shallow}};
}

TestGemms at_odd_offsets() {
  Problem problem = dense_problem(3, 5, 7, Type::f16);
  problem.d.type = Type::f16;
  problem.a.leading_dimension = problem.b.leading_dimension = 8;
  problem.batch_count = {2, 1};
  problem.a.batch_stride[0] = 29;
  problem.b.batch_stride[0] = 43;
  problem.d.batch_stride[0] = 17;
  return {{problem, {.data = Data::exact, .offset_elements = {1, 1, 1, 1, 1}}}};
}

void add_number_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  add_on_paths(suite, facts, "fault/f16-sums", kAlways,
               {constant_gemm(dense_problem(64, 64, 1024, Type::f16), 16, 16),
                constant_gemm(dense_problem(8, 8, 4096, Type::f16), 1, 1)});
  for (const Type type : {Type::f32, Type::f16, Type::bf16}) {
    Problem problem = dense_problem(128, 128, 64, Type::f32);
    problem.a.type = type;
    add_planned(suite, facts, "fault/no-narrowing/" + std::string(info(type).name),
                type == Type::f16 ? Level::standard : Level::full, {constant_gemm(problem, 1, 131073)});
  }
  // A case's C is all NaN while beta is zero. These sides are one past the tile of each kernel path.
  TestGemms past_tiles;
  for (const uint64_t side : {9, 33, 65}) past_tiles.push_back({dense_problem(side, side, 24, Type::f16)});
  add_on_paths(suite, facts, "fault/beta-zero", kAlways, past_tiles);
  add_on_paths(suite, facts, "fault/no-sums", {.quick = kScalar, .full = 0}, without_sums());
  add_on_paths(suite, facts, "fault/infinity-and-nan", kAlways, special_values());
  add_on_paths(suite, facts, "fault/odd-offsets", {.quick = kScalar, .standard = kFloatPaths},
               at_odd_offsets());
}

void check_first_columns_agree(Session& session, const TestGemms& gemms) {
  const std::vector<Judged> all = session.run(gemms);
  const auto element = [](const Judged& one, uint64_t row) {
    return one.test_case.result(one.output.bytes, row, 0);
  };
  for (const Judged& one : all) {
    const Problem& problem = one.test_case.problem();
    uint64_t row = 0;
    while (row < problem.m && element(one, row) == element(all.front(), row)) ++row;
    session.require(row == problem.m, "row " + std::to_string(row) +
                                          " of the first column has other bits among " +
                                          std::to_string(problem.n) + " columns, with " + one.output.kernel +
                                          ", than alone, with " + all.front().output.kernel);
  }
}

void add_batch_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  const auto add = [&](const char* name, Level level, Type type, Narrowing narrowing,
                       std::initializer_list<uint64_t> widths) {
    TestGemms gemms;
    for (const uint64_t n : widths) {
      Problem problem =
          is_quantized(type) ? quantized_problem(64, n, 2304, type) : dense_problem(64, n, 1187, type);
      problem.narrowing = narrowing;
      problem.determinism = Determinism::batch;
      // A is drawn alike at every width. B would not be.
      gemms.push_back({.problem = problem, .fill = [](Case& test_case) {
                         test_case.fill(Operand::b, [](uint64_t k_index, uint64_t column) {
                           return static_cast<double>((k_index * 7919 + column * 104729) % 1021) / 511 - 1;
                         });
                       }});
    }
    add_planned(suite, facts, std::string("fault/batch-bits/") + name, level, gemms,
                check_first_columns_agree);
  };
  add("f32", Level::quick, Type::f32, {}, {1, 19});
  add("f16", Level::standard, Type::f16, {}, {1, 9, 512});
  add("q4_k", Level::standard, Type::q4_k, {.f16 = true}, {1, 2, 9, 512});
  add("q4_0-int8", Level::standard, Type::q4_0, {.int8 = true}, {1, 33});
  add("bf16", Level::full, Type::bf16, {}, {1, 2, 8, 9, 33, 512});
  add("q6_k", Level::full, Type::q6_k, {}, {1, 2, 8, 9, 33, 512});
}

void check_far_apart(Session& session, const TestGemms& gemms, uint64_t distance) {
  std::vector<Judged> all;
  for (const Problem& problem : problems_in_halves()) all.push_back({Case(problem, kExact)});
  session.on_device([&] {
    const std::vector<Buffer> buffers = far_apart_buffers(session.device(), distance);
    if (buffers.empty())
      throw Skip("too little memory to put two buffers " + std::to_string(distance >> 30U) + " GiB apart");
    for (size_t i = 0; i < all.size(); ++i)
      all[i].output = run_far_apart(session.device(), all[i].test_case, buffers, gemms.at(i).planning);
  });
  for (const Judged& one : all) session.judge(one.test_case, one.output);
}

void check_in_pieces(Session& session, const TestGemms& gemms) {
  const TestGemm& gemm = gemms.at(0);
  const Case test_case = gemm.make_case();
  Output output{.bytes = test_case.bytes(Operand::d)};
  session.on_device([&] {
    session.device().set_memory_limits({.allocation_bytes = 32768});
    const HostGemmReport report = multiply_on_host_memory(
        session.device(), gemm.problem, test_case.host_operands(output.bytes), gemm.planning);
    output.kernel = report.kernel;
    session.require(report.pieces > 1, "matrices larger than an allocation were multiplied whole");
  });
  session.judge(test_case, output);
}

void add_size_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  add_planned(suite, facts, "fault/large-operand", Level::standard,
              {{dense_problem(8193, 1, 8192, Type::f16), kExact}});
  add_on_paths(suite, facts, "fault/allocation-cap", {.quick = kScalar, .full = kVector},
               {{dense_problem(150, 100, 200, Type::f16), kExact}}, check_in_pieces);

  // 16 GiB is past 2^32 elements of f32.
  for (const auto& [gibibytes, spread] : {std::pair{2U, Spread{.standard = kScalar | kMatrix}},
                                          {4U, Spread{.quick = kVector, .standard = kScalar | kMatrix}},
                                          {16U, Spread{}}}) {
    const uint64_t distance = uint64_t{gibibytes} << 30U;
    TestGemms far_gemms;
    for (const Problem& problem : problems_in_halves())
      far_gemms.push_back({spread_apart(problem, distance)});
    add_on_paths(
        suite, facts, "fault/far-offsets/" + std::to_string(gibibytes) + "GiB", spread, far_gemms,
        [distance](Session& session, const TestGemms& gemms) { check_far_apart(session, gemms, distance); });
  }

  constexpr uint64_t kPastGrid = 8 * 65536 + 5;
  const PlanOptions tiny_tiles{.forced_kernel = "scalar-u4x4x4-w2x2x1-r1x1x1-b1/split1"};
  Problem batched = dense_problem(2, 2, 3, Type::f32);
  batched.batch_count = {257, 257};
  batched.a.batch_stride = {6, 0};
  batched.b.batch_stride = {0, 6};
  batched.d.batch_stride = {4, 1028};
  add_planned(suite, facts, "fault/many-tiles", Level::standard,
              {{dense_problem(kPastGrid, 2, 3, Type::f32), kExact, tiny_tiles},
               {dense_problem(2, kPastGrid, 3, Type::f32), kExact, tiny_tiles},
               {batched, kExact, tiny_tiles}});
  // Some drivers end loops after 65,535 iterations.
  add_on_paths(suite, facts, "fault/long-depth", {.quick = kVector, .standard = kFloatPaths},
               {{dense_problem(5, 2, 600'001, Type::f16), kExact}});
}

void add_shared_memory_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  for (const uint32_t kibibytes : {16U, 32U}) {
    DeviceFacts lesser = facts;
    lesser.shared_memory_bytes = std::min(facts.shared_memory_bytes, kibibytes * 1024);
    lesser.compute_units = 1;  // The planner then favours the largest tile that fits.
    for (const TypeInfo& type : kTypes) {
      if (type.type == Type::i32) continue;
      const bool quantized = is_quantized(type.type);
      Problem problem =
          quantized ? quantized_problem(260, 257, 256, type.type) : dense_problem(260, 257, 70, type.type);
      problem.narrowing.f16 = quantized;
      const bool is_usual = type.type == (kibibytes == 16 ? Type::f16 : Type::q4_k);
      add_planned(suite, facts,
                  "fault/shared-memory/" + std::to_string(kibibytes) + "KiB/" + std::string(type.name),
                  is_usual ? Level::standard : Level::full, {{problem}})
          .facts = lesser;
    }
  }
}

TestGemms expert_tables() {
  TestGemms gemms;
  for (const Layer layer : {Layer{128, 8, 513}, Layer{513, 2, 40, 2}})
    gemms.push_back({routed_problem(Type::f16, layer), kExact});
  // All tokens go to one expert, twice each, and the others are empty.
  gemms.push_back({.problem = routed_problem(Type::f16, {6, 2, 70}),
                   .data = kExact,
                   .fill = [](Case& test_case) { test_case.set_ids([](uint64_t, uint64_t) { return 4; }); }});
  gemms.push_back({routed_problem(Type::f16, {6, 4, 9, 4}), {.data = Data::exact, .stray_ids = true}});
  return gemms;
}

// The first GEMM is not sliced.
TestGemms cut_in_every_way() {
  // Wide inputs leave room in the workspace, which keeps to their size, for the accumulators that a slice
  // saves.
  Problem problem = dense_problem(70, 33, 300, Type::f32);
  problem.narrowing.f16 = true;
  // No stage fits that budget, so each dispatch takes one stage of one tile.
  return {{problem}, {problem, {}, {.load_percent = 1}}, {problem, {}, {.slice_seconds = 1e-9}}};
}

void check_same_bits(Session& session, const TestGemms& gemms) {
  const std::vector<Judged> all = session.run(gemms);
  for (const Judged& one : all) {
    session.require(one.output.bytes == all.front().output.bytes,
                    one.output.kernel + ": a load limit or a time budget changed the result's bits");
  }
}

// Each run adds to D, so the last result shows whether all ran, one after another.
void check_queued(Session& session, const TestGemms& gemms) {
  constexpr int kRuns = 250;
  TestGemm all_at_once = gemms.at(0);
  all_at_once.problem.alpha = kRuns;
  const Case test_case = all_at_once.make_case();
  Output output;
  session.on_device([&] {
    Device& device = session.device();
    const ResidentCase resident(device, test_case);
    const CompiledPlan compiled = device.prepare(gemms[0].as_run(device.facts()), gemms[0].planning);
    for (int i = 0; i < kRuns; ++i) device.enqueue(compiled, resident.operands());
    output = {.bytes = resident.output(), .kernel = compiled.plan().kernel};
  });
  session.judge(test_case, output);
}

void check_threads(Session& session, const TestGemms& gemms) {
  std::vector<Judged> all;
  for (const TestGemm& gemm : gemms) all.push_back({gemm.make_case()});
  session.on_device([&] {
    std::vector<std::future<Output>> outputs;
    outputs.reserve(all.size());
    for (size_t i = 0; i < all.size(); ++i) {
      outputs.push_back(std::async(std::launch::async, [&, i] {
        return ResidentCase(session.device(), all[i].test_case).run_guarded(gemms[i].planning);
      }));
    }
    for (size_t i = 0; i < all.size(); ++i) all[i].output = outputs[i].get();
  });
  for (const Judged& one : all) session.judge(one.test_case, one.output);
}

void add_queue_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  add_on_paths(suite, facts, "fault/slices", {.standard = kScalar | kVector | kMatrix}, cut_in_every_way(),
               check_same_bits);
  Problem adding = dense_problem(33, 17, 24, Type::f16);
  adding.beta = 1;
  add_on_paths(suite, facts, "fault/queued", {.standard = kScalar},
               {{adding, {.data = Data::exact, .d_is_c = true}}}, check_queued);
  TestGemms one_each;
  for (uint64_t thread = 1; thread <= 8; ++thread)
    one_each.push_back({dense_problem(40 + thread, 17, 50, Type::f16), {.seed = thread}});
  add_on_paths(suite, facts, "fault/threads", {.quick = kScalar}, one_each, check_threads);
}

}  // namespace

void add_fault_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  add_number_checks(suite, facts);
  add_batch_checks(suite, facts);
  add_size_checks(suite, facts);
  add_shared_memory_checks(suite, facts);
  add_on_paths(suite, facts, "fault/experts", {.quick = kScalar, .standard = kVector | kMatrix, .full = 0},
               expert_tables());
  add_queue_checks(suite, facts);
}

}  // namespace anygemm::host::conform
