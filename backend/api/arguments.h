#pragma once

#include <anygemm.h>

#include <vector>

#include "host/embedded/context.h"
#include "host/managed/options.h"
#include "host/ops/gemm/problem.h"
#include "host/ops/request.h"
#include "host/plan/plan.h"

// The C API's structs as the host layer's. Each throws an Error that names the field at fault.
namespace anygemm::backend {

host::Problem read_problem(const anygemm_problem* given);
std::vector<host::Problem> read_problems(const anygemm_problem* given, uint32_t count);
host::Fusion read_fusion(const anygemm_problem* problems, uint32_t count, const anygemm_fusion* given);
host::PackingRequest read_packing(const anygemm_problem* problem, uint32_t action);
host::Update read_update(const anygemm_update* given);
host::Convolution read_convolution(const anygemm_convolution* given);
host::Attention read_attention(const anygemm_attention* given);
host::CustomKernel read_kernel(const anygemm_kernel* given, const anygemm_context* context);
host::Operands read_operands(const anygemm_operands* given);
// These are read when they are wanted, and nothing is allocated.
host::GroupOperands read_groups(const anygemm_operands* given, uint32_t count);
host::Operands read_operands(const anygemm_host_operands* given);
host::PhysicalDevice read_physical_device(const anygemm_vulkan* given);
host::ContextInfo read_context_info(const anygemm_vulkan* given);

// The description of what `request` packs. read_problem() refuses it in a problem of another shape.
anygemm_matrix packed_matrix(const host::PackingRequest& request, const host::MatrixDesc& desc);

// These two give the defaults for null.
host::PlanOptions read_plan_options(const anygemm_plan_options* given);
host::DeviceOptions read_device_options(const anygemm_device_options* given);

// Finite, and positive or at least zero.
double positive(double value, const char* name);
double not_negative(double value, const char* name);

}  // namespace anygemm::backend
