#include "host/managed/user_files/pipeline_cache.h"

#include <exception>
#include <utility>
#include <vector>

namespace anygemm::host {

PipelineCache::PipelineCache(std::shared_ptr<const LogicalDevice> device, const DeviceOptions& options)
    : device_(std::move(device)), file_(cache_file_for(*device_, options, CacheKind::pipelines)) {
  const std::vector<std::byte> data = file_ ? file_->load() : std::vector<std::byte>();
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = data.size(),
                                       .pInitialData = data.data()};
  cache_ = ANYGEMM_CREATE(device_->calls(), device_->handle(), PipelineCache, info);
  bytes_loaded_ = bytes_saved_ = data.size();
}

void PipelineCache::save() noexcept {
  if (!file_) return;
  try {
    const std::scoped_lock lock(mutex_);
    const auto get_data = ANYGEMM_FIND(device_->calls(), vkGetPipelineCacheData);
    size_t size = 0;
    check(get_data(device_->handle(), cache_.get(), &size, nullptr), "vkGetPipelineCacheData");
    // A cache only grows, and a pipeline that came from it adds nothing.
    if (size == bytes_saved_) return;
    // If another thread adds to the cache meanwhile, the part that fits is still a valid cache.
    std::vector<std::byte> data(size);
    check(get_data(device_->handle(), cache_.get(), &size, data.data()), "vkGetPipelineCacheData");
    data.resize(size);
    file_->save(data);
    bytes_saved_ = size;
  } catch (const std::exception& error) {
    device_->instance().log(Severity::warning, error.what());
  }
}

}  // namespace anygemm::host
