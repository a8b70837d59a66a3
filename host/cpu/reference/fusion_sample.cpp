#include "host/cpu/reference/fusion_sample.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "host/core/arithmetic.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/epilogue.h"
#include "host/cpu/reference/fill.h"
#include "host/cpu/reference/gemm.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kOperandAlignment = 256;
constexpr std::byte kUnwritten{0xff};  // A NaN in every float type.

double gated(const Stages& stages, double gate, double up) {
  switch (stages.gate) {
    case Gate::silu:
      return activate(Activation::silu, gate) * up;
    case Gate::gelu:
      return activate(Activation::gelu, gate) * up;
    case Gate::gelu_tanh:
      return gate / 2 *
             (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (gate + 0.044715 * gate * gate * gate))) * up;
    case Gate::relu:
      return activate(Activation::relu, gate) * up;
    default:
      gate = std::min(gate, stages.gate_limit);
      return gate / (1 + std::exp(-stages.gate_slope * gate)) *
             (std::clamp(up, -stages.gate_limit, stages.gate_limit) + 1);
  }
}

// The element at which a token's slot starts in B or D.
uint64_t row_start(const Problem& problem, Operand operand, uint64_t token, uint64_t slot) {
  const MatrixView view = view_of(problem, operand);
  if (problem.routing.experts == 0) return token * view.column_stride;
  return view.batch_offset(slot % distinct_matrices(problem, operand)[0], token);
}

double element(Type type, const std::byte* first, uint64_t index) {
  return load_element(type, first + index * element_bytes(type));
}

void fill_floats(Type type, std::span<std::byte> bytes, uint64_t seed) {
  fill_operand({.bias_type = type}, Operand::bias, bytes, seed);
}

}  // namespace

FusionSample::FusionSample(const Fusion& fusion, std::span<const double> token_scales)
    : fusion_(validated(fusion)), places_(fusion.problems.size()) {
  const Stages& stages = fusion_.stages;
  const Problem& first = fusion_.problems.front();
  for (size_t group = 0; group < places_.size(); ++group) {
    const Problem& problem = fusion_.problems[group];
    for (const Operand which : {Operand::a, Operand::b, Operand::c, Operand::bias, Operand::a_scales,
                                Operand::a_zeros, Operand::ids}) {
      if (group != 0 && (which == Operand::b || which == Operand::ids)) continue;
      const uint64_t copies =
          which == Operand::bias && stages.has_expert_biases ? problem.routing.experts : 1;
      fill_operand(problem, which, append(group, which, extent_bytes(problem, which) * copies),
                   group * kOperandCount + static_cast<uint64_t>(which));
    }
  }
  if (stages.norm == Norm::weighted_rms)
    fill_floats(Type::f32, append(0, Operand::norm_weights, first.k * sizeof(float)), 1);
  if (stages.mixes_experts)
    fill_floats(Type::f32,
                append(0, Operand::expert_weights, token_count(first) * slot_count(first) * sizeof(float)),
                2);
  if (stages.has_residual)
    fill_floats(first.d.type, append(0, Operand::residual, plain_result_bytes(fusion_)), 3);
  output_offset_ = bytes_.size();
  for (size_t group = 0; group < places_.size(); ++group)
    append(group, Operand::d, extent_bytes(fusion_.problems[group], Operand::d));
  append(0, Operand::result, plain_result_bytes(fusion_));

  const Type type = first.b.type;
  for (uint64_t token = 0; token < std::min<uint64_t>(token_scales.size(), token_count(first)); ++token) {
    for (uint64_t slot = 0; slot < distinct_matrices(first, Operand::b)[0]; ++slot) {
      std::byte* row = &operand(Operand::b)[row_start(first, Operand::b, token, slot) * element_bytes(type)];
      for (uint64_t k = 0; k < first.k; ++k)
        store_element(type, element(type, row, k) * token_scales[token], row + k * element_bytes(type));
    }
  }
}

std::span<std::byte> FusionSample::append(size_t group, Operand operand, uint64_t bytes) {
  places_[group][operand] = {.address = bytes_.size(), .bytes = bytes};
  bytes_.resize(round_up(bytes_.size() + bytes, kOperandAlignment), kUnwritten);
  return this->operand(operand, group);
}

std::span<std::byte> FusionSample::operand(Operand which, size_t group) {
  const Span place = places_.at(group)[which];
  return std::span(bytes_).subspan(place.address, place.bytes);
}

const std::byte* FusionSample::at(size_t group, Operand operand) const {
  return bytes_.data() + places_[group][operand].address;
}

std::vector<Operands> FusionSample::operands_at(uint64_t address) const {
  std::vector<Operands> groups = places_;
  for (Operands& operands : groups) {
    for (Span& span : operands.spans) span.address = span.bytes != 0 ? address + span.address : 0;
  }
  return groups;
}

// [token][slot][k]
std::vector<float> FusionSample::activations() const {
  const Problem& first = fusion_.problems.front();
  const Stages& stages = fusion_.stages;
  std::vector<float> all;
  std::vector<double> row(first.k);
  for (uint64_t index = 0; index < token_count(first) * slot_count(first); ++index) {
    const uint64_t start = row_start(first, Operand::b, index / slot_count(first), index % slot_count(first));
    load_elements(first.b.type, at(0, Operand::b) + start * element_bytes(first.b.type), 1, first.k,
                  row.data(), 1);
    double squares = 0;
    for (const double value : row) squares += value * value;
    const double factor = stages.norm == Norm::none
                              ? 1
                              : 1 / std::sqrt(squares / static_cast<double>(first.k) + stages.epsilon);
    for (uint64_t k = 0; k < first.k; ++k) {
      const double weight =
          stages.norm == Norm::weighted_rms ? element(Type::f32, at(0, Operand::norm_weights), k) : 1;
      all.push_back(static_cast<float>(row[k] * factor * weight));
    }
  }
  return all;
}

