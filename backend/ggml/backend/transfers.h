// Moves bytes to, from and within one device. Every call but begin_upload appears to be complete when it
// returns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "backend/ggml/backend/prefetcher.h"
#include "backend/ggml/backend/raw_buffer.h"

namespace anygemm::plugin {

class Transfers {
 public:
  Transfers(Device& device, const Vulkan& vulkan)
      : device_(device),
        vulkan_(vulkan),
        prefetcher_(device, vulkan),
        is_integrated_(device.info().kind == ANYGEMM_DEVICE_INTEGRATED) {}

  void upload(const Buffer& buffer, uint64_t offset, std::span<const std::byte> source);
  // The source must stay as it is until finish_uploads(). `whole` is the tensor that it is a part of, if that
  // holds weights which are sent for every prompt.
  void begin_upload(const Buffer& buffer, uint64_t offset, std::span<const std::byte> source,
                    std::span<const std::byte> whole);
  void finish_uploads();
  void download(const Buffer& buffer, uint64_t offset, std::span<std::byte> target);
  void fill(const Buffer& buffer, uint64_t offset, uint64_t bytes, uint8_t value);
  void copy(const Buffer& source, uint64_t source_offset, const Buffer& target, uint64_t target_offset,
            uint64_t bytes);

  // A token's inputs are a few small tensors, and a submission for each would cost more than they do. So they
  // wait here, for the graph's first submission or until another transfer could see them.
  void record_waiting(VkCommandBuffer commands) const;
  void forget_waiting() {
    waiting_.clear();
    copies_ = {};
  }
  void flush();
  // Submits the uploads that have begun, and has the weights that will be wanted next fetched meanwhile.
  void before_graph(const std::function<uint64_t()>& free_bytes);
  // Gives back the memory that this takes, until the next prompt but one.
  void stop_prefetching();
  Prefetcher& prefetcher() { return prefetcher_; }
  [[nodiscard]] const Prefetcher& prefetcher() const { return prefetcher_; }

  // Host memory that the device reads and writes itself, which spares it a copy through staging.
  std::byte* pin(uint64_t bytes);
  void unpin(const std::byte* memory) noexcept;

 private:
  struct Update {
    VkBuffer buffer;
    uint64_t offset;
    std::vector<std::byte> bytes;
  };

  // Copies between two buffers, to places that rise.
  struct Copies {
    VkBuffer source = VK_NULL_HANDLE, target = VK_NULL_HANDLE;
    std::vector<VkBufferCopy> regions;
    uint64_t bytes = 0;
  };

  // Has no buffer unless all the bytes are pinned.
  [[nodiscard]] Place place_of(std::span<const std::byte> host) const;
  void begin_copy(Place source, Place target, uint64_t bytes);
  void submit_copies();

  Device& device_;
  const Vulkan& vulkan_;
  // At most one of these two has anything, so they keep their order.
  std::vector<Update> waiting_;
  Copies copies_;
  bool reads_host_ = false;  // A copy that has begun may.
  std::map<const std::byte*, std::unique_ptr<RawBuffer>> pinned_;
  Prefetcher prefetcher_;
  bool is_integrated_;
};

}  // namespace anygemm::plugin
