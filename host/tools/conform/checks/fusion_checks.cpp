// Fusions, each in the GEMV kernels of both families, and as GEMMs between passes.
#include <algorithm>
#include <array>

#include "host/core/error.h"
#include "host/core/text.h"
#include "host/tools/conform/session.h"
#include "host/tools/conform/suite.h"
#include "host/tools/harness/problems.h"
#include "host/tools/harness/resident_fusion.h"

namespace anygemm::host::conform {
namespace {

// Of a token's root mean square. Rounding the activations and the weights to f16 gives about 4e-4 in each
// product.
constexpr double kTolerance = 2e-3;
// A single wrong element is far larger than this share of its token's largest.
constexpr double kElementTolerance = 5e-3;
// Activations in int8 give about 6e-3 in each product.
constexpr double kInt8Loosening = 10;
constexpr uint64_t kRows = 344;
constexpr uint64_t kDepth = 1280;

struct Way {
  std::string_view name;
  std::string_view forced_family;
  uint64_t tokens;
  bool packs_weights;
  Determinism level = Determinism::run;
  std::string_view twin_family{};  // Its kernels, between passes, must give the same bits.
};

struct Layer {
  std::string_view name;
  std::vector<Type> weights;
  Stages stages;
  Level level = Level::full;
  bool is_routed = false;
  Type activations = Type::f32;
  std::vector<double> token_scales{};
};

std::vector<Layer> layers() {
  using enum Type;
  constexpr Stages kNorm{.norm = Norm::weighted_rms, .epsilon = 1e-5};
  constexpr Stages kGptOss{
      .gate = Gate::clamped_silu, .gate_slope = 1.702, .gate_limit = 7, .has_expert_biases = true};
  return {
      {"norm", {q4_k, q4_k, q6_k}, kNorm, Level::standard},
      // The squares of the first token underflow, and those of the second overflow.
      {"norm-range", {q8_0}, {.norm = Norm::rms}, Level::standard, false, f32, {1e-30, 1e30, 1e-3}},
      {"swiglu",
       {q4_0, q4_0},
       {.norm = Norm::weighted_rms, .epsilon = 1e-5, .gate = Gate::silu},
       Level::quick},
      {"geglu-two-formats", {q8_0, q5_0}, {.gate = Gate::gelu}, Level::standard},
      {"geglu-tanh", {f16, f16}, {.gate = Gate::gelu_tanh}, Level::full, false, f16},
      {"reglu-range", {w4, w4}, {.gate = Gate::relu}, Level::full, false, f32, {1e-15, 1e15}},
      {"experts-clamped", {mxfp4, mxfp4}, kGptOss, Level::standard, true},
      {"experts-norm",
       {q4_k, q5_k},
       {.norm = Norm::rms, .epsilon = 1e-6, .gate = Gate::silu},
       Level::full,
       true},
      {"experts-mix", {q4_0}, {.mixes_experts = true, .has_residual = true}, Level::standard, true},
      {"experts-mix-biases", {iq4_nl}, {.mixes_experts = true, .has_expert_biases = true}, Level::full, true},
  };
}

Fusion fusion_of(const Layer& layer, const Way& way) {
  Fusion fusion{.stages = layer.stages};
  for (const Type weights : layer.weights) {
    const uint64_t m = kRows + (layer.stages.combines() ? 0 : 37 * fusion.problems.size());
    Problem problem = cases::quantized_problem(m, way.tokens, kDepth, weights);
    if (!is_groupwise(weights)) problem.groups = {};
    problem.b.type = layer.activations;
    problem.narrowing = {.f16 = way.packs_weights, .int8 = way.level == Determinism::portable};
    problem.determinism = way.level;
    if (layer.stages.has_expert_biases || weights == Type::q6_k) problem.bias = Bias::per_row;
    if (layer.is_routed) {
      constexpr uint64_t kUsed = 3;
      const uint64_t inputs = layer.stages.mixes_experts ? kUsed : 1;
      problem.n = 1;
      problem.batch_count = {kUsed, way.tokens};
      problem.routing = {.experts = 4, .id_stride = {1, kUsed + 1}, .b_period = inputs};
      problem.a.batch_stride[0] = m * kDepth;
      problem.b.batch_stride = {kDepth, kDepth * inputs};
      problem.d.batch_stride = {m, m * kUsed};
    }
    fusion.problems.push_back(problem);
  }
  return fusion;
}

void check_fusion(Session& session, const Layer& layer, const Way& way, const PlanOptions& options) {
  const Fusion plain = fusion_of(layer, way);
  const FusionSample sample(plain, layer.token_scales);
  const auto outputs_with = [&](const PlanOptions& planning) {
    std::vector<std::byte> bytes;
    session.on_device([&] {
      harness::ResidentFusion resident(session.device(), plain, sample, way.packs_weights);
      bytes = resident.run(session.device().prepare(resident.fusion(), planning));
    });
    return bytes;
  };
  const std::vector<std::byte> outputs = outputs_with(options);
  if (!way.twin_family.empty()) {
    const std::vector<std::byte> twin = outputs_with({.forced_kernel = std::string(way.twin_family)});
    // Only passes write the Ds that lie before a result.
    const uint64_t first = layer.stages.combines() ? sample.operands_at(0).front()[Operand::result].address -
                                                         sample.output_offset()
                                                   : 0;
    session.require(
        std::ranges::equal(std::span(outputs).subspan(first), std::span(twin).subspan(first)),
        std::string("one dispatch has other bits than passes around the family ").append(way.twin_family));
  }
  const double loosening = way.level == Determinism::portable ? kInt8Loosening : 1;
  const FusionError error = sample.error_of(outputs);
  session.count_result();
  session.require(error.rms <= loosening * kTolerance && error.largest <= loosening * kElementTolerance,
                  "a token's relative error is " + number_text(error.rms) + ", and an element's " +
                      number_text(error.largest));
}

Check check_of(const Layer& layer, const Way& way, const DeviceFacts& facts) {
  const PlanOptions options{.forced_kernel = std::string(way.forced_family)};
  Check check{.id = std::string("fusion/").append(layer.name).append("/").append(way.name),
              .group = std::string("fusion/").append(layer.name),
              // Above the level run, the layers that are not in the quick run wait for the full one.
              .level = way.level == Determinism::run
                           ? layer.level
                           : (layer.level == Level::quick ? Level::standard : Level::full),
              .run = [=](Session& session, const TestGemms& /*gemms*/) {
                check_fusion(session, layer, way, options);
              }};
  Fusion fusion = fusion_of(layer, way);
  for (Problem& problem : fusion.problems) {
    if (!way.packs_weights) break;
    check.others.emplace_back(PackingRequest{problem}, PlanOptions());
    problem.a = make_packing_plan(problem, Operand::a, Direction::pack, facts).packed;
  }
  check.others.emplace_back(fusion, options);
  if (!way.twin_family.empty())
    check.others.emplace_back(fusion, PlanOptions{.forced_kernel = std::string(way.twin_family)});
  try {
    plan_request(fusion, facts, options);
  } catch (const Error& error) {
    if (way.forced_family != "gemv_matrix" && way.twin_family.empty()) throw;
    check.skip = error.what();
    check.others.clear();
  }
  return check;
}

}  // namespace

void add_fusion_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  constexpr std::array kWays{Way{"gemv", "gemv", 3, false}, Way{"gemv_matrix", "gemv_matrix", 2, true},
                             Way{"prompt", "", 70, true},
                             Way{"batch", "gemv_matrix", 2, true, Determinism::batch, "matrix"},
                             Way{"portable", "gemv", 1, false, Determinism::portable, "vector"}};
  for (const Layer& layer : layers()) {
    for (const Way& way : kWays) suite.push_back(check_of(layer, way, facts));
  }
}

}  // namespace anygemm::host::conform
