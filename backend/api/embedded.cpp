// The C API's embedded layer: requirements, contexts, plans and recording.
#include <anygemm.h>

#include <algorithm>
#include <utility>

#include "backend/api/arguments.h"
#include "backend/api/boundary.h"
#include "backend/api/objects.h"
#include "host/core/error.h"
#include "host/ops/fusion/planner.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/tuning/table.h"

namespace backend = anygemm::backend;
namespace host = anygemm::host;
using backend::create_plan;
using backend::guarded;
using backend::required;

namespace {

const char* name_at(const std::vector<const char*>& names, uint32_t index) {
  return index < names.size() ? names[index] : nullptr;
}

anygemm_plan_info info_of(const anygemm_plan& plan, const host::OperandNeeds& needs) {
  const host::CompiledPlan& compiled = plan.compiled;
  const auto bytes = [&](host::Operand operand) { return needs.bytes.at(static_cast<size_t>(operand)); };
  anygemm_plan_info info = anygemm_plan_info_init();
  info.kernel = compiled.plan().kernel.c_str();
  info.shape = compiled.plan().shape.c_str();
  info.workspace_bytes = compiled.plan().workspace_bytes;
  info.least_workspace_bytes = plan.least_workspace_bytes();
  info.a_bytes = bytes(host::Operand::a);
  info.b_bytes = bytes(host::Operand::b);
  info.c_bytes = bytes(host::Operand::c);
  info.d_bytes = bytes(host::Operand::d);
  info.bias_bytes = bytes(host::Operand::bias);
  info.a_scales_bytes = bytes(host::Operand::a_scales);
  info.a_zeros_bytes = bytes(host::Operand::a_zeros);
  info.b_scales_bytes = bytes(host::Operand::b_scales);
  info.ids_bytes = bytes(host::Operand::ids);
  info.mask_bytes = bytes(host::Operand::mask);
  info.sinks_bytes = bytes(host::Operand::sinks);
  info.norm_weights_bytes = bytes(host::Operand::norm_weights);
  info.expert_weights_bytes = bytes(host::Operand::expert_weights);
  info.residual_bytes = bytes(host::Operand::residual);
  info.result_bytes = bytes(host::Operand::result);
  info.slice_count =
      compiled.plan().is_whole() ? compiled.plan().slices.size() : compiled.plan().dispatch_count;
  info.estimated_seconds = compiled.plan().seconds;
  info.slowness = compiled.options().slowness;
  info.marks = compiled.plan().workgroups;
  info.group_count = host::groups_in(compiled.request());
  if (const auto* request = std::get_if<host::PackingRequest>(&compiled.request())) {
    const host::PackingPlan packing =
        host::make_packing_plan(request->problem, request->operand, request->direction, *plan.facts,
                                {.listing = host::Listing::window});
    info.packed_bytes = packing.packed_bytes;
    info.packed = backend::packed_matrix(*request, packing.packed);
  }
  if (const auto* fusion = std::get_if<host::Fusion>(&compiled.request());
      fusion != nullptr && fusion->next) {
    info.packed_bytes = info.result_bytes;
    info.packed = backend::packed_matrix({*fusion->next, host::Operand::b},
                                         host::result_as_b(*fusion, compiled.plan(), *plan.facts));
  }
  return info;
}

// Every anygemm_least_*workspace. read(arguments...) gives the request.
template <typename Read, typename... Arguments>
anygemm_status least_workspace(const anygemm_context* context, const anygemm_plan_options* options,
                               uint64_t* bytes, anygemm_error* error, const Read& read,
                               Arguments... arguments) {
  return guarded(error, [&] {
    const host::DeviceFacts& facts = *required(context, "context").facts;
    uint64_t& result = required(bytes, "bytes");
    result = host::least_workspace_of(read(arguments...), facts, backend::read_plan_options(options));
  });
}

}  // namespace

uint64_t anygemm_plan::least_workspace_bytes() const {
  const std::scoped_lock lock(mutex);
  if (!least_workspace)
    least_workspace = host::least_workspace_of(compiled.request(), *facts, compiled.options());
  return *least_workspace;
}

uint32_t anygemm_block_elements(anygemm_type type) {
  return type < host::kTypes.size() ? host::kTypes.at(type).length : 0;
}

uint32_t anygemm_block_bytes(anygemm_type type) {
  return type < host::kTypes.size() ? host::kTypes.at(type).bytes : 0;
}

anygemm_status anygemm_type_from_ggml(int32_t ggml_type, anygemm_type* type, anygemm_error* error) {
  return guarded(error, [&] {
    anygemm_type& result = required(type, "type");
    const auto* row = std::ranges::find(host::kTypes, ggml_type, &host::TypeInfo::ggml_number);
    if (ggml_type < 0) backend::refuse("ggml_type", " is negative");
    if (row == host::kTypes.end())
      throw host::Error(host::Failure::unsupported,
                        "anygemm has no type for ggml's number " + std::to_string(ggml_type));
    result = static_cast<anygemm_type>(row->type);
  });
}

