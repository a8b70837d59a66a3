#include "host/tools/tune/models/model_needs.h"

#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <utility>

#include "host/core/error.h"

#include "host/ops/fusion/one_dispatch.h"
#include "host/ops/fusion/planner.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/request.h"

namespace anygemm::host::tune {
namespace {

// The share of each size of batch. 512 is llama.cpp's usual one for prompts. Those between serve several
// users, drafts and the ends of prompts, and an entry also proposes its kernel for the sizes near it.
using Mix = std::map<uint64_t, double>;
const Mix kUsualMix{{1, 0.4}, {4, 0.06}, {16, 0.06}, {128, 0.08}, {512, 0.4}};
const Mix kEncoderMix{{16, 0.2}, {128, 0.3}, {512, 0.5}};
// A larger batch is taken to be a prompt.
constexpr uint64_t kMostGeneratedTokens = 32;
// Attention is tuned for the whole context and for this fraction of it.
constexpr uint64_t kShortContext = 8;
constexpr uint64_t kMostMixedExperts = 32;
constexpr double kEpsilon = 1e-5;

// The plugin chooses kernels only at these sizes: see backend/ggml/graph/requests.cpp.
uint64_t token_rung(uint64_t tokens) {
  const uint64_t power = std::bit_ceil(tokens);
  return power >= 512 && tokens <= power / 4 * 3 ? power / 4 * 3 : power;
}

uint64_t key_rung(uint64_t keys) { return std::max<uint64_t>(std::bit_ceil(keys), 256); }

Narrowing narrowing_for(Type weights) {
  return {.f16 = weights == Type::f16 || is_quantized(weights),
          .bf16 = weights == Type::bf16,
          .int8 = is_quantized(weights)};
}

bool is_gemv(const std::string& kernel) { return family_of(parse_kernel(kernel).kernel.family).is_gemv; }

bool are_alike(const std::string& x, const std::string& y) {
  return parse_kernel(x).kernel == parse_kernel(y).kernel;
}

// The needs of one batch. Their shares are seconds.
class Batch {
 public:
  Batch(const Usage& usage, std::shared_ptr<const DeviceFacts> facts, uint64_t tokens)
      : usage_(usage), facts_(std::move(facts)), tokens_(tokens) {}

  void add(const Model& model) {
    // A gate may hand its result to the next GEMM packed, so the gates come first.
    for (const bool is_gated : {true, false}) {
      for (const auto& [projections, count] : model.projections) {
        if (projections.is_gated != is_gated) continue;
        try {
          add(projections, static_cast<double>(count));
        } catch (const Error&) {
          // No kernel can run it on this device, so there is nothing to choose.
        }
      }
    }
    const uint64_t context = std::min(usage_.context, model.context != 0 ? model.context : usage_.context);
    for (const auto& [heads, count] : model.attentions) {
      for (const uint64_t keys : {context / kShortContext, context})
        add(heads, model.is_encoder ? tokens_ : keys, static_cast<double>(count) / 2);
    }
  }

  [[nodiscard]] const std::vector<Need>& needs() const { return needs_; }

 private:
  // With one matrix for each batch.
  [[nodiscard]] Problem plain_problem(const Weights& weights, uint64_t tokens) const {
    const auto strides = [&](uint64_t elements) {
      return std::array<uint64_t, 2>{weights.matrices > 1 ? elements : 0, 0};
    };
    return {.m = weights.m,
            .n = tokens,
            .k = weights.k,
            .batch_count = {weights.matrices, 1},
            .a = {.type = weights.type, .batch_stride = strides(weights.m * weights.k)},
            .b = {.layout = Layout::column_major, .batch_stride = strides(weights.k * tokens)},
            .d = {.layout = Layout::column_major, .batch_stride = strides(weights.m * tokens)},
            .narrowing = narrowing_for(weights.type),
            .determinism = usage_.determinism};
  }

  // As backend/ggml/backend/weights.cpp leaves them.
  [[nodiscard]] MatrixDesc stored(const Weights& weights) const {
    const Problem problem = plain_problem(weights, 1);
    const MmaType wanted = weights.type == Type::bf16 ? MmaType::bf16 : MmaType::f16;
    if (weights.type == Type::f32 || weights.m == 1 ||
        std::ranges::count(facts_->matrix_shapes, wanted, &MatrixShape::type) == 0)
      return problem.a;
    return make_packing_plan(problem, Operand::a, Direction::pack, *facts_, {.listing = Listing::window})
        .packed;
  }

