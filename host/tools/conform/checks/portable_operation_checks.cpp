// The committed hashes of the portable operations beside the GEMM. Attention runs on every kernel that can
// give them, and the others on the kernels of the llama.cpp plugin.
#include <algorithm>
#include <set>

#include "host/core/files.h"
#include "host/core/hash.h"
#include "host/cpu/portable/operation_cases.h"
#include "host/ops/attention/planner.h"
#include "host/tools/conform/checks/plugin_kernels.h"
#include "host/tools/conform/session.h"
#include "host/tools/conform/suite.h"
#include "host/tools/harness/attention_case.h"
#include "host/tools/harness/device_work.h"

namespace anygemm::host::conform {
namespace {

using Cases = std::span<const CaseLine>;

void judge_hash(Session& session, const CaseLine& line, std::span<const std::byte> result) {
  const uint64_t hash = checksum(result);
  session.count_result();
  session.note_hash(line.name, hash);
  session.require(hash == line.hash, "the portable case " + line.name + " has the hash " + hex(hash, 16) +
                                         ", and should have " + hex(line.hash, 16));
}

std::vector<std::byte> run_attention(Session& session, const CaseLine& line, const PlanOptions& options) {
  Device& device = session.device();
  auto bytes = attention_operands_of(line);
  const CompiledPlan compiled = device.prepare(attention_of(line), options);
  const auto output = static_cast<size_t>(Operand::d);
  session.on_device([&] {
    std::array<Buffer, kOperandCount> buffers;
    Operands operands;
    for (size_t i = 0; i < kOperandCount; ++i) {
      if (bytes.at(i).empty()) continue;
      buffers.at(i) = harness::uploaded(device, bytes.at(i));
      operands.spans.at(i) = {buffers.at(i).address(), bytes.at(i).size()};
    }
    device.enqueue(compiled, operands);
    device.download(buffers.at(output), 0, bytes.at(output));
  });
  return bytes.at(output);
}

void add_attention_family(std::vector<Check>& suite, Cases cases, const DeviceFacts& facts) {
  const std::string family = cases.front().family();
  for (const bool uses_matrix_units : {false, true}) {
    const std::vector<AttentionKernel> kernels =
        cases::kernels_of_family(uses_matrix_units, attention_of(cases.front()), facts);
    for (const AttentionKernel& kernel : kernels) {
      // The item that stores its own result, the passes, and the passes in their least slices and workspace.
      std::vector<PlanOptions> plannings{cases::forcing(kernel, 1), cases::forcing(kernel, 3),
                                         cases::forcing(kernel, 2)};
      plannings.back().slice_seconds = 1e-9;
      Check check{.id = "portable/" + family + "/" + name_of(kernel),
                  .group = "portable/attention-" + std::string(kernel.family()),
                  .run = [cases, plannings](Session& session, const TestGemms& /*gemms*/) {
                    for (const CaseLine& line : cases) {
                      for (PlanOptions options : plannings) {
                        if (options.slice_seconds == plannings.back().slice_seconds)
                          options.workspace_limit =
                              least_workspace_bytes(attention_of(line), session.device().facts(), options);
                        judge_hash(session, line, run_attention(session, line, options));
                      }
                    }
                  }};
      for (const PlanOptions& options : plannings)
        check.others.emplace_back(attention_of(cases.front()), options);
      if (kernel == cases::small_kernel(kernels))
        check.level = family == "attention" ? Level::quick : Level::standard;
      suite.push_back(std::move(check));
    }
  }
}

void add_plugin_family(std::vector<Check>& suite, Cases cases) {
  static const std::set<std::string> kQuickFamilies{"silu", "rms-norm", "softmax", "rope"};
  const std::string family = cases.front().family();
  suite.push_back({.id = "portable/operations/" + family,
                   .group = "portable/operations",
                   .level = kQuickFamilies.contains(family) ? Level::quick : Level::standard,
                   .run = [cases](Session& session, const TestGemms& /*gemms*/) {
                     for (const CaseLine& line : cases)
                       judge_hash(session, line, run_on_plugin_kernel(session, line));
                   }});
}

}  // namespace

void add_portable_operation_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  for (Cases rest = operation_cases(); !rest.empty();) {
    const Cases cases = rest.first(std::ranges::count(rest, rest.front().family(), &CaseLine::family));
    if (cases.front().part("op", 0) == "attention") {
      add_attention_family(suite, cases, facts);
    } else {
      add_plugin_family(suite, cases);
    }
    rest = rest.subspan(cases.size());
  }
}

}  // namespace anygemm::host::conform
