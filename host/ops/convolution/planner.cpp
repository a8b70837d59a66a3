#include "host/ops/convolution/planner.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/gemm/mma.h"
#include "host/plan/plan_builder.h"
#include "host/plan/push.h"

namespace anygemm::host {
namespace {

// shaders/convolution/prelude.glsl has these, and the layout of the workspace.
enum class Setting : uint32_t {
  threads,
  tile_m,
  tile_n,
  weight_type,
  input_type,
  output_type,
  input_has_channels_last,
  output_has_channels_last,
  has_bias,
  tile_k,
  mma_m,
  mma_n,
  mma_k,
  stage_or_buffers,
  count
};
enum class Word : uint32_t {
  marks = 0,
  weights = 2,
  input = 4,
  output = 6,
  bias = 8,
  scales = 10,
  first_item = 12,
  end_item = 13,
  group_inputs = 14,
  group_outputs = 15,
  groups = 16,
  amax_pieces = 17,
  axes = 18
};
enum class Stage : uint32_t { measure_input, pack_input, pack_weights };
constexpr uint32_t kPackedChannels = 32;
constexpr uint32_t kThreads = 128;
constexpr uint32_t kScalarPixels = 4;
constexpr uint32_t kSubgroupsAcross = 2;

constexpr uint64_t kMostAmaxPieces = 1024;
constexpr uint64_t kLeastAmaxPiece = 4096;
constexpr uint64_t kSectionAlignment = 128;
// With fewer channels in a group, most of a matrix unit's work would be padding.
constexpr uint64_t kLeastMatrixChannels = 8;
constexpr double kLaunchSeconds = 3e-6;
constexpr uint64_t kOccupancy = 2;

double real(uint64_t count) { return static_cast<double>(count); }

struct Candidate {
  std::optional<Extent> mma_shape;
  uint32_t threads = kThreads;
  uint32_t tile_m = 1;
  uint32_t tile_n = 1;
  uint32_t tile_k = kPackedChannels;
  double efficiency = 1;  // Its share of the device's peak rate.

  [[nodiscard]] std::string family() const { return mma_shape ? "matrix" : "scalar"; }
  [[nodiscard]] std::string module() const { return "convolution_" + family(); }
  [[nodiscard]] std::string name() const {
    return module() + "-t" + std::to_string(tile_m) + "x" + std::to_string(tile_n) + "x" +
           std::to_string(tile_k);
  }
  [[nodiscard]] bool is_named(const std::string& given) const { return given == family() || given == name(); }
};

class Planner {
 public:
  Planner(const Convolution& convolution, const DeviceFacts& facts, const PlanOptions& options)
      : problem_(convolution), target_(facts), options_(options) {}

  [[nodiscard]] Plan plan() const {
    const Candidate kernel = choose();
    const uint64_t workspace = kernel.mma_shape ? workspace_bytes() : 0;
    if (tiles(kernel) > kMaxIndex || iterations(kernel) >= target_.quirks.max_loop_iterations)
      throw Error(Failure::unsupported,
                  "this convolution has too many batches, or too large a window, for this device");
    Plan plan = PlanBuilder::build(target_, options_, 0, [&](PlanBuilder& builder) {
      if (kernel.mma_shape && !options_.tiles_done) add_passes(builder);
      builder.add_items(
          key_of(kernel),
          {.count = tiles(kernel),
           .workgroup_cap = builder.workgroup_cap(kOccupancy * target_.compute_units()),
           .item_iterations = iterations(kernel),
           .seconds = [&](uint64_t count) { return seconds(kernel, count); },
           .arguments = [&](uint64_t first, uint64_t count) { return tile_arguments(kernel, first, count); },
           .follows = kernel.mma_shape.has_value(),
           .are_tiles = true});
    });
    plan.kernel = kernel.name();
    plan.tile = {kernel.tile_m, kernel.tile_n, kernel.tile_k};
    plan.workspace_bytes = workspace;
    plan.needs = operand_needs(problem_);
    plan.needs.bytes.at(static_cast<size_t>(Operand::workspace)) = workspace;
    plan.needs.alignment.at(static_cast<size_t>(Operand::workspace)) = kWorkspaceAlignment;
    return plan;
  }