uint64_t backend::capabilities_of(const host::DeviceFacts& facts) {
  uint64_t bits = facts.float64 ? ANYGEMM_HAS_F64 : 0;
  if (facts.int8_dot_product) bits |= ANYGEMM_HAS_INT8_DOT_PRODUCT;
  for (const host::MatrixShape& shape : facts.matrix_shapes) {
    if (shape.type == host::MmaType::f16) bits |= ANYGEMM_HAS_F16_MATRIX_UNITS;
    if (shape.type == host::MmaType::bf16) bits |= ANYGEMM_HAS_BF16_MATRIX_UNITS;
    if (shape.type == host::MmaType::int8) bits |= ANYGEMM_HAS_INT8_MATRIX_UNITS;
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

anygemm_status anygemm_set_tuning(anygemm_context* context, const void* table, uint64_t bytes,
                                  anygemm_error* error) {
  return guarded(error, [&] {
    anygemm_context& owner = required(context, "context");
    if (!owner.owned) backend::refuse("context", " belongs to a managed device, which loads its own table");
    if (table == nullptr && bytes != 0) backend::refuse("table", " is null");
    if (!std::in_range<std::ptrdiff_t>(bytes))
      backend::refuse("bytes", " overflows the host's address space");
    auto facts = std::make_shared<host::DeviceFacts>(*owner.facts);
    const std::string_view text(static_cast<const char*>(table), static_cast<size_t>(bytes));
    try {
      facts->tuning = std::make_shared<host::TuningTable>(
          text.empty() ? host::TuningTable()
                       : host::with_shipped_entries(host::parse_tuning(text, *facts), *facts));
    } catch (const host::Error& fault) {
      backend::refuse("table", std::string(" ") + fault.what());
    }
    owner.owned->set_tuning(facts->tuning);
    owner.facts = facts;
  });
}

void anygemm_destroy_context(anygemm_context* context) {
  if (context != nullptr && context->owned) backend::destroy(context);
}

uint64_t anygemm_context_capabilities(const anygemm_context* context) {
  return context == nullptr ? 0 : backend::capabilities_of(*context->facts);
}

anygemm_status anygemm_describe_shader_facts(const anygemm_context* context, anygemm_shader_facts* facts,
                                             anygemm_error* error) {
  return guarded(error, [&] {
    const host::Target target(*required(context, "context").facts);
    const host::Quirks& quirks = target.quirks;
    anygemm_shader_facts result = anygemm_shader_facts_init();
    result.compute_units = target.compute_units();
    result.shared_memory_bytes = target.facts.shared_memory_bytes;
    result.max_invocations = target.facts.max_invocations;
    result.max_workgroups = target.facts.max_workgroups;
    result.max_loop_iterations = quirks.max_loop_iterations;
    result.max_accumulators = quirks.max_accumulators;
    result.keep_loops_rolled = quirks.keep_loops_rolled ? 1 : 0;
    const std::optional<host::Extent> shape = host::main_mma_shape(target.facts, host::MmaType::f16);
    if (shape && !quirks.avoid_matrix_units) {
      result.f16_matrix_shape[0] = shape->m;
      result.f16_matrix_shape[1] = shape->n;
      result.f16_matrix_shape[2] = shape->k;
    }
    result.matrix_subgroup_size = target.matrix_subgroup_size();
    result.can_require_subgroup_size = target.facts.choose_subgroup_size ? 1 : 0;
    result.rounds_to_nearest = context->context->facts().rounds_to_nearest ? 1 : 0;
    result.preserves_f16_subnormals = context->context->facts().preserves_f16_subnormals ? 1 : 0;
    result.scalar_flops = quirks.scalar_flops_per_unit * result.compute_units;
    result.matrix_flops = quirks.matrix_flops_per_unit * result.compute_units;
    result.memory_bytes_per_second = quirks.memory_bytes_per_second_per_unit * result.compute_units;
    backend::write_struct(result, facts, "facts");
  });
}

anygemm_status anygemm_create_plan(const anygemm_context* context, const anygemm_problem* problem,
                                   const anygemm_plan_options* options, anygemm_plan** plan,
                                   anygemm_error* error) {
  return create_plan(context, options, plan, error, backend::read_problem, problem);
}

anygemm_status anygemm_create_packing_plan(const anygemm_context* context, const anygemm_problem* problem,
                                           uint32_t action, const anygemm_plan_options* options,
                                           anygemm_plan** plan, anygemm_error* error) {
  return create_plan(context, options, plan, error, backend::read_packing, problem, action);
}

anygemm_status anygemm_create_grouped_plan(const anygemm_context* context, const anygemm_problem* problems,
                                           uint32_t group_count, const anygemm_plan_options* options,
                                           anygemm_plan** plan, anygemm_error* error) {
  return create_plan(context, options, plan, error, backend::read_problems, problems, group_count);
}

anygemm_status anygemm_create_fused_plan(const anygemm_context* context, const anygemm_problem* problems,
                                         uint32_t problem_count, const anygemm_fusion* fusion,
                                         const anygemm_plan_options* options, anygemm_plan** plan,
                                         anygemm_error* error) {
  return create_plan(context, options, plan, error, backend::read_fusion, problems, problem_count, fusion);
}

anygemm_status anygemm_create_convolution_plan(const anygemm_context* context,
                                               const anygemm_convolution* convolution,
                                               const anygemm_plan_options* options, anygemm_plan** plan,
                                               anygemm_error* error) {
  return create_plan(context, options, plan, error, backend::read_convolution, convolution);
}

anygemm_status anygemm_create_update_plan(const anygemm_context* context, const anygemm_update* update,
                                          const anygemm_plan_options* options, anygemm_plan** plan,
                                          anygemm_error* error) {
  return create_plan(context, options, plan, error, backend::read_update, update);
}

anygemm_status anygemm_create_attention_plan(const anygemm_context* context,
                                             const anygemm_attention* attention,
                                             const anygemm_plan_options* options, anygemm_plan** plan,
                                             anygemm_error* error) {
  return create_plan(context, options, plan, error, backend::read_attention, attention);
}

anygemm_status anygemm_create_kernel_plan(const anygemm_context* context, const anygemm_kernel* kernel,
                                          const anygemm_plan_options* options, anygemm_plan** plan,
                                          anygemm_error* error) {
  return create_plan(context, options, plan, error, backend::read_kernel, kernel, context);
}

void anygemm_destroy_plan(anygemm_plan* plan) { backend::destroy(plan); }

anygemm_status anygemm_least_workspace(const anygemm_context* context, const anygemm_problem* problem,
                                       const anygemm_plan_options* options, uint64_t* bytes,
                                       anygemm_error* error) {
  return least_workspace(context, options, bytes, error, backend::read_problem, problem);
}

anygemm_status anygemm_least_grouped_workspace(const anygemm_context* context,
                                               const anygemm_problem* problems, uint32_t group_count,
                                               const anygemm_plan_options* options, uint64_t* bytes,
                                               anygemm_error* error) {
  return least_workspace(context, options, bytes, error, backend::read_problems, problems, group_count);
}

anygemm_status anygemm_least_attention_workspace(const anygemm_context* context,
                                                 const anygemm_attention* attention,
                                                 const anygemm_plan_options* options, uint64_t* bytes,
                                                 anygemm_error* error) {
  return least_workspace(context, options, bytes, error, backend::read_attention, attention);
}

anygemm_status anygemm_describe_plan(const anygemm_plan* plan, anygemm_plan_info* info,
                                     anygemm_error* error) {
  return guarded(error, [&] {
    const anygemm_plan& described = required(plan, "plan");
    backend::write_struct(info_of(described, described.compiled.plan().needs), info, "info");
  });
}

anygemm_status anygemm_describe_group(const anygemm_plan* plan, uint32_t group, anygemm_plan_info* info,
                                      anygemm_error* error) {
  return guarded(error, [&] {
    const host::CompiledPlan& compiled = required(plan, "plan").compiled;
    if (const size_t count = host::groups_in(compiled.request()); group >= count) {
      backend::refuse("group",
                      " is " + std::to_string(group) + ", but the plan has " + std::to_string(count));
    }
    const host::Plan& whole = compiled.plan();
    backend::write_struct(info_of(*plan, group == 0 ? whole.needs : whole.later_groups.at(group - 1)), info,
                          "info");
  });
}

anygemm_status anygemm_describe_slice(const anygemm_plan* plan, uint64_t slice, anygemm_slice_info* info,
                                      anygemm_error* error) {
  return guarded(error, [&] {
    const host::CompiledPlan& compiled = required(plan, "plan").compiled;
    const host::Plan& whole = compiled.plan();
    const host::Slice& part = compiled.slice(slice);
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
  return guarded(error,
                 [&] { required(plan, "plan").compiled.record(commands, backend::read_operands(operands)); });
}

anygemm_status anygemm_record_slice(const anygemm_plan* plan, uint64_t slice, VkCommandBuffer commands,
                                    const anygemm_operands* operands, anygemm_error* error) {
  return guarded(error, [&] {
    required(plan, "plan").compiled.record_slice(slice, commands, backend::read_operands(operands));
  });
}

anygemm_status anygemm_record_grouped(const anygemm_plan* plan, VkCommandBuffer commands,
                                      const anygemm_operands* operands, uint32_t group_count,
                                      anygemm_error* error) {
  return guarded(error, [&] {
    required(plan, "plan").compiled.record(commands, backend::read_groups(operands, group_count));
  });
}

anygemm_status anygemm_record_grouped_slice(const anygemm_plan* plan, uint64_t slice,
                                            VkCommandBuffer commands, const anygemm_operands* operands,
                                            uint32_t group_count, anygemm_error* error) {
  return guarded(error, [&] {
    required(plan, "plan")
        .compiled.record_slice(slice, commands, backend::read_groups(operands, group_count));
  });
}
