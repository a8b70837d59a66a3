// The committed hashes of portable results, on every kernel that can give them.
#include <algorithm>

#include "host/core/files.h"
#include "host/cpu/portable/cases.h"
#include "host/managed/streaming/host_gemm.h"
#include "host/ops/gemm/families/family.h"
#include "host/tools/conform/checks/kernel_paths.h"
#include "host/tools/conform/session.h"
#include "host/tools/conform/suite.h"
#include "host/tools/harness/problems.h"

namespace anygemm::host::conform {
namespace {

// One for each way of summing, and for each kind of epilogue. Every family would take minutes to compile on a
// software driver.
constexpr std::array<std::string_view, 6> kQuickFamilies{"f32",  "epilogue-f16", "i8-scaled",
                                                         "q4_k", "q4_0-int8",    "mxfp4"};

std::string family_of(const std::string& name) { return name.substr(0, name.find('/')); }

std::vector<std::string> cases_of(const std::string& family) {
  std::vector<std::string> names = portable_case_names();
  std::erase_if(names, [&](const std::string& name) { return family_of(name) != family; });
  return names;
}

TestGemms gemms_of(const std::string& family, const Kernel& kernel, bool splits, const DeviceFacts& facts) {
  TestGemms gemms;
  for (const std::string& name : cases_of(family)) {
    const Problem problem = portable_problem(name);
    gemms.push_back({.problem = problem,
                     .planning = splits ? cases::forcing(kernel, kMaxSplitK)
                                        : forcing_least_split(kernel, problem, facts)});
  }
  return gemms;
}

void check_hashes(Session& session, const TestGemms& gemms, const std::string& family) {
  std::vector<PortableCase> all;
  std::vector<std::vector<std::byte>> outputs;
  for (const std::string& name : cases_of(family))
    outputs.push_back(all.emplace_back(portable_case(name)).bytes(Operand::d));
  for (size_t i = 0; i < all.size(); ++i) {
    // These are planned in slices until their pace has been measured, and then whole, on another pipeline.
    const PlanOptions& planning = gemms.at(i).planning;
    session.compile({{all[i].problem, planning}});
    session.on_device([&] {
      multiply_on_host_memory(session.device(), all[i].problem, all[i].host_operands(outputs[i]), planning);
    });
    const uint64_t hash = output_hash(all[i].problem, outputs[i]);
    session.count_result();
    session.note_hash(all[i].name, hash);
    session.require(hash == all[i].expected_hash, "the portable case " + all[i].name + " has the hash " +
                                                      hex(hash, 16) + ", and should have " +
                                                      hex(all[i].expected_hash, 16));
  }
}

Check check_of(const std::string& family, const Problem& problem, const Kernel& kernel, bool splits) {
  const std::string name = name_of(kernel);
  const std::string kind = family_and_type(kernel);
  Check check{.id = "portable/" + family + "/" + name + (splits ? "/split" : ""),
              .group = "portable/" + kind,
              .gemms = [=](const DeviceFacts& facts) { return gemms_of(family, kernel, splits, facts); },
              .run = [=](Session& session, const TestGemms& gemms) { check_hashes(session, gemms, family); },
              .cost = cost_of(kernel)};
  check.standard_traits = {"portable " + family, "portable " + kind + (splits ? " split" : "")};
  // Sums of i8 are exact, so its kernels are those of every level.
  if (problem.a.type != Type::i8) check.standard_traits.push_back("portable " + name);
  // Unsplit, a scalar kernel takes NVIDIA's compiler up to 11 s for a quantized format, and split about 3 s.
  // A format is decoded alike in both, so one of them stands for the rest.
  if (!splits && kernel.family == Family::scalar && is_quantized(problem.a.type))
    check.standard_traits = {"portable unsplit scalar on quantized weights"};
  if (!splits && std::ranges::count(kQuickFamilies, family) != 0) check.quick_traits = {"portable " + family};
  return check;
}

}  // namespace

void add_portable_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  std::string family;
  for (const std::string& name : portable_case_names()) {
    if (family_of(name) == family) continue;
    family = family_of(name);
    const Problem problem = portable_problem(name);
    for (const Kernel& kernel : choosable_kernels(problem, facts)) {
      const std::string skip = why_ineligible(kernel, problem, facts);
      for (const bool splits : {false, true}) {
        if (splits && host::family_of(kernel.family).is_gemv) continue;
        suite.push_back(check_of(family, problem, kernel, splits));
        suite.back().skip = skip;
      }
    }
  }
}

}  // namespace anygemm::host::conform
