#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "host/plan/problem.h"

namespace anygemm::bench {

// One product, D = A * B, in which A plays the weights. Batches lie one after another.
struct Case {
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
  host::Type a_type = host::Type::f16;
  host::Type b_type = host::Type::f16;
  host::Type d_type = host::Type::f32;
  // The defaults are ggml's: both inputs run along k.
  host::Layout a_layout = host::Layout::row_major;
  host::Layout b_layout = host::Layout::column_major;
  host::Layout d_layout = host::Layout::column_major;
  uint64_t batch = 1;
  uint64_t padding = 0;  // Elements after each stored row or column of A and B.
  bool narrow_to_f16 = false;
  bool narrow_to_bf16 = false;

  bool operator==(const Case&) const = default;
};

host::Problem problem_of(const Case& product);
std::string name_of(const Case& product);
const char* name_of(host::Layout layout);
double flops_of(const Case& product);
// Of A, B and D, each once.
double bytes_of(const Case& product);

struct Method {
  double seconds = 0.1;  // Of timed work, for one side of one case.
  uint32_t rounds = 7;   // The turns that the time is cut into.
  uint64_t rotation_bytes = 300'000'000;
};

// What one command line, or one line of a jobs file, asks for.
struct Job {
  std::vector<Case> cases;
  std::vector<std::string> kernels;  // An empty name is the planner's choice.
  bool all_kernels = false;
  std::vector<std::string> peers;
  Method method;
};

}  // namespace anygemm::bench
