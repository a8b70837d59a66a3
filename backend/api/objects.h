#pragma once

#include <anygemm.h>

#include <memory>
#include <mutex>
#include <optional>
#include <type_traits>

#include "backend/api/arguments.h"
#include "backend/api/boundary.h"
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
  // Shared with plans, which may outlive the context.
  std::shared_ptr<const anygemm::host::DeviceFacts> facts;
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

// Every anygemm_create_*_plan, for a context or a device. read(arguments...) gives the request, and runs once
// the other arguments have passed.
template <typename Owner, typename Read, typename... Arguments>
anygemm_status create_plan(Owner* owner, const anygemm_plan_options* options, anygemm_plan** plan,
                           anygemm_error* error, const Read& read, Arguments... arguments) {
  return guarded(error, [&] {
    const auto create = [&](auto& planner, const anygemm_context& context) {
      anygemm_plan*& result = required(plan, "plan");
      result = new anygemm_plan{.compiled = planner.prepare(read(arguments...), read_plan_options(options)),
                                .facts = context.facts};
    };
    if constexpr (std::is_same_v<Owner, anygemm_device>) {
      anygemm_device& managed = required(owner, "device");
      create(managed.device, managed.context);
    } else {
      const anygemm_context& embedded = required(owner, "context");
      create(*embedded.context, embedded);
    }
  });
}

// ANYGEMM_HAS_* bits.
uint64_t capabilities_of(const host::DeviceFacts& facts);

}  // namespace anygemm::backend
