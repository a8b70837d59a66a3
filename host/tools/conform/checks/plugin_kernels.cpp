#include "host/tools/conform/checks/plugin_kernels.h"

#include <bit>
#include <map>

#include "backend/ggml/kernels/interfaces/map.h"
#include "backend/ggml/kernels/interfaces/move_rows.h"
#include "backend/ggml/kernels/interfaces/norm.h"
#include "backend/ggml/kernels/interfaces/rope.h"
#include "backend/ggml/kernels/interfaces/softmax.h"
#include "backend/ggml/kernels/interfaces/sort.h"
#include "host/core/arithmetic.h"
#include "host/cpu/portable/operation_cases.h"
#include "host/tools/harness/device_work.h"
#include "host/tools/harness/tool_kernel.h"

namespace anygemm::host::conform {
namespace {

using plugin::kThreads;
using plugin::MapKernel;
using plugin::NormKernel;
using plugin::glsl::Rows;

constexpr uint64_t kTeam = 32;
// For the cases' rows, well within every driver's limit.
constexpr uint64_t kItemIterations = 16384;
constexpr double kCaseSeconds = 1e-4;

class CaseRun {
 public:
  CaseRun(Session& session, const CaseLine& line)
      : session_(session),
        device_(session.device()),
        line_(line),
        rows_(line.count("shape", 0)),
        columns_(line.count("shape", 1)),
        x_(rows_at(input("x", Type::f32, rows_, columns_), 4 * columns_)) {}

  std::vector<std::byte> map(uint32_t function) {
    const bool has_y = line_.has("y");
    const uint64_t quads = columns_ / 4;
    return run(
        "map_portable", divide_up(rows_ * quads, kThreads),
        MapKernel{.WIDTH = 4, .INPUTS = has_y ? MapKernel::A_AND_B : MapKernel::ONLY_A, .FUNCTION = function},
        {.b_extent = {quads, rows_, 1, 1},
         .extent = {quads, rows_, 1},
         .run_count = rows_ * quads,
         .a = x_,
         .b = has_y ? rows_at(input("y", Type::f32, rows_, columns_), 4 * columns_) : x_,
         .d = output_rows(4 * columns_),
         .a_stride = 16,
         .b_stride = 16,
         .d_stride = 16,
         // The slope and the limit of gpt-oss's gate.
         .first_integer = std::bit_cast<int32_t>(1.702F),
         .second_integer = std::bit_cast<int32_t>(7.0F)});
  }

  std::vector<std::byte> norm(uint32_t kind) {
    return run("norm_portable", team_items(), NormKernel{.TEAM = kTeam, .WIDTH = 4, .KIND = kind},
               {.extent = {columns_ / 4, rows_, 1},
                .row_count = rows_,
                .source = x_,
                .target = output_rows(kind == NormKernel::SUM ? 4 : 4 * columns_),
                .epsilon = number("epsilon"),
                .factor = 1});
  }

  std::vector<std::byte> softmax() {
    return run("softmax_portable", team_items(), plugin::SoftmaxKernel{.TEAM = kTeam},
               {.extent = {columns_, rows_, 1},
                .row_count = rows_,
                .source = x_,
                .target = output_rows(4 * columns_),
                .mask_extent2 = 1,
                .mask_extent3 = 1,
                .scale = 1});
  }

  std::vector<std::byte> rope() {
    const bool is_yarn = line_.has("yarn");
    const auto ramp = [&](size_t index) {
      return is_yarn ? static_cast<float>(line_.count("yarn", index)) : 1;
    };
    return run("rope_portable", team_items(),
               plugin::RopeKernel{.TEAM = kTeam,
                                  .IS_NEOX = line_.has("neox"),
                                  .HAS_FACTORS = line_.has("factors"),
                                  .RAMP_START = std::bit_cast<uint32_t>(ramp(0)),
                                  .IS_YARN = is_yarn},
               {.positions = input("positions", Type::i32, 1, rows_),
                .factors = line_.has("factors") ? input("factors", Type::f32, 1, columns_ / 2) : 0,
                .source = x_,
                .target = output_rows(4 * columns_),
                .couples_and_heads = plugin::halves(columns_ / 2, 1),
                .tokens = rows_,
                .row_count = rows_,
                .span = plugin::halves(0, columns_ / 2),
                .ramp_length = ramp(1),
                .log2_theta_scale = number("log2-scale"),
                .frequency_scale = number("stretch"),
                .extrapolation = is_yarn ? 1.0F : 0.0F,
                .magnitude = number("magnitude")});
  }

