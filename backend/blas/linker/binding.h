// Finds the BLAS that each caller would have reached without us.
//
// A process may hold several, loaded privately and with different integer widths, and the dynamic linker
// binds every module to our one exported symbol. A return address does not tell them apart, as a tail call
// leaves none in the calling module. So each routine has several thunks, one for each BLAS, and as a
// module is loaded its references to us are redirected to the thunk for its own. Its calls then need no
// search, and it takes its bindings with it when it is unloaded.
#pragma once

#include <string>
#include <vector>

#include "backend/blas/next_blas.h"
#include "backend/blas/routine.h"

namespace anygemm::blas {

struct Destination {
  NextBlas& next;  // Without any function if there is no BLAS.
  Thunk* thunk;    // The one whose shortcut may be opened, if any.
};

// For a call that came in by a thunk.
Destination destination_of(Routine& routine, Thunk& thunk);

// For a call that came in by the exported symbol: through dlsym, or as a module's first.
Destination destination_of(Routine& routine, const void* return_address);

// The paths of the libraries that have served as a call's next BLAS.
std::vector<std::string> next_libraries();

// Whether a caller has been bound straight to its BLAS, because no thunk was left.
bool has_bypassed_a_caller();

}  // namespace anygemm::blas
