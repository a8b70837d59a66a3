// Records a program into submissions that keep to the device's time budget and load limit.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "backend/ggml/backend/transfers.h"
#include "backend/ggml/graph/replay.h"

namespace anygemm::plugin {

class Runner {
 public:
  Runner(Device& device, const Vulkan& vulkan, Transfers& transfers)
      : device_(device), vulkan_(vulkan), transfers_(transfers) {}

  // Returns when the device has done it all, so that a failure is reported for the graph that it spoilt.
  // With a place for its replay, a program that fits one submission is recorded only once.
  void run(const Program& program, std::unique_ptr<Replay>* replay = nullptr);

 private:
  struct Slice {
    const Command* command;
    const Plan* plan;
    size_t index;
    bool needs_barrier;
  };

  // The estimate of some slices, in nominal seconds.
  struct Estimate {
    double seconds = 0;
    double masked_seconds = 0;  // The part that is attention under a mask, which may take no time at all.

    [[nodiscard]] Estimate plus(double more, bool is_masked) const {
      return {seconds + more, masked_seconds + (is_masked ? more : 0)};
    }
    [[nodiscard]] bool depends_on_masks() const;
  };

  // The device learns a slowness for each kind of submission.
  struct Kind {
    const char* name = nullptr;
    double most_seconds = 0;
  };

  [[nodiscard]] const Kind& kind_of(const Estimate& estimate) const {
    return estimate.depends_on_masks() ? masked_ : plain_;
  }
  bool try_replay(const Program& program, std::unique_ptr<Replay>& replay);
  void add(const Command& command);
  void read_limits();
  void submit();
  void record(anygemm_recording& recording) const;

  Device& device_;
  const Vulkan& vulkan_;
  Transfers& transfers_;

  // These describe the submission that is being collected.
  Kind plain_, masked_;
  std::vector<Slice> slices_;
  size_t most_slices_ = 0;
  Estimate estimate_;
  uint32_t load_percent_ = 100;
  bool is_load_limited_ = false;
  bool limits_batches_ = false;
};

}  // namespace anygemm::plugin
