// Turns the arguments of cblas_?gemm_batch, which has a pointer for each matrix, into strided batches.
#pragma once

#include "backend/blas/call.h"
#include "backend/blas/integer_reader.h"

namespace anygemm::blas {

// `a`, `b` and `c` have an element for each GEMM, and the other arrays one for each group of GEMMs.
struct PointerBatch {
  Type type;
  IntegerReader read;
  int layout;
  const int* a_forms;
  const int* b_forms;
  const IntegerArray* m;
  const IntegerArray* n;
  const IntegerArray* k;
  const void* alphas;
  const void* const* a;
  const IntegerArray* lda;
  const void* const* b;
  const IntegerArray* ldb;
  const void* betas;
  void* const* c;
  const IntegerArray* ldc;
  int group_count;
  const IntegerArray* group_sizes;
};

// Each part is as long a run of equally spaced matrices as its group has. A bad argument ends the visits.
void visit_parts(const PointerBatch& batch, const PartVisitor& visit);

}  // namespace anygemm::blas
