// The batch level: on one device, an element's bits do not depend on what is multiplied beside it.
#include <algorithm>
#include <bit>
#include <catch2/catch_test_macros.hpp>

#include "host/ops/gemm/order.h"
#include "host/ops/gemm/planner.h"
#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;

constexpr uint64_t kRows = 64;
constexpr uint64_t kColumns = 19;

// k gives interleaved partial sums of unequal lengths, and for dense inputs a partial last step.
Problem layer(Type weights, Narrowing narrowing) {
  Problem problem = layer_problem(kRows, kColumns, is_quantized(weights) ? 2304 : 1187, weights, narrowing);
  problem.determinism = Determinism::batch;
  pad_strides(problem, is_quantized(weights) ? 1 : 8);
  return problem;
}

// The bits of D, column after column.
std::vector<uint32_t> result_bits(const Problem& problem, Operands operands,
                                  const PlanOptions& options = {}) {
  std::vector<uint32_t> bits(extent_bytes(problem, Operand::d) / sizeof(float));
  const Buffer output = device().allocate(bits.size() * sizeof(float));
  device().fill(output, 0, output.bytes(), 0);
  operands[Operand::d] = output.span();
  device().run(device().prepare(problem, options), operands);
  device().download(output, 0, std::as_writable_bytes(std::span(bits)));
  return bits;
}

// Every legal kernel at each of its splits. A software driver, which takes seconds to compile one, gets the
// smallest of each way of computing the interleaved partial sums.
std::vector<std::string> kernels_to_force(const Problem& problem) {
  std::vector<std::string> names;
  for (const Candidate& candidate : rank_candidates(problem, device().facts())) {
    if (!candidate.rejection.empty()) continue;
    for (const uint32_t split : {1U, kMaxSplitK}) {
      const PlanOptions options = forcing(parse_kernel(candidate.kernel).kernel, split);
      const Candidate forced = rank_candidates(problem, device().facts(), options).at(0);
      if (forced.rejection.empty() && std::ranges::count(names, forced.kernel) == 0)
        names.push_back(forced.kernel);
    }
  }
  if (!on_software_driver()) return names;
  const auto way = [](const std::string& name) {
    const KernelChoice choice = parse_kernel(name);
    return std::tuple{choice.kernel.family, choice.kernel.grid.k > 1, choice.split > 1};
  };
  std::ranges::stable_sort(names, {}, [&](const std::string& name) {
    const Kernel kernel = parse_kernel(name).kernel;
    return std::tuple{way(name), kernel.fragments.m * kernel.fragments.n};
  });
  names.erase(std::ranges::unique(names, {}, way).begin(), names.end());
  return names;
}

void check_kernels_agree(const Problem& plain, bool packs) {
  const Case test_case(plain);
  INFO(test_case.description());
  ResidentCase resident(test_case);
  const PlanOptions first{.forced_kernel = kernels_to_force(plain).at(0)};
  resident.check_run(first);
  const std::vector<uint32_t> expected = result_bits(plain, resident.operands(), first);
  if (packs) resident.pack(Operand::a);
  const std::vector<std::string> names = kernels_to_force(resident.problem());
  REQUIRE(!names.empty());
  for (const std::string& name : names) {
    CAPTURE(name);
    CHECK((result_bits(resident.problem(), resident.operands(), {.forced_kernel = name}) == expected));
  }
  // No step fits this budget, so the first kernel stops in the middle of every partial sum.
  const PlanOptions limited{.forced_kernel = names[0], .slice_seconds = 1e-9, .load_percent = 1};
  CHECK((result_bits(resident.problem(), resident.operands(), limited) == expected));
}

TEST_CASE("plain kernels agree at the batch level", "[device][batch][exhaustive]") {
  check_kernels_agree(layer(Type::f32, {}), false);
  check_kernels_agree(layer(Type::q4_0, {}), false);
  const MaskedFacts masked(with_dot_product());
  check_kernels_agree(layer(Type::q4_0, {.int8 = true}), false);
}

TEST_CASE("dense matrix kernels agree at the batch level", "[device][batch][exhaustive]") {
  require(Feature::matrix_f16);
  Problem problem = layer(Type::f16, {});
  problem.activation = Activation::gelu;
  check_kernels_agree(problem, false);
  if (on_software_driver()) return;
  problem.k = kLeastInterleavedK - 1;
  check_kernels_agree(problem, false);
}

TEST_CASE("packed and plain weights agree at the batch level", "[device][batch][wide]") {
  require(Feature::matrix_f16);
  check_kernels_agree(layer(Type::q4_k, {.f16 = true}), true);
  if (!on_software_driver()) check_kernels_agree(layer(Type::q6_k, {.f16 = true}), false);
}

