#include <fmt/format.h>

#include <chrono>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "host/cpu/portable/gemm.h"
#include "host/cpu/portable/levels.h"
#include "host/cpu/reference/check.h"
#include "host/cpu/reference/gemm.h"
#include "host/managed/device.h"
#include "host/managed/streaming/host_gemm.h"
#include "host/managed/submission/trace.h"
#include "host/tools/cli/arrays/npy.h"
#include "host/tools/cli/commands.h"
#include "host/tools/cli/multiply/inputs.h"
#include "host/tools/common/output_file.h"
#include "host/tools/common/report.h"

// `anygemm multiply`: runs one GEMM on a device or on the CPU, then checks, writes and reports the result.

namespace anygemm::host {
namespace {

struct Outcome {
  std::string device;
  bool is_software = false;
  std::string kernel;
  double seconds = 0;
  std::optional<CheckResult> check;
  std::optional<std::string> written_file;
};

Outcome multiply_on_cpu(LoadedGemm& loaded) {
  // The reference adds in the same order for every shape, so it meets `batch` where the portable GEMM cannot
  // run.
  const bool is_portable =
      loaded.problem.determinism != Determinism::run && loaded.problem.a.type != Type::f64;
  const auto start = std::chrono::steady_clock::now();
  if (is_portable) {
    portable_gemm(loaded.problem, loaded.operands());
  } else {
    reference_gemm(loaded.problem, loaded.operands());
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return {.device = std::string(kReferenceDevice),
          .kernel = is_portable ? fmt::format("portable, {}", width_name(VectorWidth::widest)) : "reference",
          .seconds = elapsed.count()};
}

// Like multiply_on_host_memory, but A is first prepacked on the device, outside the reported time. A
// prepacked operand cannot be cut into pieces, so all operands must fit on the device at once.
HostGemmReport multiply_with_packed_a(Device& device, LoadedGemm& loaded, const PlanOptions& options) {
  Problem problem = loaded.problem;
  if (!is_used(problem, Operand::a))
    return multiply_on_host_memory(device, problem, loaded.operands(), options);
  const CompiledPacking packing = device.prepare_packing(problem, Operand::a, Direction::pack);
  problem.a = packing.packed;
  const CompiledPlan compiled = device.prepare(problem, options);

  std::map<Operand, Buffer> inputs;
  Operands operands;
  for (const auto& [operand, array] : loaded.inputs) {
    const Buffer& buffer = inputs[operand] = device.allocate(array.bytes.size());
    device.upload(buffer, 0, array.bytes);
    operands[operand] = buffer.span();
  }
  const Buffer packed = device.allocate(packing.packed_bytes);
  operands[Operand::d] = packed.span();
  device.run(packing.compiled, operands);
  inputs.erase(Operand::a);

  const Buffer result = device.allocate(loaded.result.bytes.size());
  operands[Operand::a] = packed.span();
  operands[Operand::d] = result.span();
  const double seconds = device.run(compiled, operands);
  device.download(result, 0, loaded.result.bytes);
  return {.kernel = compiled.plan().kernel, .device_seconds = seconds, .pieces = 1};
}

Outcome multiply_on_device(LoadedGemm& loaded, const CommonOptions& common, const MultiplyRequest& request) {
  DeviceOptions options = device_options(common, request.limits);
  if (request.trace) options.trace = std::make_shared<Trace>(*request.trace, options.instance.log);
  Device device(options);
  const auto multiply = [&] {
    if (request.gemm.pack) return multiply_with_packed_a(device, loaded, request.gemm.planning);
    return multiply_on_host_memory(device, loaded.problem, loaded.operands(), request.gemm.planning);
  };
  HostGemmReport report = multiply();
  // --random measures a rate. Idle clocks and late compilation slow a short first run, so it is repeated.
  constexpr double kWarmSeconds = 1;
  if (request.random && report.device_seconds < kWarmSeconds) report = multiply();
  return {.device = device.facts().name,
          .is_software = device.facts().kind == DeviceKind::software,
          .kernel = report.kernel.empty() ? "none" : report.kernel,
          .seconds = report.device_seconds};
}

// The trace file is overwritten as soon as the device opens.
void check_trace_harms_no_file(const std::filesystem::path& trace, const MultiplyRequest& request) {
  for (const auto& file : {request.a, request.b, request.c, request.bias, request.a_scales, request.a_zeros,
                           request.b_scales, request.ids, request.output}) {
    if (file && is_same_file(*file, trace))
      refuse("--trace names a file that is also an operand or the result");
  }
}

Json check_json(const CheckResult& check) {
  const CheckedElement& worst = check.worst;
  return {{"passed", check.passed()},
          {"elements", check.elements},
          {"compared", check.compared},
          {"failures", check.failures},
          {"relative_rms_error", check.relative_rms_error},
          {"worst_share_of_bound", worst.share_of_bound},
          {"message", describe(check)}};
}

void print_as_json(const LoadedGemm& loaded, const Outcome& outcome) {
  const ArrayInfo& result = loaded.result.info;
  print_json({{"device", outcome.device},
              {"problem", problem_json(loaded.problem)},
              {"kernel", outcome.kernel},
              {"seconds", outcome.seconds},
              {"flops", flops_per_second(loaded.problem, outcome.seconds)},
              {"check", outcome.check ? check_json(*outcome.check) : Json()},
              {"result",
               {{"shape", result.shape},
                {"type", info(result.type).name},
                {"file", outcome.written_file ? Json(*outcome.written_file) : Json()}}}});
}

void print_as_text(const LoadedGemm& loaded, const Outcome& outcome) {
  print_field("device", outcome.device + (outcome.is_software ? ", a software driver on the CPU" : ""));
  print_field("GEMM", problem_text(loaded.problem));
  print_field("determinism", level_name(loaded.problem.determinism));
  print_field("kernel", outcome.kernel);
  print_field("rate", fmt::format("{} ({})", rate_text(loaded.problem, outcome.seconds),
                                  seconds_text(outcome.seconds)));
  if (outcome.check) print_field("check", describe(*outcome.check));
  if (outcome.written_file) {
    const ArrayInfo& result = loaded.result.info;
    print_field("wrote", fmt::format("{}: {} {}", *outcome.written_file, info(result.type).name,
                                     shape_text(result.shape)));
  }
}

}  // namespace

ExitStatus run_multiply(const CommonOptions& common, const MultiplyRequest& request) {
  if (request.b && !request.output && !request.check) refuse("name the result's file with -o");
  if (!request.gemm.planning.forced_kernel.empty()) require_vulkan_device(common, "--kernel");
  if (request.gemm.pack) require_vulkan_device(common, "--pack");
  if (request.trace || request.limits != LimitFlags())
    require_vulkan_device(common, "each of --trace, --load-limit, --time-budget and --max-batch");
  if (request.trace) check_trace_harms_no_file(*request.trace, request);
  std::optional<OutputFile> output;
  if (request.output) output.emplace(*request.output);
  LoadedGemm loaded = load_gemm(request);

  const bool on_cpu = common.device == kReferenceDevice;
  Outcome outcome = on_cpu ? multiply_on_cpu(loaded) : multiply_on_device(loaded, common, request);
  if (request.check) outcome.check = check_gemm(loaded.problem, loaded.operands());
  const bool is_wrong = outcome.check && !outcome.check->passed();
  convert(loaded.result, request.gemm.out_type.value_or(loaded.result.info.type));
  if (output && !is_wrong) {
    output->write([&](std::ostream& stream) { write_npy(stream, loaded.result); });
    outcome.written_file = output->name();
  }

  (common.json ? print_as_json : print_as_text)(loaded, outcome);
  if (!is_wrong) return ExitStatus::done;
  fmt::print(stderr, "anygemm: the result failed its check{}\n", output ? ", and was not written" : "");
  return ExitStatus::failed;
}

}  // namespace anygemm::host
