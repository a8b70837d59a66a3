#include <anygemm.h>

#include "backend/arguments.h"
#include "backend/boundary.h"
#include "backend/objects.h"
#include "host/plan/planner.h"

namespace backend = anygemm::backend;
namespace host = anygemm::host;
using backend::guarded;
using backend::required;

namespace {

const char* name_at(const std::vector<const char*>& names, uint32_t index) {
  return index < names.size() ? names[index] : nullptr;
}

size_t slice_index(const host::Plan& plan, uint64_t slice) {
  if (slice >= plan.slices.size()) {
    backend::refuse("slice", " is " + std::to_string(slice) + ", but the plan has " +
                                 std::to_string(plan.slices.size()) + " slices");
  }
  return static_cast<size_t>(slice);
}

VkCommandBuffer required_commands(VkCommandBuffer commands) {
  if (commands == VK_NULL_HANDLE) backend::refuse("commands", " is null");
  return commands;
}

}  // namespace

uint64_t backend::capabilities_of(const host::DeviceFacts& facts) {
  uint64_t bits = facts.float64 ? ANYGEMM_HAS_F64 : 0;
  for (const host::MatrixShape& shape : facts.matrix_shapes) {
    if (shape.type == host::UnitType::f16) bits |= ANYGEMM_HAS_F16_MATRIX_UNITS;
    if (shape.type == host::UnitType::bf16) bits |= ANYGEMM_HAS_BF16_MATRIX_UNITS;
  }
  return bits;
}

anygemm_status anygemm_create_requirements(const anygemm_vulkan* vulkan, anygemm_requirements** requirements,
                                           anygemm_error* error) {
  return guarded(error, [&] {
    anygemm_requirements*& result = required(requirements, "requirements");
    result = new anygemm_requirements{host::Requirements(backend::read_physical_device(vulkan))};
  });
}

void anygemm_destroy_requirements(anygemm_requirements* requirements) { delete requirements; }

const char* anygemm_wanted_extension(const anygemm_requirements* requirements, uint32_t index) {
  return requirements == nullptr ? nullptr : name_at(requirements->requirements.extensions(), index);
}

const char* anygemm_wanted_feature(const anygemm_requirements* requirements, uint32_t index) {
  return requirements == nullptr ? nullptr : name_at(requirements->requirements.features(), index);
}

anygemm_status anygemm_merge_requirements(anygemm_requirements* requirements, VkDeviceCreateInfo* info,
                                          anygemm_error* error) {
  return guarded(
      error, [&] { required(requirements, "requirements").requirements.merge_into(required(info, "info")); });
}

anygemm_status anygemm_create_context(const anygemm_vulkan* vulkan, anygemm_context** context,
                                      anygemm_error* error) {
  return guarded(error, [&] {
    anygemm_context*& result = required(context, "context");
    auto made = std::make_unique<anygemm_context>();
    made->owned = std::make_unique<host::Context>(backend::read_context_info(vulkan));
    made->context = made->owned.get();
    made->facts = std::make_shared<host::DeviceFacts>(made->context->facts());
    result = made.release();
  });
}

void anygemm_destroy_context(anygemm_context* context) {
  if (context != nullptr && context->owned) delete context;
}

uint64_t anygemm_context_capabilities(const anygemm_context* context) {
  return context == nullptr ? 0 : backend::capabilities_of(*context->facts);
}

anygemm_status anygemm_create_plan(const anygemm_context* context, const anygemm_problem* problem,
                                   const anygemm_plan_options* options, anygemm_plan** plan,
                                   anygemm_error* error) {
  return guarded(error, [&] {
    const anygemm_context& owner = required(context, "context");
    anygemm_plan*& result = required(plan, "plan");
    result = new anygemm_plan{.product = owner.context->prepare(backend::read_problem(problem),
                                                                backend::read_plan_options(options)),
                              .facts = owner.facts};
  });
}

void anygemm_destroy_plan(anygemm_plan* plan) { delete plan; }

anygemm_status anygemm_least_workspace(const anygemm_context* context, const anygemm_problem* problem,
                                       const anygemm_plan_options* options, uint64_t* bytes,
                                       anygemm_error* error) {
  return guarded(error, [&] {
    const host::DeviceFacts& facts = *required(context, "context").facts;
    uint64_t& result = required(bytes, "bytes");
    result = host::least_workspace_bytes(backend::read_problem(problem), facts,
                                         backend::read_plan_options(options));
  });
}

anygemm_status anygemm_describe_plan(const anygemm_plan* plan, anygemm_plan_info* info,
                                     anygemm_error* error) {
  return guarded(error, [&] {
    const host::PreparedProduct& product = required(plan, "plan").product;
    const auto bytes = [&](host::Operand operand) {
      return product.plan().needs.bytes.at(static_cast<size_t>(operand));
    };
    anygemm_plan_info result = anygemm_plan_info_init();
    result.kernel = product.plan().kernel.c_str();
    result.workspace_bytes = product.plan().workspace_bytes;
    result.least_workspace_bytes =
        host::least_workspace_of(product.request(), *plan->facts, product.options());
    result.a_bytes = bytes(host::Operand::a);
    result.b_bytes = bytes(host::Operand::b);
    result.c_bytes = bytes(host::Operand::c);
    result.d_bytes = bytes(host::Operand::d);
    result.bias_bytes = bytes(host::Operand::bias);
    result.slice_count = product.plan().slices.size();
    result.estimated_seconds = product.plan().seconds;
    backend::write_struct(result, info, "info");
  });
}

anygemm_status anygemm_describe_slice(const anygemm_plan* plan, uint64_t slice, anygemm_slice_info* info,
                                      anygemm_error* error) {
  return guarded(error, [&] {
    const host::Plan& whole = required(plan, "plan").product.plan();
    const host::Slice& part = whole.slices[slice_index(whole, slice)];
    anygemm_slice_info result = anygemm_slice_info_init();
    result.estimated_seconds = part.seconds;
    for (const host::Dispatch& dispatch :
         std::span(whole.dispatches).subspan(part.first_dispatch, part.dispatch_count)) {
      result.marks += dispatch.workgroups;
    }
    backend::write_struct(result, info, "info");
  });
}

anygemm_status anygemm_record(const anygemm_plan* plan, VkCommandBuffer commands,
                              const anygemm_operands* operands, anygemm_error* error) {
  return guarded(error, [&] {
    required(plan, "plan").product.record(required_commands(commands), backend::read_operands(operands));
  });
}

anygemm_status anygemm_record_slice(const anygemm_plan* plan, uint64_t slice, VkCommandBuffer commands,
                                    const anygemm_operands* operands, anygemm_error* error) {
  return guarded(error, [&] {
    const host::PreparedProduct& product = required(plan, "plan").product;
    product.record_slice(slice_index(product.plan(), slice), required_commands(commands),
                         backend::read_operands(operands));
  });
}
