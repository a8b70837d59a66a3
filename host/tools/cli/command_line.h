#pragma once

#include "host/tools/cli/commands.h"
#include "host/tools/common/parser.h"
#include "host/tools/conform/command.h"
#include "host/tools/soak/command.h"
#include "host/tools/tune/command.h"

// The parser with every subcommand's flags, and the requests that it fills. main.cpp runs the chosen
// subcommand, and write_manual.cpp makes the man page and the completions from the same parser.

namespace anygemm::host {

struct CommandLine {
  CommandLine() {
    const auto add = [this](const char* name, const char* help) {
      return parser.add_subcommand(name, help, common);
    };
    add("devices", "List the devices, their limits and the kernels that each gets");
    add_multiply_flags(add("multiply", "Compute activation(alpha * op(A) @ op(B) + beta * C + bias)"),
                       multiply);
    add_plan_flags(
        add("plan", "Show which kernel a GEMM or an attention gets, and why the others were not chosen"),
        plan);
    add_soak_flags(add("soak", "Test whether a device stays stable and correct under load"), soak);
    add_conform_flags(add("conform", "Test whether every kernel gives correct results on a device"), conform);
    add_report_flags(add("report", "Test and time a device, and write one file to attach to a bug report"),
                     report);
    add_tune_flags(add("tune", "Search for the fastest kernels on a device"), tune);
  }

  CommonOptions common;
  MultiplyRequest multiply;
  PlanRequest plan;
  SoakRequest soak;
  ConformRequest conform;
  ReportRequest report;
  TuneRequest tune;
  FlagParser parser{"Matrix multiplication on any Vulkan GPU",
                    "Exit status: 0 done, 1 a check or the device failed, 2 bad usage or input."};
};

}  // namespace anygemm::host
