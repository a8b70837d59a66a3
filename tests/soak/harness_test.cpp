// The harness that the tools share: rotation, packing, and comparing on the device.
#include "host/tools/harness/harness.h"

#include <catch2/catch_test_macros.hpp>
#include <set>
#include <utility>

#include "host/tools/harness/comparison.h"
#include "host/tools/harness/problems.h"
#include "host/tools/harness/tool_kernel.h"
#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using namespace host;
using namespace host::harness;

TEST_CASE("the harness rotates packed weights and ids, and checks a result", "[device][harness]") {
  const SharedWorkload workload = gemm_workload(cases::routed_problem(Type::w4, {5, 2, 3}), {Operand::a});
  const HostInputs inputs(workload, {.id_sets = 3});
  Harness harness(device());
  harness.load({device(), inputs});
  harness.inputs()[Role::weights].add_copies(device(), 3);
  std::set<std::pair<uint64_t, uint64_t>> pairings;
  for (int run = 0; run < 24; ++run) {
    const Operands operands = harness.next_operands();
    pairings.emplace(operands[Operand::a].address, operands[Operand::ids].address);
  }
  CHECK(pairings.size() == 4 * 3);

  harness.run_for_check(device().prepare(workload->request(device().facts())));
  std::vector<std::byte> result(workload->bytes(Operand::d));
  harness.download(result);
  CHECK(inputs.check(result).passed());
  result.back() ^= std::byte{0x40};
  CHECK_FALSE(inputs.check(result).passed());
}

TEST_CASE("a comparison that is cut into slices covers the whole result", "[device][harness]") {
  constexpr uint32_t kWords = 20003;
  const uint64_t bytes = (kWords + 1) * sizeof(uint32_t);
  const Buffer expected = filled(device(), bytes, 0);
  const Buffer result = filled(device(), bytes, 1);
  const Buffer on_device = filled(device(), sizeof(Findings), 0);
  CustomKernel kernel = comparison_kernel(device(), kWords * sizeof(uint32_t), 1);
  kernel.seconds = 1;
  const CompiledPlan compiled = device().context().prepare(kernel, {.slice_seconds = 0.3});
  REQUIRE(compiled.plan().slices.size() > 3);
  const Comparison comparison{.expected = expected.address(),
                              .results = result.address(),
                              .findings = on_device.address(),
                              .words = kWords};
  device().submit([&](VkCommandBuffer commands) { compiled.record(commands, with_arguments(comparison)); },
                  0);
  Findings findings;
  device().download(on_device, 0, std::as_writable_bytes(std::span(&findings, 1)));
  CHECK(findings.wrong_words == kWords);
  CHECK_FALSE(have_same_bits(device(), expected, result));
  CHECK(have_same_bits(device(), result, result));
  // The result is left as it was, for the reference to judge.
  CHECK(have_same_bits(device(), filled(device(), bytes, 1), result));
}

}  // namespace
}  // namespace anygemm::test
