// ggml's tables for a device and its backends.
#include "backend/ggml/backend/device_entry.h"

#include <algorithm>
#include <utility>

#include "backend/ggml/backend/gpu.h"
#include "backend/ggml/backend/log.h"
#include "backend/ggml/graph/lowering.h"
#include "backend/ggml/graph/reorder.h"

namespace anygemm::plugin {
namespace {

// From so many tokens on, it pays to bring weights over the bus for one GEMM.
constexpr int64_t kOffloadedTokens = 32;

ggml_guid_t backend_guid() {
  static ggml_guid guid{0x6b, 0x1f, 0xd2, 0x47, 0x90, 0x3c, 0x4e, 0x85,
                        0xa7, 0x5d, 0x12, 0xe9, 0x38, 0xc4, 0x7a, 0x06};
  return &guid;
}

std::shared_ptr<Gpu>& gpu_of(ggml_backend_t backend) {
  return *static_cast<std::shared_ptr<Gpu>*>(backend->context);
}

ggml_backend_t create_backend(ggml_backend_dev_t device, const char* /*parameters*/) {
  std::shared_ptr<Gpu> gpu = DeviceEntry::of(device).gpu();
  if (!gpu) return nullptr;
  auto backend = std::make_unique<ggml_backend>();
  backend->guid = backend_guid();
  backend->device = device;
  backend->context = new std::shared_ptr<Gpu>(std::move(gpu));
  backend->iface.get_name = [](ggml_backend_t self) { return DeviceEntry::of(self->device).name.c_str(); };
  backend->iface.free = [](ggml_backend_t self) {
    Gpu& own = *gpu_of(self);
    own.attempt(
        [&] { log(GGML_LOG_LEVEL_INFO, DeviceEntry::of(self->device).name + " has had " + own.summary()); });
    delete &gpu_of(self);
    delete self;
  };
  backend->iface.set_tensor_async = [](ggml_backend_t self, ggml_tensor* tensor, const void* data,
                                       size_t offset, size_t size) {
    Storage* storage = Storage::of(tensor);
    if (storage == nullptr || storage->gpu != gpu_of(self))
      return ggml_backend_tensor_set(tensor, data, offset, size);
    write_tensor(*storage, tensor, data, offset, size, false);
  };
  backend->iface.synchronize = [](ggml_backend_t self) {
    Gpu& own = *gpu_of(self);
    own.insist([&] { own.transfers().finish_uploads(); });
  };
  backend->iface.graph_compute = [](ggml_backend_t self, ggml_cgraph* graph) {
    Gpu& own = *gpu_of(self);
    return own.attempt([&] { own.compute(*graph); });
  };
  // Older versions have no third parameter.
  backend->iface.graph_optimize = [](ggml_backend_t self, ggml_cgraph* graph, auto... allocator) {
    reorder_for_fusions(*graph);
    keep_inputs_of_fusions(*graph, [&]([[maybe_unused]] ggml_tensor* tensor,
                                       [[maybe_unused]] ggml_tensor* until) {
      ((allocator != nullptr ? allocator->add_alloc_dep(allocator->user_data, tensor, until) : void()), ...);
    });
    Gpu& own = *gpu_of(self);
    own.attempt([&] { own.warm_up(*graph); });
  };
  return backend.release();
}

void get_memory(ggml_backend_dev_t device, size_t* free, size_t* total) {
  DeviceEntry& entry = DeviceEntry::of(device);
  *free = 0;
  *total = entry.info.memory_bytes;
  if (const std::shared_ptr<Gpu> gpu = entry.gpu()) gpu->attempt([&] { *free = gpu->free_bytes(); });
}

enum ggml_backend_dev_type get_type(ggml_backend_dev_t device) {
  const bool is_integrated = DeviceEntry::of(device).info.kind == ANYGEMM_DEVICE_INTEGRATED;
  return is_integrated ? GGML_BACKEND_DEVICE_TYPE_IGPU : GGML_BACKEND_DEVICE_TYPE_GPU;
}

// Older versions lack the member.
template <typename Capabilities>
void allow_mapped_files(Capabilities& capabilities, bool is_allowed) {
  if constexpr (requires { capabilities.mmap_support; }) capabilities.mmap_support = is_allowed;
}

void get_properties(ggml_backend_dev_t device, ggml_backend_dev_props* properties) {
  const DeviceEntry& entry = DeviceEntry::of(device);
  *properties = {};
  get_memory(device, &properties->memory_free, &properties->memory_total);
  properties->name = entry.name.c_str();
  properties->description = static_cast<const char*>(entry.info.name);
  properties->type = get_type(device);
  // By this llama.cpp sees that another backend's device is the same GPU.
  properties->device_id = entry.bus_address.empty() ? nullptr : entry.bus_address.c_str();
  properties->caps.host_buffer = true;
  // A mapped model would be in the system's memory twice.
  allow_mapped_files(properties->caps, entry.info.kind != ANYGEMM_DEVICE_INTEGRATED);
}

bool is_worth_offloading(ggml_backend_dev_t /*device*/, const ggml_tensor* node) {
  if (node->op == GGML_OP_GET_ROWS) return false;
  return node->ne[node->op == GGML_OP_MUL_MAT_ID ? 2 : 1] >= kOffloadedTokens;
}

bool can_compute(ggml_backend_dev_t device, const ggml_tensor* node) {
  DeviceEntry& entry = DeviceEntry::of(device);
  const auto fits = [&](const ggml_tensor* tensor) {
    return tensor == nullptr || ggml_nbytes(tensor) <= entry.info.max_buffer_bytes;
  };
  const std::shared_ptr<Gpu> gpu = entry.gpu();
  // ggml would give any other node to the CPU, which keeps no level. It is refused when it is computed
  // instead.
  if (gpu && gpu->is_pinned()) return true;
  return gpu && fits(node) && std::ranges::all_of(node->src, fits) && supports(node, gpu->facts());
}

// Whether ggml's scheduler will put a tensor that has no memory yet on another backend. It gives inputs to
// the CPU, and most operations to the backend of their weights.
bool will_be_elsewhere(ggml_backend_dev_t device, const ggml_tensor* tensor) {
  if ((tensor->flags & GGML_TENSOR_FLAG_INPUT) != 0 || !can_compute(device, tensor)) return true;
  if (tensor->op == GGML_OP_ROPE || tensor->op == GGML_OP_FLASH_ATTN_EXT) return false;
  for (const ggml_tensor* source : tensor->src) {
    ggml_backend_buffer_t buffer = source != nullptr ? source->buffer : nullptr;
    if (buffer == nullptr || buffer->usage != GGML_BACKEND_BUFFER_USAGE_WEIGHTS) continue;
    if (buffer->buft == &DeviceEntry::of(device).buffer_type) return false;
    return !ggml_backend_buffer_is_host(buffer) || !is_worth_offloading(device, tensor);
  }
  return false;
}

bool supports_node(ggml_backend_dev_t device, const ggml_tensor* node) {
  // The scheduler places a node that works in place without regard to the tensor that it writes to.
  const ggml_tensor* target = is_idle(node) ? nullptr : node->view_src;
  if (target != nullptr && target->buffer == nullptr && will_be_elsewhere(device, target)) return false;
  if (can_compute(device, node)) return true;
  DeviceEntry& entry = DeviceEntry::of(device);
  entry.refusals.report(entry.name, node);
  return false;
}

ggml_backend_device_i device_calls() {
  ggml_backend_device_i calls{};
  calls.get_name = [](ggml_backend_dev_t device) { return DeviceEntry::of(device).name.c_str(); };
  calls.get_description = [](ggml_backend_dev_t device) {
    return static_cast<const char*>(DeviceEntry::of(device).info.name);
  };
  calls.get_memory = &get_memory;
  calls.get_type = &get_type;
  calls.get_props = &get_properties;
  calls.init_backend = &create_backend;
  calls.get_buffer_type = [](ggml_backend_dev_t device) { return &DeviceEntry::of(device).buffer_type; };
  calls.get_host_buffer_type = [](ggml_backend_dev_t device) {
    return &DeviceEntry::of(device).host_buffer_type;
  };
  calls.supports_op = &supports_node;
  calls.supports_buft = [](ggml_backend_dev_t device, ggml_backend_buffer_type_t type) {
    return type == &DeviceEntry::of(device).buffer_type;
  };
  calls.offload_op = &is_worth_offloading;
  return calls;
}

}  // namespace

DeviceEntry::DeviceEntry(const anygemm_device_info& listed, size_t position, ggml_backend_reg_t registry)
    : info(listed), name("anygemm" + std::to_string(position)), host_name(name + "_Host") {
  device.iface = device_calls();
  device.reg = registry;
  device.context = this;
  buffer_type.iface = device_buffer_type_calls();
  host_buffer_type.iface = host_buffer_type_calls();
  buffer_type.device = host_buffer_type.device = &device;
}

std::shared_ptr<Gpu> DeviceEntry::gpu() noexcept {
  const std::scoped_lock lock(mutex_);
  if (gpu_ && (!gpu_->has_failed() || gpu_.use_count() > 1)) return gpu_;
  gpu_.reset();
  try {
    gpu_ = std::make_shared<Gpu>(info);
    if (bus_address.empty()) bus_address = gpu_->bus_address();
  } catch (const std::exception& error) {
    if (std::exchange(last_refusal_, error.what()) != error.what())
      log(GGML_LOG_LEVEL_ERROR, "cannot open " + name + ": " + error.what());
  }
  return gpu_;
}

}  // namespace anygemm::plugin