  [[nodiscard]] Problem problem_of(const Weights& weights, const Projections& group) const {
    const uint64_t tokens = group.is_output && tokens_ > kMostGeneratedTokens ? 1 : tokens_;
    Problem problem = plain_problem(weights, tokens);
    problem.a = stored(weights);
    const uint64_t used = group.used_experts;
    if (used == 0) {
      if (weights.has_bias) problem.bias = Bias::per_row;
      if (group.adds_residual) problem.beta = 1;
      problem.c = problem.d;
      return problem;
    }
    const uint64_t inputs = group.ends_experts ? used : 1;
    problem.n = 1;
    problem.batch_count = {used, tokens};
    problem.routing = {.experts = weights.matrices, .id_stride = {1, weights.matrices}, .b_period = inputs};
    problem.b.batch_stride = {weights.k, weights.k * inputs};
    problem.d.batch_stride = {weights.m, weights.m * used};
    return problem;
  }

  [[nodiscard]] Fusion fusion_of(const Projections& group) const {
    Fusion fusion;
    for (const Weights& weights : group.weights) fusion.problems.push_back(problem_of(weights, group));
    Stages& stages = fusion.stages;
    if (group.is_normed) stages = {.norm = Norm::weighted_rms, .epsilon = kEpsilon};
    if (group.is_gated) stages.gate = Gate::silu;
    stages.mixes_experts = stages.has_residual =
        group.ends_experts && !group.weights[0].has_scale && group.used_experts > 1 &&
        group.used_experts <= kMostMixedExperts && usage_.determinism == Determinism::run;
    stages.has_expert_biases = group.used_experts != 0 && stages.combines() &&
                               std::ranges::all_of(group.weights, &Weights::has_bias);
    for (Problem& problem : fusion.problems) {
      if (stages.has_expert_biases) problem.bias = Bias::per_row;
    }
    if (group.next) {
      Weights next = *group.next;
      next.has_bias = false;
      fusion.next = problem_of(next, {});
    }
    if (const auto handed = handed_on_.find(group.weights[0]);
        handed != handed_on_.end() && group.follows_gate)
      fusion.problems[0].b = handed->second;
    return fusion;
  }

  void add(const Projections& group, double count) {
    // Weights for each head are a GEMM with batches, which no fusion takes.
    if (group.used_experts == 0 && group.weights[0].matrices > 1) {
      const Plan plan = make_plan(problem_of(group.weights[0], group), *facts_, {.listing = Listing::window});
      needs_.push_back({parse_shape(plan.shape), count * plan.seconds, plan.kernel});
      return;
    }
    const Fusion fusion = validated(fusion_of(group));
    const Plan plan = make_fusion_plan(fusion, *facts_);
    if (const MatrixDesc result = result_as_b(fusion, plan, *facts_); result.packing != Packing::none)
      handed_on_[*group.next] = result;
    const std::vector<std::string> kernels = kernels_in(plan.kernel);
    const Need whole{parse_shape(plan.shape), count * plan.seconds, kernels[0]};
    if (fusion.problems.size() == 1 && !group.is_normed && !fusion.stages.combines()) {
      needs_.push_back(whole);
    } else if (is_gemv(kernels[0])) {
      add_gemvs(fusion, whole, kernels);
    } else {
      add_sequence(fusion, whole, kernels);
    }
  }

  [[nodiscard]] static double share_of(const Problem& problem, const Fusion& fusion) {
    uint64_t rows = 0;
    for (const Problem& other : fusion.problems) rows += other.m;
    return static_cast<double>(problem.m) / static_cast<double>(rows);
  }

  // Each format has a dispatch of its own, whose kernel is chosen for the rows of all.
  void add_gemvs(const Fusion& fusion, const Need& whole, const std::vector<std::string>& kernels) {
    std::vector<Type> formats;
    for (const Problem& problem : fusion.problems) {
      if (std::ranges::count(formats, problem.a.type) == 0) formats.push_back(problem.a.type);
      const auto dispatch = static_cast<size_t>(std::ranges::find(formats, problem.a.type) - formats.begin());
      const GemmShape own = parse_shape(shape_text(stacked_problem(problem, kMostGeneratedTokens), *facts_));
      GemmShape shape = std::get<GemmShape>(whole.shape);
      shape.a = own.a;
      shape.narrowing = own.narrowing;
      Fusion alike = fusion;
      std::erase_if(alike.problems, [&](const Problem& other) { return other.a.type != problem.a.type; });
      if (alike.problems.size() != fusion.problems.size()) alike.stages = alike.stages.norm_alone();
      const auto takes = [alike, facts = facts_](const std::string& kernel) {
        std::string fault;
        return is_gemv(kernel) && plan_in_gemvs(alike, Target(*facts), {}, {&kernel, 1}, fault);
      };
      needs_.push_back({shape, whole.share * share_of(problem, fusion),
                        kernels[std::min(dispatch, kernels.size() - 1)], takes});
    }
  }

