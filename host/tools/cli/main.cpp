#include <CLI/CLI.hpp>
#include <cstdio>
#include <iostream>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "host/core/error.h"
#include "host/tools/cli/commands.h"
#include "host/tools/common/values.h"
#include "host/tools/soak/flag_values.h"

namespace anygemm::host {
namespace {

constexpr std::string_view kMessagePrefix = "anygemm: ";

using Text = const std::string&;

CLI::Option* add_value(CLI::App& app, Text name, Text value_name, Text help,
                       const std::function<void(Text)>& store) {
  return app.add_option_function<std::string>(name, store, help)->type_name(value_name);
}

CLI::Option* add_file(CLI::App& app, Text name, Text help, std::optional<std::filesystem::path>& file) {
  return add_value(app, name, "FILE", help, [name, &file](Text text) {
    if (text.empty()) throw Error(Failure::invalid_argument, name + " is empty; it should name a file");
    file = text;
  });
}

template <typename Folder>
CLI::Option* add_folder(CLI::App& app, Text name, Text help, Folder& folder) {
  return add_value(app, name, "DIR", help, [name, &folder](Text text) {
    if (text.empty()) throw Error(Failure::invalid_argument, name + " is empty; it should name a folder");
    folder = text;
  });
}

// A flag that may be repeated.
CLI::Option* add_words(CLI::App& app, Text name, Text value_name, Text help,
                       std::vector<std::string>& words) {
  const auto store = [name, &words](const std::vector<std::string>& texts) {
    for (Text text : texts) {
      if (text.empty()) throw Error(Failure::invalid_argument, name + " is empty");
    }
    words = texts;
  };
  return app.add_option_function<std::vector<std::string>>(name, store, help)->type_name(value_name);
}

template <typename Value>
using Choices = std::vector<std::pair<std::string, Value>>;

template <typename Value>
std::string names_of(const Choices<Value>& choices) {
  std::string names;
  for (const auto& choice : choices) names += (names.empty() ? "" : "|") + choice.first;
  return names;
}

template <typename Value>
Value chosen(Text name, Text text, const Choices<Value>& choices) {
  for (const auto& choice : choices) {
    if (choice.first == text) return choice.second;
  }
  throw Error(Failure::invalid_argument, name + " is '" + text + "', not one of " + names_of(choices));
}

template <typename Value, typename Target>
CLI::Option* add_choice(CLI::App& app, Text name, Text help, const Choices<Value>& choices, Target& target) {
  return add_value(app, name, names_of(choices), help,
                   [name, choices, &target](Text text) { target = chosen(name, text, choices); });
}

bool is_element(Type type) { return !is_quantized(type); }
bool is_input_element(Type type) { return is_element(type) && type != Type::i32; }
bool is_input(Type type) { return type != Type::i32; }

// ggml writes its formats' names in capitals.
template <typename Target>
CLI::Option* add_type(CLI::App& app, Text name, Text help, bool (*is_offered)(Type), Target& type) {
  Choices<Type> choices;
  for (const TypeInfo& row : kTypes) {
    if (is_offered(row.type)) choices.emplace_back(row.name, row.type);
  }
  return add_value(app, name, names_of(choices), help,
                   [name, choices, &type](Text text) { type = chosen(name, lower_case(text), choices); });
}

void add_narrowing(CLI::App& app, Narrowing& narrowing) {
  const std::string name = "--allow-narrowing";
  const Choices<bool Narrowing::*> choices{{"f16", &Narrowing::f16},
                                           {"bf16", &Narrowing::bf16},
                                           {"int8", &Narrowing::int8},
                                           {"f16-pairs", &Narrowing::f16_pairs}};
  const auto allow = [name, choices, &narrowing](const std::vector<std::string>& texts) {
    for (Text text : texts) narrowing.*chosen(name, text, choices) = true;
  };
  app.add_option_function<std::vector<std::string>>(name, allow,
                                                    "Let inputs be rounded to these types, for speed")
      ->type_name(names_of(choices))
      ->delimiter(',')
      ->allow_extra_args(false);
}

// What files would otherwise say.
std::vector<CLI::Option*> add_synthetic_options(CLI::App& app, ProductOptions& options) {
  return {
      add_choice<uint32_t>(app, "--group-size", "The weights of w4 or w8 that share a scale; by default 128",
                           {{"32", 32}, {"64", 64}, {"128", 128}, {"row", 0}}, options.group_size),
      app.add_flag("--zero-points", options.zero_points, "w4 or w8 has zero points"),
      add_value(app, "--experts", "COUNT,USED", "Route each of N tokens to USED of COUNT experts",
                [&](Text text) {
                  const std::vector<uint64_t> counts = parse_counts("--experts", text, 2, 2);
                  if (counts[0] == 0)
                    throw Error(Failure::invalid_argument, "--experts needs at least one expert");
                  options.experts = {.count = counts[0], .used = counts[1]};
                })};
}

CLI::App& add_command(CLI::App& app, Text name, Text help, CommonOptions& common) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("--device", common.device, "An index, part of a name, or cpu, which needs no Vulkan")
      ->type_name("INDEX|NAME");
  command.add_flag("--json", common.json, "Print the result as JSON");
  return command;
}

void add_product_options(CLI::App& app, ProductOptions& options) {
  app.add_flag("--trans-a", options.transposes.a, "Transpose A");
  app.add_flag("--trans-b", options.transposes.b, "Transpose B");
  add_type(app, "--a-format", "A holds quantized weights in this format", is_quantized, options.a_format);
  add_type(app, "--out-type", "The result's type; by default f32, f64 for f64 inputs, or i32 for unscaled i8",
           is_element, options.out_type);
  add_narrowing(app, options.narrowing);
  app.add_flag("--pack", options.pack,
               "A is first packed on the device, as weights are once for many products");
  add_choice<Determinism>(
      app, "--determinism", "The same bits in each run (by default), at each batch size, or on each device",
      {{"run", Determinism::run}, {"batch", Determinism::batch}, {"portable", Determinism::portable}},
      options.determinism);
  app.add_option("--kernel", options.planning.forced_kernel,
                 "Force a kernel as `plan` names it, or a family: scalar, vector, matrix or dot")
      ->type_name("NAME");
  add_value(app, "--workspace-limit", "SIZE", "The most scratch memory to use, such as 64MiB",
            [&](Text text) { options.planning.workspace_limit = parse_bytes("--workspace-limit", text); });
}

void add_limit_options(CLI::App& app, std::optional<Profile>& limits) {
  const auto given = [&limits]() -> Profile& { return limits ? *limits : limits.emplace(); };
  add_value(app, "--load-limit", "PERCENT", "Cap the workgroups in flight, and so the peak power",
            [given](Text text) { given().load_percent = parse_load_percent("--load-limit", text); });
  add_value(app, "--time-budget", "TIME", "The longest that a submission may take; by default 100ms",
            [given](Text text) { given().submission_seconds = parse_budget("--time-budget", text, "ms"); });
  add_value(app, "--max-batch", "N", "Submit no more than N columns' worth of work at once",
            [given](Text text) { given().max_batch = parse_max_batch("--max-batch", text); });
}

void add_multiply_options(CLI::App& app, MultiplyRequest& request) {
  CLI::Option* a = add_file(app, "A", "The left factor, a .npy file", request.a);
  add_file(app, "B", "The right factor, a .npy file", request.b);
  add_file(app, "-o,--output", "Where the result goes, as a .npy file", request.output);
  CLI::Option* random =
      add_value(app, "--random", "M,N,K", "Multiply seeded values instead of files", [&](Text text) {
        const std::vector<uint64_t> sizes = parse_counts("--random", text, 3, 3);
        request.random = {sizes[0], sizes[1], sizes[2]};
      })->excludes(a);
  add_type(app, "--type", "The type of the random factors; by default f32", is_input_element,
           request.random_type)
      ->needs(random);
  for (CLI::Option* option : add_synthetic_options(app, request.product)) option->needs(random);
  add_file(app, "--a-scales", "Scales for the rows of an int8 A, or the groups of w4 or w8", request.a_scales)
      ->excludes(random);
  add_file(app, "--a-zeros", "Zero points for the groups of w4 or w8", request.a_zeros)->excludes(random);
  add_file(app, "--b-scales", "Scales for the columns of an int8 B", request.b_scales)->excludes(random);
  add_file(app, "--ids", "Each token's experts, as int32 (tokens, used)", request.ids)->excludes(random);
  add_value(app, "--alpha", "X", "Scales the product; by default 1",
            [&](Text text) { request.alpha = parse_finite("--alpha", text); });
  add_file(app, "--c", "A .npy file to add, broadcast to the result's shape", request.c);
  add_value(app, "--beta", "X", "Scales C; by default 1",
            [&](Text text) { request.beta = parse_finite("--beta", text); });
  CLI::Option* bias = add_file(app, "--bias", "A .npy vector to add", request.bias);
  add_choice<Bias>(app, "--bias-per", "The bias has one value per row, or (by default) per column",
                   {{"row", Bias::per_row}, {"column", Bias::per_column}}, request.bias_per)
      ->needs(bias);
  add_choice<Activation>(app, "--activation", "Applied last",
                         {{"relu", Activation::relu}, {"gelu", Activation::gelu}, {"silu", Activation::silu}},
                         request.activation);
  add_product_options(app, request.product);
  app.add_flag("--check", request.check, "Check the result against the f64 reference");
  add_limit_options(app, request.limits);
  add_file(app, "--trace", "Write a timeline of submissions and kernels, for Perfetto", request.trace);
}

void add_plan_options(CLI::App& app, PlanRequest& request) {
  const auto add_size = [&](Text name, Text help, uint64_t& size) {
    add_value(app, name, "", help, [name, &size](Text text) { size = parse_count(name, text); })->required();
  };
  add_size("M", "Rows of the result", request.sizes[0]);
  add_size("N", "Columns of the result", request.sizes[1]);
  add_size("K", "Terms in each sum", request.sizes[2]);
  add_type(app, "--type", "The type of both factors; by default f32", is_input_element, request.type);
  CLI::Option* a_type = add_type(app, "--a-type", "The type of A alone", is_input, request.a_type);
  add_type(app, "--b-type", "The type of B alone", is_input_element, request.b_type);
  add_choice<Layout>(app, "--layout", "Row-major (by default) or column-major matrices",
                     {{"row", Layout::row_major}, {"column", Layout::column_major}}, request.layout);
  add_value(app, "--batch", "INNER[,OUTER]", "How many products", [&](Text text) {
    const std::vector<uint64_t> counts = parse_counts("--batch", text, 1, 2);
    request.batch_count = {counts[0], counts.size() > 1 ? counts[1] : 1};
  });
  add_synthetic_options(app, request.product);
  add_product_options(app, request.product);
  a_type->excludes("--a-format");
  app.get_option("--experts")->excludes("--batch");
  add_file(app, "--device-file", "Plan for a device saved by `devices --json` or by `conform`",
           request.device_file);
}

void add_soak_options(CLI::App& app, SoakRequest& request) {
  add_value(app, "--duration", "TIME", "How long to run, such as 90s or 1h30m; by default 10m",
            [&](Text text) { request.seconds = parse_duration("--duration", text); });
  app.add_option_function<std::vector<std::string>>(
         "--pattern",
         [&](const std::vector<std::string>& names) { request.patterns = parse_patterns(names); },
         "The loads, which share the time; by default ladder. all leaves out pulse")
      ->type_name("ladder|steady|memory|threads|pulse|all")
      ->delimiter(',')
      ->allow_extra_args(false);
  app.add_flag("--allow-pulses", request.allow_pulses,
               "Consent to the pulse pattern, which may power off the computer");
  add_value(app, "--max-batch", "N", "The largest batch size; by default 16384",
            [&](Text text) { request.max_batch = parse_max_batch("--max-batch", text); });
  add_value(app, "--load-limit", "PERCENT", "Cap the workgroups in flight, and so the peak power",
            [&](Text text) { request.load_percent = parse_load_percent("--load-limit", text); });
  add_value(app, "--time-budget", "TIME", "The longest that a submission may take; by default 100ms",
            [&](Text text) { request.budget_seconds = parse_budget("--time-budget", text, "ms"); });
  add_value(app, "--memory", "PERCENT",
            "Of the device's memory; by default 80, or 25 if it is the computer's",
            [&](Text text) { request.memory_percent = parse_load_percent("--memory", text); });
  add_value(app, "--max-temperature", "CELSIUS", "Stop when the GPU reaches this; by default 90",
            [&](Text text) { request.max_celsius = parse_celsius("--max-temperature", text); });
  add_folder(app, "--out", "For the journal and the reports; by default anygemm-soak", request.folder);
  app.add_flag("--resume", request.resume, "Go on with the test in that folder, below any step that failed");
  app.add_flag("--accept-profile", request.accept_profile,
               "If the test passes, lower the device's profile to the limits that held");
  app.add_flag("--all-devices", request.all_devices, "Test every GPU at once")->excludes("--device");
  add_file(app, "--trace", "Write a timeline of submissions and kernels, for Perfetto", request.trace);
  add_folder(app, "--hwmon-root", "Where Linux shows sensors; by default /sys/class/hwmon",
             request.hwmon_root);
}

void add_conform_options(CLI::App& app, ConformRequest& request) {
  CLI::Option* quick =
      app.add_flag("--quick", request.quick, "Run each type, format and family once, on small tiles");
  app.add_flag("--full", request.full, "Run every kernel in every type, format and layout")->excludes(quick);
  CLI::Option* filter = add_words(app, "--filter", "TEXT",
                                  "Run only the cases whose ids contain this; * is any text", request.filters)
                            ->delimiter(',')
                            ->allow_extra_args(false);
  add_words(app, "--case", "ID", "Run only this case, whatever its level", request.cases)
      ->excludes(filter)
      ->allow_extra_args(false);
  CLI::Option* all_devices =
      app.add_flag("--all-devices", request.all_devices, "Test every device in turn")->excludes("--device");
  add_value(app, "--mask", "NAME|FILE",
            "Use no more of the device than baseline, amd-windows or a saved one has",
            [&](Text text) { request.mask = text; });
  add_value(app, "--workers", "N",
            "Processes that compile side by side; by default one for each core, up to 16",
            [&](Text text) { request.workers = parse_count("--workers", text); });
  add_value(app, "--timeout", "TIME",
            "Without progress, after which a case has hung; by default 60s on a GPU",
            [&](Text text) { request.timeout_seconds = parse_duration("--timeout", text); });
  app.add_flag("--validate", request.validate, "Fail a case on an error from Vulkan's validation layers");
  app.add_flag("--unrolled", request.unrolled, "Let a software driver unroll loops, as outside the suite");
  CLI::Option* list = app.add_flag("--list", request.list, "List the cases, and run none");
  add_file(app, "--device-file", "List them for a saved device", request.device_file)->needs(list);
  const std::vector<CLI::Option*> of_a_run = app.get_options();
  CLI::Option* compare =
      add_words(app, "--compare", "REPORT", "Make one table of these reports", request.compared);
  for (CLI::Option* option : of_a_run) {
    if (!option->check_name("--json") && !option->check_name("--help")) compare->excludes(option);
  }
  list->excludes(all_devices);
  add_folder(app, "--out", "For the reports; by default anygemm-conform", request.folder)->excludes(list);
  app.add_flag("--worker", request.is_worker)->group("");
}

void add_tune_options(CLI::App& app, TuneRequest& request) {
  add_value(app, "--time", "TIME", "How long to search, such as 90s or 10m; by default 2m",
            [&](Text text) { request.seconds = parse_duration("--time", text); });
  add_words(app, "--suite", "default|dense|quantized|experts|batch|portable", "Tune these lists of shapes",
            request.suites)
      ->delimiter(',')
      ->allow_extra_args(false);
  add_words(app, "--shapes", "FILE", "Tune the shapes that a program logged through ANYGEMM_SHAPE_LOG",
            request.shape_files)
      ->allow_extra_args(false);
  add_words(app, "--shape", "TEXT", "Tune this shape, written as `plan` prints it", request.shapes)
      ->allow_extra_args(false);
  add_file(app, "-o,--output", "Where the table goes; by default where the library finds it", request.output);
  app.add_flag("--restart", request.restart, "Forget the times of earlier runs");
  add_limit_options(app, request.limits);
  // For tests: a software driver then compiles in seconds, and its times mean little.
  app.add_flag("--rolled", request.rolled)->group("");
}

ExitStatus run(int argc, char** argv) {
  CommonOptions common;
  MultiplyRequest multiply_request;
  PlanRequest plan_request;
  SoakRequest soak_request;
  ConformRequest conform_request;
  TuneRequest tune_request;

  CLI::App app("Matrix multiplication on any Vulkan GPU", "anygemm");
  app.set_version_flag("--version", "anygemm " ANYGEMM_VERSION);
  app.footer("Exit status: 0 done, 1 a check or the device failed, 2 bad usage or input.");
  app.require_subcommand(0, 1);
  const CLI::App& devices =
      add_command(app, "devices", "List the devices, their limits and the kernels that each gets", common);
  CLI::App& multiply =
      add_command(app, "multiply", "Compute activation(alpha * op(A) @ op(B) + beta * C + bias)", common);
  add_multiply_options(multiply, multiply_request);
  CLI::App& plan = add_command(app, "plan", "Show the kernel for a product, and why the others lost", common);
  add_plan_options(plan, plan_request);
  CLI::App& soak =
      add_command(app, "soak", "Test whether a device stays stable, and right, under load", common);
  add_soak_options(soak, soak_request);
  CLI::App& conform = add_command(app, "conform", "Test whether every kernel is right on a device", common);
  add_conform_options(conform, conform_request);
  CLI::App& tune = add_command(app, "tune", "Search for the fastest kernels on a device", common);
  add_tune_options(tune, tune_request);

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request_for_help) {
    app.exit(request_for_help);
    return ExitStatus::done;
  } catch (const CLI::ParseError& error) {
    std::string message = error.what();
    // Some of CLI11's messages start with the program's name, as all of ours are about to.
    if (message.starts_with(kMessagePrefix)) message.erase(0, kMessagePrefix.size());
    throw Error(Failure::invalid_argument, message + "\nRun with --help for the usage.");
  }
  if (devices.parsed()) return run_devices(common);
  if (multiply.parsed()) return run_multiply(common, multiply_request);
  if (plan.parsed()) return run_plan(common, plan_request);
  if (soak.parsed()) {
    soak_request.arguments.assign(argv + 2, argv + argc);
    return run_soak(common, soak_request);
  }
  if (conform.parsed()) return run_conform(common, conform_request);
  if (tune.parsed()) return run_tune(common, tune_request);
  std::cerr << app.help();
  return ExitStatus::bad_input;
}

ExitStatus complain(const char* message, ExitStatus status) {
  std::cerr << kMessagePrefix << message << '\n';
  return status;
}

ExitStatus run_and_report(int argc, char** argv) {
  try {
    const ExitStatus status = run(argc, argv);
    if (std::fflush(stdout) != 0) return complain("cannot write to standard output", ExitStatus::failed);
    return status;
  } catch (const Error& error) {
    const bool is_bad_input =
        error.failure() == Failure::invalid_argument || error.failure() == Failure::unsupported;
    return complain(error.what(), is_bad_input ? ExitStatus::bad_input : ExitStatus::failed);
  } catch (const std::bad_alloc&) {
    return complain("the matrices do not fit in this computer's memory", ExitStatus::failed);
  } catch (const std::exception& error) {
    return complain(error.what(), ExitStatus::failed);
  }
}

}  // namespace
}  // namespace anygemm::host

int main(int argc, char** argv) { return static_cast<int>(anygemm::host::run_and_report(argc, argv)); }
