#pragma once

#include "host/ops/gemm/problem.h"
#include "host/tools/cli/arrays/array.h"

// numpy.matmul's rules for shapes, put in terms of a Problem.

namespace anygemm::host {

// A transpose swaps the last two axes, and leaves a vector as it is.
struct Transposes {
  bool a = false;
  bool b = false;
};

struct MatmulShape {
  Transposes transposes;
  Shape batch;
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
  bool a_is_vector = false;  // The result then has no axis for m.
  bool b_is_vector = false;  // Likewise for n.
  size_t a_k_axis = 0;       // Of the arrays as they are stored.
  size_t b_k_axis = 0;
  Routing routing{};  // With experts, the batch is (tokens, used).

  [[nodiscard]] Shape result() const;
};

// These three throw an Error that names the arrays and the sizes at fault.
MatmulShape matmul_shape(const ArrayInfo& a, const ArrayInfo& b, Transposes transposes);
// A is (experts, M, K), B is (tokens, K) or (tokens, R, K), and the ids are (tokens, used).
MatmulShape routed_shape(const ArrayInfo& a, const ArrayInfo& b, const ArrayInfo& ids, Transposes transposes);
void check_broadcasts_to_result(const ArrayInfo& c, const MatmulShape& shape);

bool broadcasts_to(const Shape& shape, const Shape& wanted);
// Leaves the array in C order, with a shape that it broadcasts to.
void broadcast(Array& array, const Shape& wanted);

// The shapes of arrays with one value for each row of A, or column of B, of each distinct matrix.
struct ScaleShapes {
  Shape a;
  Shape b;
};

// Fills in the problem's sizes and its four matrices, for a result in C order. An input that
// strides cannot describe is replaced by a dense copy. `c` may be null.
ScaleShapes lay_out(const MatmulShape& shape, Array& a, Array& b, Array* c, Type result_type,
                    Problem& problem);

}  // namespace anygemm::host
