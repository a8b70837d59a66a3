#include "backend/arguments.h"

#include <cmath>
#include <string>

#include "backend/boundary.h"
#include "host/error.h"

namespace anygemm::backend {
namespace {

using host::Operand;
using std::to_string;

template <typename Enum>
constexpr bool numbered(Enum value, uint32_t number) {
  return static_cast<uint32_t>(value) == number;
}

static_assert(numbered(host::Type::f32, ANYGEMM_F32) && numbered(host::Type::f16, ANYGEMM_F16) &&
              numbered(host::Type::bf16, ANYGEMM_BF16) && numbered(host::Type::f64, ANYGEMM_F64));
static_assert(numbered(host::Layout::row_major, ANYGEMM_ROW_MAJOR) &&
              numbered(host::Layout::column_major, ANYGEMM_COLUMN_MAJOR));
static_assert(numbered(host::Bias::per_row, ANYGEMM_BIAS_PER_ROW) &&
              numbered(host::Bias::per_column, ANYGEMM_BIAS_PER_COLUMN));
static_assert(numbered(host::Activation::relu, ANYGEMM_ACTIVATION_RELU) &&
              numbered(host::Activation::gelu, ANYGEMM_ACTIVATION_GELU) &&
              numbered(host::Activation::silu, ANYGEMM_ACTIVATION_SILU));
static_assert(numbered(host::Validation::where_installed, ANYGEMM_VALIDATION_IF_INSTALLED) &&
              numbered(host::Validation::required, ANYGEMM_VALIDATION_REQUIRED));
static_assert(numbered(host::Severity::warning, ANYGEMM_LOG_WARNING) &&
              numbered(host::Severity::error, ANYGEMM_LOG_ERROR));

constexpr uint32_t kLastType = host::kTypes.size() - 1;
constexpr uint64_t kMostAvoidedKernels = 1 << 16;

// The name comes in two parts so that a good argument costs no allocation.
template <typename Result = uint32_t>
Result at_most(uint32_t last, uint32_t value, std::string_view owner, const char* field) {
  if (value > last) {
    refuse(owner, field + (" is " + to_string(value)) +
                      (last == 0 ? "; it must be 0" : "; it must be from 0 to " + to_string(last)));
  }
  return static_cast<Result>(value);
}

uint32_t read_load_percent(uint32_t percent) {
  if (percent < 1 || percent > 100) {
    refuse("options.load_percent", " is " + to_string(percent) + "; it must be from 1 to 100");
  }
  return percent;
}

host::MatrixDesc read_matrix(const anygemm_matrix& matrix, std::string_view name) {
  at_most(0, matrix.reserved, name, ".reserved");
  return {.type = at_most<host::Type>(kLastType, matrix.type, name, ".type"),
          .layout = at_most<host::Layout>(ANYGEMM_COLUMN_MAJOR, matrix.layout, name, ".layout"),
          .transposed = at_most<bool>(1, matrix.transposed, name, ".transposed"),
          .leading_dimension = matrix.leading_dimension,
          .batch_stride = std::to_array(matrix.batch_stride),
          .batch_divisor = std::to_array(matrix.batch_divisor)};
}

host::Narrowing read_narrowing(uint64_t mask) {
  if ((mask & ~uint64_t{ANYGEMM_NARROW_TO_F16 | ANYGEMM_NARROW_TO_BF16}) != 0) {
    refuse("problem.narrowing", " is " + to_string(mask) + ", which has an unknown bit");
  }
  return {.f16 = (mask & ANYGEMM_NARROW_TO_F16) != 0, .bf16 = (mask & ANYGEMM_NARROW_TO_BF16) != 0};
}

void check_accumulator(uint32_t accumulator, host::Type output) {
  at_most(ANYGEMM_ACCUMULATOR_F64, accumulator, "problem", ".accumulator");
  const bool is_f64 = output == host::Type::f64;
  if (accumulator == (is_f64 ? ANYGEMM_ACCUMULATOR_F32 : ANYGEMM_ACCUMULATOR_F64)) {
    throw host::Error(host::Failure::unsupported,
                      "problem.accumulator: f64 products are summed in f64, and all others in f32");
  }
}

anygemm_vulkan read_vulkan(const anygemm_vulkan* given) {
  const anygemm_vulkan vulkan = read_struct(given, anygemm_vulkan_init(), "vulkan");
  at_most(0, vulkan.reserved, "vulkan", ".reserved");
  return vulkan;
}

void check_set(bool is_set, std::string_view name) {
  if (!is_set) refuse(name, " is null");
}

std::filesystem::path utf8_path(std::string_view text) { return std::u8string(text.begin(), text.end()); }

}  // namespace

double not_negative(double value, const char* name) {
  if (!std::isfinite(value) || value < 0) refuse(name, " is " + to_string(value) + "; it must be 0 or more");
  return value;
}

double positive(double value, const char* name) {
  if (!std::isfinite(value) || value <= 0) refuse(name, " is " + to_string(value) + "; it must be above 0");
  return value;
}

host::Problem read_problem(const anygemm_problem* given) {
  const anygemm_problem in = read_struct(given, anygemm_problem_init(ANYGEMM_F32, 0, 0, 0), "problem");
  at_most(0, in.reserved, "problem", ".reserved");
  host::Problem problem;
  problem.m = in.m;
  problem.n = in.n;
  problem.k = in.k;
  problem.batch_count = std::to_array(in.batch_count);
  problem.a = read_matrix(in.a, "problem.a");
  problem.b = read_matrix(in.b, "problem.b");
  if (in.beta != 0) problem.c = read_matrix(in.c, "problem.c");
  problem.d = read_matrix(in.d, "problem.d");
  problem.alpha = in.alpha;
  problem.beta = in.beta;
  problem.bias = at_most<host::Bias>(ANYGEMM_BIAS_PER_COLUMN, in.bias, "problem", ".bias");
  problem.bias_type = at_most<host::Type>(kLastType, in.bias_type, "problem", ".bias_type");
  problem.activation =
      at_most<host::Activation>(ANYGEMM_ACTIVATION_SILU, in.activation, "problem", ".activation");
  problem.narrowing = read_narrowing(in.narrowing);
  check_accumulator(in.accumulator, problem.d.type);
  return problem;
}

host::Operands read_operands(const anygemm_operands* given) {
  const anygemm_operands in = read_struct(given, anygemm_operands_init(), "operands");
  at_most(0, in.reserved, "operands", ".reserved");
  host::Operands operands;
  const auto set = [&](Operand operand, anygemm_span span) {
    operands[operand] = {.address = span.address, .bytes = span.bytes};
  };
  set(Operand::a, in.a);
  set(Operand::b, in.b);
  set(Operand::c, in.c);
  set(Operand::d, in.d);
  set(Operand::bias, in.bias);
  set(Operand::workspace, in.workspace);
  set(Operand::marks, in.marks);
  return operands;
}

host::Operands read_operands(const anygemm_host_operands* given) {
  const anygemm_host_operands in =
      read_struct(given, anygemm_host_operands_init(nullptr, 0, nullptr, 0, nullptr, 0), "operands");
  at_most(0, in.reserved, "operands", ".reserved");
  host::Operands operands;
  const auto set = [&](Operand operand, const void* pointer, uint64_t bytes) {
    operands[operand] = {.address = reinterpret_cast<uintptr_t>(pointer), .bytes = bytes};
  };
  set(Operand::a, in.a, in.a_bytes);
  set(Operand::b, in.b, in.b_bytes);
  set(Operand::c, in.c, in.c_bytes);
  set(Operand::d, in.d, in.d_bytes);
  set(Operand::bias, in.bias, in.bias_bytes);
  return operands;
}

host::PhysicalDevice read_physical_device(const anygemm_vulkan* given) {
  const anygemm_vulkan in = read_vulkan(given);
  check_set(in.get_instance_proc_addr != nullptr, "vulkan.get_instance_proc_addr");
  check_set(in.instance != nullptr, "vulkan.instance");
  check_set(in.physical_device != nullptr, "vulkan.physical_device");
  if (in.api_version == 0) refuse("vulkan.api_version", " is 0; it is the instance's apiVersion");
  return {.get_instance_proc_addr = in.get_instance_proc_addr,
          .instance = in.instance,
          .handle = in.physical_device,
          .instance_api_version = in.api_version};
}

host::ContextInfo read_context_info(const anygemm_vulkan* given) {
  host::ContextInfo info;
  info.physical_device = read_physical_device(given);
  const anygemm_vulkan in = read_vulkan(given);
  check_set(in.device != nullptr, "vulkan.device");
  check_set(in.device_create_info != nullptr, "vulkan.device_create_info");
  info.device = in.device;
  info.create_info = in.device_create_info;
  info.pipeline_cache = in.pipeline_cache;
  return info;
}

host::PlanOptions read_plan_options(const anygemm_plan_options* given) {
  const anygemm_plan_options defaults = anygemm_plan_options_init();
  const anygemm_plan_options in = given == nullptr ? defaults : read_struct(given, defaults, "options");
  host::PlanOptions options;
  options.load_percent = read_load_percent(in.load_percent);
  options.slice_seconds = not_negative(in.slice_seconds, "options.slice_seconds");
  options.slowness = positive(in.slowness, "options.slowness");
  options.workspace_limit = in.workspace_limit;
  if (in.forced_kernel != nullptr) options.forced_kernel = in.forced_kernel;
  if (in.avoided_kernel_count > kMostAvoidedKernels) {
    refuse("options.avoided_kernel_count",
           " is " + to_string(in.avoided_kernel_count) + "; the most is " + to_string(kMostAvoidedKernels));
  }
  check_set(in.avoided_kernel_count == 0 || in.avoided_kernels != nullptr, "options.avoided_kernels");
  for (const char* name : std::span(in.avoided_kernels, static_cast<size_t>(in.avoided_kernel_count))) {
    check_set(name != nullptr, "a name in options.avoided_kernels");
    options.avoided_kernels.emplace_back(name);
  }
  return options;
}

host::DeviceOptions read_device_options(const anygemm_device_options* given) {
  const anygemm_device_options defaults = anygemm_device_options_init();
  const anygemm_device_options in = given == nullptr ? defaults : read_struct(given, defaults, "options");
  host::DeviceOptions options;
  if (in.device != nullptr) options.device = in.device;
  options.load_percent = read_load_percent(in.load_percent);
  options.submission_seconds = positive(in.submission_seconds, "options.submission_seconds");
  options.timeout_seconds = positive(in.timeout_seconds, "options.timeout_seconds");
  options.memory = {.allocation_bytes = in.max_buffer_bytes, .total_bytes = in.max_memory_bytes};
  options.disk_cache = at_most<bool>(1, in.disk_cache, "options", ".disk_cache");
  if (in.cache_directory != nullptr) options.cache_directory = utf8_path(in.cache_directory);
  options.instance.validation =
      at_most<host::Validation>(ANYGEMM_VALIDATION_REQUIRED, in.validation, "options", ".validation");
  options.instance.get_instance_proc_addr = in.get_instance_proc_addr;
  if (in.log != nullptr) {
    options.instance.log = [log = in.log, user = in.log_user](host::Severity severity,
                                                              std::string_view text) {
      log(user, static_cast<uint32_t>(severity), std::string(text).c_str());
    };
  }
  return options;
}

}  // namespace anygemm::backend
