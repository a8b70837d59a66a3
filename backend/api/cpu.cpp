// The C API's portable GEMM on the CPU.
#include <anygemm.h>

#include "backend/api/arguments.h"
#include "backend/api/boundary.h"
#include "host/cpu/portable/gemm.h"

namespace backend = anygemm::backend;

anygemm_status anygemm_multiply_cpu(const anygemm_problem* problem, const anygemm_host_operands* operands,
                                    uint32_t thread_count, anygemm_error* error) {
  return backend::guarded(error, [&] {
    anygemm::host::portable_gemm(backend::read_problem(problem), backend::read_operands(operands),
                                 {.thread_count = thread_count});
  });
}
