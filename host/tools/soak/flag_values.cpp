#include "host/tools/soak/flag_values.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <utility>

#include "host/core/error.h"
#include "host/core/typed_text.h"

namespace anygemm::host {

using namespace stress;

namespace {

[[noreturn]] void refuse(std::string_view flag, std::string_view text, const std::string& wanted) {
  throw Error(Failure::invalid_argument,
              std::string(flag) + " is '" + std::string(text) + "', not " + wanted);
}

// Takes the leading run of these characters off `rest`, and any spaces round it.
std::string take(std::string& rest, std::string_view characters) {
  rest.erase(0, rest.find_first_not_of(' '));
  std::string taken = rest.substr(0, rest.find_first_not_of(characters));
  rest.erase(0, rest.find_first_not_of(' ', taken.size()));
  return taken;
}

std::optional<double> take_number(std::string& rest) { return decimal_in(take(rest, "0123456789.,")); }

// Zero for an unknown one.
double seconds_in(const std::string& unit) {
  constexpr std::array<std::pair<std::string_view, double>, 5> kUnits{{{" ms ", 1e-3},
                                                                       {" s sec secs second seconds ", 1},
                                                                       {" m min mins minute minutes ", 60},
                                                                       {" h hr hrs hour hours ", 3600},
                                                                       {" d day days ", 86400}}};
  for (const auto& [names, seconds] : kUnits) {
    if (names.find(" " + unit + " ") != std::string_view::npos) return seconds;
  }
  return 0;
}

// With one colon, "10:00" could be hours or minutes.
std::optional<double> clock_time(std::string rest) {
  double seconds = 0;
  for (int field = 0; field < 3; ++field) {
    const std::optional<double> number = take_number(rest);
    if (!number || (field > 0 && *number >= 60) || take(rest, ":") != (field < 2 ? ":" : ""))
      return std::nullopt;
    seconds = 60 * seconds + *number;
  }
  return rest.empty() ? std::optional(seconds) : std::nullopt;
}

// Units must get smaller. Only a lone number may go without one: "1h30" is not clearly 90 minutes.
std::optional<double> time_in_units(std::string rest) {
  double seconds = 0;
  for (double last_unit = 0; last_unit == 0 || !rest.empty();) {
    const std::optional<double> number = take_number(rest);
    if (number && rest.empty() && last_unit == 0) return number;
    const double unit = seconds_in(take(rest, "abcdefghijklmnopqrstuvwxyz"));
    if (!number || unit == 0 || (last_unit != 0 && unit >= last_unit)) return std::nullopt;
    seconds += *number * unit;
    last_unit = unit;
  }
  return seconds;
}

std::string quoted_for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_./:=+").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
#ifdef _WIN32
  // No file's name has a quote in it there. Backslashes before the closing one must be doubled.
  return '"' + word + word.substr(word.find_last_not_of('\\') + 1) + '"';
#else
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return text + "'";
#endif
}

}  // namespace

double parse_duration(std::string_view flag, std::string_view text) {
  const bool has_colon = text.find(':') != std::string_view::npos;
  const std::optional<double> seconds =
      has_colon ? clock_time(normalized(text)) : time_in_units(normalized(text));
  if (!seconds) refuse(flag, text, "a time such as 90s, 10m, 1.5h, 1h30m or 1:30:00");
  return *seconds;
}

double parse_celsius(std::string_view flag, std::string_view text) {
  std::string rest = normalized(text);
  const std::optional<double> degrees = take_number(rest);
  take(rest, "°");
  if (!degrees || !(rest.empty() || rest == "c"))
    refuse(flag, text, "a temperature in degrees Celsius, such as 85");
  return *degrees;
}

std::vector<Pattern> parse_patterns(const std::vector<std::string>& names) {
  std::vector<Pattern> patterns;
  for (const std::string& typed : names) {
    std::string name = normalized(typed);
    std::erase(name, ' ');
    bool is_known = false;
    for (const Pattern pattern :
         {Pattern::ladder, Pattern::steady, Pattern::memory, Pattern::threads, Pattern::pulse}) {
      if (name != name_of(pattern) && (name != "all" || pattern == Pattern::pulse)) continue;
      is_known = true;
      if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
    }
    if (!is_known) refuse("--pattern", typed, "one of ladder, steady, memory, threads, pulse and all");
  }
  return patterns;
}

std::string resume_command(const std::vector<std::string>& arguments) {
  std::string command = "anygemm soak --resume";
  for (const std::string& word : arguments) {
    if (word != "--resume") command += " " + quoted_for_shell(word);
  }
  return command;
}

}  // namespace anygemm::host
