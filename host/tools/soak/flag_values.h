#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "host/tools/soak/records.h"

// The soak test's flags as people type them. Each throws an Error that names the flag and the text.

namespace anygemm::host {

// Seconds, from "90" (seconds), "1.5h", "10 min", "1h30m" or "1:30:00".
double parse_duration(std::string_view flag, std::string_view text);
// From "85", "85C" or "85 °C".
double parse_celsius(std::string_view flag, std::string_view text);
// In the order given, each once.
std::vector<stress::Pattern> parse_patterns(const std::vector<std::string>& names);

// The way back: `anygemm soak --resume` with all these arguments, for the user to paste into a shell.
std::string resume_command(const std::vector<std::string>& arguments);

}  // namespace anygemm::host
