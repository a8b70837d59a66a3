#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "host/device/facts.h"
#include "host/ops/gemm/problem.h"

// The pieces that all subcommands' reports are made of: JSON, labelled lines, and numbers with their units.

namespace anygemm::host {

using Json = nlohmann::ordered_json;

// The report with its format version in front.
std::string json_report(const Json& report);
void print_json(const Json& report);
Json text_or_null(const std::string& text);
// One line of a report for people: a label, and a value in a column of its own.
void print_field(std::string_view label, std::string_view value, int indent = 0);

// Such as "1 step" or "2 steps". `plural` is the ending that the noun takes.
std::string counted(uint64_t count, std::string_view noun, std::string_view plural = "s");
std::string bytes_text(uint64_t bytes);
std::string seconds_text(double seconds);
std::string flops_text(double flops, std::string_view unit = "FLOPS");
// Zero if nothing is multiplied, or if no time was measured.
double flops_per_second(const Problem& problem, double seconds);
std::string rate_text(const Problem& problem, double seconds);

// Such as "f16 16x16x16, int8 16x16x32", or "none".
std::string mma_shapes_text(const DeviceFacts& facts);
std::string problem_text(const Problem& problem);
Json problem_json(const Problem& problem);

}  // namespace anygemm::host
