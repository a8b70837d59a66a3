#include "host/tools/common/flag_values.h"
#include "host/tools/conform/command.h"

// The flags of `anygemm conform` and `anygemm report`.

namespace anygemm::host {

namespace {

void add_run_flags(FlagSet flags, ConformRequest& request) {
  flags.add_switch("--quick", "Run each type, format and kernel family once, on small tiles", request.quick);
  flags.add_switch("--full", "Run every kernel in every type, format and layout", request.full)
      .excludes("--quick");
  flags
      .add_list("--filter", "TEXT", "Run only the cases whose ids contain this text; * matches anything",
                request.filters)
      .split_at_commas();
  flags.add_switch("--all-devices", "Test every device in turn", request.all_devices).excludes("--device");
  flags.add_parsed("--workers", "N", "How many processes compile at once; by default one per core, up to 16",
                   request.workers, parse_count);
  flags.add_parsed("--timeout", "TIME",
                   "A case has hung after this long without progress; by default 60s on a GPU",
                   request.timeout_seconds, parse_duration);
}

}  // namespace

void add_conform_flags(FlagSet flags, ConformRequest& request) {
  add_run_flags(flags, request);
  flags.add_list("--case", "ID", "Run only this case, whatever its level", request.cases)
      .excludes("--filter");
  flags.add_value("--mask", "NAME|FILE",
                  "Use only the features and limits of baseline, amd-windows or a saved device",
                  [&](FlagSet::Text text) { request.mask = text; });
  flags.add_switch("--validate", "Fail a case on an error from Vulkan's validation layers", request.validate);
  flags.add_switch("--unrolled", "Let a software driver unroll loops, as it does outside the suite",
                   request.unrolled);
  flags.add_switch("--list", "List the cases without running them", request.list).excludes("--all-devices");
  flags.add_file("--device-file", "List the cases for a saved device", request.device_file).needs("--list");
  flags.add_list("--compare", "FILE", "Compare these reports in one table", request.compared)
      .takes_many_words()
      .excludes_earlier_flags();
  flags.add_folder("--out", "The folder for the reports; by default anygemm-conform", request.folder)
      .excludes("--list");
  flags.add_switch("--worker", "", request.is_worker).hidden();
}

void add_report_flags(FlagSet flags, ReportRequest& request) {
  flags.add_file("-o,--output", "The report's file; by default anygemm-report.json", request.file);
  flags.add_file("--ggml-vulkan", "The libggml-vulkan.so to time beside anygemm, or its folder",
                 request.ggml_vulkan);
  add_run_flags(flags, request.suite);
}

}  // namespace anygemm::host
