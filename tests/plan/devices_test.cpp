// Plans for GPUs that the tests cannot run on, from their saved descriptions.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <map>
#include <set>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/device/quirks.h"
#include "host/ops/attention/planner.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/spirv/instructions.h"
#include "host/spirv/module_store.h"
#include "host/spirv/prune.h"
#include "host/spirv/rewrites.h"
#include "tests/device/saved_devices.h"
#include "tests/plan/samples.h"
#include "tests/support/attention.h"
#include "tests/support/case.h"

namespace anygemm::test {
namespace {

using namespace host;
using spirv::Op;

uint32_t constant(const PipelineKey& pipeline, Constant which) {
  return pipeline.constants.at(static_cast<size_t>(which));
}

// What a pipeline asks of a device, read from its SPIR-V and not from the planner's own arithmetic.
struct ShaderNeeds {
  uint64_t shared_bytes = 0;
  bool beyond_baseline = false;  // It declares a capability that the baseline device lacks.
  bool rounding_mode = false;    // That of rounding to nearest, which does not count above.
};

ShaderNeeds needs_of(std::span<const uint32_t> module, const PipelineKey& pipeline) {
  constexpr uint32_t kWorkgroupStorage = 4;
  constexpr uint32_t kShaderCapability = 1;
  constexpr uint32_t kDeviceAddressCapability = 5347;
  const spirv::Values values = spirv::constant_values(module, pipeline.constants);
  std::vector<uint64_t> type_bytes(values.size());
  ShaderNeeds needs;
  for (const spirv::Instruction& words : spirv::instructions_of(module)) {
    const Op op = words.op();
    if (op == Op::function) break;
    if (op == Op::capability && words[0] == spirv::kRoundToNearestEven.capability) {
      needs.rounding_mode = !pipeline.drops_rounding_mode;
    } else if (op == Op::capability && words[0] != kShaderCapability &&
               words[0] != kDeviceAddressCapability) {
      needs.beyond_baseline = true;
    }
    if (op == Op::type_int || op == Op::type_float) type_bytes.at(words[0]) = words[1] / 8;
    if (op == Op::type_vector) type_bytes.at(words[0]) = type_bytes.at(words[1]) * words[2];
    if (op == Op::type_array) type_bytes.at(words[0]) = type_bytes.at(words[1]) * values.at(words[2]).value();
    if (op == Op::type_pointer) type_bytes.at(words[0]) = type_bytes.at(words[2]);
    if (op == Op::variable && words[2] == kWorkgroupStorage) needs.shared_bytes += type_bytes.at(words[0]);
  }
  return needs;
}

// Devices share most of their pipelines, so each is read once.
ShaderNeeds needs_of(const PipelineKey& pipeline, bool prunes) {
  static std::map<std::string, std::vector<uint32_t>> modules;
  static std::map<std::pair<PipelineKey, bool>, ShaderNeeds> known;
  const auto [entry, is_new] = known.try_emplace({pipeline, prunes});
  if (!is_new) return entry->second;
  std::vector<uint32_t>& module = modules[pipeline.module];
  if (module.empty()) module = spirv::find_module(spirv::library_modules(), pipeline.module).unpack();
  entry->second =
      prunes ? needs_of(spirv::prune(module, pipeline.constants), pipeline) : needs_of(module, pipeline);
  return entry->second;
}

void check_pipeline(const PipelineKey& pipeline, const DeviceFacts& facts) {
  CAPTURE(pipeline.module);
  const ShaderNeeds needs = needs_of(pipeline, false);
  const uint32_t threads = constant(pipeline, Constant::threads);
  CHECK(needs.shared_bytes <= facts.shared_memory_bytes);
  CHECK(threads <= facts.max_invocations);
  CHECK((!needs.rounding_mode || facts.rounds_to_nearest));
  if (!pipeline.full_subgroups) {
    // It has no subgroup operation, so it is right at any subgroup size.
    const bool has_feature = (facts.float64 && pipeline.module.ends_with("f64")) ||
                             (facts.f16_dot_product && pipeline.module.starts_with("dot2")) ||
                             (facts.int8_dot_product &&
                              (pipeline.module.starts_with("dot_") || pipeline.module.starts_with("gemv") ||
                               pipeline.module.ends_with("_portable")));
    // Pruning is slow, and can only drop capabilities, so it is left until one stands in the way.
    if (needs.beyond_baseline && !has_feature) CHECK_FALSE(needs_of(pipeline, true).beyond_baseline);
    return;
  }
  const uint32_t lanes = constant(pipeline, Constant::lanes);
  CHECK((facts.full_subgroups && !facts.matrix_shapes.empty()));
  CHECK((lanes >= facts.min_subgroup_size && lanes <= facts.max_subgroup_size && threads % lanes == 0));
  CHECK(pipeline.required_subgroup_size == (facts.choose_subgroup_size ? lanes : 0));
  if (facts.choose_subgroup_size) CHECK(threads / lanes <= facts.max_subgroups);
  if (pipeline.module.starts_with("matrix") || pipeline.module.starts_with("dot_matrix")) {
    CHECK(threads / lanes == constant(pipeline, Constant::grid_m) * constant(pipeline, Constant::grid_n) *
                                 constant(pipeline, Constant::grid_k));
  }
}

// Every step of every tile must be taken once, in order.
void check_coverage(const Plan& plan, const Problem& problem) {
  const auto word = [](const Dispatch& dispatch, GemmWord which) {
    return uint64_t{dispatch.push.at(static_cast<size_t>(which))};
  };
  const uint64_t steps = is_used(problem, Operand::a) ? divide_up(problem.k, plan.tile[2]) : 0;
  uint64_t next_tile = 0;
  uint64_t next_step = 0;
  bool in_order = true;
  bool has_attempted = false;
  for (const Dispatch& dispatch : plan.dispatches) {
    const std::string& module = plan.pipelines.at(dispatch.pipeline).module;
    if (module == "table" || module == "tops" || module.starts_with("pack") ||
        (module.starts_with("reduce") && steps != 0))
      continue;
    if (module.starts_with("gemv")) {
      // Its first tile and its count of tiles follow the marks and B.
      in_order &= dispatch.push[4] == next_tile;
      next_tile += dispatch.push[5];
      continue;
    }
    const auto attempt = static_cast<Attempt>(word(dispatch, GemmWord::first_step) >> kAttemptShift);
    in_order &= word(dispatch, GemmWord::first_tile) == next_tile &&
                word(dispatch, GemmWord::first_step) % (1U << kAttemptShift) == next_step &&
                (attempt == Attempt::second) == has_attempted;
    in_order &= word(dispatch, GemmWord::splits) * word(dispatch, GemmWord::split_steps) >= steps;
    next_step += word(dispatch, GemmWord::step_count);
    if (next_step == word(dispatch, GemmWord::split_steps)) {
      next_step = 0;
      has_attempted = attempt == Attempt::first;
      if (!has_attempted) next_tile += word(dispatch, GemmWord::tile_count);
    }
  }
  CHECK(in_order);
  CHECK(next_tile == divide_up(std::max(problem.m, problem.n), plan.tile[0]) *
                         divide_up(std::min(problem.m, problem.n), plan.tile[1]) * problem.batch_count[0] *
                         problem.batch_count[1]);
}

void check_limits(const Plan& plan, const DeviceFacts& facts, const PlanOptions& options = {}) {
  CAPTURE(plan.kernel);
  for (const PipelineKey& pipeline : plan.pipelines) check_pipeline(pipeline, facts);
  CHECK(std::all_of(plan.dispatches.begin(), plan.dispatches.end(), [&](const Dispatch& dispatch) {
    return dispatch.workgroups >= 1 && dispatch.workgroups <= facts.max_workgroups;
  }));
  CHECK(plan.workspace_bytes <= std::min(facts.max_allocation_bytes, options.workspace_limit));
}

Plan check_plan(const Problem& problem, const DeviceFacts& facts, const PlanOptions& options = {}) {
  CAPTURE(facts.name, describe(problem));
  Plan plan = make_plan(problem, facts, options);
  check_limits(plan, facts, options);
  CAPTURE(plan.kernel);
  if (!is_empty(problem)) check_coverage(plan, problem);
  return plan;
}

TEST_CASE("no plan exceeds a limit of its device, or takes more workspace than its operands", "[plan]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (const Problem& problem : varied_problems()) {
      const uint64_t operands = extent_bytes(problem, Operand::a) + extent_bytes(problem, Operand::b) +
                                extent_bytes(problem, Operand::d);
      CAPTURE(facts.name, describe(problem));
      CHECK(check_plan(problem, facts).workspace_bytes <= std::max<uint64_t>(operands, 1024));
      check_plan(problem, facts, {.slice_seconds = 0.01, .load_percent = 30});
    }
  }
}

