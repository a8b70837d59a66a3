// Quantized, int8 and routed GEMMs through the public API.
#include <array>
#include <catch2/catch_test_macros.hpp>

#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

template <typename A, typename B, typename D>
anygemm_host_operands on_host(const A& a, const B& b, D& d) {
  return anygemm_host_operands_init(a.data(), sizeof a, b.data(), sizeof b, d.data(), sizeof d);
}

TEST_CASE("Blocks have the sizes of a GGUF file", "[api]") {
  CHECK(anygemm_block_elements(ANYGEMM_Q6_K) == 256);
  CHECK(anygemm_block_bytes(ANYGEMM_Q6_K) == 210);
  CHECK(anygemm_block_elements(ANYGEMM_BF16) == 1);
  CHECK(anygemm_block_bytes(ANYGEMM_BF16) == 2);
  CHECK(anygemm_block_elements(1000) == 0);
  CHECK(anygemm_block_bytes(1000) == 0);
}

TEST_CASE_METHOD(ApiFixture, "w4 takes the low half of a byte first, less its zero point", "[api][device]") {
  anygemm_problem problem = anygemm_problem_init(ANYGEMM_W4, 1, 1, 64);
  problem.group_size = 32;
  problem.side_arrays = ANYGEMM_WITH_A_SCALES | ANYGEMM_WITH_A_ZEROS;
  std::array<uint8_t, 32> codes{};
  codes.fill(0x5f);
  const std::array<uint16_t, 2> scales{0x3c00, 0x3800};  // 1 and 0.5 in f16.
  const std::array<uint8_t, 2> zeros{3, 7};
  std::array<float, 64> b{};
  b[0] = 1;
  b[33] = 100;
  std::array<float, 1> d{};
  anygemm_host_operands operands = on_host(codes, b, d);
  operands.a_scales = scales.data();
  operands.a_scales_bytes = sizeof scales;

  check_refusal(anygemm_multiply_host(device.get(), &problem, nullptr, &operands, &error), "a_zeros is null");
  operands.a_zeros = zeros.data();
  operands.a_zeros_bytes = sizeof zeros;
  device.multiply(problem, operands);
  CHECK(d[0] == (15 - 3) + 0.5 * (5 - 7) * 100);
}

TEST_CASE_METHOD(ApiFixture, "i8 sums are exact, or scaled, rounded to even and saturated", "[api][device]") {
  anygemm_problem problem = anygemm_problem_init(ANYGEMM_I8, 2, 2, 2);
  problem.accumulator = ANYGEMM_ACCUMULATOR_I32;
  const std::array<int8_t, 4> a{-128, -128, 2, 3};
  const std::array<int8_t, 4> b{-128, 1, -128, 1};
  std::array<int32_t, 4> sums{};
  device.multiply(problem, on_host(a, b, sums));
  CHECK(sums == std::array{32768, -256, -640, 5});

  problem.d.type = ANYGEMM_I8;
  problem.side_arrays = ANYGEMM_WITH_A_SCALES | ANYGEMM_WITH_B_SCALES;
  const std::array a_scales{0.25F, 0.5F};
  const std::array b_scales{0.5F, 1.0F};
  std::array<int8_t, 4> bytes{};
  anygemm_host_operands operands = on_host(a, b, bytes);
  operands.a_scales = a_scales.data();
  operands.b_scales = b_scales.data();
  operands.a_scales_bytes = operands.b_scales_bytes = sizeof a_scales;
  device.multiply(problem, operands);
  CHECK(bytes == std::array<int8_t, 4>{127, -64, -128, 2});
}

TEST_CASE_METHOD(ApiFixture, "The recipe for MUL_MAT_ID works, and a stray id leaves the bias",
                 "[api][device]") {
  constexpr uint64_t kUsed = 3;
  constexpr uint64_t kTokens = 2;
  constexpr uint64_t kRowsOfB = 2;
  anygemm_problem problem = anygemm_problem_init(ANYGEMM_F32, 1, 1, 1);
  problem.b.layout = problem.d.layout = ANYGEMM_COLUMN_MAJOR;
  problem.batch_count[0] = kUsed;
  problem.batch_count[1] = kTokens;
  problem.experts = 2;
  problem.id_stride[0] = 1;
  problem.id_stride[1] = kUsed + 1;
  problem.b_period = kRowsOfB;
  problem.a.batch_stride[0] = problem.b.batch_stride[0] = problem.d.batch_stride[0] = 1;
  problem.b.batch_stride[1] = kRowsOfB;
  problem.d.batch_stride[1] = kUsed;
  problem.bias = ANYGEMM_BIAS_PER_ROW;

  const std::array experts{10.0F, 100.0F};
  const std::array b{1.0F, 2.0F, 3.0F, 4.0F};
  const std::array<int32_t, 7> ids{1, 0, 0, 0, 2, 1, -1};
  const float bias = 0.5F;
  std::array<float, kUsed * kTokens> d{};
  anygemm_host_operands operands = on_host(experts, b, d);
  operands.ids = ids.data();
  operands.ids_bytes = sizeof ids;
  operands.bias = &bias;
  operands.bias_bytes = sizeof bias;
  device.multiply(problem, operands);
  CHECK(d == std::array{100.5F, 20.5F, 10.5F, 0.5F, 400.5F, 0.5F});
  CHECK(device.plan(problem).info().ids_bytes == sizeof ids);
}

TEST_CASE("Experts beyond the buffer limit are multiplied in pieces, with their scales", "[api][device]") {
  anygemm_device_options options = anygemm_device_options_init();
  options.max_buffer_bytes = 4096;
  ApiFixture small(options);
  host::Problem problem = plain_problem(20, 1, 512);
  problem.a = {.type = host::Type::w4, .batch_stride = {problem.m * problem.k, 0}};
  problem.groups = {.size = 64, .has_zeros = true};
  problem.batch_count = {2, 3};
  problem.routing = {.experts = 3, .id_stride = {1, 2}};
  problem.b.batch_stride = {0, problem.k};
  problem.d.batch_stride = {problem.m, 2 * problem.m};
  small.check_on_host_memory(Case(problem, {.data = Data::exact, .stray_ids = true}));
}

}  // namespace
}  // namespace anygemm::test
