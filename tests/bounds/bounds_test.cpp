// That no kernel reads or writes outside its operands: on AMD's GPUs that can be a page fault. Guards of NaN
// cannot show a stray read whose value is not used.

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <deque>
#include <map>

#include "tests/bounds/exact_buffer.h"
#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;
using cases::routed_problem;

constexpr std::array kFamilies{Family::scalar, Family::vector, Family::dot, Family::matrix};
constexpr CaseOptions kSkewed{.offset_elements = {1, 1, 1, 1, 1, 1, 1, 1, 1}};

// A case with each operand in a buffer of its own size. Those that the GEMM must not read have none.
class ExactCase {
 public:
  explicit ExactCase(const Problem& given, const CaseOptions& options = {}, Device& on = device())
      : problem(given), device_(on), case_(given, options) {
    for (const Operand operand : cases::kCaseOperands) {
      const uint64_t bytes = extent_bytes(problem, operand);
      if (bytes == 0) continue;
      const uint64_t offset = case_.offset(operand);
      const ExactBuffer& buffer = buffers_.try_emplace(operand, on, bytes, offset % 16).first->second;
      std::ranges::copy(std::span(case_.bytes(operand)).subspan(offset, bytes), buffer.contents().begin());
      operands[operand] = buffer.span();
    }
  }

  void pack(Operand operand) {
    const CompiledPacking packing = device_.prepare_packing(problem, operand, Direction::pack);
    Operands packing_operands = operands;
    packing_operands[Operand::d] = scratch(packing.packed_bytes);
    device_.run(packing.compiled, packing_operands);
    if (operand == Operand::a)
      device_.run(device_.prepare_packing(problem, operand, Direction::unpack).compiled, packing_operands);
    (operand == Operand::a ? problem.a : problem.b) = packing.packed;
    operands[operand] = packing_operands[Operand::d];
  }

  // For workspaces and packed operands, which are all that cooperative matrices are loaded from.
  Span scratch(uint64_t bytes) {
    if (bytes == 0) return {};
    ExactBuffer& buffer = scratch_.emplace_back(device_, bytes);
    buffer.protect_next_page();
    return buffer.span();
  }

  void run(const PlanOptions& options = {}) {
    const CompiledPlan compiled = device_.prepare(problem, options);
    INFO(compiled.plan().kernel << " on " << case_.description());
    operands[Operand::workspace] = scratch(compiled.plan().workspace_bytes);
    device_.run(compiled, operands);
    check_result();
  }

  void check_result() const {
    std::vector<std::byte> bytes = case_.bytes(Operand::d);
    std::ranges::copy(buffers_.at(Operand::d).contents(), &bytes.at(case_.offset(Operand::d)));
    check_passed(case_.verdict(bytes));
  }

  Problem problem;
  Operands operands;

 private:
  Device& device_;
  Case case_;
  std::map<Operand, ExactBuffer> buffers_;
  std::deque<ExactBuffer> scratch_;
};

PlanOptions small(Family family, const Problem& problem, uint32_t split = 1) {
  return forcing(cases::small_kernel(family, problem, device().facts()), split);
}

Problem with_epilogue(Problem problem, Bias bias = Bias::per_row) {
  problem.beta = 2;
  problem.bias = bias;
  return problem;
}

Problem scaled_int8(uint64_t m, uint64_t n, uint64_t k) {
  Problem problem = dense_problem(m, n, k, Type::i8);
  problem.d.type = problem.c.type = problem.bias_type = Type::f32;
  problem.has_a_scales = problem.has_b_scales = true;
  return with_epilogue(problem);
}

Problem weights_for(Family family, Type format, uint64_t m, uint64_t n) {
  return quantized_problem_for(family, m, n, 3 * uint64_t{info(format).length}, format);
}

void run_groups(const std::vector<Problem>& problems, const PlanOptions& options) {
  INFO(options.forced_kernel << " on groups such as " << cases::describe(problems.at(0)));
  const CompiledPlan compiled = device().prepare(problems, options);
  std::deque<ExactCase> groups;
  std::vector<Operands> operands;
  operands.reserve(problems.size());
  for (const Problem& problem : problems) operands.push_back(groups.emplace_back(problem).operands);
  operands[0][Operand::workspace] = groups[0].scratch(compiled.plan().workspace_bytes);
  device().run(compiled, operands);
  for (const ExactCase& group : groups) group.check_result();
}

