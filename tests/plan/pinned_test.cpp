// Reads the portable shaders as drivers get them, and rejects any float instruction that Vulkan leaves loose.
#include <catch2/catch_test_macros.hpp>
#include <map>
#include <set>

#include "host/embedded/pipeline_store.h"
#include "host/ops/attention/planner.h"
#include "host/ops/attention/shape.h"
#include "host/ops/fusion/planner.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/update/update.h"
#include "host/spirv/instructions.h"
#include "host/spirv/module_store.h"
#include "host/spirv/rewrites.h"
#include "tests/support/case.h"

namespace anygemm::spirv {
ModuleStore ggml_modules();
}  // namespace anygemm::spirv

namespace anygemm::test {
namespace {

using namespace host;
using spirv::Instruction;
using spirv::Op;

// Numbers from the specifications of SPIR-V and GLSL.std.450.
constexpr uint32_t kNoContraction = 42;
constexpr uint32_t kTypeCooperativeMatrix = 4456;
constexpr uint32_t kFma = 50;
constexpr uint32_t kUnpackHalf = 62;
constexpr uint32_t kSubtract = 131;
const std::set<uint32_t> kAddOrMultiply{129, 133};
const std::set<uint32_t> kFromInteger{111, 112};
// Undef, function, parameter, call, variable, load, the composite operations, bitcast, select, phi and the
// load of a matrix. They keep every bit.
const std::set<uint32_t> kMoves{1, 54, 55, 57, 59, 61, 77, 78, 79, 80, 81, 82, 83, 124, 169, 245, 4457};
// These take floats and give none: the conversions to integers, the tests and comparisons, and GLSL's Pack*.
bool judges_floats(const Instruction& instruction) {
  const auto op = static_cast<uint32_t>(instruction.op());
  return op == 109 || op == 110 || (op >= 156 && op <= 163) || (op >= 180 && op <= 191) ||
         (instruction.op() == Op::extended && instruction[3] >= 54 && instruction[3] <= 59);
}

uint32_t constant(const PipelineKey& key, Constant which) {
  return key.constants.at(static_cast<size_t>(which));
}

// The guard shows such products to be finite, and they have at most 22 bits.
bool multiplies_16_bit_floats(const PipelineKey& key) {
  const auto is_narrow = [&](Constant type) { return static_cast<Type>(constant(key, type)) != Type::f32; };
  return key.module.starts_with("scalar_f32") && is_narrow(Constant::a_type) && is_narrow(Constant::b_type);
}

// The opcodes of the loose instructions.
std::set<uint32_t> loose_instructions(std::span<const uint32_t> module, bool may_fuse) {
  std::set<uint32_t> float_types;
  std::set<uint32_t> marked;
  std::set<uint32_t> loose;
  bool rounds_to_nearest = false;
  bool in_code = false;
  for (const Instruction& instruction : spirv::instructions_of(module)) {
    const Op op = instruction.op();
    const auto number = static_cast<uint32_t>(op);
    in_code = in_code || op == Op::function;
    if (op == Op::execution_mode)
      rounds_to_nearest |= instruction[1] == spirv::kRoundToNearestEven.mode && instruction[2] == 32;
    if (op == Op::decorate && instruction[1] == kNoContraction) marked.insert(instruction[0]);
    if (op == Op::type_float ||
        ((op == Op::type_vector || number == kTypeCooperativeMatrix) && float_types.contains(instruction[1])))
      float_types.insert(instruction[0]);
    if (!in_code || instruction.operands().size() < 2) continue;
    if (judges_floats(instruction)) loose.insert(number);
    if (!float_types.contains(instruction[0]) || kMoves.contains(number)) continue;
    // Where the device cannot round to nearest, the shaders convert only integers that f32 holds exactly.
    bool is_pinned = kFromInteger.contains(number);
    // Unpacking and subtracting widen an f16 from two normal numbers, which is exact.
    if (kAddOrMultiply.contains(number) || number == kSubtract)
      is_pinned = rounds_to_nearest && marked.contains(instruction[1]);
    if (op == Op::extended) {
      is_pinned =
          rounds_to_nearest && (instruction[3] == kUnpackHalf || (instruction[3] == kFma && may_fuse));
    }
    if (!is_pinned) loose.insert(number);
  }
  return loose;
}

std::set<uint32_t> loose_instructions(const PipelineKey& key) {
  return loose_instructions(final_spirv(key, {}), multiplies_16_bit_floats(key));
}

std::set<PipelineKey> pipelines_at(Determinism level, const DeviceFacts& facts) {
  std::set<PipelineKey> pipelines{
      make_update_plan({.m = 1, .n = 1, .determinism = level}, facts).pipelines.at(0)};
  for (const TypeInfo& weights : kTypes) {
    if (weights.type == Type::f64 || weights.type == Type::i32) continue;
    for (const auto& [other, tokens] : {std::pair{Type::f32, 70U}, {Type::f16, 70U}, {Type::f16, 1U}}) {
      const bool is_int8 = weights.type == Type::i8;
      Problem problem = layer_problem(300, tokens, 2048, weights.type);
      if (!is_int8) problem.b.type = other;
      problem.c.type = problem.d.type = problem.bias_type = is_int8 && other == Type::f16 ? Type::i8 : other;
      problem.has_a_scales = problem.has_b_scales = is_int8;
      problem.beta = 1;
      problem.bias = Bias::per_row;
      problem.activation = is_int8 ? Activation::relu : (tokens == 1 ? Activation::silu : Activation::gelu);
      problem.narrowing.int8 = other == Type::f16;
      problem.determinism = level;
      std::set<Family> seen;
      for (const Candidate& candidate : rank_candidates(problem, facts)) {
        const Kernel kernel = parse_kernel(candidate.kernel).kernel;
        if (!candidate.rejection.empty() || !seen.insert(kernel.family).second) continue;
        for (const uint32_t split : {1U, 4U}) {
          if (split > 1 && tokens == 1) break;
          const Plan plan = make_plan(problem, facts, forcing(kernel, split));
          pipelines.insert(plan.pipelines.begin(), plan.pipelines.end());
        }
      }
    }
  }
  return pipelines;
}

// Those of attention, and of a fusion's passes and its GEMV kernel.
void add_layer_pipelines(std::set<PipelineKey>& pipelines, const DeviceFacts& facts) {
  const auto add = [&](const Plan& plan) { pipelines.insert(plan.pipelines.begin(), plan.pipelines.end()); };
  for (const Type cache : {Type::f16, Type::q4_1}) {
    for (const uint64_t queries : {1U, 512U}) {
      Attention attention = attention_of(AttentionShape{.k_type = cache,
                                                        .v_type = cache,
                                                        .key_dim = 64,
                                                        .value_dim = 64,
                                                        .heads = 8,
                                                        .key_heads = 2,
                                                        .queries = queries,
                                                        .keys = 4096});
      attention.determinism = Determinism::portable;
      attention.has_sinks = true;
      attention.soft_cap = attention.max_bias = 8;
      add(make_attention_plan(attention, facts));
    }
  }
  for (const auto& [tokens, gate] : {std::pair{1U, Gate::clamped_silu}, {70U, Gate::gelu_tanh}}) {
    Problem side = layer_problem(256, tokens, 2048, Type::q4_k, {.int8 = true});
    side.determinism = Determinism::portable;
    add(make_fusion_plan(
        {.problems = {side, side},
         .stages = {.norm = Norm::weighted_rms, .gate = gate, .gate_slope = 1, .gate_limit = 7}},
        facts));
  }
}

DeviceFacts capable_device() {
  return {.shared_memory_bytes = 49152,
          .max_invocations = 1024,
          .full_subgroups = true,
          .rounds_to_nearest = true,
          .preserves_f16_subnormals = true,
          .int8_dot_product = true,
          .matrix_shapes = {{MmaType::int8, 16, 16, 32}}};
}

TEST_CASE("portable shaders have no loose float instruction", "[plan][portable]") {
  std::set<std::string> read;
  for (const DeviceFacts& facts : {capable_device(), DeviceFacts{}}) {
    std::set<PipelineKey> pipelines = pipelines_at(Determinism::portable, facts);
    add_layer_pipelines(pipelines, facts);
    for (const PipelineKey& key : pipelines) {
      CAPTURE(key.module, key.constants);
      const std::set<uint32_t> loose = loose_instructions(key);
      CAPTURE(loose);
      CHECK(loose.empty());
      read.insert(key.module);
    }
  }
  for (const spirv::StoredModule& module : spirv::library_modules()) {
    CAPTURE(module.name);
    if (module.name.ends_with("_portable")) CHECK(read.contains(std::string(module.name)));
  }
}

#ifdef ANYGEMM_HAS_PLUGIN
TEST_CASE("the plugin's portable shaders have no loose float instruction, whatever their constants",
          "[plan][portable]") {
  // These are exact where they are used: the floor and the conversion of a bounded code, and a sine's
  // negation.
  const std::map<std::string_view, std::set<uint32_t>> exact{{"move_rows_portable", {12, 110}},
                                                             {"rope_portable", {127}}};
  size_t read = 0;
  for (const spirv::StoredModule& module : spirv::ggml_modules()) {
    if (!module.name.ends_with("_portable")) continue;
    const std::set<uint32_t> loose = loose_instructions(module.unpack(), false);
    CAPTURE(module.name, loose);
    CHECK((exact.contains(module.name) ? loose == exact.at(module.name) : loose.empty()));
    ++read;
  }
  CHECK(read != 0);
}
#endif

TEST_CASE("the ordinary float shaders would not pass for portable", "[plan][portable]") {
  for (const PipelineKey& key : pipelines_at(Determinism::run, DeviceFacts{})) {
    CAPTURE(key.module);
    if (key.module.starts_with("scalar_q") || key.module.ends_with("f32"))
      CHECK(!loose_instructions(key).empty());
  }
}

}  // namespace
}  // namespace anygemm::test
