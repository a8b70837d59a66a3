#include "host/tools/common/flag_values.h"
#include "host/tools/tune/command.h"

// The flags of `anygemm tune`.

namespace anygemm::host {

void add_tune_flags(FlagSet flags, TuneRequest& request) {
  flags.add_parsed("--time", "TIME", "How long to search, such as 90s or 10m; by default 2m", request.seconds,
                   parse_duration);
  flags
      .add_list("--suite", "default|dense|quantized|experts|batch|portable|attention",
                "Tune these lists of shapes", request.suites)
      .split_at_commas();
  flags.add_list("--shapes", "FILE", "Tune the shapes that a program logged through ANYGEMM_SHAPE_LOG",
                 request.shape_files);
  flags.add_list("--shape", "TEXT", "Tune this shape, written as `plan` prints it", request.shapes);
  flags.add_file("-o,--output", "The file for the table; by default the one that the library reads",
                 request.output);
  flags.add_switch("--restart", "Discard the timings of earlier runs", request.restart);
  flags.add_limits(request.limits);
  // For tests: a software driver compiles rolled loops in seconds, although their timings mean little.
  flags.add_switch("--rolled", "", request.rolled).hidden();
}

}  // namespace anygemm::host
