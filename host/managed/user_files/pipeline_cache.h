// The managed layer's VkPipelineCache, which is loaded from and saved to a file if the options ask for that.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>

#include "host/embedded/calls.h"
#include "host/managed/options.h"
#include "host/managed/user_files/cache_file.h"
#include "host/managed/vulkan/logical_device.h"

namespace anygemm::host {

class PipelineCache {
 public:
  PipelineCache(std::shared_ptr<const LogicalDevice> device, const DeviceOptions& options);

  [[nodiscard]] VkPipelineCache handle() const { return cache_.get(); }
  [[nodiscard]] uint64_t bytes_loaded() const { return bytes_loaded_; }

  // Safe from many threads. A failure is logged.
  void save() noexcept;

 private:
  std::shared_ptr<const LogicalDevice> device_;
  std::mutex mutex_;
  std::optional<CacheFile> file_;
  Owned<VkPipelineCache> cache_;
  uint64_t bytes_loaded_ = 0;
  uint64_t bytes_saved_ = 0;
};

}  // namespace anygemm::host