 private:
  [[nodiscard]] uint64_t padded_inputs() const { return round_up(problem_.group_inputs(), kPackedChannels); }
  [[nodiscard]] uint64_t input_elements() const { return problem_.input_channels * problem_.input_pixels(); }
  [[nodiscard]] uint64_t amax_pieces() const {
    return problem_.input_type == Type::f16
               ? 0
               : std::min(divide_up(input_elements(), kLeastAmaxPiece), kMostAmaxPieces);
  }

  // The workspace holds the scales, the weights and the input, in that order.
  [[nodiscard]] uint64_t scale_bytes() const {
    return round_up(sizeof(uint32_t) * (problem_.output_channels + problem_.batches * (1 + amax_pieces())),
                    kSectionAlignment);
  }
  [[nodiscard]] uint64_t packed_weight_bytes() const {
    return round_up(2 * problem_.output_channels * problem_.taps() * padded_inputs(), kSectionAlignment);
  }
  [[nodiscard]] uint64_t packed_group_bytes() const {
    return 2 * padded_inputs() * (problem_.input_pixels() + 1);
  }
  [[nodiscard]] uint64_t workspace_bytes() const {
    return saturating_add(scale_bytes() + packed_weight_bytes(),
                          saturating_multiply(problem_.batches * problem_.groups, packed_group_bytes()));
  }

  [[nodiscard]] std::vector<Candidate> matrix_candidates() const {
    const std::optional<Extent> mma = main_mma_shape(target_.facts, MmaType::f16);
    const bool is_exact = problem_.weight_type == Type::f16 && problem_.input_type == Type::f16;
    if (!mma || target_.quirks.avoid_matrix_units || kPackedChannels % mma->k != 0 ||
        !(is_exact || problem_.may_narrow_to_f16) || workspace_bytes() > options_.workspace_limit ||
        std::max(packed_group_bytes(), packed_weight_bytes()) > INT32_MAX) {
      return {};
    }
    struct Tile {
      uint32_t fragments_m, fragments_n;
      double efficiency;
    };
    const uint32_t lanes = target_.matrix_subgroup_size();
    std::vector<Candidate> candidates;
    for (const Tile& tile : {Tile{4, 4, 0.5}, Tile{2, 4, 0.38}, Tile{2, 2, 0.36}}) {
      // A step waits for its loads, so longer steps are faster.
      for (const auto& [tile_k, share] : {std::pair{2 * kPackedChannels, 1.0}, {kPackedChannels, 0.8}}) {
        const Candidate candidate{mma,
                                  kSubgroupsAcross * kSubgroupsAcross * lanes,
                                  kSubgroupsAcross * tile.fragments_m * mma->m,
                                  kSubgroupsAcross * tile.fragments_n * mma->n,
                                  tile_k,
                                  tile.efficiency * share};
        if (candidate.tile_m * candidate.tile_n / candidate.threads <= target_.quirks.max_accumulators &&
            padded_inputs() % tile_k == 0 && candidate.threads <= target_.facts.max_invocations &&
            buffers_of(candidate) != 0) {
          candidates.push_back(candidate);
        }
      }
    }
    return candidates;
  }

  // Loading several channels at once hides their latency, unless most would be padding.
  [[nodiscard]] std::vector<Candidate> scalar_candidates() const {
    std::vector<Candidate> candidates;
    for (const auto& [channels, efficiency] : {std::pair{1U, 0.04}, {4U, 0.12}, {16U, 0.3}}) {
      if (channels * kScalarPixels > target_.quirks.max_accumulators) continue;
      for (const auto& [tile_k, share] : {std::pair{1U, 0.4}, {4U, 1.0}})
        candidates.push_back({.tile_m = channels,
                              .tile_n = kThreads * kScalarPixels,
                              .tile_k = tile_k,
                              .efficiency = efficiency * share});
    }
    return candidates;
  }

