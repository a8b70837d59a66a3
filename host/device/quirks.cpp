#include "host/device/quirks.h"

namespace anygemm::host {

Quirks quirks_for(const DeviceFacts& facts) {
  Quirks quirks;
  if (facts.vendor_id == 0x10de) {
    quirks.max_accumulators = 128;
    quirks.scalar_flops_per_unit = 3.8e11;
    quirks.matrix_flops_per_unit = 3.3e12;
    quirks.memory_bytes_per_second_per_unit = 2.2e10;
  }
  if (facts.vendor_id == 0x10005) {
    quirks.avoid_matrix_units = facts.subgroup_size != 8;
    quirks.max_loop_iterations = 65535;
  }
  return quirks;
}

}  // namespace anygemm::host
