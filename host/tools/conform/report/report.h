#pragma once

#include <span>
#include <string>

#include "host/tools/conform/check.h"
#include "host/tools/conform/report/comparison.h"

// What `anygemm conform` writes, apart from report.json.

namespace anygemm::host {

// A self-contained page.
std::string conform_html(const Comparison& comparison);
std::string conform_junit(const Comparison& comparison);

// To standard output.
void print_results(const Column& column);
void print_comparison(const Comparison& comparison, bool as_json);
void print_checks(std::span<const conform::Check* const> checks, const DeviceFacts& facts, bool as_json);

}  // namespace anygemm::host
