#pragma once

#include <cstdint>
#include <vector>

#include "backend/ggml/backend/transfers.h"
#include "backend/ggml/graph/program.h"

namespace anygemm::plugin {

// Records programs into submissions that keep to the device's time budget and load limit.
class Runner {
 public:
  Runner(Device& device, const Vulkan& vulkan, const anygemm_shader_facts& facts, VkPipelineLayout layout,
         Transfers& transfers)
      : device_(device), vulkan_(vulkan), facts_(facts), layout_(layout), transfers_(transfers) {}

  // Returns when the device has done it all, so that a failure is reported for the graph that it spoilt.
  void run(const Program& program);

 private:
  // A slice of a product, or some items of a kernel.
  struct Piece {
    const Step* step;
    const SlicedPlan* plan;
    uint32_t first, end, workgroups;
    bool follows;
  };

  void add(const Step& step, const KernelStep& kernel);
  void add(const Step& step, const ProductStep& product);
  void add(Piece piece, double seconds);
  void read_limits();
  void submit();
  void record(anygemm_recording& recording) const;

  Device& device_;
  const Vulkan& vulkan_;
  const anygemm_shader_facts& facts_;
  VkPipelineLayout layout_;
  Transfers& transfers_;

  // Of the submission that is being collected. Seconds are nominal.
  const char* kind_ = nullptr;
  std::vector<Piece> pieces_;
  size_t most_pieces_ = 0;
  double seconds_ = 0;
  double most_seconds_ = 0;
  uint32_t load_percent_ = 100;
  bool limits_batches_ = false;
};

}  // namespace anygemm::plugin
