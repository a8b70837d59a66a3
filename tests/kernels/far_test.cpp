// Strides past 2^31 and 2^32, in bytes and in elements. No one allocation is that large, so each operand
// has two halves, in buffers that lie far apart.
#include <array>
#include <catch2/catch_test_macros.hpp>
#include <span>

#include "tests/kernels/harness.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;

// Each operand's half is one line of a matrix, or one matrix of a batch.
enum class Half { line, batch };

constexpr uint64_t kSlotBytes = 8192;
// The operands' ranges take in whatever lies between the two buffers, so the workspace goes below them.
constexpr uint64_t kWorkspaceBytes = 65536;
constexpr uint64_t kFarBufferBytes = kWorkspaceBytes + 4 * kSlotBytes;

// Runs a problem whose operands are two contiguous halves, with the second halves moved far away.
void check_far_apart(const Problem& near, Half half, const std::array<Buffer, 2>& buffers,
                     const PlanOptions& options) {
  const Case test_case(near, {.data = Data::exact});
  const uint64_t distance = buffers[1].address() - buffers[0].address();
  Problem far = near;
  Operands operands;
  const auto slot_of = [](Operand operand) {
    return kWorkspaceBytes + static_cast<uint64_t>(operand) * kSlotBytes;
  };
  for (const auto& [operand, desc] : {std::pair{Operand::a, &far.a}, std::pair{Operand::b, &far.b},
                                      std::pair{Operand::c, &far.c}, std::pair{Operand::d, &far.d}}) {
    const uint64_t bytes = extent_bytes(near, operand) / 2;
    REQUIRE(bytes <= kSlotBytes);
    for (size_t which = 0; which < 2; ++which) {
      device().upload(
          buffers.at(which), slot_of(operand),
          std::span(test_case.bytes(operand)).subspan(test_case.offset(operand) + which * bytes, bytes));
    }
    (half == Half::line ? desc->leading_dimension : desc->batch_stride[1]) =
        distance / element_bytes(desc->type);
    operands[operand] = {buffers[0].address() + slot_of(operand), distance + bytes};
  }
  operands[Operand::workspace] = {buffers[0].address(), kWorkspaceBytes};
  device().run(device().prepare(far, options), operands);

  std::vector<std::byte> output = test_case.bytes(Operand::d);
  const uint64_t bytes = extent_bytes(near, Operand::d) / 2;
  for (size_t which = 0; which < 2; ++which) {
    device().download(buffers.at(which), slot_of(Operand::d),
                      std::span(output).subspan(test_case.offset(Operand::d) + which * bytes, bytes));
  }
  const Verdict verdict = test_case.verdict(output);
  CAPTURE(options.forced_kernel, distance, verdict.message);
  CHECK(verdict.passed);
}

TEST_CASE("pitches and batch strides reach past 2^31 and 2^32", "[device]") {
  Problem batched = dense_problem(33, 17, 40, Type::f16);
  batched.batch_count = {1, 2};
  batched.a.batch_stride[1] = batched.m * batched.k;
  batched.b.batch_stride[1] = batched.n * batched.k;
  batched.c.batch_stride[1] = batched.d.batch_stride[1] = batched.m * batched.n;
  std::array problems{batched, dense_problem(2, 2, 300, Type::f16),
                      dense_problem(40, 2, 2, Type::f16, {false, false, true})};
  for (Problem& problem : problems) problem.beta = 1;

  // The last is past 2^32 elements of f32.
  for (const uint64_t distance : {uint64_t{1} << 31, uint64_t{1} << 32, uint64_t{1} << 34}) {
    const std::array<Buffer, 2> buffers = far_apart_buffers(kFarBufferBytes, distance);
    for (const Kernel& kernel : one_of_each_route()) {
      for (const Problem& problem : problems) {
        check_far_apart(problem, problem.batch_count[1] == 2 ? Half::batch : Half::line, buffers,
                        forcing(kernel));
      }
    }
  }
}

}  // namespace
}  // namespace anygemm::test
