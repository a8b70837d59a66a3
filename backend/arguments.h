#pragma once

#include <anygemm.h>

#include "host/plan/plan.h"
#include "host/plan/problem.h"
#include "host/runtime/context.h"
#include "host/runtime/options.h"

// The C API's structs as the host layer's. Each throws an Error that names the field at fault.
namespace anygemm::backend {

host::Problem read_problem(const anygemm_problem* given);
host::Operands read_operands(const anygemm_operands* given);
host::Operands read_operands(const anygemm_host_operands* given);
host::PhysicalDevice read_physical_device(const anygemm_vulkan* given);
host::ContextInfo read_context_info(const anygemm_vulkan* given);

// These two give the defaults for null.
host::PlanOptions read_plan_options(const anygemm_plan_options* given);
host::DeviceOptions read_device_options(const anygemm_device_options* given);

// Finite, and positive or at least zero.
double positive(double value, const char* name);
double not_negative(double value, const char* name);

}  // namespace anygemm::backend
