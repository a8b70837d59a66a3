#include "backend/blas/pointer_batch.h"

#include <climits>

#include "backend/blas/arguments.h"

namespace anygemm::blas {
namespace {

constexpr int kGroupCountPlace = 15;
constexpr int kGroupSizesPlace = 16;

// The elements from one matrix to the next, or -1 if no strided batch could have that stride.
int stride_after(const void* const* matrix, int64_t element_bytes) {
  const uintptr_t bytes = reinterpret_cast<uintptr_t>(matrix[1]) - reinterpret_cast<uintptr_t>(matrix[0]);
  const uintptr_t elements = bytes / element_bytes;
  return bytes % element_bytes == 0 && elements <= INT_MAX ? static_cast<int>(elements) : -1;
}

class Group {
 public:
  Group(const PointerBatch& batch, int64_t index) : batch_(batch), index_(index) {}

  [[nodiscard]] Call call(const void* a, const void* b, void* c) const {
    return gemm_call(batch_.type, batch_.layout, batch_.a_forms[index_], batch_.b_forms[index_],
                     own(batch_.m), own(batch_.n), own(batch_.k), scalar(batch_.alphas), a, own(batch_.lda),
                     b, own(batch_.ldb), scalar(batch_.betas), c, own(batch_.ldc));
  }
  [[nodiscard]] int size() const { return own(batch_.group_sizes); }

  [[nodiscard]] Call longest_run(int64_t first, int64_t end) const {
    Call run = call(batch_.a[first], batch_.b[first], batch_.c[first]);
    if (first + 1 == end) return run;
    const BatchStrides strides = strides_after(first);
    if (strides.a < 0 || strides.b < 0 || strides.c < 0) return run;
    for (int64_t last = first; last + 1 < end && strides_after(last) == strides; ++last) {
      const Call longer = batched(run, batch_.layout, strides, run.batches + 1);
      if (!has_outputs_apart(longer)) break;
      run = longer;
    }
    return run;
  }

 private:
  [[nodiscard]] int own(const IntegerArray* array) const { return batch_.read.element(array, index_); }
  [[nodiscard]] const void* scalar(const void* scalars) const {
    return static_cast<const std::byte*>(scalars) + index_ * output_bytes(batch_.type);
  }
  [[nodiscard]] BatchStrides strides_after(int64_t gemm) const {
    return {stride_after(batch_.a + gemm, input_bytes(batch_.type)),
            stride_after(batch_.b + gemm, input_bytes(batch_.type)),
            stride_after(batch_.c + gemm, output_bytes(batch_.type))};
  }

  const PointerBatch& batch_;
  int64_t index_;
};

}  // namespace

void visit_parts(const PointerBatch& batch, const PartVisitor& visit) {
  // An empty part tells the type even if there is no other.
  visit({.bad_argument = batch.group_count < 0 ? kGroupCountPlace : 0, .type = batch.type});
  int64_t first = 0;
  for (int64_t index = 0; index < batch.group_count; ++index) {
    const Group group(batch, index);
    const int bad = group.call(nullptr, nullptr, nullptr).bad_argument;
    if (bad != 0 || group.size() < 0) {
      visit({bad != 0 ? bad : kGroupSizesPlace});
      return;
    }
    for (const int64_t end = first + group.size(); first < end;) {
      const Call run = group.longest_run(first, end);
      visit(run);
      first += run.batches;
    }
  }
}

}  // namespace anygemm::blas
