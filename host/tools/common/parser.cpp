#include "host/tools/common/parser.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <set>

#include "host/core/utf8_paths.h"

namespace anygemm::host {
namespace {

std::function<void(FlagSet::Text)> path_store(const std::string& name, const char* kind,
                                              std::optional<std::filesystem::path>& path) {
  return [name, kind, &path](FlagSet::Text text) {
    if (text.empty()) refuse(name + " is empty; it should name a " + kind);
    path = utf8_path(text);
  };
}

// CLI11 orders these by their addresses, which would make the man page differ from build to build.
std::vector<std::string> sorted_names(const std::set<CLI::Option*>& options) {
  std::vector<std::string> names;
  names.reserve(options.size());
  for (const CLI::Option* option : options) names.push_back(option->get_name());
  std::ranges::sort(names);
  return names;
}

FlagHelp help_of(const CLI::Option& option) {
  FlagHelp flag{.value = option.get_type_name(),
                .help = option.get_description(),
                .repeats = option.get_expected_max() > 1,
                .is_required = option.get_required(),
                .needs = sorted_names(option.get_needs()),
                .excludes = sorted_names(option.get_excludes())};
  for (const std::string& name : option.get_snames()) flag.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) flag.names.push_back("--" + name);
  if (option.get_positional()) flag.names.push_back(option.get_name());
  return flag;
}

CommandHelp help_of(const CLI::App& app, const std::string& name) {
  CommandHelp command{.name = name, .help = app.get_description()};
  for (const CLI::Option* option : app.get_options()) {
    if (option->get_group().empty()) continue;
    (option->get_positional() ? command.positionals : command.flags).push_back(help_of(*option));
  }
  return command;
}

}  // namespace

Flag Flag::needs(const std::string& name) { return {*app_, *option_->needs(app_->get_option(name))}; }
Flag Flag::excludes(const std::string& name) { return {*app_, *option_->excludes(app_->get_option(name))}; }
Flag Flag::required() { return {*app_, *option_->required()}; }
Flag Flag::hidden() { return {*app_, *option_->group("")}; }
Flag Flag::split_at_commas() { return {*app_, *option_->delimiter(',')}; }
Flag Flag::takes_many_words() { return {*app_, *option_->allow_extra_args()}; }

Flag Flag::excludes_earlier_flags() {
  for (CLI::Option* other : app_->get_options()) {
    if (other != option_ && !other->check_name("--json") && !other->check_name("--help"))
      option_->excludes(other);
  }
  return *this;
}

Flag FlagSet::add_switch(Text name, Text help, bool& is_given) {
  return {*app_, *app_->add_flag(name, is_given, help)};
}

Flag FlagSet::add_value(Text name, Text value, Text help, const std::function<void(Text)>& store) {
  return {*app_, *app_->add_option_function<std::string>(name, store, help)->type_name(value)};
}

Flag FlagSet::add_list(Text name, Text value, Text help, const std::function<void(Texts)>& store) {
  CLI::Option* option = app_->add_option_function<std::vector<std::string>>(name, store, help);
  return {*app_, *option->type_name(value)->allow_extra_args(false)};
}

Flag FlagSet::add_list(Text name, Text value, Text help, std::vector<std::string>& words) {
  return add_list(name, value, help, [name, &words](Texts texts) {
    if (std::ranges::count(texts, std::string()) != 0) refuse(name + " is empty");
    words = texts;
  });
}

Flag FlagSet::add_file(Text name, Text help, std::optional<std::filesystem::path>& file) {
  return add_value(name, "FILE", help, path_store(name, "file", file));
}

Flag FlagSet::add_folder(Text name, Text help, std::optional<std::filesystem::path>& folder) {
  return add_value(name, "DIR", help, path_store(name, "folder", folder));
}

void FlagSet::add_limits(LimitFlags& limits, Text max_batch_help) {
  add_parsed("--load-limit", "PERCENT", "Limit the workgroups in flight, which lowers the peak power",
             limits.load_percent, parse_load_percent);
  add_parsed("--time-budget", "TIME", "The longest that a submission may take; by default 100ms",
             limits.budget_seconds, [](Text name, Text text) { return parse_budget(name, text, "ms"); });
  add_parsed("--max-batch", "N", max_batch_help, limits.max_batch, parse_max_batch);
}

void FlagSet::add_trace(std::optional<std::filesystem::path>& file) {
  add_file("--trace", "Write a timeline of submissions and kernels, for Perfetto", file);
}

FlagParser::FlagParser(const std::string& description, const std::string& footer)
    : app_(std::make_unique<CLI::App>(description, "anygemm")) {
  app_->set_version_flag("--version", "anygemm " ANYGEMM_VERSION);
  app_->footer(footer);
  app_->require_subcommand(0, 1);
}

FlagParser::~FlagParser() = default;

FlagSet FlagParser::add_subcommand(const std::string& name, const std::string& help, CommonOptions& common) {
  FlagSet flags(*app_->add_subcommand(name, help));
  flags.add_value("--device", "INDEX|NAME",
                  "A device's index, part of its name, or cpu, which needs no Vulkan",
                  [&common](FlagSet::Text text) { common.device = text; });
  flags.add_switch("--json", "Print the result as JSON", common.json);
  return flags;
}

bool FlagParser::parse(int argc, char** argv) {
  try {
    app_->parse(argc, argv);
    return true;
  } catch (const CLI::Success& request_for_help) {
    app_->exit(request_for_help);
    return false;
  } catch (const CLI::ParseError& error) {
    // Some of CLI11's messages start with the program's name, which main() adds to every message.
    const std::string prefix = app_->get_name() + ": ";
    const std::string message = error.what();
    refuse(message.substr(message.starts_with(prefix) ? prefix.size() : 0) +
           "\nRun with --help for the usage.");
  }
}

std::string FlagParser::subcommand() const {
  const std::vector<CLI::App*> parsed = app_->get_subcommands();
  return parsed.empty() ? "" : parsed.front()->get_name();
}

std::string FlagParser::help_text() const { return app_->help(); }

CommandHelp FlagParser::describe() const {
  CommandHelp program = help_of(*app_, "");
  for (const CLI::App* subcommand : app_->get_subcommands([](CLI::App*) { return true; }))
    program.subcommands.push_back(help_of(*subcommand, subcommand->get_name()));
  return program;
}

}  // namespace anygemm::host