  // The GEMMs take the kernel of all their rows together. One that cannot, looks up its own shape. So do long
  // ones at the portable level, and the plan does not say whether these were too long.
  void add_sequence(const Fusion& fusion, Need whole, const std::vector<std::string>& kernels) {
    const auto& stacked = std::get<GemmShape>(whole.shape);
    whole.takes = [](const std::string& kernel) { return !is_gemv(kernel); };
    if (share_of(fusion.problems.back(), fusion) < 0.5) whole.splits = Splits::without_tail;
    const double total = whole.share;
    for (size_t i = 0; i < kernels.size() && kernels.size() > 1; ++i) {
      const bool follows = are_alike(kernels[i], kernels[0]);
      if (follows && usage_.determinism != Determinism::portable) continue;
      GemmShape shape = parse_shape(shape_text(fusion.problems[i], *facts_));
      if (stacked.b.form == InputForm::packed) shape.b = stacked.b;
      const double share = total * share_of(fusion.problems[i], fusion) / (follows ? 2 : 1);
      needs_.push_back({shape, share, kernels[i], whole.takes, whole.splits});
      whole.share -= share;
    }
    if (are_alike(kernels.back(), kernels[0])) whole.incumbent = kernels.back();
    needs_.push_back(std::move(whole));
  }

  void add(const Heads& heads, uint64_t keys, double count) {
    // llama.cpp keeps a window's keys and those of one batch.
    if (heads.window != 0) keys = std::min(keys, heads.window + tokens_);
    const AttentionShape shape{.k_type = usage_.key_cache,
                               .v_type = usage_.value_cache,
                               .determinism = std::min(usage_.determinism, Determinism::batch),
                               .key_dim = heads.key_dim,
                               .value_dim = heads.value_dim,
                               .heads = heads.heads,
                               .key_heads = heads.key_heads,
                               .mask = MaskKind::given,
                               .queries = tokens_,
                               .keys = key_rung(std::max(keys, tokens_))};
    const Plan plan = plan_request(attention_of(shape), *facts_, {.listing = Listing::window});
    // The plugin works out the split for the very count of keys.
    needs_.push_back({.shape = parse_any_shape(plan.shape),
                      .share = count * plan.seconds,
                      .incumbent = plan.kernel.substr(0, plan.kernel.find('/')),
                      .splits = Splits::none});
  }

  const Usage& usage_;
  std::shared_ptr<const DeviceFacts> facts_;
  uint64_t tokens_;
  std::map<Weights, MatrixDesc> handed_on_;  // The packed activations that these weights get from a gate.
  std::vector<Need> needs_;
};

Mix mix_of(const Model& model, const Usage& usage) {
  if (usage.tokens.empty()) return model.is_encoder ? kEncoderMix : kUsualMix;
  Mix mix;
  for (const uint64_t tokens : usage.tokens)
    mix[token_rung(tokens)] += 1 / static_cast<double>(usage.tokens.size());
  return mix;
}

}  // namespace

std::vector<Need> needs_of(const Model& model, const Usage& usage, const DeviceFacts& facts) {
  const auto kept_facts = std::make_shared<const DeviceFacts>(facts);
  std::map<AnyShape, Need> merged;
  for (const auto& [tokens, share] : mix_of(model, usage)) {
    Batch batch(usage, kept_facts, tokens);
    batch.add(model);
    double seconds = 0;
    for (const Need& need : batch.needs()) seconds += need.share;
    for (Need need : batch.needs()) {
      need.share *= share / seconds;
      const auto [place, is_new] = merged.try_emplace(need.shape, need);
      if (is_new) continue;
      // One entry serves both, and the larger decides what it may hold.
      const double sum = place->second.share + need.share;
      if (need.share > place->second.share) place->second = need;
      place->second.share = sum;
    }
  }
  std::vector<Need> needs;
  needs.reserve(merged.size());
  for (auto& [shape, need] : merged) needs.push_back(std::move(need));
  std::ranges::stable_sort(needs, std::greater(), &Need::share);
  return needs;
}

}  // namespace anygemm::host::tune