  // How many steps of the matrix kernel's operands shared memory holds, up to two.
  [[nodiscard]] uint32_t buffers_of(const Candidate& kernel) const {
    const uint32_t step_bytes = (kernel.tile_m + kernel.tile_n) * (2 * kernel.tile_k + 16);
    return std::min(target_.facts.shared_memory_bytes / step_bytes, 2U);
  }

  // The family follows from the channels alone, so that a batch has the same bits among any number of others.
  [[nodiscard]] Candidate choose() const {
    const std::string& forced = options_.forced_kernel;
    const auto is_ruled_out = [&](const Candidate& candidate) {
      if (!forced.empty()) return !candidate.is_named(forced);
      return std::ranges::any_of(options_.avoided_kernels,
                                 [&](const std::string& name) { return candidate.is_named(name); });
    };
    std::vector<Candidate> candidates;
    if (!forced.empty() ||
        std::min(problem_.group_inputs(), problem_.group_outputs()) >= kLeastMatrixChannels)
      candidates = matrix_candidates();
    std::erase_if(candidates, is_ruled_out);
    if (candidates.empty()) {
      candidates = scalar_candidates();
      std::erase_if(candidates, is_ruled_out);
    }
    if (candidates.empty()) {
      throw Error(Failure::unsupported,
                  forced.empty()
                      ? "every kernel for this convolution is to be avoided"
                      : "kernel \"" + forced +
                            "\" does not suit this convolution's types, its workspace limit and this device");
    }
    return std::ranges::min(candidates, {},
                            [&](const Candidate& candidate) { return seconds(candidate, tiles(candidate)); });
  }

  [[nodiscard]] uint64_t tiles(const Candidate& kernel) const {
    return saturating_multiply(problem_.batches, problem_.groups *
                                                     divide_up(problem_.group_outputs(), kernel.tile_m) *
                                                     divide_up(problem_.output_pixels(), kernel.tile_n));
  }

  [[nodiscard]] uint64_t depth(const Candidate& kernel) const {
    return problem_.taps() * round_up(problem_.group_inputs(), kernel.tile_k);
  }

  // A driver may leave every loop rolled.
  [[nodiscard]] uint64_t iterations(const Candidate& kernel) const {
    const uint64_t inner = target_.quirks.keep_loops_rolled ? 32 : 2;
    return depth(kernel) * inner + 32 * problem_.taps() + 2048;
  }

  [[nodiscard]] double memory_rate() const {
    return target_.quirks.memory_bytes_per_second_per_unit * target_.compute_units();
  }

  [[nodiscard]] double seconds(const Candidate& kernel, uint64_t count) const {
    const Quirks& quirks = target_.quirks;
    const double rate =
        kernel.efficiency * (kernel.mma_shape ? quirks.matrix_flops_per_unit : quirks.scalar_flops_per_unit);
    const double outputs = real(kernel.tile_m) * kernel.tile_n;
    const double tile =
        2 * outputs * real(depth(kernel)) / rate + 4 * outputs / quirks.memory_bytes_per_second_per_unit;
    return kLaunchSeconds +
           real(divide_up(count, target_.compute_units())) * tile * 100 / options_.load_percent;
  }

  [[nodiscard]] PipelineKey key_of(const Candidate& kernel, std::optional<Stage> pass = {}) const {
    PipelineKey key{.module = pass ? "convolution_pack" : kernel.module()};
    key.constants.assign(static_cast<size_t>(Setting::count), 0);
    const auto set = [&](Setting setting, auto value) {
      key.constants.at(static_cast<size_t>(setting)) = static_cast<uint32_t>(value);
    };
    set(Setting::threads, kernel.threads);
    set(Setting::tile_m, kernel.tile_m);
    set(Setting::tile_n, kernel.tile_n);
    set(Setting::tile_k, kernel.tile_k);
    if (pass ? pass == Stage::pack_weights : !kernel.mma_shape)
      set(Setting::weight_type, problem_.weight_type);
    if (pass ? pass != Stage::pack_weights : !kernel.mma_shape) {
      set(Setting::input_type, problem_.input_type);
      set(Setting::input_has_channels_last, problem_.input_has_channels_last);
    }
    if (pass) {
      set(Setting::stage_or_buffers, *pass);
      return key;
    }
    set(Setting::output_type, problem_.output_type);
    set(Setting::output_has_channels_last, problem_.output_has_channels_last);
    set(Setting::has_bias, problem_.has_bias);
    if (kernel.mma_shape) {
      set(Setting::mma_m, kernel.mma_shape->m);
      set(Setting::mma_n, kernel.mma_shape->n);
      set(Setting::mma_k, kernel.mma_shape->k);
      set(Setting::stage_or_buffers, buffers_of(kernel));
      require_matrix_subgroups(key, target_);
    }
    return key;
  }

