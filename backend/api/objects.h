#pragma once

#include <anygemm.h>

#include <memory>
#include <mutex>
#include <optional>

#include "host/embedded/context.h"
#include "host/embedded/requirements.h"
#include "host/managed/device.h"
#include "host/managed/vulkan/fork.h"

// What the C API's opaque handles point to.

struct anygemm_requirements {
  anygemm::host::Requirements requirements;
};

struct anygemm_context {
  std::unique_ptr<anygemm::host::Context> owned;  // Null for a managed device's.
  const anygemm::host::Context* context = nullptr;
  std::shared_ptr<const anygemm::host::DeviceFacts>
      facts;  // Shared with plans, which may outlive the context.
  anygemm::host::ProcessStamp stamp;
};

struct anygemm_plan {
  // It costs as much as planning, so it is found when first asked for, and not again for each group.
  [[nodiscard]] uint64_t least_workspace_bytes() const;

  anygemm::host::CompiledPlan compiled;
  std::shared_ptr<const anygemm::host::DeviceFacts> facts;
  mutable std::mutex mutex;
  mutable std::optional<uint64_t> least_workspace;
  anygemm::host::ProcessStamp stamp;
};

struct anygemm_device {
  explicit anygemm_device(const anygemm::host::DeviceOptions& options)
      : device(options),
        context{.owned = nullptr,
                .context = &device.context(),
                .facts = std::make_shared<anygemm::host::DeviceFacts>(device.facts())} {}

  anygemm::host::Device device;
  anygemm_context context;
  anygemm::host::ProcessStamp stamp;
};

struct anygemm_buffer {
  anygemm::host::Buffer buffer;
  anygemm::host::ProcessStamp stamp;
};

namespace anygemm::backend {

// In a forked child the driver would wait for threads that it no longer has, or free the parent's memory.
template <typename Object>
void destroy(Object* object) {
  if (object != nullptr && !object->stamp.is_inherited()) delete object;
}

// ANYGEMM_HAS_* bits.
uint64_t capabilities_of(const host::DeviceFacts& facts);

}  // namespace anygemm::backend
