#include "host/runtime/pipeline_cache.h"

#include <array>
#include <exception>
#include <utility>
#include <vector>

#include "host/runtime/user_files.h"

namespace anygemm::host {
namespace {

CacheIdentity identity_of(const VkPhysicalDeviceProperties& properties) {
  return {.vendor_id = properties.vendorID,
          .device_id = properties.deviceID,
          .driver_version = properties.driverVersion,
          .uuid = std::to_array(properties.pipelineCacheUUID)};
}

}  // namespace

PipelineCache::PipelineCache(std::shared_ptr<const LogicalDevice> device, const DeviceOptions& options)
    : device_(std::move(device)) {
  std::vector<std::byte> data;
  if (options.disk_cache) {
    const auto directory =
        options.cache_directory.empty() ? default_cache_directory() : options.cache_directory;
    const auto log = [this](Severity severity, std::string_view text) {
      device_->instance().log(severity, text);
    };
    if (!directory.empty())
      data = file_.emplace(directory, identity_of(device_->adapter().properties()), log).load();
  }
  const VkPipelineCacheCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                       .initialDataSize = data.size(),
                                       .pInitialData = data.data()};
  cache_ = ANYGEMM_CREATE(device_->calls(), device_->handle(), PipelineCache, info);
  bytes_loaded_ = data.size();
}

void PipelineCache::save() noexcept {
  if (!file_) return;
  try {
    const std::scoped_lock lock(mutex_);
    const auto get_data = ANYGEMM_FIND(device_->calls(), vkGetPipelineCacheData);
    size_t size = 0;
    check(get_data(device_->handle(), cache_.get(), &size, nullptr), "vkGetPipelineCacheData");
    // If another thread adds to the cache meanwhile, the part that fits is still a valid cache.
    std::vector<std::byte> data(size);
    check(get_data(device_->handle(), cache_.get(), &size, data.data()), "vkGetPipelineCacheData");
    data.resize(size);
    file_->save(data);
  } catch (const std::exception& error) {
    device_->instance().log(Severity::warning, error.what());
  }
}

}  // namespace anygemm::host