TEST_CASE("a kernel is caught on an operand that is one word short", "[.bounds]") {
  require(Feature::software_driver);
  std::string errors;
  Device watched(options_collecting_errors(errors));
  const Problem problem = dense_problem(5, 3, 7, Type::f32);
  const CompiledPlan compiled = watched.prepare(problem, small(Family::scalar, problem));
  const ExactCase whole(problem, {}, watched);
  watched.run(compiled, whole.operands);
  CHECK(errors.empty());

  for (const Operand operand : {Operand::a, Operand::d}) {
    Operands operands = whole.operands;
    const ExactBuffer too_short(watched, operands[operand].bytes - 4);
    operands[operand].address = too_short.span().address;
    watched.run(compiled, operands);
    CHECK_THAT(errors, Catch::Matchers::ContainsSubstring("Out of bounds"));
    errors.clear();
  }
}

TEST_CASE("dense GEMMs stay within ragged operands", "[.bounds]") {
  const MaskedFacts masked(with_dot_product());
  for (const Type type : {Type::f32, Type::f16, Type::bf16, Type::f64, Type::i8}) {
    const Problem across =
        with_epilogue(dense_problem(37, 19, 75, type, {false, false, false}), Bias::per_column);
    // Rows or columns that start on 16 bytes are read 16 bytes at a time, and the last is not padded.
    Problem along = with_epilogue(dense_problem(37, 19, 75, type));
    pad_strides(along, 16);
    Problem padded_across = across;
    pad_strides(padded_across, 16);
    for (const Family family : kFamilies) {
      if (!small_kernel(family, along)) continue;
      ExactCase(along).run(small(family, along));
      if (type != Type::f16 && type != Type::i8) continue;
      ExactCase(across, kSkewed).run(small(family, across, 2));
      ExactCase(padded_across).run(small(family, padded_across));
    }
  }
}

TEST_CASE("the planner's own kernels stay within their operands", "[.bounds]") {
  for (uint64_t seed = 1; seed <= 12; ++seed) {
    const bool is_plain = seed % 2 == 0;
    const Problem problem = cases::random_problem(
        seed, {.max_dimension = 70, .quantized = !is_plain, .int8 = !is_plain, .routed = seed % 3 == 0});
    CaseOptions options = cases::random_case_options(seed);
    options.d_is_c = false;
    if (!is_empty(problem)) ExactCase(problem, options).run();
  }
}

TEST_CASE("every format stays within its blocks and scales", "[.bounds]") {
  const MaskedFacts masked(with_dot_product());
  size_t turn = 0;
  for (const TypeInfo& format : kTypes) {
    if (!is_quantized(format.type)) continue;
    // Each format as it lies in one family, and packed in the next.
    const Family family = kFamilies.at(turn % kFamilies.size());
    const Problem problem = weights_for(family, format.type, 19, 5);
    ExactCase(problem, kSkewed).run(small(family, problem));

    const Family next = kFamilies.at(++turn % kFamilies.size());
    ExactCase packed(weights_for(next, format.type, 48, 5));
    packed.pack(Operand::a);
    packed.run(small(next, packed.problem));
  }
}

TEST_CASE("the passes before and after a GEMM stay within the workspace", "[.bounds]") {
  const MaskedFacts masked(with_dot_product());
  Problem dense = dense_problem(37, 19, 75, Type::f32);
  dense.narrowing.f16 = true;
  Kernel packing = cases::small_kernel(Family::matrix, dense, device().facts());
  packing.a_packed = packing.b_packed = true;
  ExactCase(dense, kSkewed).run(forcing(packing, 2));

  Problem split_f16 = dense_problem(37, 19, 1030, Type::f32);
  split_f16.narrowing.f16_pairs = true;
  packing.grid = {2, 2, 1};
  packing.fragments = {1, 1, 2};
  packing.split_f16 = true;
  ExactCase(split_f16).run(forcing(packing));

  ExactCase(with_epilogue(dense_problem(83, 45, 150, Type::f32)))
      .run({.forced_kernel = "scalar-u4x4x4-w2x2x1-r1x1x1-b1/split3-tail"});

  for (const Family family : {Family::dot, Family::matrix}) {
    ExactCase activations(weights_for(family, Type::q4_0, 19, 37));
    activations.pack(Operand::b);
    activations.run(small(family, activations.problem));
  }
  const Problem bytes = weights_for(Family::dot, Type::q6_k, 37, 35);
  ExactCase(bytes, kSkewed).run(small(Family::dot_matrix, bytes));
}

