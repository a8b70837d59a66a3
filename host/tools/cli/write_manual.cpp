#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>

#include "host/core/text.h"
#include "host/tools/cli/command_line.h"

// A program that the build runs: it writes the man page and the completions for bash, zsh and fish from the
// command's own parser. Its arguments are the folder of the templates (packaging/) and the output folder.

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::string_view kOrigin = "Generated from the command's parser when anygemm was built.";

// Replaces the template's lines that are keys of `parts`.
std::string filled(const fs::path& file, const std::map<std::string, std::string>& parts) {
  std::ifstream lines(file);
  std::string text;
  for (std::string line; std::getline(lines, line);)
    text += parts.contains(line) ? parts.at(line) : line + "\n";
  if (!lines.eof()) throw std::runtime_error("cannot read " + file.string());
  return text;
}

// Puts a backslash before each of the special characters, and drops the backquotes that mark code.
std::string backslashed(std::string_view text, std::string_view special) {
  std::string result;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) result += '\\';
    if (letter != '`') result += letter;
  }
  return result;
}

// For bash and zsh.
std::string single_quoted(std::string_view text) {
  std::string result = "'";
  for (const char letter : text) result += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return result + "'";
}

// Empty unless the value is a list of words in lower case, such as relu|gelu.
std::vector<std::string_view> choices_of(const FlagHelp& flag) {
  const auto is_capital = [](unsigned char letter) { return std::isupper(letter) != 0; };
  if (flag.value.empty() || std::ranges::any_of(flag.value, is_capital)) return {};
  return parts_of(flag.value, "|");
}

// Whether a word that does not follow a flag may name a file.
bool takes_files(const CommandHelp& command) {
  return std::ranges::any_of(command.positionals, [](const FlagHelp& one) { return one.value == "FILE"; });
}

// Text between backquotes becomes bold.
std::string roff(std::string_view text) {
  std::string result = text.starts_with('.') || text.starts_with('\'') ? R"(\&)" : "";
  bool is_bold = false;
  for (const char letter : text) {
    if (letter == '`') {
      is_bold = !is_bold;
      result += is_bold ? R"(\fB)" : R"(\fR)";
    } else if (letter == '\\' || letter == '-') {
      result += letter == '-' ? R"(\-)" : R"(\e)";
    } else {
      result += letter;
    }
  }
  return result;
}

std::string italic(std::string_view text) { return R"(\fI)" + roff(text) + R"(\fR)"; }

std::string man_entry(const FlagHelp& flag) {
  const auto bold = [](const Words& names) { return roff(fmt::format("`{}`", fmt::join(names, "`, `"))); };
  const bool is_positional = !flag.names[0].starts_with('-');
  std::string head = is_positional ? italic(flag.names[0]) : bold(flag.names);
  if (!choices_of(flag).empty()) {
    head += fmt::format(" {}", fmt::join(parts_of(roff(flag.value), "|"), R"(|\:)"));
  } else if (!flag.value.empty() && !is_positional) {
    head += " " + italic(flag.value);
  }
  std::string entry = fmt::format(".TP\n{}{}\n{}.\n", head, flag.repeats ? " ..." : "", roff(flag.help));
  if (!flag.needs.empty()) entry += "Needs " + bold(flag.needs) + ".\n";
  if (!flag.excludes.empty()) entry += "Excludes " + bold(flag.excludes) + ".\n";
  return entry;
}

std::string man_page(const CommandHelp& program, const fs::path& templates) {
  std::string synopsis;
  std::string options;
  std::string commands;
  for (const FlagHelp& flag : program.flags) options += man_entry(flag);
  for (const CommandHelp& command : program.subcommands) {
    synopsis += fmt::format("{} [{}]", roff("`anygemm " + command.name + "`"), italic("OPTIONS"));
    commands += fmt::format(".SS {}\n{}.\n", roff(command.name), roff(command.help));
    for (const FlagHelp& positional : command.positionals) {
      const std::string name = italic(positional.names[0]);
      synopsis += positional.is_required ? " " + name : " [" + name + "]";
      commands += man_entry(positional);
    }
    synopsis += "\n.br\n";
    for (const FlagHelp& flag : command.flags) {
      if (flag.names.back() != "--help") commands += man_entry(flag);
    }
  }
  return fmt::format(".\\\" {}\n", kOrigin) +
         filled(templates / "anygemm.1.in",
                {{"@SYNOPSIS@", synopsis}, {"@OPTIONS@", options}, {"@COMMANDS@", commands}});
}

std::string bash_case(const CommandHelp& command) {
  Words names;
  std::string values;
  for (const FlagHelp& flag : command.flags) {
    names.insert(names.end(), flag.names.begin(), flag.names.end());
    if (flag.value.empty()) continue;
    std::string value = flag.value == "DIR" ? "DIR" : "NONE";
    if (flag.value.ends_with("FILE")) value = "FILE";
    if (!choices_of(flag).empty()) value = single_quoted(fmt::format("{}", fmt::join(choices_of(flag), " ")));
    values += fmt::format("        {}) value={} ;;\n", fmt::join(flag.names, " | "), value);
  }
  std::string text = fmt::format("    {})\n      flags='{}'\n", command.name.empty() ? "*" : command.name,
                                 fmt::join(names, " "));
  Words subcommands;
  for (const CommandHelp& subcommand : command.subcommands) subcommands.push_back(subcommand.name);
  if (!subcommands.empty())
    text += fmt::format("      ((COMP_CWORD > 1)) || loose='{}'\n", fmt::join(subcommands, " "));
  if (takes_files(command)) text += "      loose=FILE\n";
  if (!values.empty()) text += "      case $previous in\n" + values + "      esac\n";
  return text + "      ;;\n";
}

