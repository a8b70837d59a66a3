// Uploads the next of the weights that are kept on the host while the device computes with the last.
//
// ggml's scheduler sends such weights just before the node that needs them, and waits for the device in
// between, so the bus and the device would take turns. But every prompt sends them in the same order. The
// prefetcher learns that order, and copies one tensor ahead on the transfer queue, into a buffer from which
// the scheduler's upload is then served. It never reads ahead from one pass over the weights into the next,
// since they may be changed in between.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "backend/ggml/backend/raw_buffer.h"

namespace anygemm::plugin {

// A whole tensor of weights in pinned memory.
struct HostWeights {
  Place place;
  uint64_t bytes = 0;
  const std::byte* data = nullptr;
};

class Prefetcher {
 public:
  Prefetcher(Device& device, const Vulkan& vulkan);
  ~Prefetcher();
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  // Notes that `bytes` of the weights are to be uploaded. Returns where the tensor is best copied from.
  Place source_of(const HostWeights& weights, uint64_t bytes);
  // What should be fetched now that the noted uploads are done, if anything.
  [[nodiscard]] std::optional<HostWeights> due() const;
  // No copy from the last source may be in flight. Does nothing unless there is ample memory.
  void start(const HostWeights& weights, const std::function<uint64_t()>& free_bytes);

  // Call before pinned memory changes, and when a graph has given its results.
  void discard() { held_ = nullptr; }
  // Forgets the order, and frees the buffer. No copy from it may be in flight.
  void reset() noexcept;
  [[nodiscard]] bool has_memory() const { return buffer_.has_value(); }
  [[nodiscard]] uint64_t served_bytes() const { return served_bytes_; }

 private:
  void submit(const HostWeights& weights);
  void wait();

  Device& device_;
  const Vulkan& vulkan_;
  bool is_enabled_;

  std::map<const std::byte*, HostWeights> successors_;
  std::set<const std::byte*> seen_;  // In this pass.
  HostWeights last_;
  uint64_t last_uploaded_ = 0;  // Of its bytes, since the last start.
  uint64_t served_bytes_ = 0;

  std::optional<RawBuffer> buffer_;
  const std::byte* held_ = nullptr;  // What the buffer has, or is getting.
  uint64_t held_bytes_ = 0;
  bool is_in_flight_ = false;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  VkFence fence_ = VK_NULL_HANDLE;
  std::vector<VkCommandBuffer> commands_;
};

}  // namespace anygemm::plugin
