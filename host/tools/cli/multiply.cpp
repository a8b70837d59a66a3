#include <fmt/format.h>

#include <chrono>
#include <nlohmann/json.hpp>
#include <optional>

#include "host/core/error.h"
#include "host/cpu/portable/levels.h"
#include "host/cpu/portable/product.h"
#include "host/cpu/reference/check.h"
#include "host/cpu/reference/product.h"
#include "host/managed/device.h"
#include "host/managed/host_gemm.h"
#include "host/managed/trace.h"
#include "host/tools/cli/commands.h"
#include "host/tools/cli/multiply_inputs.h"
#include "host/tools/cli/npy.h"
#include "host/tools/cli/packed_product.h"
#include "host/tools/cli/report.h"
#include "host/tools/common/output_file.h"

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

Outcome multiply_on_cpu(LoadedProduct& loaded) {
  // The reference adds in one order at every shape, so it serves `batch` where there is no portable form.
  const bool is_portable =
      loaded.problem.determinism != Determinism::run && unportable_part(loaded.problem).empty();
  const auto start = std::chrono::steady_clock::now();
  if (is_portable) {
    portable_product(loaded.problem, loaded.operands());
  } else {
    reference_gemm(loaded.problem, loaded.operands());
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  return {.device = std::string(kReferenceDevice),
          .kernel = is_portable ? fmt::format("portable, {}", width_name(VectorWidth::widest)) : "reference",
          .seconds = elapsed.count()};
}

Outcome multiply_on_device(LoadedProduct& loaded, const std::string& selector,
                           const MultiplyRequest& request) {
  const Profile limits = request.limits.value_or(Profile{});
  const InstanceOptions instance = instance_options();
  Device device({.device = selector,
                 .instance = instance,
                 .submission_seconds = limits.submission_seconds,
                 .load_percent = limits.load_percent,
                 .max_batch = limits.max_batch,
                 .trace = request.trace ? std::make_shared<Trace>(*request.trace, instance.log) : nullptr});
  const auto multiply = [&] {
    if (request.product.pack) return multiply_with_packed_a(device, loaded, request.product.planning);
    return multiply_on_host_memory(device, loaded.problem, loaded.operands(), request.product.planning);
  };
  HostGemmReport report = multiply();
  // A rate is what --random is for, and a short first run is slowed by idle clocks and late compilation.
  constexpr double kWarmSeconds = 1;
  if (request.random && report.device_seconds < kWarmSeconds) report = multiply();
  return {.device = device.facts().name,
          .is_software = device.facts().kind == DeviceKind::software,
          .kernel = report.kernel.empty() ? "none" : report.kernel,
          .seconds = report.device_seconds};
}

// A trace is written in place, from the start.
void check_trace_harms_no_file(const std::filesystem::path& trace, const MultiplyRequest& request) {
  namespace fs = std::filesystem;
  std::error_code error;
  const auto resolved = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  for (const auto& file : {request.a, request.b, request.c, request.bias, request.a_scales, request.a_zeros,
                           request.b_scales, request.ids, request.output}) {
    if (file && (fs::equivalent(*file, trace, error) || (resolved(*file) == resolved(trace) && !error))) {
      throw Error(Failure::invalid_argument, "--trace names a file that is also an operand or the result");
    }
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

void print_as_json(const LoadedProduct& loaded, const Outcome& outcome) {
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

void print_as_text(const LoadedProduct& loaded, const Outcome& outcome) {
  print_field("device", outcome.device + (outcome.is_software ? ", a software driver on the CPU" : ""));
  print_field("product", problem_text(loaded.problem));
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
  if (request.b && !request.output && !request.check) {
    throw Error(Failure::invalid_argument, "name the result's file with -o");
  }
  const bool on_cpu = common.device == kReferenceDevice;
  if (on_cpu && !request.product.planning.forced_kernel.empty()) {
    throw Error(Failure::invalid_argument,
                "--kernel needs a Vulkan device; cpu has no kernels to choose from");
  }
  if (on_cpu && request.product.pack) {
    throw Error(Failure::invalid_argument, "--pack needs a Vulkan device; cpu packs nothing");
  }
  if (on_cpu && (request.trace || request.limits)) {
    throw Error(Failure::invalid_argument,
                "--trace, --load-limit, --time-budget and --max-batch need a Vulkan device; cpu is the "
                "reference, and submits nothing");
  }
  if (request.trace) check_trace_harms_no_file(*request.trace, request);
  std::optional<OutputFile> output;
  if (request.output) output.emplace(*request.output);
  LoadedProduct loaded = load_product(request);

  Outcome outcome = on_cpu ? multiply_on_cpu(loaded) : multiply_on_device(loaded, common.device, request);
  if (request.check) outcome.check = check_gemm(loaded.problem, loaded.operands());
  const bool is_wrong = outcome.check && !outcome.check->passed();
  convert(loaded.result, request.product.out_type.value_or(loaded.result.info.type));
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
