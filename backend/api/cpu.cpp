// The C API's portable operations on the CPU.
#include <anygemm.h>

#include "backend/api/arguments.h"
#include "backend/api/boundary.h"
#include "host/core/error.h"
#include "host/cpu/portable/attention.h"
#include "host/cpu/portable/gemm.h"
#include "host/cpu/portable/rows.h"
#include "host/cpu/portable/sums.h"

namespace backend = anygemm::backend;

anygemm_status anygemm_multiply_cpu(const anygemm_problem* problem, const anygemm_host_operands* operands,
                                    uint32_t thread_count, anygemm_error* error) {
  return backend::guarded(error, [&] {
    anygemm::host::portable_gemm(backend::read_problem(problem), backend::read_operands(operands),
                                 {.thread_count = thread_count});
  });
}

anygemm_status anygemm_attend_cpu(const anygemm_attention* attention, const anygemm_operands* operands,
                                  uint32_t thread_count, anygemm_error* error) {
  return backend::guarded(error, [&] {
    anygemm::host::portable_attention(backend::read_attention(attention), backend::read_operands(operands),
                                      thread_count);
  });
}

anygemm_status anygemm_apply_cpu(uint32_t function, const float* input, float* output, uint64_t rows,
                                 uint64_t columns, double epsilon, anygemm_error* error) {
  namespace host = anygemm::host;
  static_assert(static_cast<uint32_t>(host::RowFunction::gelu_tanh_slope) ==
                ANYGEMM_FUNCTION_GELU_TANH_SLOPE);
  return backend::guarded(error, [&] {
    if (function > ANYGEMM_FUNCTION_GELU_TANH_SLOPE)
      throw host::Error(host::Failure::invalid_argument,
                        "function is " + std::to_string(function) + ", which is no ANYGEMM_FUNCTION_");
    host::portable_rows({static_cast<host::RowFunction>(function), rows, columns, epsilon}, input, output);
  });
}

anygemm_status anygemm_sum_cpu(anygemm_type type, const void* terms, const void* factors, double* sums,
                               uint64_t outer, uint64_t length, uint64_t inner, anygemm_error* error) {
  namespace host = anygemm::host;
  return backend::guarded(error, [&] {
    if (type != ANYGEMM_F32 && type != ANYGEMM_F64)
      throw host::Error(host::Failure::invalid_argument, "type must be ANYGEMM_F32 or ANYGEMM_F64");
    host::portable_sums({type == ANYGEMM_F32 ? host::Type::f32 : host::Type::f64, outer, length, inner},
                        terms, factors, sums);
  });
}
