// ggml's tables for buffers of device memory, and of host memory that the device can reach. Members are
// assigned by name, because the tables differ between versions.
#include <algorithm>
#include <cstring>
#include <span>
#include <string>

#include "backend/ggml/backend/device_entry.h"
#include "backend/ggml/backend/gpu.h"
#include "backend/ggml/backend/log.h"

namespace anygemm::plugin {
namespace {

constexpr size_t kDeviceAlignment = 256;
constexpr size_t kHostAlignment = 64;  // What vkMapMemory promises.
constexpr uint64_t kMostPinnedBytes = uint64_t{1} << 30U;

Storage& storage_of(ggml_backend_buffer_t buffer) { return *static_cast<Storage*>(buffer->context); }

// ggml's reads and writes have no status, so the log is the only way to tell of one that failed.
void report_failure(const std::string& consequence) {
  log(GGML_LOG_LEVEL_ERROR, "the device has failed, so " + consequence);
}

void fill(Storage& storage, uint64_t offset, uint64_t bytes, uint8_t value) {
  const bool is_done = storage.gpu->insist([&] {
    storage.gpu->weights().unpack(storage, offset, bytes);
    storage.gpu->transfers().fill(storage.memory, offset, bytes, value);
  });
  if (!is_done) report_failure("its memory was not cleared");
}

bool copy_on_device(ggml_backend_buffer_t buffer, const ggml_tensor* source, ggml_tensor* target) {
  Storage* from = Storage::of(source);
  Storage& to = storage_of(buffer);
  // Otherwise ggml reads and writes, which keeps weights packed.
  if (from == nullptr || from->gpu != to.gpu || View(source).range().overlaps(View(target).range()))
    return false;
  bool are_plain = false;
  const bool is_done = to.gpu->insist([&] {
    are_plain = from->weights.empty() && to.weights.empty();
    if (!are_plain) return;
    to.gpu->transfers().copy(from->memory, Storage::offset_of(source), to.memory, Storage::offset_of(target),
                             ggml_nbytes(source));
  });
  return is_done && are_plain;
}

ggml_backend_buffer_i device_buffer_calls() {
  ggml_backend_buffer_i calls{};
  calls.get_base = &Storage::base;
  calls.cpy_tensor = &copy_on_device;
  calls.free_buffer = [](ggml_backend_buffer_t buffer) {
    const std::unique_ptr<Storage> storage(&storage_of(buffer));
    storage->gpu->forget_buffer(buffer->size);
  };
  calls.init_tensor = [](ggml_backend_buffer_t buffer, ggml_tensor* tensor) {
    Storage& storage = storage_of(buffer);
    if (buffer->usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE) return GGML_STATUS_SUCCESS;
    return storage.gpu->attempt([&] { storage.gpu->weights().note_allocation(storage, tensor); });
  };
  calls.clear = [](ggml_backend_buffer_t buffer, uint8_t value) {
    fill(storage_of(buffer), 0, buffer->size, value);
  };
  calls.memset_tensor = [](ggml_backend_buffer_t buffer, ggml_tensor* tensor, uint8_t value, size_t offset,
                           size_t size) {
    fill(storage_of(buffer), Storage::offset_of(tensor) + offset, size, value);
  };
  calls.set_tensor = [](ggml_backend_buffer_t buffer, ggml_tensor* tensor, const void* data, size_t offset,
                        size_t size) { write_tensor(storage_of(buffer), tensor, data, offset, size, true); };
  calls.get_tensor = [](ggml_backend_buffer_t buffer, const ggml_tensor* tensor, void* data, size_t offset,
                        size_t size) {
    Storage& storage = storage_of(buffer);
    const std::span target(static_cast<std::byte*>(data), size);
    const auto read = [&] {
      if ((tensor->flags & GGML_TENSOR_FLAG_OUTPUT) != 0) storage.gpu->transfers().prefetcher().discard();
      storage.gpu->weights().read(storage, Storage::offset_of(tensor) + offset, target);
    };
    if (storage.gpu->insist(read)) return;
    // In every float type these are NaNs.
    std::ranges::fill(target, std::byte{0xff});
    report_failure(std::string("the tensor '") + ggml_get_name(tensor) +
                   "' reads as NaN. Discard any state that is being saved");
  };
  return calls;
}

struct HostStorage {
  std::shared_ptr<Gpu> gpu;
  std::byte* memory = nullptr;
};

std::byte* bytes_of(const ggml_tensor* tensor, size_t offset) {
  return static_cast<std::byte*>(tensor->data) + offset;
}

void note_change(ggml_backend_buffer_t buffer) {
  if (buffer->usage != GGML_BACKEND_BUFFER_USAGE_WEIGHTS) return;
  Gpu& gpu = *static_cast<HostStorage*>(buffer->context)->gpu;
  gpu.attempt([&] { gpu.transfers().prefetcher().discard(); });
}

ggml_backend_buffer_i host_buffer_calls() {
  ggml_backend_buffer_i calls{};
  calls.get_base = [](ggml_backend_buffer_t buffer) -> void* {
    return static_cast<HostStorage*>(buffer->context)->memory;
  };
  calls.free_buffer = [](ggml_backend_buffer_t buffer) {
    const std::unique_ptr<HostStorage> storage(static_cast<HostStorage*>(buffer->context));
    Gpu& gpu = *storage->gpu;
    gpu.insist([&] { gpu.transfers().flush(); });
    gpu.attempt([&] {
      gpu.host_buffers().erase(storage->memory);
      gpu.transfers().unpin(storage->memory);
    });
  };
  calls.clear = [](ggml_backend_buffer_t buffer, uint8_t value) {
    note_change(buffer);
    std::memset(static_cast<HostStorage*>(buffer->context)->memory, value, buffer->size);
  };
  calls.memset_tensor = [](ggml_backend_buffer_t buffer, ggml_tensor* tensor, uint8_t value, size_t offset,
                           size_t size) {
    note_change(buffer);
    std::memset(bytes_of(tensor, offset), value, size);
  };
  calls.set_tensor = [](ggml_backend_buffer_t buffer, ggml_tensor* tensor, const void* data, size_t offset,
                        size_t size) {
    note_change(buffer);
    std::memcpy(bytes_of(tensor, offset), data, size);
  };
  calls.get_tensor = [](ggml_backend_buffer_t, const ggml_tensor* tensor, void* data, size_t offset,
                        size_t size) { std::memcpy(data, bytes_of(tensor, offset), size); };
  return calls;
}

}  // namespace

void write_tensor(Storage& storage, const ggml_tensor* tensor, const void* data, size_t offset, size_t size,
                  bool waits) {
  Gpu& gpu = *storage.gpu;
  const std::span source(static_cast<const std::byte*>(data), size);
  const auto write = [&] {
    gpu.weights().begin_write(storage, tensor, offset, source,
                              gpu.is_sending_weights(tensor, offset, source.data()));
    if (waits) gpu.transfers().finish_uploads();
  };
  if (!gpu.insist(write))
    report_failure(std::string("the tensor '") + ggml_get_name(tensor) + "' was not written");
}

ggml_backend_buffer_type_i device_buffer_type_calls() {
  ggml_backend_buffer_type_i calls{};
  calls.get_name = [](ggml_backend_buffer_type_t type) { return DeviceEntry::of(type->device).name.c_str(); };
  calls.get_alignment = [](ggml_backend_buffer_type_t) { return kDeviceAlignment; };
  calls.get_max_size = [](ggml_backend_buffer_type_t type) {
    const uint64_t most =
        std::min<uint64_t>(DeviceEntry::of(type->device).info.max_buffer_bytes, SIZE_MAX / 2);
    return static_cast<size_t>(most / kDeviceAlignment * kDeviceAlignment);
  };
  calls.get_alloc_size = [](ggml_backend_buffer_type_t type, const ggml_tensor* tensor) {
    size_t bytes = ggml_nbytes(tensor);
    if (tensor->op != GGML_OP_NONE) return bytes;
    if (const std::shared_ptr<Gpu> gpu = DeviceEntry::of(type->device).gpu())
      gpu->attempt([&] { bytes = gpu->weights().room_for(tensor); });
    return bytes;
  };
  calls.alloc_buffer = [](ggml_backend_buffer_type_t type, size_t size) {
    ggml_backend_buffer_t buffer = nullptr;
    if (const std::shared_ptr<Gpu> gpu = DeviceEntry::of(type->device).gpu()) {
      gpu->attempt([&] {
        buffer = ggml_backend_buffer_init(type, device_buffer_calls(), new Storage{gpu, gpu->allocate(size)},
                                          size);
      });
    }
    return buffer;
  };
  return calls;
}

ggml_backend_buffer_type_i host_buffer_type_calls() {
  ggml_backend_buffer_type_i calls{};
  calls.get_name = [](ggml_backend_buffer_type_t type) {
    return DeviceEntry::of(type->device).host_name.c_str();
  };
  calls.get_alignment = [](ggml_backend_buffer_type_t) { return kHostAlignment; };
  // ggml spreads tensors over buffers of at most this size, so any number can be pinned.
  calls.get_max_size = [](ggml_backend_buffer_type_t type) {
    return static_cast<size_t>(
        std::min(DeviceEntry::of(type->device).info.max_buffer_bytes, kMostPinnedBytes));
  };
  calls.is_host = [](ggml_backend_buffer_type_t) { return true; };
  calls.alloc_buffer = [](ggml_backend_buffer_type_t type, size_t size) {
    HostStorage storage{DeviceEntry::of(type->device).gpu()};
    if (storage.gpu) storage.gpu->attempt([&] { storage.memory = storage.gpu->transfers().pin(size); });
    // Ordinary memory is slower, but works too.
    if (storage.memory == nullptr)
      return ggml_backend_buft_alloc_buffer(ggml_backend_cpu_buffer_type(), size);
    ggml_backend_buffer_t buffer =
        ggml_backend_buffer_init(type, host_buffer_calls(), new HostStorage(storage), size);
    storage.gpu->attempt([&] { storage.gpu->host_buffers().emplace(storage.memory, buffer); });
    return buffer;
  };
  return calls;
}

}  // namespace anygemm::plugin
