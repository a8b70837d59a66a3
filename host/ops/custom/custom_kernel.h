#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "host/device/facts.h"
#include "host/plan/plan.h"

// A compute shader that is not the library's own: an engine's, the ggml plugin's or a tool's. Its work is a
// number of items of about equal cost, and a dispatch runs any range of them on any number of workgroups.
// That is all that slicing needs. backend/include/anygemm_kernel.h has the shader's side of the contract.
namespace anygemm::host {

inline constexpr size_t kMaxArgumentBytes = (kPushWords - kFirstArgumentWord) * sizeof(uint32_t);

struct CustomKernel {
  std::string name;                                      // For plans and traces.
  std::shared_ptr<const spirv::InspectedModule> module;  // From Context::load_module.
  std::vector<uint32_t> constants;                       // As in PipelineKey.
  uint32_t argument_bytes = 0;                           // Of Operands::arguments.
  bool uses_matrix_units = false;                        // So it needs full subgroups of their size.

  uint64_t items = 0;
  double seconds = 0;            // An estimate for all items, on the whole device.
  uint64_t item_iterations = 0;  // A bound on one invocation's loop iterations in one item.
  // The most that a dispatch starts for each compute unit. Zero: one for each item, which lets the device
  // balance uneven ones.
  uint32_t workgroups_per_unit = 0;
};

// It needs no workspace. Of the options, only the time budget, the slowness, the load limit and the tiles
// done count, and a tile is an item. Pure; throws Error.
Plan make_custom_plan(const CustomKernel& kernel, const DeviceFacts& facts, const PlanOptions& options = {});

}  // namespace anygemm::host
