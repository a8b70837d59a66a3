#pragma once

#include <optional>

#include "host/ops/gemm/problem.h"
#include "host/tools/cli/arrays/array.h"
#include "host/tools/cli/arrays/matmul.h"
#include "host/tools/cli/multiply/sources.h"

// Checks the inputs of `multiply` by their headers. For a bad one, each function throws an Error that names
// the file.

namespace anygemm::host {

// The type in which D is computed: f64 if an input or `asked` is.
Type computed_type(const Sources& sources, std::optional<Type> asked);

void check_bias(const ArrayInfo& bias, Bias per, const MatmulShape& shape);

// Checks the scales and zero points, and describes them in the problem.
void describe_side_arrays(const Sources& sources, const MatmulShape& shape, Problem& problem);

// The shape of an i8 factor's scales, without the axis of 1 that may stand in K's place.
Shape int8_scales_shape(const ArrayInfo& scales, const ArrayInfo& factor, size_t k_axis);

}  // namespace anygemm::host
