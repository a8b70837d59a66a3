// Tests the packing and unpacking of operands through the public API.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

using host::Operand;
using host::Type;

// As ggml's MUL_MAT.
host::Problem layer(Type weights, uint64_t rows) {
  host::Problem problem = plain_problem(rows, 9, 256);
  problem.a.type = weights;
  problem.b.layout = problem.d.layout = host::Layout::column_major;
  problem.narrowing.f16 = true;
  if (is_groupwise(weights)) problem.groups = {.size = 64, .has_zeros = true};
  return problem;
}

anygemm_operands with_packed(anygemm_operands operands, const Buffer& packed) {
  operands.d = packed.span();
  return operands;
}

TEST_CASE_METHOD(ApiFixture, "Weights are packed, multiplied, and unpacked to the same bytes",
                 "[api][device][wide]") {
  const Type type = GENERATE(Type::q4_k, Type::w4, Type::f16);
  CAPTURE(info(type).name);
  const Case test_case(layer(type, 64));
  const anygemm_problem plain = public_problem(test_case.problem());
  const CaseInBuffers uploaded(device, test_case);

  const Plan packer = device.packing_plan(plain, ANYGEMM_PACK_A);
  const anygemm_plan_info packing = packer.info();
  CHECK(packing.workspace_bytes == 0);
  CHECK(packing.packed_bytes * 100 <=
        (packing.a_bytes + packing.a_scales_bytes + packing.a_zeros_bytes) * 105);
  const Buffer packed = device.allocate(packing.packed_bytes);
  device.enqueue(packer, with_packed(uploaded.operands, packed));

  anygemm_problem problem = plain;
  problem.a = packing.packed;
  anygemm_operands operands = uploaded.operands;
  operands.a = packed.span();
  operands.a_scales = operands.a_zeros = {};
  device.multiply(problem, operands);
  uploaded.check_result(test_case);

  // Over other weights, and through the embedded layer.
  const CaseInBuffers other(device, Case(test_case.problem(), {.seed = 2}));
  REQUIRE((other.download(Operand::a) != test_case.bytes(Operand::a)));
  const Plan unpacker(device.context(), plain, ANYGEMM_UNPACK_A);
  device.submit(
      [&](VkCommandBuffer commands) { unpacker.record(commands, with_packed(other.operands, packed)); },
      unpacker.info().estimated_seconds);
  for (const Operand operand : {Operand::a, Operand::a_scales, Operand::a_zeros}) {
    CHECK((other.download(operand) == test_case.bytes(operand)));
  }
}

TEST_CASE_METHOD(ApiFixture, "One prepared B serves three GEMMs", "[api][device]") {
  const auto case_of = [](Type weights, uint64_t rows) {
    Case test_case(layer(weights, rows));
    test_case.fill(Operand::b, [](uint64_t row, uint64_t column) {
      return static_cast<double>((7 * row + 3 * column) % 11) / 3 - 1.5;
    });
    return test_case;
  };
  const Case query = case_of(Type::q4_0, 48);
  const CaseInBuffers activations(device, query);
  const Plan packer = device.packing_plan(public_problem(query.problem()), ANYGEMM_PACK_B);
  const Buffer prepared = device.allocate(packer.info().packed_bytes);
  device.enqueue(packer, with_packed(activations.operands, prepared));

  for (const Case& projection : {query, case_of(Type::q4_0, 47), case_of(Type::q8_0, 16)}) {
    anygemm_problem problem = public_problem(projection.problem());
    problem.b = packer.info().packed;
    CaseInBuffers uploaded(device, projection);
    uploaded.operands.b = prepared.span();
    device.multiply(problem, uploaded.operands);
    uploaded.check_result(projection);
  }
}

TEST_CASE_METHOD(ApiFixture, "A packed operand is refused in a problem of another shape", "[api][device]") {
  const anygemm_problem plain = public_problem(layer(Type::w4, 64));
  anygemm_problem packed = plain;
  const auto status_with = [&](void (*change)(anygemm_problem&)) {
    anygemm_problem problem = packed;
    change(problem);
    uint64_t bytes = 0;
    return anygemm_least_workspace(device.context(), &problem, nullptr, &bytes, &error);
  };
  const auto check_changed = [&](const char* words, void (*change)(anygemm_problem&)) {
    check_refusal(status_with(change), words);
  };
  packed.a = device.packing_plan(plain, ANYGEMM_PACK_A).info().packed;
  CHECK(status_with([](auto& p) { p.n = 3; }) == ANYGEMM_OK);
  check_changed("a was packed for another", [](auto& p) { p.k = 128; });
  check_changed("a was packed for another", [](auto& p) { p.m = 32; });
  check_changed("a was packed for another", [](auto& p) { p.group_size = 128; });
  check_changed("a was packed for another", [](auto& p) { p.side_arrays = 0; });
  packed = plain;
  packed.b = device.packing_plan(plain, ANYGEMM_PACK_B).info().packed;
  CHECK(status_with([](auto& p) { p.m = 32; }) == ANYGEMM_OK);
  check_changed("b was packed for another", [](auto& p) { p.n = 3; });
}

TEST_CASE_METHOD(ApiFixture, "A misuse of packing is named", "[api][device][wide]") {
  const Case test_case(layer(Type::q4_k, 64));
  const anygemm_problem plain = public_problem(test_case.problem());
  const CaseInBuffers uploaded(device, test_case);
  const Plan packer = device.packing_plan(plain, ANYGEMM_PACK_A);
  anygemm_problem problem = plain;
  problem.a = packer.info().packed;

  anygemm_plan* made = nullptr;
  check_refusal(anygemm_create_packing_plan(device.context(), &plain, 4, nullptr, &made, &error),
                "action is 4");
  check_refusal(anygemm_create_packing_plan(nullptr, &plain, 0, nullptr, &made, &error), "context is null");
  check_refusal(anygemm_create_device_packing_plan(device.get(), nullptr, 0, nullptr, &made, &error),
                "problem is null");
  check_refusal(
      anygemm_create_device_packing_plan(device.get(), &problem, ANYGEMM_UNPACK_A, nullptr, &made, &error),
      "describe the plain operand");
  CHECK(made == nullptr);

  const Buffer short_buffer = device.allocate(packer.info().packed_bytes - 4);
  anygemm_operands operands = with_packed(uploaded.operands, short_buffer);
  check_refusal(anygemm_enqueue(device.get(), packer.get(), &operands, &error), "d is too small");
  operands = uploaded.operands;
  operands.a = short_buffer.span();
  check_refusal(anygemm_multiply(device.get(), &problem, nullptr, &operands, &error), "a is too small");

  std::vector<std::byte> d = test_case.bytes(Operand::d);
  const anygemm_host_operands on_host = public_host_operands(test_case, d);
  check_refusal(anygemm_multiply_host(device.get(), &problem, nullptr, &on_host, &error), "a is packed");
  CHECK((d == test_case.bytes(Operand::d)));
  CHECK((uploaded.download_d() == d));
}

}  // namespace
}  // namespace anygemm::test
