#include "bench/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <optional>

#include "bench/cases/masks.h"
#include "bench/cases/suites.h"
#include "host/core/error.h"
#include "host/core/text.h"
#include "host/cpu/portable/levels.h"
#include "host/ops/gemm/validate.h"

namespace anygemm::bench {
namespace {

constexpr Method kStudyMethod{.seconds = 0.5, .rounds = 3};

// The options of one job, as they were typed.
struct JobText {
  std::vector<std::string> suites;
  std::vector<std::string> shapes;
  std::string type = "f16";
  std::string b_type;
  std::string out_type;
  std::string layouts = "rcc";
  GemmCase outline;  // What every GEMM's --shape takes over as it is.
  uint64_t experts = 0;
  uint64_t used = 8;
  std::vector<std::string> only_types;
  std::vector<uint64_t> only_tokens;
  std::optional<bool> packed;
  std::vector<std::string> narrowing;
  std::vector<std::string> levels{"run"};
  std::vector<std::string> avoided;
  std::vector<std::string> masked;
  std::vector<std::string> kernels;
  bool all_kernels = false;
  uint64_t top = 0;
  bool splits = false;
  std::string check = "always";
  std::vector<std::string> peers{"cublas", "ggml", "openblas"};
  std::vector<std::string> known_peers{"cublas", "ggml", "openblas", "read"};  // In the order of the rows.
  bool skips_plugin = false;
  bool on_cpu = false;
  Method method;
  uint64_t rotation_megabytes = Method{}.rotation_bytes / 1'000'000;
};

void add_case_options(CLI::App& app, JobText& text) {
  std::vector<std::string> type_names;
  type_names.reserve(host::kTypes.size());
  for (const host::TypeInfo& row : host::kTypes) type_names.emplace_back(row.name);
  const CLI::IsMember is_type(type_names);
  std::vector<std::string> suite_names;
  for (const auto& suite : suites()) suite_names.push_back(suite.first);

  app.add_option("--suite", text.suites, "A list of cases; dense if no shape is given. Repeatable")
      ->check(CLI::IsMember(suite_names));
  app.add_option("--only-types", text.only_types, "Keep the cases whose A or keys have one of these types")
      ->delimiter(',')
      ->check(is_type);
  app.add_option("--only-tokens", text.only_tokens,
                 "Keep the cases with one of these values of n or numbers of queries")
      ->delimiter(',');
  app.add_option(
      "--shape", text.shapes,
      "MxNxK, one number for a cube, or 'attention QUERIESxKEYS heads=H/KEY_H dims=DxD ...'. Repeatable");
  app.add_option("--type", text.type, "The type of A in each --shape")->check(is_type)->capture_default_str();
  app.add_option("--b-type", text.b_type, "The type of B; that of A by default, or f32 for a quantized A")
      ->check(is_type);
  app.add_option("--out-type", text.out_type,
                 "The type of D; f32 by default, but f64 for f64 inputs and i32 for i8")
      ->check(is_type);
  app.add_option("--layouts", text.layouts, "r (row-major) or c for A (m x k), B (k x n) and D")
      ->capture_default_str();
  app.add_option("--batch", text.outline.batch, "Independent GEMMs in one call")
      ->check(CLI::Range(uint64_t{1}, host::kMaxDimension));
  app.add_option("--pad", text.outline.padding, "Elements added to the leading dimensions of A and B")
      ->check(CLI::Range(uint64_t{0}, host::kMaxDimension));
  app.add_option("--group-size", text.outline.group_size,
                 "The weight group of w4, w8 and fp8: 32, 64, 128, or 0 for a whole row")
      ->capture_default_str();
  app.add_flag("--zero-points", text.outline.has_zeros, "Give w4 and w8 zero points");
  app.add_option("--experts", text.experts, "Route each of the n tokens to some of this many matrices A")
      ->check(CLI::Range(uint64_t{1}, host::kMaxDimension));
  app.add_option("--used", text.used, "The experts of one token")
      ->check(CLI::Range(uint64_t{1}, host::kMaxDimension))
      ->capture_default_str();
}

void add_job_options(CLI::App& app, JobText& text) {
  add_case_options(app, text);
  app.add_flag_callback(
      "--packed", [&] { text.packed = true; },
      "Prepack A before the timing; the default for quantized weights");
  app.add_flag_callback(
      "--unpacked", [&] { text.packed = false; }, "Read A in its plain layout");
  app.add_option("--allow-narrowing", text.narrowing, "Types to which an input may be rounded")
      ->delimiter(',')
      ->check(CLI::IsMember({"f16", "bf16", "int8", "f16-pairs", "none"}));
  app.add_option("--determinism", text.levels, "Comma-separated levels, which are timed side by side")
      ->delimiter(',')
      ->check(CLI::IsMember({"run", "batch", "portable"}))
      ->capture_default_str();
  app.add_option("--avoid", text.avoided, "Kernels or families (such as vector or gemv_matrix) not to use")
      ->delimiter(',');
  app.add_option("--mask", text.masked, "Pack and plan as for a device that lacks these")
      ->delimiter(',')
      ->check(CLI::IsMember({kMatrixUnits, kFlexibleShapes, kDotProduct}));
  app.add_option("--kernel", text.kernels,
                 "Force a kernel or family; auto lets the planner choose. Repeatable");
  app.add_flag("--all-kernels", text.all_kernels, "Time every kernel that can run, best estimate first");
  app.add_option("--top", text.top, "Time only so many kernels, those with the best estimates")
      ->check(CLI::Range(1, 1'000'000));
  app.add_flag("--splits", text.splits,
               "Time each kernel at other splits of k or the keys with good estimates too");
  app.add_option("--check", text.check, "once skips the check of a plan whose pipelines have all passed")
      ->check(CLI::IsMember({"always", "once"}))
      ->capture_default_str();
  app.add_option("--peers", text.peers,
                 "Any of cublas, ggml, openblas, read and the names of --ggml-backend, or none")
      ->delimiter(',')
      ->capture_default_str();
  app.add_flag("--no-plugin", text.skips_plugin,
               "Compare ggml's backends with the library, not with its plugin");
  app.add_option("--seconds", text.method.seconds, "Timed work for each row")
      ->check(CLI::Range(1e-6, 3600.0))
      ->capture_default_str();
  app.add_option("--rounds", text.method.rounds, "Turns that each row takes; the median counts")
      ->check(CLI::Range(1, 10000))
      ->capture_default_str();
  app.add_option("--rotate-mb", text.rotation_megabytes,
                 "Megabytes of copies of A or of keys and values, to outgrow the GPU's cache")
      ->check(CLI::Range(0, 1'000'000))
      ->capture_default_str();
}

template <typename List, typename Item>
bool has(const List& list, const Item& item) {
  return std::ranges::find(list, item) != list.end();
}

void read_shape(const std::string& shape, GemmCase& gemm) {
  std::vector<uint64_t> sizes;
  for (const std::string_view part : host::parts_of(shape, "x"))
    sizes.push_back(host::number_in<uint64_t>(part).value_or(0));
  if (sizes.size() == 1) sizes = {sizes[0], sizes[0], sizes[0]};
  if (sizes.size() != 3 || std::ranges::count(sizes, uint64_t{0}) != 0) {
    throw CLI::ValidationError("--shape", shape + " is not MxNxK with three positive numbers");
  }
  gemm.m = sizes[0];
  gemm.n = sizes[1];
  gemm.k = sizes[2];
}

host::Type usual_output(host::Type input) {
  if (input == host::Type::i8) return host::Type::i32;
  return input == host::Type::f64 ? input : host::Type::f32;
}

void read_routing(const JobText& text, GemmCase& gemm) {
  if (text.experts == 0) return;
  if (text.used > text.experts) throw CLI::ValidationError("--used", "it is more than --experts");
  if (text.outline.batch != 1 || !text.layouts.ends_with("cc")) {
    throw CLI::ValidationError("--experts", "it takes no --batch, and B and D are column-major");
  }
  gemm.experts = text.experts;
  gemm.used = text.used;
}

GemmCase gemm_of(const JobText& text, const std::string& shape) {
  if (text.layouts.size() != 3 || text.layouts.find_first_not_of("rc") != std::string::npos) {
    throw CLI::ValidationError("--layouts", text.layouts + " is not three letters, each r or c");
  }
  const auto layout = [&](size_t index) {
    return text.layouts[index] == 'r' ? host::Layout::row_major : host::Layout::column_major;
  };
  GemmCase gemm = text.outline;
  read_shape(shape, gemm);
  gemm.a_type = host::type_named(text.type).value_or(gemm.a_type);
  gemm.packed = host::is_quantized(gemm.a_type);
  gemm.b_type =
      host::type_named(text.b_type).value_or(host::is_quantized(gemm.a_type) ? host::Type::f32 : gemm.a_type);
  gemm.d_type = host::type_named(text.out_type).value_or(usual_output(gemm.a_type));
  gemm.a_layout = layout(0);
  gemm.b_layout = layout(1);
  gemm.d_layout = layout(2);
  read_routing(text, gemm);
  try {
    host::validate(problem_of(gemm));
  } catch (const host::Error& error) {
    throw CLI::ValidationError("--shape " + shape, error.what());
  }
  return gemm;
}

BenchCase case_of(const JobText& text, const std::string& shape) {
  if (!host::is_attention_shape(shape)) return {.operation = gemm_of(text, shape)};
  try {
    return {.operation = host::parse_attention_shape(shape)};
  } catch (const host::Error& error) {
    throw CLI::ValidationError("--shape", error.what());
  }
}

// Otherwise `--type q8_0` beside an attention would time an f16 cache without a word.
void refuse_unused_gemm_options(const CLI::App& app, const JobText& text) {
  if (text.shapes.empty() || !std::ranges::all_of(text.shapes, host::is_attention_shape)) return;
  for (const char* option : {"--type", "--b-type", "--out-type", "--layouts", "--batch", "--pad",
                             "--group-size", "--zero-points", "--experts", "--used"}) {
    if (app.count(option) != 0)
      throw CLI::ValidationError(option,
                                 "it describes a GEMM; an attention's shape holds its types and batches");
  }
}

void set_conditions(const JobText& text, BenchCase& subject) {
  subject.avoided = text.avoided;
  subject.masked = text.masked;
  if (auto* gemm = std::get_if<GemmCase>(&subject.operation)) {
    gemm->packed = text.packed.value_or(gemm->packed);
    if (!text.narrowing.empty()) gemm->narrowing = text.narrowing;
    std::erase(gemm->narrowing, "none");
  } else if (!text.narrowing.empty()) {
    auto& shape = std::get<host::AttentionShape>(subject.operation);
    shape.may_narrow = has(text.narrowing, std::string(shape.k_type == host::Type::bf16 ? "bf16" : "f16"));
  }
}

std::vector<BenchCase> cases_of(const JobText& text) {
  std::vector<BenchCase> cases;
  for (const std::string& suite : text.suites) {
    const std::vector<BenchCase> more = suites().at(suite);
    cases.insert(cases.end(), more.begin(), more.end());
  }
  for (const std::string& shape : text.shapes) cases.push_back(case_of(text, shape));
  std::erase_if(cases, [&](const BenchCase& subject) {
    return (!text.only_types.empty() && !has(text.only_types, host::info(weight_type_of(subject)).name)) ||
           (!text.only_tokens.empty() && !has(text.only_tokens, tokens_of(subject)));
  });
  if (cases.empty()) throw CLI::ValidationError("--only-types and --only-tokens leave no case");
  for (BenchCase& subject : cases) set_conditions(text, subject);
  // Packed and unpacked twins of a suite become one case when either is forced.
  cases.erase(std::unique(cases.begin(), cases.end()), cases.end());
  return cases;
}

void fit_to_cpu(JobText& text) {
  if (!text.kernels.empty() || text.all_kernels || text.top != 0 || text.splits || !text.avoided.empty() ||
      !text.masked.empty() || text.packed.value_or(false)) {
    throw CLI::ValidationError("--device", "cpu has no kernels to choose from, and packs nothing");
  }
  text.packed = false;
  text.levels = {"portable"};
  std::erase_if(text.peers, [](const std::string& peer) { return peer != "openblas"; });
}

BenchJob job_of(JobText text) {
  if (std::isnan(text.method.seconds)) throw CLI::ValidationError("--seconds", "it is not a number");
  for (const std::string& peer : text.peers) {
    if (peer != "none" && !has(text.known_peers, peer))
      throw CLI::ValidationError(
          "--peers", fmt::format("{} is not one of {} and none", peer, fmt::join(text.known_peers, ", ")));
  }
  BenchJob job;
  if (text.suites.empty() && text.shapes.empty()) text.suites = {text.on_cpu ? "cpu" : "dense"};
  if (text.on_cpu) {
    fit_to_cpu(text);
  } else {
    std::erase(text.peers, "openblas");
  }
  job.cases = cases_of(text);
  if (text.on_cpu && std::ranges::any_of(job.cases, &BenchCase::attention))
    throw CLI::ValidationError("--device", "cpu runs only GEMMs, and no attention");
  for (const std::string& kernel : text.kernels) job.kernels.push_back(kernel == "auto" ? "" : kernel);
  job.best_kernels = text.top == 0 && text.all_kernels ? std::numeric_limits<uint64_t>::max() : text.top;
  job.tries_splits = text.splits;
  job.skips_plugin = text.skips_plugin;
  if (job.kernels.empty() && job.best_kernels == 0) job.kernels = {""};
  job.levels.clear();
  for (const host::Determinism level : host::kLevels) {
    if (has(text.levels, host::level_name(level))) job.levels.push_back(level);
  }
  for (const std::string& peer : text.known_peers) {
    if (has(text.peers, peer)) job.peers.emplace_back(peer);
  }
  job.method = text.method;
  job.method.rotation_bytes = text.rotation_megabytes * 1'000'000;
  job.method.checks_once = text.check == "once";
  return job;
}

std::vector<BenchJob> read_jobs(const std::string& path, const JobText& defaults) {
  std::ifstream file(path);
  if (!file) throw CLI::ValidationError("--jobs", "cannot read " + path);
  std::vector<BenchJob> jobs;
  int line_number = 0;
  for (std::string line; std::getline(file, line);) {
    ++line_number;
    line = std::string(host::trimmed(host::without_byte_order_mark(line)));
    if (line.empty() || line.starts_with('#')) continue;
    JobText text = defaults;
    CLI::App parser;
    parser.set_help_flag();
    add_job_options(parser, text);
    try {
      parser.parse(line);
      refuse_unused_gemm_options(parser, text);
      jobs.push_back(job_of(text));
    } catch (const CLI::ParseError& error) {
      throw CLI::ValidationError(path + ":" + std::to_string(line_number), error.what());
    }
  }
  if (jobs.empty()) throw CLI::ValidationError("--jobs", path + " holds no job");
  return jobs;
}

}  // namespace

std::variant<Options, int> parse_options(int argc, const char* const* argv) {
  CLI::App app("Checks matrix products and attention, then times them beside cuBLAS and ggml's backends.",
               "anygemm-bench");
  app.footer("Exit status: 0 done, 1 a result of anygemm's was wrong or the device failed, 2 bad usage.");
  Options options;
  JobText text;
  std::string jobs_file;
  add_job_options(app, text);
  app.add_option("--jobs", jobs_file,
                 "A file with the options above, one job a line; the command line's are the defaults");
  app.add_option("--device", options.device, "An index, part of a name, or cpu; the best device by default");
  CLI::Option* threads =
      app.add_option("--threads", options.cpu_threads, "For each side of --device cpu; all by default")
          ->check(CLI::Range(1, 4096));
  app.add_option("--json", options.json_file, "Write the results to this file too");
  app.add_option("--ggml-peer", options.ggml_peer, "The ggml peer program; found beside this one by default");
  std::vector<std::string> ggml_libraries;
  std::vector<std::string> ggml_bases;
  app.add_option("--ggml-backend", ggml_libraries, "A ggml backend library as one more peer. Repeatable")
      ->type_name("[NAME=]LIBRARY");
  app.add_option("--ggml-base", ggml_bases, "The libggml-base.so that a backend was built with. Repeatable")
      ->type_name("NAME=PATH");
  std::string study;
  app.add_option("--study", study,
                 "Instead, measure what the time budget or the load limit costs each --shape")
      ->check(CLI::IsMember({"slicing", "load"}))
      ->needs("--shape")
      ->excludes("--jobs", "--json", "--peers", "--experts", "--mask", "--ggml-backend");
  app.add_flag("--compile-only", options.compiles_only, "Instead, compile the plans' pipelines and list them")
      ->excludes("--study", "--json", "--ggml-backend");
  try {
    app.parse(argc, argv);
    if (jobs_file.empty()) refuse_unused_gemm_options(app, text);
    text.on_cpu = options.device == kCpuDevice;
    options.ggml_backends = read_ggml_backends(ggml_libraries, ggml_bases);
    for (const GgmlBackend& backend : options.ggml_backends) {
      if (backend.library.empty()) continue;
      text.known_peers.push_back(backend.name);
      if (app.count("--peers") == 0) text.peers.push_back(backend.name);
    }
    if (!threads->empty() && !text.on_cpu) throw CLI::ValidationError("--threads", "it needs --device cpu");
    if (options.compiles_only && text.on_cpu) throw CLI::ValidationError("--device", "cpu has no pipelines");
    if (options.compiles_only && app.count("--peers") == 0) text.peers.clear();
    if (!study.empty()) {
      options.study = study == "slicing" ? Study::slicing : Study::load;
      if (app.count("--seconds") == 0) text.method.seconds = kStudyMethod.seconds;
      if (app.count("--rounds") == 0) text.method.rounds = kStudyMethod.rounds;
    }
    options.jobs = jobs_file.empty() ? std::vector<BenchJob>{job_of(text)} : read_jobs(jobs_file, text);
    for (const GgmlBackend& backend : options.ggml_backends) {
      const auto runs_it = [&](const BenchJob& job) { return has(job.peers, backend.name); };
      if (!backend.library.empty() && std::ranges::none_of(options.jobs, runs_it))
        throw CLI::ValidationError("--ggml-backend",
                                   backend.name + " would not run: add it to --peers, on a Vulkan device");
    }
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kExitBadUsage;
  }
  return options;
}

}  // namespace anygemm::bench
