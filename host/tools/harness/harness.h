#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/tools/harness/device_work.h"
#include "host/tools/harness/host_inputs.h"

// A workload on a device: its inputs, packed and in rotation, and the memory for its result. It knows no
// operation. Everything here throws Error.
namespace anygemm::host::harness {

// A block of inputs in device memory, with the copies or sets among which runs take turns. Copies of this
// object share the memory.
class DeviceBlock {
 public:
  DeviceBlock() = default;  // Of no inputs.
  DeviceBlock(Device& device, const HostBlock& source, const std::optional<CompiledPacking>& packing);
  // Packed as the workload says.
  DeviceBlock(Device& device, const HostInputs& inputs, Role role);

  // If memory runs out it throws, and keeps most of the copies that it has made.
  void add_copies(Device& device, uint64_t count);

  [[nodiscard]] uint64_t copies() const { return addresses_.size(); }
  [[nodiscard]] const Buffer& original() const { return *buffers_.at(0); }
  // Sets this block's operands to the copy whose turn it is in that run.
  void place(uint64_t run, Operands& operands) const;

 private:
  BlockLayout layout_;
  std::vector<std::shared_ptr<const Buffer>> buffers_;
  std::vector<uint64_t> addresses_;
};

// A block for each role.
struct DeviceInputs {
  DeviceInputs() = default;
  // It uploads the blocks that it is not given.
  DeviceInputs(Device& device, const HostInputs& inputs, DeviceBlock weights = {},
               DeviceBlock activations = {});

  [[nodiscard]] DeviceBlock& operator[](Role role) { return blocks.at(static_cast<size_t>(role)); }
  [[nodiscard]] const DeviceBlock& operator[](Role role) const {
    return blocks.at(static_cast<size_t>(role));
  }

  std::array<DeviceBlock, kRoles.size()> blocks;
  uint64_t result_bytes = 0;
};

// Runs any plan of the workload that is loaded. The result's and the workspace's buffers only grow, so they
// serve one workload after another.
class Harness {
 public:
  explicit Harness(Device& device) : device_(&device) {}

  void load(DeviceInputs inputs);
  // Without this, a plan that the device slices takes the device's own workspace.
  void reserve_workspace(const Plan& plan);

  [[nodiscard]] DeviceInputs& inputs() { return inputs_; }
  [[nodiscard]] const DeviceInputs& inputs() const { return inputs_; }
  [[nodiscard]] const Buffer& result() const { return result_; }  // Its size is a multiple of 16.

  [[nodiscard]] Operands operands(uint64_t run) const;
  // The rotation goes on from burst to burst, so that short ones do not find their weights in a cache.
  [[nodiscard]] Operands next_operands() { return operands(++runs_); }

  // Computes the result that HostInputs::check judges. It poisons the result and the workspace, and runs with
  // the last copy of the weights and the first set of ids. Returns the device's seconds.
  double run_for_check(const CompiledPlan& compiled);
  void download(std::span<std::byte> result) const { device_->download(result_, 0, result); }

 private:
  Device* device_;
  DeviceInputs inputs_;
  Buffer result_;
  Buffer workspace_;
  uint64_t runs_ = 0;
};

}  // namespace anygemm::host::harness