TEST_CASE("nor does any kernel that the planner calls legal", "[plan]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (const Type type : {Type::f32, Type::f16, Type::bf16, Type::f64}) {
      for (const bool along : {false, true}) {
        const Problem problem = dense_problem(777, 333, 999, type, {along, along, along});
        for (const Candidate& candidate : rank_candidates(problem, facts)) {
          if (candidate.rejection.empty()) check_plan(problem, facts, {.forced_kernel = candidate.kernel});
        }
      }
    }
  }
}

TEST_CASE("the baseline device has a plan for every format at every level", "[plan]") {
  const DeviceFacts facts = saved_device("baseline");
  for (const TypeInfo& format : kTypes) {
    if (!is_quantized(format.type)) continue;
    for (const Determinism level : {Determinism::run, Determinism::batch, Determinism::portable}) {
      for (const uint64_t tokens : {1U, 100U}) {
        for (const bool int8 : {false, true}) {
          Problem problem = layer_problem(1000, tokens, 2048, format.type, {.int8 = int8});
          problem.determinism = level;
          CHECK_NOTHROW(check_limits(make_plan(problem, facts), facts));
        }
      }
    }
  }
}

TEST_CASE("nor does a quantized, int8, routed, grouped or packing plan", "[plan]") {
  for (const DeviceFacts& facts : saved_devices()) {
    CAPTURE(facts.name);
    for_each_inference_plan(facts, [&](const Plan& plan) { check_limits(plan, facts); });
  }
}

