// Tests anygemm_multiply_cpu, the C API's portable GEMM.
#include <anygemm.hpp>
#include <catch2/catch_test_macros.hpp>
#include <string>
#include <vector>

#include "host/cpu/portable/cases.h"
#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

using host::Operand;

anygemm_host_operands operands_of(const host::PortableCase& test_case, std::vector<std::byte>& d) {
  anygemm_host_operands operands = anygemm_host_operands_init(nullptr, 0, nullptr, 0, d.data(), d.size());
  const auto set = [&](Operand operand, const void*& first, uint64_t& bytes) {
    first = test_case.bytes(operand).data();
    bytes = test_case.bytes(operand).size();
  };
  set(Operand::a, operands.a, operands.a_bytes);
  set(Operand::b, operands.b, operands.b_bytes);
  set(Operand::c, operands.c, operands.c_bytes);
  set(Operand::bias, operands.bias, operands.bias_bytes);
  set(Operand::a_scales, operands.a_scales, operands.a_scales_bytes);
  set(Operand::a_zeros, operands.a_zeros, operands.a_zeros_bytes);
  set(Operand::b_scales, operands.b_scales, operands.b_scales_bytes);
  set(Operand::ids, operands.ids, operands.ids_bytes);
  return operands;
}

TEST_CASE("anygemm_multiply_cpu gives the portable bits at every level", "[portable]") {
  for (const char* name :
       {"epilogue-f16/ordinary", "i8-scaled/large-sums", "w8-int8/ordinary", "routed-q4_k/stray-ids"}) {
    const host::PortableCase test_case = host::portable_case(name);
    anygemm_problem problem = public_problem(test_case.problem);
    for (const uint32_t level :
         {ANYGEMM_DETERMINISM_RUN, ANYGEMM_DETERMINISM_BATCH, ANYGEMM_DETERMINISM_PORTABLE}) {
      CAPTURE(name, level);
      problem.determinism = level;
      std::vector<std::byte> d = test_case.bytes(Operand::d);
      multiply_cpu(problem, operands_of(test_case, d), level);
      CHECK(output_hash(test_case.problem, d) == test_case.expected_hash);
    }
  }
}

TEST_CASE("anygemm_multiply_cpu takes quantized weights at any address", "[portable]") {
  const host::PortableCase test_case = host::portable_case("q4_k/ordinary");
  std::vector<std::byte> shifted = test_case.bytes(Operand::a);
  shifted.insert(shifted.begin(), std::byte{0});
  std::vector<std::byte> d = test_case.bytes(Operand::d);
  anygemm_host_operands operands = operands_of(test_case, d);
  operands.a = &shifted[1];
  multiply_cpu(public_problem(test_case.problem), operands);
  CHECK(output_hash(test_case.problem, d) == test_case.expected_hash);
}

TEST_CASE("anygemm_multiply_cpu names what it refuses, and leaves D alone", "[portable]") {
  const host::PortableCase test_case = host::portable_case("f32/ordinary");
  anygemm_problem problem = public_problem(test_case.problem);
  problem.determinism = ANYGEMM_DETERMINISM_RUN;
  std::vector<std::byte> d = test_case.bytes(Operand::d);
  anygemm_host_operands operands = operands_of(test_case, d);
  const auto check = [](const anygemm_problem* given, const anygemm_host_operands* memory,
                        anygemm_status status, const std::string& words) {
    anygemm_error error;
    check_failure(anygemm_multiply_cpu(given, memory, 0, &error), error, status, words);
  };
  check(nullptr, &operands, ANYGEMM_INVALID_ARGUMENT, "problem is null");
  check(&problem, nullptr, ANYGEMM_INVALID_ARGUMENT, "operands is null");
  --operands.d_bytes;
  check(&problem, &operands, ANYGEMM_INVALID_ARGUMENT, "d is too small");
  ++operands.d_bytes;
  problem = anygemm_problem_init(ANYGEMM_F64, 2, 2, 2);
  check(&problem, &operands, ANYGEMM_UNSUPPORTED, "f64");
  CHECK((d == test_case.bytes(Operand::d)));
}

}  // namespace
}  // namespace anygemm::test
