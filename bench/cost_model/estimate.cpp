// anygemm-estimate evaluates the planner's cost model with other costs, for scripts/fit_cost_model.py.
//
// Without arguments it prints the built-in costs, as NAME=VALUE. With a device's description, it reads lines:
//   SHAPE | MASKS | KERNEL...   adds rows to estimate. MASKS are the words of anygemm-bench's --mask.
//   NAME=VALUE...               changes these costs, if any, and prints a line with the seconds of every row.
// A row that the planner rejects has 0 seconds.
#include <array>
#include <cmath>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/cases/masks.h"
#include "host/core/text.h"
#include "host/device/facts_json.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/planner.h"
#include "host/ops/gemm/shape.h"
#include "host/ops/pack/packing.h"

namespace {

using namespace anygemm::host;
using NamedCosts = std::map<std::string, double*, std::less<>>;

// Fills `trial` with the built-in costs, and names each of them.
NamedCosts name_costs(TrialCosts& trial) {
  NamedCosts named;
#define NAMED(field) \
  std::pair { #field, &costs.field }
  const auto add = [&](std::string_view prefix, const auto& fields) {
    for (const auto& [name, value] : fields) named[std::string(prefix).append(".").append(name)] = value;
  };
  for (const KernelFamily* family : kernel_families()) {
    for (const KernelCosts& built_in : family->costs) {
      KernelCosts& costs = trial.kernels[built_in.name] = built_in;
      const std::array fields{NAMED(arithmetic_factor),
                              NAMED(shared_ops_per_byte),
                              NAMED(staging_ops_per_value),
                              NAMED(dequantize_ops_per_weight),
                              NAMED(step_ops_per_invocation),
                              NAMED(load_wait_seconds),
                              NAMED(tile_seconds),
                              NAMED(output_factor),
                              NAMED(extra_registers),
                              NAMED(unaligned_factor),
                              NAMED(pipelined_factor),
                              NAMED(pipelined_unaligned_factor),
                              NAMED(int8_staging_factor),
                              NAMED(int8_transposed_factor),
                              NAMED(packed_ops_per_value),
                              NAMED(copied_ops_per_byte),
                              NAMED(split_f16_factor),
                              NAMED(prepacked_ops_per_scale),
                              NAMED(high_bits_ops_per_weight),
                              NAMED(dequantize_registers_per_fragment),
                              NAMED(scaling_ops_per_dot)};
      static_assert(sizeof costs == sizeof(std::string_view) + fields.size() * sizeof(double),
                    "a cost has no name");
      add(costs.name, fields);
    }
  }
  SharedCosts& costs = trial.shared;
  const std::array fields{NAMED(launch_seconds),
                          NAMED(cache_rate_factor),
                          NAMED(memory_factor),
                          NAMED(memory_wait_seconds),
                          NAMED(half_rate_invocations),
                          NAMED(spill_factor_per_register),
                          NAMED(epilogue_ops_per_accumulator),
                          NAMED(pass_seconds),
                          NAMED(reduce_factor),
                          NAMED(pack_factor),
                          NAMED(route_load_seconds),
                          NAMED(portable_factor),
                          NAMED(portable_16_bit_factor),
                          NAMED(portable_int8_factor)};
  static_assert(sizeof costs == fields.size() * sizeof(double), "a cost has no name");
  add("shared", fields);
#undef NAMED
  return named;
}

struct KernelRows {
  DeviceFacts facts;
  Problem problem;
  std::vector<KernelChoice> kernels;
};

KernelRows rows_in(std::string_view line, const DeviceFacts& device) {
  const std::vector<std::string_view> parts = parts_of(line, "|");
  if (parts.size() != 3) throw std::invalid_argument("a line of rows must be 'SHAPE | MASKS | KERNEL...'");
  const GemmShape shape = parse_shape(parts[0]);
  KernelRows rows{.facts = device, .problem = plain_problem_of(shape)};
  for (const std::string_view mask : parts_of(parts[1], " ")) {
    if (!mask.empty()) anygemm::bench::apply_mask(mask, rows.facts);
  }
  if (shape.a.form == InputForm::packed)
    rows.problem.a = make_packing_plan(rows.problem, Operand::a, Direction::pack, rows.facts).packed;
  if (shape.b.form == InputForm::packed)
    rows.problem.b = make_packing_plan(rows.problem, Operand::b, Direction::pack, rows.facts).packed;
  for (const std::string_view name : parts_of(parts[2], " ")) rows.kernels.push_back(parse_kernel(name));
  return rows;
}

void set_costs(std::string_view line, const NamedCosts& named) {
  for (const std::string_view word : parts_of(line, " ")) {
    if (word.empty()) continue;
    const std::vector<std::string_view> sides = parts_of(word, "=");
    const auto cost = named.find(sides[0]);
    const double value = number_in<double>(sides.back()).value_or(-1);
    if (sides.size() != 2 || cost == named.end() || !std::isfinite(value) || value < 0)
      throw std::invalid_argument(std::string(word) +
                                  " is not a cost's NAME=VALUE, with a value of 0 or more");
    *cost->second = value;
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count > 2) throw std::invalid_argument("usage: anygemm-estimate [DEVICE.json]");
  TrialCosts trial;
  const NamedCosts named = name_costs(trial);
  if (count < 2) {
    for (const auto& [name, value] : named) std::cout << name << '=' << number_text(*value) << '\n';
    return 0;
  }
  const DeviceFacts device = load_facts(arguments[1]);
  std::vector<KernelRows> all;
  for (std::string line; std::getline(std::cin, line);) {
    if (line.find('|') != std::string::npos) {
      all.push_back(rows_in(line, device));
      continue;
    }
    set_costs(line, named);
    for (const KernelRows& rows : all) {
      for (const Candidate& row : judge_kernels(rows.problem, rows.facts, rows.kernels, &trial))
        std::cout << number_text(row.seconds) << ' ';
    }
    std::cout << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "anygemm-estimate: " << error.what() << '\n';
  return 2;
}
