#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "host/managed/options.h"
#include "host/ops/gemm/problem.h"

// What the subcommands' reports have in common.

namespace anygemm::host {

using Json = nlohmann::ordered_json;

// Prints the report with its format version in front.
void print_json(const Json& report);
// One line of a report for people: a label, and a value in a column of its own.
void print_field(std::string_view label, std::string_view value, int indent = 0);

// Sends the runtime's warnings and errors to standard error.
InstanceOptions instance_options();

std::string bytes_text(uint64_t bytes);
std::string seconds_text(double seconds);
// Zero if nothing is multiplied, or in no time.
double flops_per_second(const Problem& problem, double seconds);
std::string rate_text(const Problem& problem, double seconds);

std::string problem_text(const Problem& problem);
Json problem_json(const Problem& problem);

}  // namespace anygemm::host
