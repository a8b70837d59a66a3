#pragma once

#include "host/tools/harness/case.h"

// The tests share their cases with `anygemm conform`.
namespace anygemm::test {

using host::Data;
using host::cases::Case;
using host::cases::CaseOptions;
using host::cases::describe;
using host::cases::kCaseOperands;
using host::cases::ProblemLimits;
using host::cases::random_case_options;
using host::cases::random_problem;
using host::cases::Verdict;

}  // namespace anygemm::test
