#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "host/core/typed_text.h"
#include "host/tools/common/command.h"

// The part of CLI11 with which each tool declares its flags. CLI11 is slow to compile, so only parser.cpp
// includes it. A variable that is bound to a flag must outlive the parser.

namespace CLI {  // NOLINT(readability-identifier-naming): this is CLI11's name.
class App;
class Option;
}  // namespace CLI

namespace anygemm::host {

// A flag or a positional argument, as the man page and the completions describe it.
struct FlagHelp {
  std::vector<std::string> names;  // A positional argument has one, without a dash.
  std::string value;               // Such as FILE or relu|gelu. Empty for a switch.
  std::string help;
  bool repeats = false;
  bool is_required = false;
  std::vector<std::string> needs;
  std::vector<std::string> excludes;
};

struct CommandHelp {
  std::string name;  // Empty for the program itself.
  std::string help;
  std::vector<FlagHelp> positionals;
  std::vector<FlagHelp> flags;
  std::vector<CommandHelp> subcommands;
};

// A flag that has been declared. Each rule returns the flag, and names other flags as users type them.
class Flag {
 public:
  Flag(CLI::App& app, CLI::Option& option) : app_(&app), option_(&option) {}

  Flag needs(const std::string& name);
  Flag excludes(const std::string& name);
  // Excludes all flags declared so far, except --help and --json.
  Flag excludes_earlier_flags();
  Flag required();
  Flag hidden();
  // These two are for lists: one word may hold several values, or several words may follow the flag.
  Flag split_at_commas();
  Flag takes_many_words();

 private:
  CLI::App* app_;
  CLI::Option* option_;
};

template <typename Value>
using Choices = std::vector<std::pair<std::string, Value>>;

// Such as "relu|gelu|silu".
template <typename Value>
std::string names_of(const Choices<Value>& choices) {
  std::string names;
  for (const auto& choice : choices) names += (names.empty() ? "" : "|") + choice.first;
  return names;
}

template <typename Value>
Value parse_choice(const std::string& flag, const std::string& text, const Choices<Value>& choices) {
  for (const auto& choice : choices) {
    if (choice.first == text) return choice.second;
  }
  refuse_value(flag, text, "one of " + names_of(choices));
}

// The flags of one subcommand. A name without a dash declares a positional argument. The shells complete a
// `value` that is DIR or ends in FILE with paths, and one in lower case, such as row|column, with those
// words.
class FlagSet {
 public:
  using Text = const std::string&;
  using Texts = const std::vector<std::string>&;

  explicit FlagSet(CLI::App& app) : app_(&app) {}

  Flag add_switch(Text name, Text help, bool& is_given);
  Flag add_value(Text name, Text value, Text help, const std::function<void(Text)>& store);
  // A list is a flag that may be repeated.
  Flag add_list(Text name, Text value, Text help, const std::function<void(Texts)>& store);
  Flag add_list(Text name, Text value, Text help, std::vector<std::string>& words);
  Flag add_file(Text name, Text help, std::optional<std::filesystem::path>& file);
  Flag add_folder(Text name, Text help, std::optional<std::filesystem::path>& folder);
  void add_limits(LimitFlags& limits, Text max_batch_help = "Submit the work of at most N columns at once");
  void add_trace(std::optional<std::filesystem::path>& file);

  // Sets `target` to parse(name, text).
  template <typename Target, typename Parse>
  Flag add_parsed(Text name, Text value, Text help, Target& target, const Parse& parse) {
    return add_value(name, value, help, [name, &target, parse](Text text) { target = parse(name, text); });
  }

  template <typename Value, typename Target>
  Flag add_choice(Text name, Text help, const Choices<Value>& choices, Target& target) {
    return add_parsed(name, names_of(choices), help, target,
                      [choices](Text flag, Text text) { return parse_choice(flag, text, choices); });
  }

 private:
  CLI::App* app_;
};

// The parser of the whole command line.
class FlagParser {
 public:
  FlagParser(const std::string& description, const std::string& footer);
  ~FlagParser();
  FlagParser(const FlagParser&) = delete;
  FlagParser& operator=(const FlagParser&) = delete;

  FlagSet add_subcommand(const std::string& name, const std::string& help, CommonOptions& common);

  // Returns false if it has printed the help or the version, as asked. Throws an Error for bad usage.
  bool parse(int argc, char** argv);
  // Empty if the command line named none.
  [[nodiscard]] std::string subcommand() const;
  [[nodiscard]] std::string help_text() const;
  // Hidden flags are left out.
  [[nodiscard]] CommandHelp describe() const;

 private:
  std::unique_ptr<CLI::App> app_;
};

}  // namespace anygemm::host
