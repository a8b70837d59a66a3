#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/tools/conform/check.h"

// The list of all conformance checks.
namespace anygemm::host::conform {

// Runs first and alone, whatever was chosen: if it gives no result, nothing will.
inline constexpr std::string_view kFirstCheck = "arithmetic/scalar";

// Every check of every level, for a device with these facts, in the order of a run. A pure function.
std::vector<Check> make_suite(const DeviceFacts& facts);
// The same without their final levels, which take time to choose and which a worker does not need.
std::vector<Check> all_checks(const DeviceFacts& facts);

// Whether the pattern occurs in the id, in either case. In it, * stands for any text.
bool matches(std::string_view pattern, std::string_view id);

// The suite's parts. Each appends its checks.
void add_arithmetic_checks(std::vector<Check>& suite, const DeviceFacts& facts);
void add_kernel_checks(std::vector<Check>& suite, const DeviceFacts& facts);
void add_gemv_checks(std::vector<Check>& suite, const DeviceFacts& facts);
void add_fusion_checks(std::vector<Check>& suite, const DeviceFacts& facts);
void add_operation_checks(std::vector<Check>& suite, const DeviceFacts& facts);
void add_fault_checks(std::vector<Check>& suite, const DeviceFacts& facts);
void add_attention_checks(std::vector<Check>& suite, const DeviceFacts& facts);
void add_attention_order_checks(std::vector<Check>& suite, const DeviceFacts& facts);
void add_portable_checks(std::vector<Check>& suite, const DeviceFacts& facts);
void add_portable_operation_checks(std::vector<Check>& suite, const DeviceFacts& facts);

}  // namespace anygemm::host::conform
