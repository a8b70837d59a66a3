#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "host/device/facts.h"
#include "host/plan/plan.h"
#include "host/tools/conform/results.h"
#include "host/tools/harness/case.h"
#include "host/tools/harness/workload.h"

// What the conformance suite is made of: checks, and the work that each runs.
namespace anygemm::host::conform {

class Session;

using Requests = std::vector<std::pair<Request, PlanOptions>>;

// One GEMM of a check: a workload, with its data and the options to plan it with.
struct TestGemm {
  Problem problem;
  cases::CaseOptions data{};
  PlanOptions planning{};
  std::vector<Operand> packed{};             // These are packed on the device first.
  std::function<void(cases::Case&)> fill{};  // Replaces drawn values by chosen ones.

  [[nodiscard]] harness::SharedWorkload workload() const;
  // The problem that the kernel gets, with its operands packed.
  [[nodiscard]] Problem as_run(const DeviceFacts& facts) const;
  // All that running it plans: its packings, and then itself.
  [[nodiscard]] Requests requests(const DeviceFacts& facts) const;
  [[nodiscard]] cases::Case make_case() const;
};

using TestGemms = std::vector<TestGemm>;
using Runner = std::function<void(Session&, const TestGemms&)>;

// Runs each GEMM, and judges every element against the reference.
void check_gemms(Session& session, const TestGemms& gemms);

// What users know as a case: the unit that passes, fails or is skipped, and that a crash costs. Nothing in it
// depends on the level of a run, so that one can be repeated alone.
struct Check {
  std::string id;
  std::string group;
  Level level = Level::full;  // The least that includes it.
  std::string skip{};         // Why the device cannot run it, if it cannot.
  // Their pipelines are compiled before `run` is called, while other workers have the device.
  std::function<TestGemms(const DeviceFacts&)> gemms{};
  Runner run = check_gemms;
  Requests others{};                   // What `run` plans beside GEMMs. It is compiled with them.
  std::optional<DeviceFacts> facts{};  // What to plan for, if not the suite's.
  // Traits of which a level wants each once, such as a kernel or a format: see suite.cpp.
  std::vector<std::string> quick_traits{};
  std::vector<std::string> standard_traits{};
  // Checks with the same text here mostly share their pipelines, so a worker that has run one gets the rest.
  std::string pipelines_name{};
  uint64_t cost = 0;  // Of compiling, on any scale.
};

// All that a check plans, given its GEMMs.
Requests requests_of(const Check& check, const TestGemms& gemms, const DeviceFacts& facts);
std::vector<PipelineKey> pipelines_of(const Requests& requests, const DeviceFacts& facts);

}  // namespace anygemm::host::conform
