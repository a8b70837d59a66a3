// Describes ggml's matrix products as the problems of anygemm.h.
#pragma once

#include <anygemm.h>
#include <ggml.h>

#include <cstdint>
#include <optional>

#include "backend/ggml/graph/tensors.h"

namespace anygemm::plugin {

// The ANYGEMM_NARROW_TO_* bits for weights of a type, unless a node asks for more precision.
uint64_t usual_narrowing(ggml_type weights);
uint64_t narrowing_of(const ggml_tensor* node);

// The A of a GEMM, whose rows are the view's. Empty if its strides cannot be described.
std::optional<anygemm_matrix> as_left(const View& view);
// The B or the D, whose columns are the view's rows.
std::optional<anygemm_matrix> as_right(const View& view);

// MUL_MAT. The views must be ones that can be described.
anygemm_problem gemm_problem(const View& a, const View& b, const View& d);
// MUL_MAT_ID.
anygemm_problem routed_problem(const View& a, const View& b, const View& ids, const View& d);

}  // namespace anygemm::plugin