TEST_CASE("nor does a plan at the batch or the portable level", "[plan]") {
  for (const DeviceFacts& facts : saved_devices()) {
    CAPTURE(facts.name);
    for_each_ordered_plan(facts, [&](const Plan& plan) { check_limits(plan, facts); });
  }
}

TEST_CASE("at the batch level, the order of summation does not depend on m or n", "[plan]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (const Type type : {Type::f32, Type::bf16, Type::q4_k}) {
      for (const uint64_t k : {256, 14336}) {
        std::set<std::tuple<Family, MmaType, uint32_t, uint32_t>> orders;
        for (const auto& [m, n] :
             {std::pair<uint64_t, uint64_t>{1, 1}, {4096, 1}, {4096, 9}, {3, 5000}, {8192, 8192}}) {
          Problem problem = layer_problem(m, n, k, type, {.f16 = type != Type::f32, .int8 = true});
          problem.determinism = Determinism::batch;
          const auto [kernel, split, splits_tail] = parse_kernel(make_plan(problem, facts).kernel);
          CHECK_FALSE(splits_tail);
          // One item that takes all interleaved partial sums has neither a grid along K nor splits.
          const bool spreads = kernel.grid.k * split > 1;
          CHECK((!spreads || kernel.grid.k * split == 8));
          CHECK((k > 256 || !spreads));
          orders.emplace(batch_family(kernel.family), kernel.mma_type,
                         kernel.family == Family::matrix ? kernel.mma_shape.n : 0,
                         k > 256 ? kernel.mma_shape.k * kernel.fragments.k : 0);
        }
        CAPTURE(facts.name, info(type).name, k);
        CHECK(orders.size() == 1);
      }
    }
  }
}

