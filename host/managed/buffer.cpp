#include "host/managed/buffer.h"

#include <string>
#include <utility>

#include "host/core/error.h"
#include "host/managed/submission/queue.h"
#include "host/managed/vulkan/memory.h"

namespace anygemm::host {

Buffer::Buffer(std::shared_ptr<Allocation> allocation, uint64_t bytes, std::weak_ptr<Queue> queue)
    : allocation_(std::move(allocation)), bytes_(bytes), queue_(std::move(queue)) {}

Buffer::~Buffer() {
  if (const std::shared_ptr<Queue> queue = queue_.lock()) queue->free_after_use(std::move(allocation_));
}

Buffer::Buffer(Buffer&& other) noexcept
    : allocation_(std::move(other.allocation_)),
      bytes_(std::exchange(other.bytes_, 0)),
      queue_(std::move(other.queue_)) {}

Buffer& Buffer::operator=(Buffer&& other) noexcept {
  Buffer taken(std::move(other));
  std::swap(allocation_, taken.allocation_);
  std::swap(bytes_, taken.bytes_);
  std::swap(queue_, taken.queue_);
  return *this;
}

VkBuffer Buffer::handle() const { return allocation_ ? allocation_->handle() : VK_NULL_HANDLE; }

uint64_t Buffer::address() const { return allocation_ ? allocation_->address() : 0; }

Span Buffer::span(uint64_t offset) const {
  if (offset > bytes_) {
    throw Error(Failure::invalid_argument, "offset is " + std::to_string(offset) + ", but the buffer has " +
                                               std::to_string(bytes_) + " bytes");
  }
  return {.address = address() + offset, .bytes = bytes_ - offset};
}

}  // namespace anygemm::host
