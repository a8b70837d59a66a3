#include "host/tools/harness/comparison.h"

#include <algorithm>

#include "host/core/arithmetic.h"
#include "host/tools/harness/device_work.h"
#include "host/tools/harness/tool_kernel.h"

namespace anygemm::host::harness {
namespace {

constexpr uint64_t kVectorBytes = 16;
constexpr uint32_t kWorkgroupSize = 128;
// Eight waves of the 2048 invocations that the largest compute units hold. Many short workgroups leave less
// of a tail than one wave of long ones.
constexpr uint32_t kWorkgroupsPerUnit = 128;
// A load limit is a share of four workgroups for each compute unit, and four of this size fill one.
constexpr uint32_t kLimitedWorkgroupSize = 512;

}  // namespace

CustomKernel comparison_kernel(const Device& device, uint64_t result_bytes, uint32_t count) {
  const uint32_t size = device.limits().load_percent == 100
                            ? kWorkgroupSize
                            : std::min(kLimitedWorkgroupSize, device.facts().max_invocations);
  CustomKernel kernel = tool_kernel<Comparison>(device, "compare", size);
  kernel.items = divide_up(result_bytes, kVectorBytes * size);
  kernel.seconds = memory_seconds(device, (count + 1) * result_bytes);
  kernel.item_iterations = 2 * (count + 1);  // The loop over the results, and that over their counters.
  kernel.workgroups_per_unit = kWorkgroupsPerUnit;
  return kernel;
}

bool have_same_bits(Device& device, const Buffer& expected, const Buffer& result) {
  const Buffer on_device = filled(device, sizeof(Findings), 0);
  const Comparison comparison{.expected = expected.address(),
                              .results = result.address(),
                              .findings = on_device.address(),
                              .words = static_cast<uint32_t>(expected.bytes() / sizeof(uint32_t))};
  device.enqueue(device.prepare(comparison_kernel(device, expected.bytes(), 1)), with_arguments(comparison));
  Findings findings;
  device.download(on_device, 0, std::as_writable_bytes(std::span(&findings, 1)));
  return findings.has_mismatch == 0;
}

}  // namespace anygemm::host::harness
