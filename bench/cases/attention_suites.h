// The shapes of the benchmark's two suites of attention.
#pragma once

#include <vector>

#include "host/ops/attention/shape.h"

namespace anygemm::bench {

// Long contexts, mostly with Llama-3-8B's heads.
std::vector<host::AttentionShape> attention_suite();

// The heads of many models, from 1 to 2,048 queries and from 256 to 65,536 keys.
std::vector<host::AttentionShape> attention_range_suite();

}  // namespace anygemm::bench
