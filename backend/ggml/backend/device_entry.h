// A device as ggml lists it. ggml keeps pointers into the entry for as long as the process lives.
#pragma once

#include <anygemm.h>
#include <ggml-backend-impl.h>

#include <memory>
#include <mutex>
#include <string>

#include "backend/ggml/backend/refusals.h"

namespace anygemm::plugin {

class Gpu;
struct Storage;

class DeviceEntry {
 public:
  DeviceEntry(const anygemm_device_info& listed, size_t position, ggml_backend_reg_t registry);
  DeviceEntry(const DeviceEntry&) = delete;
  DeviceEntry& operator=(const DeviceEntry&) = delete;

  static DeviceEntry& of(ggml_backend_dev_t device) { return *static_cast<DeviceEntry*>(device->context); }

  // Opens the device on first use, and again after a failure once nothing holds the old one. Null if it
  // cannot, which is logged.
  std::shared_ptr<Gpu> gpu() noexcept;

  const anygemm_device_info info;
  const std::string name, host_name;
  std::string bus_address;
  ggml_backend_device device{};
  ggml_backend_buffer_type buffer_type{}, host_buffer_type{};
  Refusals refusals;

 private:
  std::mutex mutex_;
  std::shared_ptr<Gpu> gpu_;
  std::string last_refusal_;
};

// buffers.cpp
// Unless it waits, the data must stay as it is until the backend is synchronized.
void write_tensor(Storage& storage, const ggml_tensor* tensor, const void* data, size_t offset, size_t size,
                  bool waits);
ggml_backend_buffer_type_i device_buffer_type_calls();
ggml_backend_buffer_type_i host_buffer_type_calls();

}  // namespace anygemm::plugin
