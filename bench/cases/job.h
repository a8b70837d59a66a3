#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "host/ops/attention/shape.h"
#include "host/ops/gemm/problem.h"
#include "host/tools/harness/workload.h"

// What the benchmark is asked to time, as its flags and reports spell it.
namespace anygemm::bench {

// One GEMM, D = A * B, in which A plays the weights. Batches lie one after another.
struct GemmCase {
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
  uint64_t padding = 0;       // Elements after each stored row or column of A and B.
  uint32_t group_size = 128;  // Of w4 and w8; zero for a whole row.
  bool has_zeros = false;
  // With experts, each of the n tokens is multiplied by `used` of them.
  uint64_t experts = 0;
  uint64_t used = 0;
  bool packed = false;  // anygemm packs A before the timing.
  std::vector<std::string> narrowing;

  bool operator==(const GemmCase&) const = default;
};

// With A as it lies, not packed.
host::Problem problem_of(const GemmCase& gemm);
const char* name_of(host::Layout layout);

// One operation, and what anygemm may not use for it. In an attention, the cache plays the weights.
struct BenchCase {
  std::variant<GemmCase, host::AttentionShape> operation;
  std::vector<std::string> avoided;  // Kernels or families.
  std::vector<std::string> masked;

  // Each is null for the other operation.
  [[nodiscard]] const GemmCase* gemm() const { return std::get_if<GemmCase>(&operation); }
  [[nodiscard]] const host::AttentionShape* attention() const {
    return std::get_if<host::AttentionShape>(&operation);
  }

  bool operator==(const BenchCase&) const = default;
};

// For making inputs. Nothing is packed, since each of anygemm's rows packs A in its own way.
host::harness::SharedWorkload workload_of(const BenchCase& subject);
// As anygemm runs the case at that level, with A packed if the case says so.
host::harness::SharedWorkload workload_of(const BenchCase& subject, host::Determinism level);

std::string name_of(const BenchCase& subject);
// The end of the name, which tells how anygemm may compute it.
std::string conditions_of(const BenchCase& subject);
host::Type weight_type_of(const BenchCase& subject);  // Of A, or of the keys.
uint64_t tokens_of(const BenchCase& subject);         // n, or the queries.
double flops_of(const BenchCase& subject);
// Of a GEMM's A, B and D, each once; experts count by the chance that some token uses them. Of an attention's
// keys and values.
double bytes_of(const BenchCase& subject);

struct Method {
  double seconds = 0.05;  // Of timed work, for one side of one case.
  uint32_t rounds = 7;    // The turns that the time is cut into.
  uint64_t rotation_bytes = 300'000'000;
  bool checks_once = false;  // A plan whose pipelines have all given a right result is not checked.
};

// What one command line, or one line of a jobs file, asks for.
struct BenchJob {
  std::vector<BenchCase> cases;
  std::vector<std::string> kernels;  // An empty name is the planner's choice.
  uint64_t best_kernels = 0;         // This many of those that can run, best estimate first.
  bool tries_splits = false;
  std::vector<host::Determinism> levels{host::Determinism::run};  // Of anygemm's rows, weakest first.
  std::vector<std::string> peers;
  bool skips_plugin = false;
  Method method;

  [[nodiscard]] bool is_sweep() const { return kernels.size() != 1 || best_kernels != 0 || tries_splits; }
  // `levels`, each raised to the level that the case's shape names.
  [[nodiscard]] std::vector<host::Determinism> levels_of(const BenchCase& subject) const;
};

}  // namespace anygemm::bench
