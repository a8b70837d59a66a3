#include "host/tools/conform/mask.h"

#include <algorithm>

#include "host/ops/gemm/mma.h"

namespace anygemm::host::conform {
namespace {

// From public reports. Where AMD's Windows driver differs from RADV, it offers less.
DeviceFacts rdna3_on_windows() {
  return {.name = "AMD Radeon RX 7900 XTX",
          .kind = DeviceKind::discrete,
          .vendor_id = 0x1002,
          .device_id = 0x744c,
          .shared_memory_bytes = 32768,
          .max_invocations = 1024,
          .max_workgroups = UINT32_MAX,
          .max_allocation_bytes = uint64_t{1} << 31U,
          .compute_units = 96,
          .full_subgroups = true,
          .choose_subgroup_size = true,
          .float64 = true,
          .rounds_to_nearest = true,
          .preserves_f16_subnormals = true,
          .int8_dot_product = true,
          .matrix_shapes = {{MmaType::f16, 16, 16, 16}, {MmaType::int8, 16, 16, 16}}};
}

}  // namespace

std::optional<DeviceFacts> mask_named(std::string_view name) {
  if (name == "baseline") return DeviceFacts{};
  if (name == "amd-windows") return rdna3_on_windows();
  return std::nullopt;
}

DeviceFacts masked(const DeviceListing& device, const DeviceFacts& mask) {
  DeviceFacts facts = device.facts;
  const auto lower = [&](auto member) { facts.*member = std::min(facts.*member, mask.*member); };
  lower(&DeviceFacts::shared_memory_bytes);
  lower(&DeviceFacts::max_invocations);
  lower(&DeviceFacts::max_workgroups);
  lower(&DeviceFacts::max_allocation_bytes);
  lower(&DeviceFacts::full_subgroups);
  lower(&DeviceFacts::float64);
  lower(&DeviceFacts::rounds_to_nearest);
  lower(&DeviceFacts::preserves_f16_subnormals);
  lower(&DeviceFacts::int8_dot_product);
  lower(&DeviceFacts::f16_dot_product);
  lower(&DeviceFacts::flexible_matrix_shapes);

  facts.matrix_shapes = mask.matrix_shapes;
  std::erase_if(facts.matrix_shapes, [&](const MatrixShape& shape) {
    if (shape.type == MmaType::f16 && !facts.preserves_f16_subnormals) return true;
    return !facts.full_subgroups || !device_has_mma(device.facts, shape.type, {shape.m, shape.n, shape.k});
  });

  if (device.facts.kind != DeviceKind::software) return facts;
  facts.kind = mask.kind;
  facts.vendor_id = mask.vendor_id;
  facts.device_id = mask.device_id;
  facts.compute_units = mask.compute_units;
  // Vulkan 1.3 requires packed dot products. A software driver only does not call them fast.
  if (device.api_version >= VK_API_VERSION_1_3) facts.int8_dot_product = mask.int8_dot_product;
  return facts;
}

}  // namespace anygemm::host::conform
