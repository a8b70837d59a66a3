// Lowers any BLAS call, complex and triangular ones too, to real GEMMs.
#pragma once

#include <functional>

#include "backend/blas/call.h"
#include "backend/blas/real_gemm.h"

namespace anygemm::blas {

// Returns the floating-point exceptions of the GEMM.
using Multiplier = std::function<int(const RealGemm&)>;

enum class Delivery {
  plain,
  portable,  // With one zero and one NaN, as docs/numerics.md defines.
  none,      // C is neither read nor written.
};

// The call must be valid. Wherever C is read, results go to scratch memory first, a block at a time, and are
// added to C only once complete: a device that fails cannot take C's old values with it. The arithmetic must
// be IEEE's default. Returns the floating-point exceptions that a BLAS would have raised.
int lower(const Call& call, const Multiplier& multiply, Delivery delivery);

}  // namespace anygemm::blas
