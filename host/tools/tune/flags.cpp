#include "host/tools/common/flag_values.h"
#include "host/tools/tune/command.h"

// The flags of `anygemm tune`.

namespace anygemm::host {

void add_tune_flags(FlagSet flags, TuneRequest& request) {
  flags.add_file("model", "A GGUF model, of which only the header is read: tune what llama.cpp needs for it",
                 request.model);
  flags
      .add_list("--tokens", "N,...", "The model's sizes of batch; by default 1 and 512, and a few between",
                request.tokens)
      .split_at_commas()
      .needs("model");
  flags
      .add_parsed("--context", "N", "The model's longest context; by default 8192", request.context,
                  parse_bytes)
      .needs("model");
  flags
      .add_list("--cache-type", "TYPE[,TYPE]", "The type of the model's keys and values; by default f16",
                request.cache_types)
      .split_at_commas()
      .needs("model");
  flags
      .add_value("--determinism", "run|batch|portable",
                 "The model's level; by default that of ANYGEMM_DETERMINISM, or run",
                 [&](const std::string& text) { request.determinism = text; })
      .needs("model");
  flags
      .add_switch("--list", "Print the model's shapes, their shares and their kernels, and tune nothing",
                  request.lists)
      .needs("model");
  flags.add_parsed("--time", "TIME", "How long to search, such as 90s or 10m; by default 2m", request.seconds,
                   parse_duration);
  flags
      .add_list("--suite", "default|dense|quantized|experts|batch|portable|attention",
                "Tune these lists of shapes", request.suites)
      .split_at_commas()
      .excludes("model");
  flags
      .add_list("--shapes", "FILE", "Tune the shapes that a program logged through ANYGEMM_SHAPE_LOG",
                request.shape_files)
      .excludes("model");
  flags.add_list("--shape", "TEXT", "Tune this shape, written as `plan` prints it", request.shapes)
      .excludes("model");
  flags.add_file("-o,--output", "The file for the table; by default the one that the library reads",
                 request.output);
  flags.add_switch("--restart", "Discard the timings of earlier runs", request.restart);
  flags.add_limits(request.limits);
  // For tests: a software driver compiles rolled loops in seconds, although their timings mean little.
  flags.add_switch("--rolled", "", request.rolled).hidden();
}

}  // namespace anygemm::host