TEST_CASE("tiles are whole subgroups at every subgroup size", "[plan]") {
  for (uint32_t lanes = 1; lanes <= 128; lanes *= 2) {
    DeviceFacts facts{.shared_memory_bytes = 32768,
                      .max_invocations = 1024,
                      .subgroup_size = lanes,
                      .min_subgroup_size = lanes,
                      .max_subgroup_size = lanes,
                      .full_subgroups = true};
    facts.matrix_shapes = {{MmaType::f16, 8, 8, 8}};
    const Problem problem = dense_problem(777, 333, 999, Type::f16);
    size_t matrix_kernels = 0;
    for (const Candidate& candidate : rank_candidates(problem, facts)) {
      if (!candidate.rejection.empty()) continue;
      check_plan(problem, facts, {.forced_kernel = candidate.kernel});
      if (candidate.kernel.starts_with("matrix")) ++matrix_kernels;
    }
    // At the smallest sizes one lane would hold more accumulators than it has registers.
    if (lanes >= 4) CHECK(matrix_kernels > 0);
  }
}

TEST_CASE("large f16 GEMMs get matrix units wherever those are sound", "[plan]") {
  size_t with_matrix_units = 0;
  for (const DeviceFacts& facts : saved_devices()) {
    if (facts.kind == DeviceKind::software) continue;
    CAPTURE(facts.name);
    const bool has_matrix_units = !facts.matrix_shapes.empty() && !quirks_for(facts).avoid_matrix_units;
    if (has_matrix_units) ++with_matrix_units;
    for (const Problem& problem : {dense_problem(4096, 4096, 4096, Type::f16),
                                   dense_problem(4095, 4097, 4093, Type::f16, {false, true, false})}) {
      CHECK(
          make_plan(problem, facts)
              .kernel.starts_with(has_matrix_units ? "matrix" : (facts.f16_dot_product ? "dot2" : "scalar")));
    }
    CHECK(make_plan(dense_problem(4096, 4096, 4096, Type::f32), facts).kernel.starts_with("scalar"));
    const std::string thin = make_plan(dense_problem(4096, 1, 4096, Type::f32), facts).kernel;
    CHECK((thin.starts_with("vector") || thin.starts_with("gemv")));
  }
  CHECK(with_matrix_units >= 3);
}

TEST_CASE("a kernel that would spill is passed over, but can be forced by name", "[plan]") {
  const Problem problem = dense_problem(4096, 4096, 4096, Type::f16);
  const auto spilling = [&](const DeviceFacts& facts) {
    std::vector<Candidate> candidates = rank_candidates(problem, facts);
    std::erase_if(candidates, [](const Candidate& x) { return !x.rejection.starts_with("it would spill"); });
    return candidates;
  };
  CHECK(spilling(saved_device("nvidia-h100")).empty());
  const DeviceFacts facts = saved_device("amd-rdna3");
  const std::vector<Candidate> candidates = spilling(facts);
  REQUIRE(!candidates.empty());
  for (const Candidate& candidate : candidates) {
    CHECK(make_plan(problem, facts).kernel != candidate.kernel);
    CHECK(make_plan(problem, facts, {.forced_kernel = candidate.kernel}).kernel == candidate.kernel);
  }
}

TEST_CASE("attention's shaders ask no more of a device than it has", "[plan]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (const auto& [type, key_dim, value_dim] : {std::tuple{Type::f16, 45U, 19U},
                                                   {Type::f16, 128U, 128U},
                                                   {Type::iq4_nl, 256U, 256U},
                                                   {Type::bf16, 576U, 512U},
                                                   {Type::f32, 1024U, 1024U}}) {
      for (const uint64_t queries : {1U, 512U}) {
        const Plan plan =
            make_attention_plan(small_attention(queries, 8192, type, key_dim, value_dim), facts);
        CAPTURE(facts.name, plan.kernel, key_dim);
        for (const PipelineKey& pipeline : plan.pipelines) {
          const ShaderNeeds needs = needs_of(pipeline, false);
          CHECK(needs.shared_bytes <= facts.shared_memory_bytes);
          CHECK(pipeline.constants.at(0) <= facts.max_invocations);
          const bool has_features =
              pipeline.full_subgroups ? !facts.matrix_shapes.empty() : facts.preserves_f16_subnormals;
          CHECK((!needs.beyond_baseline || has_features));
        }
      }
    }
  }
}

}  // namespace
}  // namespace anygemm::test
