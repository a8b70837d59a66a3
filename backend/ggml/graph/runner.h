// Records a program into submissions that keep to the device's time budget and load limit.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/ggml/backend/transfers.h"
#include "backend/ggml/graph/program.h"

namespace anygemm::plugin {

class Runner {
 public:
  Runner(Device& device, const Vulkan& vulkan, Transfers& transfers)
      : device_(device), vulkan_(vulkan), transfers_(transfers) {}

  // Returns when the device has done it all, so that a failure is reported for the graph that it spoilt.
  void run(const Program& program);

 private:
  struct Slice {
    const Command* command;
    const Plan* plan;
    size_t index;
    bool needs_barrier;
  };

  void add(const Command& command);
  void read_limits();
  void submit();
  void record(anygemm_recording& recording) const;

  Device& device_;
  const Vulkan& vulkan_;
  Transfers& transfers_;

  // These describe the submission that is being collected. Seconds are nominal.
  const char* kind_ = nullptr;
  std::vector<Slice> slices_;
  size_t most_slices_ = 0;
  double seconds_ = 0;
  double most_seconds_ = 0;
  uint32_t load_percent_ = 100;
  bool limits_batches_ = false;
};

}  // namespace anygemm::plugin