std::string bash_completion(const CommandHelp& program, const fs::path& templates) {
  std::string cases;
  for (const CommandHelp& command : program.subcommands) cases += bash_case(command);
  return fmt::format("# {}\n", kOrigin) +
         filled(templates / "anygemm.bash.in", {{"@CASES@", cases + bash_case(program)}});
}

std::string zsh_text(std::string_view text) { return backslashed(text, R"([]:\)"); }

std::string zsh_value(const FlagHelp& flag) {
  if (const std::string choices = fmt::format("{}", fmt::join(choices_of(flag), " ")); !choices.empty())
    return flag.repeats ? ":value:_values -s , value " + choices : ":value:(" + choices + ")";
  if (flag.value.ends_with("FILE")) return ":FILE:_files";
  return flag.value == "DIR" ? ":DIR:_path_files -/" : ":" + zsh_text(flag.value) + ": ";
}

// A call of _arguments, with one specification for each name of each flag.
std::string zsh_arguments(const CommandHelp& command, const std::string& indent) {
  std::string call = indent + "_arguments";
  const auto add = [&](const std::string& specification) {
    call += " \\\n  " + indent + single_quoted(specification);
  };
  for (const FlagHelp& flag : command.flags) {
    for (const std::string& name : flag.names) {
      Words excluded = flag.excludes;
      excluded.insert(excluded.end(), flag.names.begin(), flag.names.end());
      std::erase_if(excluded, [&](const std::string& other) { return other == name || other[0] != '-'; });
      std::string text = excluded.empty() ? "" : fmt::format("({})", fmt::join(excluded, " "));
      text += (flag.repeats ? "*" : "") + name;
      if (!flag.value.empty()) text += name.starts_with("--") ? "=" : "+";
      add(fmt::format("{}[{}]{}", text, zsh_text(flag.help), flag.value.empty() ? "" : zsh_value(flag)));
    }
  }
  // Without _guard, a hint would keep zsh from completing flags in the argument's place.
  for (const FlagHelp& positional : command.positionals)
    add(positional.value.empty() ? ": :_guard '^-*' " + single_quoted(positional.help)
                                 : zsh_value(positional));
  if (!command.subcommands.empty()) add(":subcommand:{_describe subcommand subcommands}");
  return call + "\n";
}

std::string zsh_completion(const CommandHelp& program) {
  std::string subcommands;
  std::string cases;
  for (const CommandHelp& command : program.subcommands) {
    subcommands += "    " + single_quoted(command.name + ":" + command.help) + "\n";
    cases += fmt::format("  {})\n{}    ;;\n", command.name, zsh_arguments(command, "    "));
  }
  return fmt::format(
      "#compdef anygemm\n# {}\n\n"
      "if ((CURRENT == 2)); then\n  local -a subcommands=(\n{}  )\n{}  return\nfi\n\n"
      "shift words\n((CURRENT--))\ncase $words[1] in\n{}esac\n",
      kOrigin, subcommands, zsh_arguments(program, "  "), cases);
}

std::string fish_text(std::string_view text) { return "'" + backslashed(text, R"('\)") + "'"; }

std::string fish_value(const FlagHelp& flag) {
  if (flag.value.ends_with("FILE")) return " -rF";
  if (flag.value == "DIR") return " -xa '(__fish_complete_directories)'";
  if (!choices_of(flag).empty())
    return " -xa " + fish_text(fmt::format("{}", fmt::join(choices_of(flag), " ")));
  return flag.value.empty() ? "" : " -x";
}

std::string fish_rules(const CommandHelp& command) {
  const std::string start = "complete -c anygemm -n " +
                            fish_text(command.name.empty() ? "__fish_use_subcommand"
                                                           : "__fish_seen_subcommand_from " + command.name);
  std::string text = "\n";
  for (const CommandHelp& subcommand : command.subcommands)
    text += fmt::format("{} -a {} -d {}\n", start, subcommand.name, fish_text(subcommand.help));
  if (takes_files(command)) text += start + " -F\n";
  for (const FlagHelp& flag : command.flags) {
    text += start;
    for (const std::string& name : flag.names)
      text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
    text += fmt::format("{} -d {}\n", fish_value(flag), fish_text(flag.help));
  }
  return text;
}

std::string fish_completion(const CommandHelp& program) {
  std::string text = fmt::format("# {}\ncomplete -c anygemm -f\n{}", kOrigin, fish_rules(program));
  for (const CommandHelp& command : program.subcommands) text += fish_rules(command);
  return text;
}

void write_manual(const fs::path& templates, const fs::path& folder) {
  const auto write = [&](const char* name, const std::string& text) {
    if (!(std::ofstream(folder / name, std::ios::binary) << text << std::flush))
      throw std::runtime_error("cannot write " + (folder / name).string());
  };
  const CommandHelp program = CommandLine().parser.describe();
  write("anygemm.1", man_page(program, templates));
  write("anygemm.bash", bash_completion(program, templates));
  write("anygemm.zsh", zsh_completion(program));
  write("anygemm.fish", fish_completion(program));
}

}  // namespace
}  // namespace anygemm::host

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("give the folder of the templates, and the output folder");
    anygemm::host::write_manual(argv[1], argv[2]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "anygemm-write-manual: %s\n", error.what());
    return 1;
  }
}
