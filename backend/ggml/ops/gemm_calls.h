// A MUL_MAT or MUL_MAT_ID node as a call of the library.
#pragma once

#include "backend/ggml/graph/lowering.h"

namespace anygemm::plugin {

struct Call {
  anygemm_problem problem;
  anygemm_operands operands;
};

inline bool is_routed(const ggml_tensor* node) { return node->op == GGML_OP_MUL_MAT_ID; }

// `a` and `b` stand for the node's first two sources. It also notes a prompt.
Call call_of(Lowering& lowering, const ggml_tensor* node, const View& a, const View& b);

// Takes in the ADDs that follow the node, if it can, and returns their number. A row of weights becomes the
// bias, and a residual C.
size_t fuse_additions(const Lowering& lowering, size_t index, Call& call);

}  // namespace anygemm::plugin