TEST_CASE("at the batch level, an epilogue adds subnormals as IEEE 754 does", "[device][batch]") {
  require(Feature::matrix_f16);
  // Every pair of these meets. Their sums stay subnormal, become so, cancel, carry and round.
  constexpr std::array kAddends{0x1p-149F,         -0x1.8p-127F, 0x1.fffffcp-127F, 0x1.000002p-126F,
                                -0x1.000004p-126F, 0x1p-103F,    -0x1p-100F,       0.0F};
  const auto c_at = [&](uint64_t row) { return kAddends.at(row % kAddends.size()); };
  const auto bias_at = [&](uint64_t row) { return kAddends.at(row / kAddends.size() % kAddends.size()); };
  Problem problem = layer_problem(1024, 1, 1024, Type::q4_0, {.f16 = true});
  problem.determinism = Determinism::batch;
  problem.beta = 1;
  problem.bias = Bias::per_row;
  Case test_case(problem);
  test_case.fill(Operand::b, [](uint64_t /*row*/, uint64_t /*column*/) { return 0.0; });
  test_case.fill(Operand::c, [&](uint64_t row, uint64_t /*column*/) { return c_at(row); });
  test_case.fill(Operand::bias, [&](uint64_t /*row*/, uint64_t row) { return bias_at(row); });
  std::vector<uint32_t> expected(problem.m);
  for (uint64_t row = 0; row < problem.m; ++row)
    expected[row] = std::bit_cast<uint32_t>(c_at(row) + bias_at(row));
  ResidentCase resident(test_case);
  resident.pack(Operand::a);
  for (const char* family : {"matrix", "gemv_matrix"}) {
    CAPTURE(family);
    CHECK((result_bits(resident.problem(), resident.operands(), {.forced_kernel = family}) == expected));
  }
}

// How many of the smaller GEMMs, each of a block of the whole, have other bits than the whole has there.
size_t disagreeing_blocks(const Problem& whole) {
  const Case test_case(whole);
  const ResidentCase resident(test_case);
  const std::vector<uint32_t> expected = result_bits(whole, resident.operands());
  size_t disagreeing = 0;
  for (const auto& [row, rows, column, columns] :
       {std::array<uint64_t, 4>{0, kRows, 0, 1}, {0, kRows, 7, 2}, {5, 3, 2, whole.n - 2}}) {
    Problem block = whole;
    block.m = rows;
    block.n = columns;
    block.d.leading_dimension = rows;
    Operands operands = resident.operands();
    operands[Operand::a].address += bytes_of(whole.a.type, row * whole.a.leading_dimension);
    operands[Operand::b].address += bytes_of(whole.b.type, column * whole.b.leading_dimension);
    const std::vector<uint32_t> bits = result_bits(block, operands);
    bool agrees = true;
    for (uint64_t at = 0; at < bits.size(); ++at)
      agrees = agrees && bits[at] == expected.at((column + at / rows) * kRows + row + at % rows);
    if (!agrees) ++disagreeing;
  }
  return disagreeing;
}

TEST_CASE("rows and columns have the same bits alone as in a batch", "[device][batch][wide]") {
  for (const auto& [type, narrowing] : {std::pair{Type::f32, Narrowing{}}, {Type::q4_k, {.f16 = true}}}) {
    if (on_software_driver() && type != Type::f32) continue;
    Problem problem = layer(type, narrowing);
    problem.n = 200;
    CHECK(disagreeing_blocks(problem) == 0);
    problem.determinism = Determinism::run;
    CHECK(disagreeing_blocks(problem) > 0);
  }
}

TEST_CASE("a routed token has the bits that it has alone", "[device][batch]") {
  constexpr uint64_t kUsed = 2;
  constexpr uint64_t kTokens = 23;
  Problem alone = layer(Type::f16, {});
  alone.n = 1;
  Problem routed = alone;
  routed.batch_count = {kUsed, kTokens};
  routed.routing = {.experts = 3, .id_stride = {1, kUsed}, .b_period = 1};
  routed.a.batch_stride[0] = kRows * alone.a.leading_dimension;
  routed.b.batch_stride[1] = alone.b.leading_dimension;
  routed.d.batch_stride = {kRows, kRows * kUsed};
  const auto expert_of = [](uint64_t slot, uint64_t token) {
    return static_cast<int32_t>((slot + token * token) % 3);
  };
  Case test_case(routed);
  test_case.set_ids(expert_of);
  const ResidentCase resident(test_case);
  const std::vector<uint32_t> together = result_bits(routed, resident.operands());
  for (uint64_t batch = 0; batch < kUsed * kTokens; ++batch) {
    Operands operands = resident.operands();
    operands[Operand::a].address +=
        bytes_of(Type::f16, expert_of(batch % kUsed, batch / kUsed) * routed.a.batch_stride[0]);
    operands[Operand::b].address += bytes_of(Type::f16, batch / kUsed * routed.b.batch_stride[1]);
    CAPTURE(batch);
    CHECK(
        std::ranges::equal(result_bits(alone, operands), std::span(together).subspan(batch * kRows, kRows)));
  }
}

}  // namespace
}  // namespace anygemm::test
