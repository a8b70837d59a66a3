#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/managed/profile.h"
#include "host/ops/gemm/problem.h"
#include "host/plan/plan.h"
#include "host/tools/cli/matmul.h"
#include "host/tools/soak/records.h"

namespace anygemm::host {

enum class ExitStatus { done = 0, failed = 1, bad_input = 2 };

// The value of --device that asks for the reference, or for the portable product on the CPU.
inline constexpr std::string_view kReferenceDevice = "cpu";

struct CommonOptions {
  std::string device;
  bool json = false;
};

struct ExpertCounts {
  uint64_t count = 0;
  uint64_t used = 0;  // By each token.
};

// What `multiply` and `plan` share.
struct ProductOptions {
  Transposes transposes;
  std::optional<Type> out_type;
  Narrowing narrowing;
  Determinism determinism = Determinism::run;
  PlanOptions planning;
  std::optional<Type> a_format;
  bool pack = false;
  // Of a product without files.
  std::optional<uint32_t> group_size;
  bool zero_points = false;
  std::optional<ExpertCounts> experts;
};

struct MultiplyRequest {
  ProductOptions product;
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
  std::optional<Profile> limits;
  std::optional<std::filesystem::path> trace;
};

struct PlanRequest {
  ProductOptions product;
  std::array<uint64_t, 3> sizes{};  // M, N and K.
  std::array<uint64_t, 2> batch_count{1, 1};
  Type type = Type::f32;
  std::optional<Type> a_type{};
  std::optional<Type> b_type{};
  Layout layout = Layout::row_major;
  std::optional<std::filesystem::path> device_file{};
};

// What is not given is the default, or with `resume` what the journal says.
struct SoakRequest {
  std::optional<double> seconds;
  std::vector<stress::Pattern> patterns;
  std::optional<uint64_t> max_batch;
  std::optional<uint32_t> load_percent;
  std::optional<double> budget_seconds;
  std::optional<uint32_t> memory_percent;
  std::optional<double> max_celsius;
  std::filesystem::path folder = "anygemm-soak";
  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> hwmon_root;
  bool resume = false;
  bool all_devices = false;
  bool allow_pulses = false;
  bool accept_profile = false;
  std::vector<std::string> arguments;  // As typed, after "soak".
};

struct ConformRequest {
  bool quick = false;
  bool full = false;
  std::vector<std::string> filters;
  std::vector<std::string> cases;  // Whole ids, of any level.
  std::optional<std::string> mask;
  std::optional<std::filesystem::path> folder;
  std::optional<uint64_t> workers;
  std::optional<double> timeout_seconds;
  bool all_devices = false;
  bool validate = false;
  bool unrolled = false;
  bool list = false;
  std::optional<std::filesystem::path> device_file;
  std::vector<std::string> compared;  // Reports, or their folders.
  bool is_worker = false;
};

struct TuneRequest {
  std::optional<double> seconds;
  std::vector<std::string> suites;
  std::vector<std::string> shapes;
  std::vector<std::string> shape_files;
  std::optional<std::filesystem::path> output;
  std::optional<Profile> limits;
  bool restart = false;
  bool rolled = false;
};

// Each prints its result on standard output, and throws for whatever stops it.
ExitStatus run_devices(const CommonOptions& common);
ExitStatus run_multiply(const CommonOptions& common, const MultiplyRequest& request);
ExitStatus run_plan(const CommonOptions& common, const PlanRequest& request);
ExitStatus run_soak(const CommonOptions& common, const SoakRequest& request);
ExitStatus run_conform(const CommonOptions& common, const ConformRequest& request);
ExitStatus run_tune(const CommonOptions& common, const TuneRequest& request);

}  // namespace anygemm::host
