#include "host/tools/common/report.h"

#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>
#include <span>

#include "host/cpu/portable/levels.h"
#include "host/ops/gemm/kernel.h"

namespace anygemm::host {
namespace {

// Members may be added under one version. A change to an existing one needs the next.
constexpr int kFormatVersion = 1;

// The value to three digits, in the first unit that keeps it under 1000.
std::string scaled(double value, double ratio, std::span<const std::string_view> units) {
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= ratio;
  return value >= 100 ? fmt::format("{:.0f} {}", value, units[unit])
                      : fmt::format("{:.3g} {}", value, units[unit]);
}

uint64_t batches(const Problem& problem) { return problem.batch_count[0] * problem.batch_count[1]; }

}  // namespace

std::string json_report(const Json& report) {
  Json whole{{"format_version", kFormatVersion}};
  whole.update(report);
  // File and device names need not be UTF-8.
  return whole.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void print_json(const Json& report) { fmt::print("{}", json_report(report)); }

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

void print_field(std::string_view label, std::string_view value, int indent) {
  constexpr int kLabelWidth = 14;
  fmt::print("{:{}}{:<{}}{}\n", "", indent, label, kLabelWidth, value);
}

std::string counted(uint64_t count, std::string_view noun, std::string_view plural) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : plural);
}

std::string bytes_text(uint64_t bytes) {
  constexpr std::array<std::string_view, 5> kUnits{"bytes", "KiB", "MiB", "GiB", "TiB"};
  return scaled(static_cast<double>(bytes), 1024, kUnits);
}

std::string seconds_text(double seconds) {
  constexpr std::array<std::string_view, 3> kUnits{"us", "ms", "s"};
  return scaled(seconds * 1e6, 1000, kUnits);
}

std::string flops_text(double flops, std::string_view unit) {
  constexpr std::array<std::string_view, 3> kPrefixes{"M", "G", "T"};
  return scaled(flops / 1e6, 1000, kPrefixes).append(unit);
}

double flops_per_second(const Problem& problem, double seconds) {
  if (!is_used(problem, Operand::a) || seconds <= 0) return 0;
  return 2 * static_cast<double>(problem.m * problem.n * batches(problem)) * static_cast<double>(problem.k) /
         seconds;
}

std::string rate_text(const Problem& problem, double seconds) {
  return flops_text(flops_per_second(problem, seconds), problem.a.type == Type::i8 ? "OPS" : "FLOPS");
}

std::string mma_shapes_text(const DeviceFacts& facts) {
  std::string text;
  for (const MatrixShape& shape : facts.matrix_shapes) {
    text += fmt::format("{}{} {}x{}x{}", text.empty() ? "" : ", ", mma_type_name(shape.type), shape.m,
                        shape.n, shape.k);
  }
  if (text.empty()) return "none";
  return facts.flexible_matrix_shapes ? text + ", and their multiples" : text;
}

std::string problem_text(const Problem& problem) {
  std::string text = fmt::format("M {}, N {}, K {}", problem.m, problem.n, problem.k);
  if (problem.routing.experts != 0) {
    text = fmt::format("M {}, K {}, {} tokens, each with {} of {} experts", problem.m, problem.k,
                       problem.batch_count[1], problem.batch_count[0], problem.routing.experts);
  } else if (batches(problem) != 1) {
    text += fmt::format(", a batch of {}", batches(problem));
  }
  return fmt::format("{}; {} x {} -> {}", text, info(problem.a.type).name, info(problem.b.type).name,
                     info(problem.d.type).name);
}

Json problem_json(const Problem& problem) {
  return {{"m", problem.m},
          {"n", problem.n},
          {"k", problem.k},
          {"batches", batches(problem)},
          {"experts", problem.routing.experts != 0 ? Json(problem.routing.experts) : Json()},
          {"a_type", info(problem.a.type).name},
          {"b_type", info(problem.b.type).name},
          {"d_type", info(problem.d.type).name},
          {"determinism", level_name(problem.determinism)}};
}

}  // namespace anygemm::host
