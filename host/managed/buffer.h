// A buffer in a managed device's memory. It may be destroyed while submitted work still uses it, and after
// its Device.
#pragma once

#include <cstdint>
#include <memory>

#include "host/embedded/vulkan.h"
#include "host/ops/gemm/problem.h"

namespace anygemm::host {

class Allocation;
class Queue;

class Buffer {
 public:
  Buffer() = default;
  Buffer(std::shared_ptr<Allocation> allocation, uint64_t bytes, std::weak_ptr<Queue> queue);
  ~Buffer();
  Buffer(Buffer&& other) noexcept;
  Buffer& operator=(Buffer&& other) noexcept;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  // Usable as a storage buffer and in transfers.
  [[nodiscard]] VkBuffer handle() const;
  [[nodiscard]] uint64_t address() const;  // A multiple of 16.
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  // From `offset` to the end. Throws for an offset past the end.
  [[nodiscard]] Span span(uint64_t offset = 0) const;

  // Null for a buffer that was made without memory.
  [[nodiscard]] const Allocation* allocation() const { return allocation_.get(); }
  [[nodiscard]] bool belongs_to(const Queue& queue) const { return queue_.lock().get() == &queue; }

 private:
  std::shared_ptr<Allocation> allocation_;
  uint64_t bytes_ = 0;
  std::weak_ptr<Queue> queue_;
};

}  // namespace anygemm::host
