#include "backend/api/arguments.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "backend/api/boundary.h"
#include "backend/api/objects.h"
#include "host/core/error.h"
#include "host/core/utf8_paths.h"
#include "host/managed/submission/trace.h"
#include "host/ops/gemm/validate.h"

namespace anygemm::backend {
namespace {

using host::Operand;
using std::to_string;

template <typename Enum>
constexpr bool numbered(Enum value, uint32_t number) {
  return static_cast<uint32_t>(value) == number;
}

static_assert(numbered(host::Type::f32, ANYGEMM_F32) && numbered(host::Type::f16, ANYGEMM_F16) &&
              numbered(host::Type::bf16, ANYGEMM_BF16) && numbered(host::Type::f64, ANYGEMM_F64));
static_assert(numbered(host::Type::i8, ANYGEMM_I8) && numbered(host::Type::i32, ANYGEMM_I32) &&
              numbered(host::Type::q4_0, ANYGEMM_Q4_0) && numbered(host::Type::q5_0, ANYGEMM_Q5_0) &&
              numbered(host::Type::q8_0, ANYGEMM_Q8_0) && numbered(host::Type::q4_k, ANYGEMM_Q4_K) &&
              numbered(host::Type::q5_k, ANYGEMM_Q5_K) && numbered(host::Type::q6_k, ANYGEMM_Q6_K) &&
              numbered(host::Type::iq4_nl, ANYGEMM_IQ4_NL) && numbered(host::Type::iq4_xs, ANYGEMM_IQ4_XS) &&
              numbered(host::Type::mxfp4, ANYGEMM_MXFP4) && numbered(host::Type::w4, ANYGEMM_W4) &&
              numbered(host::Type::w8, ANYGEMM_W8) && numbered(host::Type::q4_1, ANYGEMM_Q4_1) &&
              numbered(host::Type::q5_1, ANYGEMM_Q5_1));
static_assert(numbered(host::Type::q2_k, ANYGEMM_Q2_K) && numbered(host::Type::q3_k, ANYGEMM_Q3_K) &&
              numbered(host::Type::iq1_s, ANYGEMM_IQ1_S) && numbered(host::Type::iq1_m, ANYGEMM_IQ1_M) &&
              numbered(host::Type::iq2_xxs, ANYGEMM_IQ2_XXS) &&
              numbered(host::Type::iq2_xs, ANYGEMM_IQ2_XS) && numbered(host::Type::iq2_s, ANYGEMM_IQ2_S) &&
              numbered(host::Type::iq3_xxs, ANYGEMM_IQ3_XXS) && numbered(host::Type::iq3_s, ANYGEMM_IQ3_S) &&
              numbered(host::Type::tq1_0, ANYGEMM_TQ1_0) && numbered(host::Type::tq2_0, ANYGEMM_TQ2_0) &&
              numbered(host::Type::q1_0, ANYGEMM_Q1_0) && numbered(host::Type::q2_0, ANYGEMM_Q2_0) &&
              numbered(host::Type::nvfp4, ANYGEMM_NVFP4) &&
              numbered(host::Type::fp8_e4m3, ANYGEMM_FP8_E4M3) &&
              numbered(host::Type::fp8_e5m2, ANYGEMM_FP8_E5M2));
static_assert(numbered(host::Layout::row_major, ANYGEMM_ROW_MAJOR) &&
              numbered(host::Layout::column_major, ANYGEMM_COLUMN_MAJOR));
static_assert(numbered(host::Bias::per_row, ANYGEMM_BIAS_PER_ROW) &&
              numbered(host::Bias::per_column, ANYGEMM_BIAS_PER_COLUMN));
static_assert(numbered(host::Activation::relu, ANYGEMM_ACTIVATION_RELU) &&
              numbered(host::Activation::gelu, ANYGEMM_ACTIVATION_GELU) &&
              numbered(host::Activation::silu, ANYGEMM_ACTIVATION_SILU));
static_assert(numbered(host::Determinism::batch, ANYGEMM_DETERMINISM_BATCH) &&
              numbered(host::Determinism::portable, ANYGEMM_DETERMINISM_PORTABLE));
static_assert(numbered(host::Triangle::upper, ANYGEMM_UPPER_TRIANGLE) &&
              numbered(host::Triangle::lower, ANYGEMM_LOWER_TRIANGLE));
static_assert(numbered(host::Validation::where_installed, ANYGEMM_VALIDATION_IF_INSTALLED) &&
              numbered(host::Validation::required, ANYGEMM_VALIDATION_REQUIRED));
static_assert(numbered(host::Severity::warning, ANYGEMM_LOG_WARNING) &&
              numbered(host::Severity::error, ANYGEMM_LOG_ERROR));

constexpr uint32_t kLastType = host::kTypes.size() - 1;
constexpr auto kLastPacking = static_cast<uint32_t>(host::Packing::portable_activations);
constexpr uint64_t kMostAvoidedKernels = 1 << 16;

// The name comes in two parts so that a good argument costs no allocation.
template <typename Result = uint32_t>
Result at_most(uint32_t last, uint64_t value, std::string_view owner, const char* field) {
  if (value > last) {
    refuse(owner, field + (" is " + to_string(value)) +
                      (last == 0 ? "; it must be 0" : "; it must be from 0 to " + to_string(last)));
  }
  return static_cast<Result>(value);
}

uint32_t read_load_percent(uint32_t percent) {
  if (percent < 1 || percent > 100) {
    refuse("options.load_percent", " is " + to_string(percent) + "; it must be from 1 to 100");
  }
  return percent;
}

host::MatrixDesc read_matrix(const anygemm_matrix& matrix, std::string_view name) {
  return {.type = at_most<host::Type>(kLastType, matrix.type, name, ".type"),
          .layout = at_most<host::Layout>(ANYGEMM_COLUMN_MAJOR, matrix.layout, name, ".layout"),
          .transposed = at_most<bool>(1, matrix.transposed, name, ".transposed"),
          .leading_dimension = matrix.leading_dimension,
          .batch_stride = std::to_array(matrix.batch_stride),
          .batch_divisor = std::to_array(matrix.batch_divisor),
          .packing = at_most<host::Packing>(kLastPacking, matrix.packing, name, ".packing")};
}

host::TensorDesc read_tensor(const anygemm_tensor& tensor, std::string_view name) {
  at_most(0, tensor.reserved, name, ".reserved");
  return {.type = at_most<host::Type>(kLastType, tensor.type, name, ".type"),
          .element_stride = tensor.element_stride,
          .row_stride = tensor.row_stride,
          .head_stride = tensor.head_stride,
          .batch_stride = tensor.batch_stride};
}

void check_bits(uint64_t mask, uint64_t known, const char* name) {
  if ((mask & ~known) != 0) refuse(name, " is " + to_string(mask) + ", which has an unknown bit");
}

host::Narrowing read_narrowing(uint64_t mask, const char* name) {
  check_bits(
      mask,
      ANYGEMM_NARROW_TO_F16 | ANYGEMM_NARROW_TO_BF16 | ANYGEMM_NARROW_TO_INT8 | ANYGEMM_NARROW_TO_F16_PAIRS,
      name);
  return {.f16 = (mask & ANYGEMM_NARROW_TO_F16) != 0,
          .bf16 = (mask & ANYGEMM_NARROW_TO_BF16) != 0,
          .int8 = (mask & ANYGEMM_NARROW_TO_INT8) != 0,
          .f16_pairs = (mask & ANYGEMM_NARROW_TO_F16_PAIRS) != 0};
}

void read_side_arrays(const anygemm_problem& in, host::Problem& problem) {
  check_bits(in.side_arrays, ANYGEMM_WITH_A_SCALES | ANYGEMM_WITH_A_ZEROS | ANYGEMM_WITH_B_SCALES,
             "problem.side_arrays");
  const bool has_zeros = (in.side_arrays & ANYGEMM_WITH_A_ZEROS) != 0;
  problem.has_b_scales = (in.side_arrays & ANYGEMM_WITH_B_SCALES) != 0;
  if (host::is_groupwise(problem.a.type)) {
    problem.groups = {
        .size = in.group_size,
        .scale_type = at_most<host::Type>(kLastType, in.group_scale_type, "problem", ".group_scale_type"),
        .has_zeros = has_zeros,
        .rows = host::is_fp8(problem.a.type) ? in.group_rows : 1};
    return;
  }
  if (has_zeros) refuse("problem.side_arrays", " asks for a_zeros, which only w4 and w8 have");
  if (in.group_size != 0)
    refuse("problem.group_size",
           " is " + to_string(in.group_size) + "; only w4, w8 and fp8 have weight groups");
  problem.has_a_scales = (in.side_arrays & ANYGEMM_WITH_A_SCALES) != 0;
}

// A packed operand has no leading dimension, so its description keeps this digest in that field. The top bit
// tells it from a value that the caller left there.
constexpr uint64_t kDigestBit = uint64_t{1} << 63U;

uint64_t shape_digest(const host::Problem& problem, Operand operand) {
  constexpr uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  uint64_t digest = 0;
  const auto add = [&](uint64_t value) { digest = (digest + value) * kOddMultiplier; };
  add(operand == Operand::a ? problem.m : problem.n);
  add(problem.k);
  if (operand == Operand::a && host::is_groupwise(problem.a.type)) {
    add(host::group_count(problem));
    add(static_cast<uint64_t>(problem.groups.scale_type));
    add(problem.groups.has_zeros ? 1 : 0);
    add(problem.groups.rows);
  }
  return digest | kDigestBit;
}

void check_packed_shape(host::Problem& problem, Operand operand) {
  host::MatrixDesc& desc = operand == Operand::a ? problem.a : problem.b;
  if (desc.packing == host::Packing::none) return;
  const uint64_t digest = std::exchange(desc.leading_dimension, 0);
  if (digest < kDigestBit || !host::is_used(problem, operand) || digest == shape_digest(problem, operand))
    return;
  if (operand == Operand::b) refuse("problem.b", " was packed for another n or k");
  refuse("problem.a", " was packed for another m, k, group size, scale type or choice of zero points");
}

void check_accumulator(uint32_t accumulator, host::Type input) {
  at_most(ANYGEMM_ACCUMULATOR_I32, accumulator, "problem", ".accumulator");
  uint32_t own = ANYGEMM_ACCUMULATOR_F32;
  if (input == host::Type::f64) own = ANYGEMM_ACCUMULATOR_F64;
  if (input == host::Type::i8) own = ANYGEMM_ACCUMULATOR_I32;
  if (accumulator != ANYGEMM_ACCUMULATOR_DEFAULT && accumulator != own) {
    throw host::Error(host::Failure::unsupported,
                      "problem.accumulator: f64 inputs are summed in f64, i8 in i32, and all others in f32");
  }
}

anygemm_vulkan read_vulkan(const anygemm_vulkan* given) {
  const anygemm_vulkan vulkan = read_struct(given, anygemm_vulkan_init(), "vulkan");
  at_most(0, vulkan.reserved, "vulkan", ".reserved");
  return vulkan;
}

void check_set(bool is_set, std::string_view name) {
  if (!is_set) refuse(name, " is null");
}

}  // namespace

double not_negative(double value, const char* name) {
  if (!std::isfinite(value) || value < 0) refuse(name, " is " + to_string(value) + "; it must be 0 or more");
  return value;
}

double positive(double value, const char* name) {
  if (!std::isfinite(value) || value <= 0) refuse(name, " is " + to_string(value) + "; it must be above 0");
  return value;
}

host::Problem read_problem(const anygemm_problem* given) {
  const anygemm_problem in = read_struct(given, anygemm_problem_init(ANYGEMM_F32, 0, 0, 0), "problem");
  at_most(0, in.reserved, "problem", ".reserved");
  host::Problem problem;
  problem.m = in.m;
  problem.n = in.n;
  problem.k = in.k;
  problem.batch_count = std::to_array(in.batch_count);
  problem.a = read_matrix(in.a, "problem.a");
  problem.b = read_matrix(in.b, "problem.b");
  if (in.beta != 0) problem.c = read_matrix(in.c, "problem.c");
  problem.d = read_matrix(in.d, "problem.d");
  problem.alpha = in.alpha;
  problem.beta = in.beta;
  problem.bias = at_most<host::Bias>(ANYGEMM_BIAS_PER_COLUMN, in.bias, "problem", ".bias");
  problem.bias_type = at_most<host::Type>(kLastType, in.bias_type, "problem", ".bias_type");
  problem.activation =
      at_most<host::Activation>(ANYGEMM_ACTIVATION_SILU, in.activation, "problem", ".activation");
  problem.narrowing = read_narrowing(in.narrowing, "problem.narrowing");
  check_accumulator(in.accumulator, problem.a.type);
  read_side_arrays(in, problem);
  if (in.experts != 0) problem.routing = {in.experts, std::to_array(in.id_stride), in.b_period};
  problem.determinism =
      at_most<host::Determinism>(ANYGEMM_DETERMINISM_PORTABLE, in.determinism, "problem", ".determinism");
  at_most(0, in.reserved_2, "problem", ".reserved_2");
  at_most(0, in.reserved_3, "problem", ".reserved_3");
  for (const Operand input : {Operand::a, Operand::b}) check_packed_shape(problem, input);
  return problem;
}

std::vector<host::Problem> read_problems(const anygemm_problem* given, uint32_t count) {
  host::validate_group_count(count);
  std::vector<host::Problem> problems(count);
  for (size_t group = 0; group < count; ++group)
    problems[group] =
        host::in_group(group, [&] { return read_problem(element_of(given, group, "problems")); });
  // The groups must agree on C, and one whose beta is zero has no say.
  const auto reads_c = [](const host::Problem& problem) { return problem.beta != 0; };
  if (const auto reader = std::ranges::find_if(problems, reads_c); reader != problems.end()) {
    for (host::Problem& problem : problems) {
      if (!reads_c(problem)) problem.c = reader->c;
    }
  }
  return problems;
}

host::Fusion read_fusion(const anygemm_problem* problems, uint32_t count, const anygemm_fusion* given) {
  static_assert(numbered(host::Norm::weighted_rms, ANYGEMM_NORM_WEIGHTED_RMS) &&
                numbered(host::Gate::silu, ANYGEMM_GATE_SWIGLU) &&
                numbered(host::Gate::gelu, ANYGEMM_GATE_GEGLU) &&
                numbered(host::Gate::gelu_tanh, ANYGEMM_GATE_GEGLU_TANH) &&
                numbered(host::Gate::relu, ANYGEMM_GATE_REGLU) &&
                numbered(host::Gate::clamped_silu, ANYGEMM_GATE_SWIGLU_CLAMPED));
  const anygemm_fusion in = read_struct(given, anygemm_fusion_init(), "fusion");
  check_bits(in.flags,
             ANYGEMM_FUSION_MIX_EXPERTS | ANYGEMM_FUSION_WITH_RESIDUAL | ANYGEMM_FUSION_EXPERT_BIASES,
             "fusion.flags");
  at_most(host::kMostFusedProblems, count, "problem_count", "");
  return {.problems = read_problems(problems, count),
          .stages = {.norm = at_most<host::Norm>(ANYGEMM_NORM_WEIGHTED_RMS, in.norm, "fusion", ".norm"),
                     .epsilon = in.epsilon,
                     .gate = at_most<host::Gate>(ANYGEMM_GATE_SWIGLU_CLAMPED, in.gate, "fusion", ".gate"),
                     .gate_slope = in.gate_slope,
                     .gate_limit = in.gate_limit,
                     .mixes_experts = (in.flags & ANYGEMM_FUSION_MIX_EXPERTS) != 0,
                     .has_residual = (in.flags & ANYGEMM_FUSION_WITH_RESIDUAL) != 0,
                     .has_expert_biases = (in.flags & ANYGEMM_FUSION_EXPERT_BIASES) != 0},
          .next = in.next != nullptr ? std::optional(read_problem(in.next)) : std::nullopt};
}

host::PackingRequest read_packing(const anygemm_problem* problem, uint32_t action) {
  at_most(ANYGEMM_UNPACK_B, action, "action", "");
  const bool packs = action == ANYGEMM_PACK_A || action == ANYGEMM_PACK_B;
  return {.problem = read_problem(problem),
          .operand = action <= ANYGEMM_UNPACK_A ? Operand::a : Operand::b,
          .direction = packs ? host::Direction::pack : host::Direction::unpack};
}

host::Update read_update(const anygemm_update* given) {
  const anygemm_update in = read_struct(given, anygemm_update_init(ANYGEMM_F32, 0, 0), "update");
  return {.type = at_most<host::Type>(kLastType, in.type, "update", ".type"),
          .m = in.m,
          .n = in.n,
          .rank = in.rank,
          .triangle = at_most<host::Triangle>(ANYGEMM_LOWER_TRIANGLE, in.triangle, "update", ".triangle"),
          .layout = at_most<host::Layout>(ANYGEMM_COLUMN_MAJOR, in.layout, "update", ".layout"),
          .leading_dimension = in.leading_dimension,
          .x_increment = in.x_increment,
          .y_increment = in.y_increment,
          .u_offset = in.u_offset,
          .v_offset = in.v_offset,
          .alpha = in.alpha,
          .determinism = at_most<host::Determinism>(ANYGEMM_DETERMINISM_PORTABLE, in.determinism, "update",
                                                    ".determinism")};
}

host::Convolution read_convolution(const anygemm_convolution* given) {
  constexpr const char* kName = "convolution";
  const anygemm_convolution in = read_struct(given, anygemm_convolution_init(ANYGEMM_F32, 0, 0), kName);
  at_most(0, in.reserved, kName, ".reserved");
  host::Convolution convolution{
      .weight_type = at_most<host::Type>(kLastType, in.weight_type, kName, ".weight_type"),
      .input_type = at_most<host::Type>(kLastType, in.input_type, kName, ".input_type"),
      .output_type = at_most<host::Type>(kLastType, in.output_type, kName, ".output_type"),
      .input_has_channels_last =
          at_most<bool>(ANYGEMM_CHANNELS_LAST, in.input_layout, kName, ".input_layout"),
      .output_has_channels_last =
          at_most<bool>(ANYGEMM_CHANNELS_LAST, in.output_layout, kName, ".output_layout"),
      .has_bias = at_most<bool>(1, in.has_bias, kName, ".has_bias"),
      .may_narrow_to_f16 = read_narrowing(in.narrowing, "convolution.narrowing").f16,
      .batches = in.batches,
      .input_channels = in.input_channels,
      .output_channels = in.output_channels,
      .groups = in.groups};
  std::ranges::transform(in.axes, convolution.axes.begin(), [](const anygemm_convolution_axis& axis) {
    return host::ConvolutionAxis{axis.size,     axis.window,         axis.stride,
                                 axis.dilation, axis.padding_before, axis.padding_after};
  });
  return convolution;
}

host::Attention read_attention(const anygemm_attention* given) {
  // The defaults follow from the sizes, so those are read first.
  anygemm_attention in =
      read_struct(given, anygemm_attention_init(ANYGEMM_F32, 0, 0, 1, 1, 0, 0), "attention");
  in = read_struct(given,
                   anygemm_attention_init(in.k.type, in.queries, in.keys, in.heads, in.key_heads, in.key_dim,
                                          in.value_dim),
                   "attention");
  at_most(0, in.reserved, "attention", ".reserved");
  check_bits(in.flags, ANYGEMM_ATTENTION_CAUSAL | ANYGEMM_ATTENTION_WITH_MASK | ANYGEMM_ATTENTION_WITH_SINKS,
             "attention.flags");
  const host::Narrowing permitted = read_narrowing(in.narrowing, "attention.narrowing");
  host::Attention attention{.batches = in.batches,
                            .queries = in.queries,
                            .keys = in.keys,
                            .heads = in.heads,
                            .key_heads = in.key_heads,
                            .key_dim = in.key_dim,
                            .value_dim = in.value_dim,
                            .q = read_tensor(in.q, "attention.q"),
                            .k = read_tensor(in.k, "attention.k"),
                            .v = read_tensor(in.v, "attention.v"),
                            .output = read_tensor(in.output, "attention.output"),
                            .has_mask = (in.flags & ANYGEMM_ATTENTION_WITH_MASK) != 0,
                            .has_sinks = (in.flags & ANYGEMM_ATTENTION_WITH_SINKS) != 0,
                            .first_position = in.first_position,
                            .is_causal = (in.flags & ANYGEMM_ATTENTION_CAUSAL) != 0,
                            .window = in.window,
                            .scale = in.scale,
                            .soft_cap = in.soft_cap,
                            .max_bias = in.max_bias,
                            .narrowing = {.f16 = permitted.f16, .bf16 = permitted.bf16},
                            .determinism = at_most<host::Determinism>(
                                ANYGEMM_DETERMINISM_PORTABLE, in.determinism, "attention", ".determinism")};
  if (attention.has_mask) {
    attention.mask = read_tensor(in.mask, "attention.mask");
    attention.mask_heads = in.mask_heads;
    attention.mask_batches = in.mask_batches;
  }
  return attention;
}

host::GroupOperands read_groups(const anygemm_operands* given, uint32_t count) {
  return {count, [given](size_t group) { return read_operands(element_of(given, group, "operands")); }};
}

anygemm_matrix packed_matrix(const host::PackingRequest& request, const host::MatrixDesc& desc) {
  return {.type = static_cast<anygemm_type>(desc.type),
          .layout = static_cast<uint32_t>(desc.layout),
          .transposed = desc.transposed ? 1U : 0U,
          .packing = static_cast<uint32_t>(desc.packing),
          .leading_dimension = desc.packing == host::Packing::none
                                   ? desc.leading_dimension
                                   : shape_digest(request.problem, request.operand),
          .batch_stride = {desc.batch_stride[0], desc.batch_stride[1]},
          .batch_divisor = {desc.batch_divisor[0], desc.batch_divisor[1]}};
}

host::CustomKernel read_kernel(const anygemm_kernel* given, const anygemm_context* context) {
  static_assert(ANYGEMM_MAX_ARGUMENT_BYTES == host::kMaxArgumentBytes);
  constexpr uint32_t kMostSpirvBytes = 1U << 30U;
  constexpr uint32_t kMostConstants = 1024;
  const anygemm_kernel in = read_struct(given, anygemm_kernel_init(nullptr, nullptr, 0), "kernel");
  at_most(0, in.reserved, "kernel", ".reserved");
  at_most(1, in.uses_matrix_units, "kernel", ".uses_matrix_units");
  at_most(kMostSpirvBytes, in.spirv_bytes, "kernel", ".spirv_bytes");
  at_most(kMostConstants, in.constant_count, "kernel", ".constant_count");
  if (in.spirv_bytes % sizeof(uint32_t) != 0) refuse("kernel", ".spirv_bytes is not a multiple of 4");
  const std::span words(&required(in.spirv, "kernel.spirv"),
                        static_cast<size_t>(in.spirv_bytes / sizeof(uint32_t)));
  const std::span constants(&required(in.constants, "kernel.constants"), in.constant_count);
  return {.name = &required(in.name, "kernel.name"),
          .module = context->context->load_module(words),
          .constants = {constants.begin(), constants.end()},
          .argument_bytes = in.argument_bytes,
          .uses_matrix_units = in.uses_matrix_units != 0,
          .items = in.items,
          .seconds = in.seconds,
          .item_iterations = in.item_iterations,
          .workgroups_per_unit = in.workgroups_per_unit};
}

host::Operands read_operands(const anygemm_operands* given) {
  const anygemm_operands in = read_struct(given, anygemm_operands_init(), "operands");
  at_most(0, in.reserved, "operands", ".reserved");
  host::Operands operands;
  const auto set = [&](Operand operand, anygemm_span span) {
    operands[operand] = {.address = span.address, .bytes = span.bytes};
  };
  set(Operand::a, in.a);
  set(Operand::b, in.b);
  set(Operand::c, in.c);
  set(Operand::d, in.d);
  set(Operand::bias, in.bias);
  set(Operand::a_scales, in.a_scales);
  set(Operand::a_zeros, in.a_zeros);
  set(Operand::b_scales, in.b_scales);
  set(Operand::ids, in.ids);
  set(Operand::workspace, in.workspace);
  set(Operand::marks, in.marks);
  set(Operand::mask, in.mask);
  set(Operand::sinks, in.sinks);
  set(Operand::norm_weights, in.norm_weights);
  set(Operand::expert_weights, in.expert_weights);
  set(Operand::residual, in.residual);
  set(Operand::result, in.result);
  at_most(host::kMaxArgumentBytes, in.argument_bytes, "operands", ".argument_bytes");
  if (in.arguments == nullptr && in.argument_bytes != 0) refuse("operands", ".arguments is null");
  operands.arguments = {static_cast<const std::byte*>(in.arguments), static_cast<size_t>(in.argument_bytes)};
  return operands;
}

host::Operands read_operands(const anygemm_host_operands* given) {
  const anygemm_host_operands in =
      read_struct(given, anygemm_host_operands_init(nullptr, 0, nullptr, 0, nullptr, 0), "operands");
  at_most(0, in.reserved, "operands", ".reserved");
  host::Operands operands;
  const auto set = [&](Operand operand, const void* pointer, uint64_t bytes) {
    operands[operand] = {.address = reinterpret_cast<uintptr_t>(pointer), .bytes = bytes};
  };
  set(Operand::a, in.a, in.a_bytes);
  set(Operand::b, in.b, in.b_bytes);
  set(Operand::c, in.c, in.c_bytes);
  set(Operand::d, in.d, in.d_bytes);
  set(Operand::bias, in.bias, in.bias_bytes);
  set(Operand::a_scales, in.a_scales, in.a_scales_bytes);
  set(Operand::a_zeros, in.a_zeros, in.a_zeros_bytes);
  set(Operand::b_scales, in.b_scales, in.b_scales_bytes);
  set(Operand::ids, in.ids, in.ids_bytes);
  return operands;
}

host::PhysicalDevice read_physical_device(const anygemm_vulkan* given) {
  const anygemm_vulkan in = read_vulkan(given);
  check_set(in.get_instance_proc_addr != nullptr, "vulkan.get_instance_proc_addr");
  check_set(in.instance != nullptr, "vulkan.instance");
  check_set(in.physical_device != nullptr, "vulkan.physical_device");
  if (in.api_version == 0) refuse("vulkan.api_version", " is 0; it is the instance's apiVersion");
  return {.get_instance_proc_addr = in.get_instance_proc_addr,
          .instance = in.instance,
          .handle = in.physical_device,
          .instance_api_version = in.api_version};
}

host::ContextInfo read_context_info(const anygemm_vulkan* given) {
  host::ContextInfo info;
  info.physical_device = read_physical_device(given);
  const anygemm_vulkan in = read_vulkan(given);
  check_set(in.device != nullptr, "vulkan.device");
  check_set(in.device_create_info != nullptr, "vulkan.device_create_info");
  info.device = in.device;
  info.create_info = in.device_create_info;
  info.pipeline_cache = in.pipeline_cache;
  return info;
}

host::PlanOptions read_plan_options(const anygemm_plan_options* given) {
  const anygemm_plan_options defaults = anygemm_plan_options_init();
  const anygemm_plan_options in = given == nullptr ? defaults : read_struct(given, defaults, "options");
  host::PlanOptions options;
  options.load_percent = read_load_percent(in.load_percent);
  options.slice_seconds = not_negative(in.slice_seconds, "options.slice_seconds");
  options.slowness = positive(in.slowness, "options.slowness");
  options.workspace_limit = in.workspace_limit;
  options.max_batch = in.max_batch;
  if (in.forced_kernel != nullptr) options.forced_kernel = in.forced_kernel;
  if (in.avoided_kernel_count > kMostAvoidedKernels) {
    refuse("options.avoided_kernel_count",
           " is " + to_string(in.avoided_kernel_count) + "; the most is " + to_string(kMostAvoidedKernels));
  }
  check_set(in.avoided_kernel_count == 0 || in.avoided_kernels != nullptr, "options.avoided_kernels");
  for (const char* name : std::span(in.avoided_kernels, static_cast<size_t>(in.avoided_kernel_count))) {
    check_set(name != nullptr, "a name in options.avoided_kernels");
    options.avoided_kernels.emplace_back(name);
  }
  return options;
}

host::DeviceOptions read_device_options(const anygemm_device_options* given) {
  constexpr uint32_t kMostCopyThreads = 64;
  const anygemm_device_options defaults = anygemm_device_options_init();
  const anygemm_device_options in = given == nullptr ? defaults : read_struct(given, defaults, "options");
  at_most(0, in.reserved, "options", ".reserved");
  host::DeviceOptions options;
  if (in.device != nullptr) options.device = in.device;
  options.load_percent = read_load_percent(in.load_percent);
  options.submission_seconds = positive(in.submission_seconds, "options.submission_seconds");
  options.timeout_seconds = positive(in.timeout_seconds, "options.timeout_seconds");
  options.memory = {.allocation_bytes = in.max_buffer_bytes, .total_bytes = in.max_memory_bytes};
  options.disk_cache = at_most<bool>(1, in.disk_cache, "options", ".disk_cache");
  if (in.cache_directory != nullptr) options.cache_directory = host::utf8_path(in.cache_directory);
  options.instance.validation =
      at_most<host::Validation>(ANYGEMM_VALIDATION_REQUIRED, in.validation, "options", ".validation");
  options.instance.get_instance_proc_addr = in.get_instance_proc_addr;
  if (in.log != nullptr) {
    options.instance.log = [log = in.log, user = in.log_user](host::Severity severity,
                                                              std::string_view text) {
      log(user, static_cast<uint32_t>(severity), std::string(text).c_str());
    };
  }
  options.max_batch = in.max_batch;
  options.copy_threads = at_most<uint32_t>(kMostCopyThreads, in.copy_threads, "options", ".copy_threads");
  options.obey_user_limits = !at_most<bool>(1, in.ignore_user_limits, "options", ".ignore_user_limits");
  options.self_test = !at_most<bool>(1, in.skip_self_tests, "options", ".skip_self_tests");
  if (in.tuning_file != nullptr) options.tuning_file = host::utf8_path(in.tuning_file);
  if (in.trace_file != nullptr)
    options.trace = std::make_shared<host::Trace>(host::utf8_path(in.trace_file), options.instance.log);
  return options;
}

}  // namespace anygemm::backend
