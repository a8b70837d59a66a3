// What a device reports about itself, as plain data that the planner can use without Vulkan.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace anygemm::host {

struct TuningTable;

enum class DeviceKind { discrete, integrated, virtual_gpu, software, other };

// The input type of the matrix units (tensor cores). Accumulators are f32, or i32 for int8.
enum class MmaType { f16, bf16, int8 };

// An MMA shape: one subgroup-scope cooperative-matrix multiplication of (m x k) by (k x n).
struct MatrixShape {
  MmaType type = MmaType::f16;
  uint32_t m = 0;
  uint32_t n = 0;
  uint32_t k = 0;
  bool operator==(const MatrixShape&) const = default;
};

// What a device can do, counting only the features that are enabled on it. The defaults describe the
// baseline device, on which every operation but f64 runs.
struct DeviceFacts {
  std::string name = "Baseline device";
  std::string driver_info;
  DeviceKind kind = DeviceKind::other;
  uint32_t vendor_id = 0;
  uint32_t device_id = 0;
  uint32_t driver_id = 0;  // A VkDriverId.
  uint32_t driver_version = 0;

  uint32_t shared_memory_bytes = 16384;
  uint32_t max_invocations = 128;  // The lesser of the limits on a workgroup's size and on its x axis.
  uint32_t max_workgroups = 65535;
  uint64_t max_allocation_bytes = uint64_t{1} << 30;
  uint32_t compute_units = 0;  // Zero where no extension tells.

  uint32_t subgroup_size = 32;
  uint32_t min_subgroup_size = 32;
  uint32_t max_subgroup_size = 32;
  bool full_subgroups = false;        // A pipeline may require full subgroups.
  bool choose_subgroup_size = false;  // A compute pipeline may require a subgroup size.
  uint32_t max_subgroups = 0;         // The most in a workgroup that requires a subgroup size.

  bool float64 = false;
  bool rounds_to_nearest = false;         // A shader may require round-to-nearest-even f32 arithmetic.
  bool preserves_f16_subnormals = false;  // A shader may require that too.
  bool int8_dot_product = false;          // Packed, signed, and accelerated.
  bool f16_dot_product = false;           // Of pairs, with f32 sums. Only if it can keep f16 subnormals.
  // Empty unless everything else that the matrix kernels use is enabled too: f16 arithmetic, 16-bit
  // storage, the Vulkan memory model, subgroup votes and shuffles, and full subgroups. It has no f16 shape
  // unless the device can keep f16 subnormals.
  std::vector<MatrixShape> matrix_shapes;
  bool flexible_matrix_shapes = false;  // Multiples of the listed shapes work as well.

  // The device's tuning table: see host/ops/tuning/table.h. Null means the table that the library ships.
  std::shared_ptr<const TuningTable> tuning;
};

}  // namespace anygemm::host