std::vector<double> FusionSample::product(size_t group, const std::vector<float>& activations) const {
  Problem problem = fusion_.problems[group];
  const uint64_t slots = slot_count(problem);
  std::vector<float> sums(token_count(problem) * slots * problem.m);
  problem.b = {.layout = Layout::column_major, .batch_stride = {problem.k, problem.k * slots}};
  problem.d = {.layout = Layout::column_major, .batch_stride = {problem.m, problem.m * slots}};
  problem.routing.b_period = 0;
  if (fusion_.stages.has_expert_biases) problem.bias = Bias::none;
  const std::vector<Operands> groups = operands_at(host_span(bytes_).address);
  Operands operands = groups[group];
  operands[Operand::ids] = groups[0][Operand::ids];
  operands[Operand::b] = host_span(std::as_bytes(std::span(activations)));
  operands[Operand::d] = host_span(std::as_bytes(std::span(sums)));
  reference_gemm(problem, operands);

  std::vector<double> values(sums.begin(), sums.end());
  for (uint64_t row = 0; fusion_.stages.has_expert_biases && row < values.size() / problem.m; ++row) {
    const double id =
        element(Type::i32, at(0, Operand::ids), row / slots * problem.routing.id_stride[1] + row % slots);
    if (id < 0 || id >= static_cast<double>(problem.routing.experts)) continue;
    for (uint64_t i = 0; i < problem.m; ++i)
      values[row * problem.m + i] +=
          element(problem.bias_type, at(group, Operand::bias), static_cast<uint64_t>(id) * problem.m + i);
  }
  return values;
}

std::vector<double> FusionSample::combined(const std::vector<std::vector<double>>& products) const {
  const Problem& first = fusion_.problems.front();
  std::vector<double> result(fusion_.stages.mixes_experts ? token_count(first) * first.m
                                                          : products[0].size());
  for (uint64_t index = 0; index < result.size(); ++index) {
    if (!fusion_.stages.mixes_experts) {
      result[index] = gated(fusion_.stages, products[0][index], products[1][index]);
      continue;
    }
    if (fusion_.stages.has_residual) result[index] = element(first.d.type, at(0, Operand::residual), index);
    for (uint64_t slot = 0; slot < slot_count(first); ++slot) {
      const uint64_t row = index / first.m * slot_count(first) + slot;
      result[index] += element(Type::f32, at(0, Operand::expert_weights), row) *
                       products[0][row * first.m + index % first.m];
    }
  }
  return result;
}

FusionError FusionSample::error_of(std::span<const std::byte> outputs) const {
  const std::vector<float> b = activations();
  std::vector<std::vector<double>> expected;
  expected.reserve(places_.size());
  for (size_t group = 0; group < places_.size(); ++group) expected.push_back(product(group, b));
  const Stages& stages = fusion_.stages;
  if (stages.combines()) expected = {combined(expected)};

  FusionError worst;
  // Each element that has been compared is set back to what it was, so that any other change remains.
  std::vector<std::byte> rest(outputs.begin(), outputs.end());
  for (size_t group = 0; group < places_.size() && stages.combines(); ++group) {
    const Span scratch = places_[group][Operand::d];
    std::ranges::fill(std::span(rest).subspan(scratch.address - output_offset_, scratch.bytes), kUnwritten);
  }
  for (size_t group = 0; group < expected.size(); ++group) {
    const Problem& problem = fusion_.problems[group];
    const uint64_t size = element_bytes(problem.d.type);
    const uint64_t offset =
        places_[group][stages.combines() ? Operand::result : Operand::d].address - output_offset_;
    const uint64_t slots = stages.mixes_experts ? 1 : slot_count(problem);
    for (uint64_t token = 0; token < token_count(problem); ++token) {
      FusionError error;
      FusionError size_of_answer;
      for (uint64_t index = 0; index < slots * problem.m; ++index) {
        const uint64_t start = stages.mixes_experts
                                   ? token * problem.m
                                   : row_start(problem, Operand::d, token, index / problem.m);
        std::byte* found = &rest.at(offset + (start + index % problem.m) * size);
        const double right = expected[group][token * slots * problem.m + index];
        const double difference = std::abs(load_element(problem.d.type, found) - right);
        std::fill_n(found, size, kUnwritten);
        error = {error.rms + difference * difference, std::max(error.largest, difference)};
        size_of_answer = {size_of_answer.rms + right * right,
                          std::max(size_of_answer.largest, std::abs(right))};
      }
      if (std::isnan(error.rms)) return {error.rms, error.rms};
      if (error.rms == 0) continue;
      worst = {std::max(worst.rms, std::sqrt(error.rms / size_of_answer.rms)),
               std::max(worst.largest, error.largest / size_of_answer.largest)};
    }
  }
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  return std::ranges::count(rest, kUnwritten) == std::ssize(rest) ? worst : FusionError{kNan, kNan};
}

}  // namespace anygemm::host