TEST_CASE("portable GEMMs stay within their operands", "[.bounds]") {
  for (Problem problem :
       {dense_problem(37, 19, 75, Type::f16), scaled_int8(37, 19, 75),
        weights_for(Family::dot, Type::q6_k, 19, 1), weights_for(Family::dot, Type::q5_0, 37, 35)}) {
    problem.determinism = Determinism::portable;
    ExactCase(problem, kSkewed).run();
  }
}

TEST_CASE("the portable GEMV kernel reads nothing round the ends of its rows", "[.bounds]") {
  // The rows start and end all over a quad. The first has no whole quad.
  for (const uint64_t k : {32U, 1184U}) {
    Problem problem = layer_problem(19, 1, k, Type::mxfp4, {.int8 = true});
    problem.determinism = Determinism::portable;
    ExactCase(problem, kSkewed).run({.forced_kernel = "gemv-u1x1x64-w8x1x8-r1x1x2-b1"});
  }
}

TEST_CASE("experts are not read for ids that are out of range", "[.bounds]") {
  for (const Type type : {Type::f16, Type::q4_0}) {
    for (const Family family : {Family::vector, Family::matrix}) {
      Problem problem = routed_problem(type, {5, 3, 7, 3});
      problem.narrowing.f16 = true;
      ExactCase(problem, {.stray_ids = true}).run(small(family, problem));
    }
  }
  Problem scaled = routed_problem(Type::i8, {5, 3, 7});
  scaled.d.type = Type::f32;
  scaled.has_a_scales = scaled.has_b_scales = true;
  ExactCase(scaled, {.stray_ids = true}).run(small(Family::scalar, scaled));
}

TEST_CASE("inputs and scales are not read where k or alpha is zero", "[.bounds]") {
  const Problem whole =
      GENERATE(with_epilogue(dense_problem(37, 19, 64, Type::f16)),
               with_epilogue(quantized_problem(37, 19, 64, Type::w4)), scaled_int8(37, 19, 64));
  Problem no_k = whole;
  no_k.k = 0;
  Problem no_alpha = whole;
  no_alpha.alpha = 0;
  Problem narrow = whole;
  narrow.n = 1;
  narrow.beta = 0;
  for (const Problem& problem : {no_k, no_alpha}) ExactCase(problem).run();
  for (const Family family : {Family::scalar, Family::vector})
    run_groups({whole, no_k, narrow, no_alpha}, small(family, whole));
}

TEST_CASE("rank updates stay within their vectors and their matrix", "[.bounds]") {
  for (const Update& update :
       {Update{.m = 37, .n = 19, .leading_dimension = 20, .x_increment = -3},
        Update{
            .type = Type::f64, .m = 21, .n = 21, .rank = 2, .triangle = Triangle::lower, .y_increment = 2}}) {
    const CompiledPlan compiled = device().prepare(update);
    std::deque<ExactBuffer> buffers;
    Operands operands;
    for (const Operand operand : {Operand::a, Operand::b, Operand::d}) {
      const uint64_t bytes = compiled.plan().needs.bytes.at(static_cast<size_t>(operand));
      operands[operand] = buffers.emplace_back(device(), bytes).span();
    }
    const uint64_t errors = device().counters().validation_errors;
    device().run(compiled, operands);
    CHECK(device().counters().validation_errors == errors);
  }
}

TEST_CASE("convolutions stay within their tensors and their workspace", "[.bounds]") {
  for (const bool may_narrow : {false, true}) {
    const CompiledPlan compiled = device().prepare(
        Convolution{.weight_type = Type::f16,
                    .output_type = Type::f16,
                    .has_bias = true,
                    .may_narrow_to_f16 = may_narrow,
                    .batches = 2,
                    .input_channels = 18,
                    .output_channels = 22,
                    .groups = 2,
                    .axes = {{{.size = 7, .window = 3, .padding_before = 2, .padding_after = 2},
                              {.size = 5, .window = 2, .stride = 2, .padding_after = 1},
                              {}}}});
    std::deque<ExactBuffer> buffers;
    Operands operands;
    for (const Operand operand : {Operand::a, Operand::b, Operand::d, Operand::bias, Operand::workspace}) {
      const uint64_t bytes = compiled.plan().needs.bytes.at(static_cast<size_t>(operand));
      if (bytes != 0) operands[operand] = buffers.emplace_back(device(), bytes).span();
    }
    const uint64_t errors = device().counters().validation_errors;
    device().run(compiled, operands);
    CHECK(device().counters().validation_errors == errors);
  }
}

}  // namespace
}  // namespace anygemm::test