  std::vector<std::byte> router() {
    using plugin::SortKernel;
    const uint64_t chosen = line_.count("chosen", 0);
    output_ = device_.allocate(4 * rows_ * (columns_ + chosen));
    return run("sort_portable", rows_,
               SortKernel{.TEAM = kThreads,
                          .ROUTER = line_.has("last") ? SortKernel::SOFTMAX_LAST : SortKernel::SOFTMAX_FIRST},
               {.extent = {columns_, rows_, 1},
                .is_descending = 1,
                .order = output_.address(),
                .weights = output_.address() + 4 * rows_ * columns_,
                .source = x_,
                .chosen = chosen,
                .least_sum = 0x1p-14F,
                .scale = 1});
  }

  std::vector<std::byte> quantize() {
    const Type type = line_.type("type", 0);
    const uint64_t blocks = columns_ / kSubBlockLength;
    return run("move_rows_portable", divide_up(rows_ * blocks, kThreads),
               plugin::MoveRowsKernel{.WIDTH = kSubBlockLength, .TARGET_TYPE = static_cast<uint32_t>(type)},
               {.extent = {blocks, rows_, 1},
                .run_count = rows_ * blocks,
                .source = x_,
                .target = output_rows(bytes_of(type, columns_))});
  }

 private:
  // RoPE takes its tokens along the second of these axes.
  static Rows rows_at(uint64_t address, uint64_t stride) { return {address, {stride, stride, 0}}; }

  [[nodiscard]] uint64_t team_items() const { return divide_up(rows_, kThreads / kTeam); }
  [[nodiscard]] float number(std::string_view key) const { return static_cast<float>(line_.scalar(key)); }

  uint64_t input(std::string_view key, Type type, uint64_t lines, uint64_t length) {
    std::vector<std::byte> bytes = drawn_bytes(line_, key, type, lines, length);
    Buffer buffer = device_.allocate(bytes.size());
    return inputs_.emplace_back(std::move(buffer), std::move(bytes)).first.address();
  }

  Rows output_rows(uint64_t row_bytes) {
    output_ = device_.allocate(rows_ * row_bytes);
    return rows_at(output_.address(), row_bytes);
  }

  template <typename Kernel>
  std::vector<std::byte> run(std::string_view module, uint64_t items, const Kernel& constants,
                             const typename Kernel::Arguments& arguments) {
    CustomKernel kernel = harness::tool_kernel<typename Kernel::Arguments>(device_, module, kThreads);
    const plugin::Constants values = plugin::values_of(constants, device_.facts().rounds_to_nearest);
    kernel.constants.assign(values.begin(), values.end());
    kernel.items = items;
    kernel.seconds = kCaseSeconds;
    kernel.item_iterations = kItemIterations;
    const CompiledPlan compiled = device_.prepare(kernel);
    std::vector<std::byte> result(output_.bytes());
    session_.on_device([&] {
      for (const auto& [buffer, bytes] : inputs_) device_.upload(buffer, 0, bytes);
      device_.fill(output_, 0, output_.bytes(), harness::kPoisonWord);
      device_.enqueue(compiled, harness::with_arguments(arguments));
      device_.download(output_, 0, result);
    });
    return result;
  }

  Session& session_;
  Device& device_;
  const CaseLine& line_;
  uint64_t rows_;
  uint64_t columns_;
  std::vector<std::pair<Buffer, std::vector<std::byte>>> inputs_;  // They are uploaded in the turn.
  Rows x_;
  Buffer output_;
};

}  // namespace

std::vector<std::byte> run_on_plugin_kernel(Session& session, const CaseLine& line) {
  static const std::map<std::string_view, uint32_t> kFunctions{
      {"exp", MapKernel::EXP},         {"sigmoid", MapKernel::SIGMOID},
      {"tanh", MapKernel::TANH},       {"silu", MapKernel::SILU},
      {"gelu", MapKernel::EXACT_GELU}, {"gelu-tanh", MapKernel::GELU},
      {"divide", MapKernel::DIVIDE},   {"clamped-swiglu", MapKernel::GPT_OSS_SWIGLU}};
  static const std::map<std::string_view, uint32_t> kNorms{{"rms-norm", NormKernel::ROOT_MEAN_SQUARE},
                                                           {"layer-norm", NormKernel::STANDARDISE},
                                                           {"l2-norm", NormKernel::UNIT_LENGTH},
                                                           {"sum", NormKernel::SUM}};
  const std::string_view operation = line.part("op", 0);
  CaseRun run(session, line);
  if (operation == "softmax") return run.softmax();
  if (operation == "rope") return run.rope();
  if (operation == "router") return run.router();
  if (operation == "quantize") return run.quantize();
  return kNorms.contains(operation) ? run.norm(kNorms.at(operation)) : run.map(kFunctions.at(operation));
}

}  // namespace anygemm::host::conform
