#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"
#include "host/tools/cli/arrays/matmul.h"
#include "host/tools/common/parser.h"

// The subcommands `devices`, `multiply` and `plan`. Those of the other tools are in the tools' own folders.

namespace anygemm::host {

struct ExpertCounts {
  uint64_t count = 0;
  uint64_t used = 0;  // By each token.
};

// The flags that `multiply` and `plan` share.
struct GemmFlags {
  Transposes transposes;
  std::optional<Type> out_type;
  Narrowing narrowing;
  Determinism determinism = Determinism::run;
  PlanOptions planning;
  std::optional<Type> a_format;
  bool pack = false;
  // These describe a GEMM that has no input files.
  std::optional<uint32_t> group_size;
  std::optional<uint32_t> group_rows;
  bool zero_points = false;
  std::optional<ExpertCounts> experts;
};

struct MultiplyRequest {
  GemmFlags gemm;
  std::optional<std::filesystem::path> a;
  std::optional<std::filesystem::path> b;
  std::optional<std::array<uint64_t, 3>> random;  // M, N and K, in place of the two files.
  Type random_type = Type::f32;
  std::optional<std::filesystem::path> c;
  std::optional<std::filesystem::path> bias;
  std::optional<std::filesystem::path> a_scales;
  std::optional<std::filesystem::path> a_zeros;
  std::optional<std::filesystem::path> b_scales;
  std::optional<std::filesystem::path> ids;
  std::optional<std::filesystem::path> output;
  double alpha = 1;
  std::optional<double> beta;
  Bias bias_per = Bias::per_column;
  Activation activation = Activation::none;
  bool check = false;
  LimitFlags limits;
  std::optional<std::filesystem::path> trace;
};

struct PlanRequest {
  GemmFlags gemm;
  std::array<uint64_t, 3> sizes{};  // M, N and K.
  std::array<uint64_t, 2> batch_count{1, 1};
  Type type = Type::f32;
  std::optional<Type> a_type{};
  std::optional<Type> b_type{};
  Layout layout = Layout::row_major;
  std::optional<std::filesystem::path> device_file{};
  unsigned sizes_given = 0;
  std::optional<std::string> shape{};  // In place of the sizes and all that describes a GEMM.
  LimitFlags limits{};
};

void add_multiply_flags(FlagSet flags, MultiplyRequest& request);
void add_plan_flags(FlagSet flags, PlanRequest& request);

ExitStatus run_devices(const CommonOptions& common);
ExitStatus run_multiply(const CommonOptions& common, const MultiplyRequest& request);
ExitStatus run_plan(const CommonOptions& common, const PlanRequest& request);

}  // namespace anygemm::host