  [[nodiscard]] Push common_arguments(uint64_t first, uint64_t count) const {
    Push push(Word::marks);
    push.word(Word::first_item, first);
    push.word(Word::end_item, first + count);
    push.word(Word::group_inputs, problem_.group_inputs());
    push.word(Word::group_outputs, problem_.group_outputs());
    push.word(Word::groups, problem_.groups);
    push.word(Word::amax_pieces, amax_pieces());
    auto word = static_cast<uint32_t>(Word::axes);
    for (const ConvolutionAxis& axis : problem_.axes) {
      for (const uint64_t value : {axis.size, axis.output_size(), axis.window | (axis.dilation << 16U),
                                   axis.stride | (axis.padding_before << 16U)}) {
        push.word(word++, value);
      }
    }
    return push;
  }

  [[nodiscard]] Dispatch tile_arguments(const Candidate& kernel, uint64_t first, uint64_t count) const {
    Push push = common_arguments(first, count);
    if (kernel.mma_shape) {
      push.address(Word::scales, Operand::workspace);
      push.address(Word::weights, Operand::workspace, scale_bytes());
      push.address(Word::input, Operand::workspace, scale_bytes() + packed_weight_bytes());
    } else {
      push.address(Word::weights, Operand::a);
      push.address(Word::input, Operand::b);
    }
    push.address(Word::output, Operand::d);
    if (problem_.has_bias) push.address(Word::bias, Operand::bias);
    return push.take();
  }

  void add_passes(PlanBuilder& builder) const {
    const auto add = [&](Stage stage, uint64_t items, uint64_t item_elements) {
      const auto arguments = [&](uint64_t first, uint64_t count) {
        Push push = common_arguments(first, count);
        push.address(Word::scales, Operand::workspace);
        push.address(Word::weights, Operand::a);
        push.address(Word::input, Operand::b);
        push.address(Word::output, Operand::workspace,
                     scale_bytes() + (stage == Stage::pack_input ? packed_weight_bytes() : 0));
        return push.take();
      };
      const auto seconds = [&](uint64_t count) {
        return kLaunchSeconds + 8 * real(count * item_elements) / memory_rate();
      };
      builder.add_items(key_of({}, stage), {.count = items,
                                            .workgroup_cap = builder.pass_workgroup_cap(),
                                            .item_iterations = 3 * item_elements / kThreads + 256,
                                            .seconds = seconds,
                                            .arguments = arguments,
                                            .follows = stage == Stage::pack_input && amax_pieces() != 0});
    };
    add(Stage::pack_weights, problem_.output_channels, problem_.taps() * padded_inputs());
    if (amax_pieces() != 0)
      add(Stage::measure_input, problem_.batches * amax_pieces(), divide_up(input_elements(), amax_pieces()));
    add(Stage::pack_input,
        problem_.batches * problem_.groups * (padded_inputs() / kPackedChannels) *
            divide_up(problem_.input_pixels() + 1, kThreads),
        uint64_t{kThreads} * kPackedChannels);
  }

  const Convolution& problem_;
  Target target_;
  const PlanOptions& options_;
};

}  // namespace

Plan make_convolution_plan(const Convolution& convolution, const DeviceFacts& facts,
                           const PlanOptions& options) {
  validate(convolution);
  validate(options);
  if (convolution.batches == 0 || convolution.output_channels == 0) return {};
  return Planner(convolution, facts, options).plan();
}

}  // namespace anygemm::host
