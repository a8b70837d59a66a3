#pragma once

#include <cstdint>

#include "host/managed/device.h"
#include "host/tools/harness/tool_pipeline.h"

namespace anygemm::host::stress {

// What comparisons leave in the device's memory, which starts as zeros. Laid out as in compare.comp.
struct Findings {
  uint32_t workgroups_ended = 0;  // The comparisons' own, so that none is dropped unnoticed.
  // One word that differed, from the first comparison that met any.
  uint32_t has_mismatch = 0;
  uint32_t wrong_words = 0;
  uint32_t product = 0;
  uint32_t index = 0;
  uint32_t found = 0;
  uint32_t expected = 0;
  // One product whose completion mark was wrong.
  uint32_t has_dropped = 0;
  uint32_t dropped_product = 0;
  uint32_t workgroups_ran = 0;
  uint32_t workgroups_expected = 0;
};

// The push constants of compare.comp. Addresses are multiples of 16, and a vector is four words.
struct Comparison {
  uint64_t expected = 0;
  uint64_t results = 0;
  uint64_t marks = 0;  // A word for each result. The comparison of vector 0 checks them and zeroes them.
  uint64_t findings = 0;
  uint64_t pitch = 0;  // From one result to the next, in bytes.
  uint32_t count = 0;
  uint32_t first_product = 0;  // The number to report for the first result.
  uint32_t words = 0;          // Of one result.
  uint32_t first_vector = 0;
  uint32_t end_vector = 0;
  uint32_t edge_vectors = 0;     // So many at each end of a result are overwritten with NaNs.
  uint32_t workgroups_each = 0;  // What every mark should be.
};

// Compares results on the device. It must outlive its work in flight, and may outlive the Device to do so.
class Comparer {
 public:
  Comparer(Device& device, uint32_t load_percent);

  [[nodiscard]] uint32_t workgroups(const Comparison& comparison) const;
  [[nodiscard]] double estimated_seconds(uint64_t bytes_read) const;
  void record(VkCommandBuffer commands, const Comparison& comparison) const;
  // Orders one shader's work after another's.
  void record_barrier(VkCommandBuffer commands) const;

 private:
  ToolPipeline pipeline_;
  PFN_vkCmdPipelineBarrier barrier_;
  uint64_t most_workgroups_ = 1;
  uint64_t most_iterations_ = 1;
  double bytes_per_second_ = 1;
};

}  // namespace anygemm::host::stress
