#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

// Parses the values of flags as people type them. CLI11's own conversions read "010" as octal and an empty
// string as zero. For bad text, each function throws an Error that names the flag and the text.

namespace anygemm::host {

uint64_t parse_count(std::string_view flag, std::string_view text);
// From `least` to `most` counts, separated by commas or by x.
std::vector<uint64_t> parse_counts(std::string_view flag, std::string_view text, size_t least, size_t most);
// A count, then optionally K, M or G (also KiB or KB, and so on): powers of 1024.
uint64_t parse_bytes(std::string_view flag, std::string_view text);
double parse_finite(std::string_view flag, std::string_view text);
// Seconds, from "90" (seconds), "1.5h", "10 min", "1h30m" or "1:30:00".
double parse_duration(std::string_view flag, std::string_view text);
// From "85", "85C" or "85 °C".
double parse_celsius(std::string_view flag, std::string_view text);

}  // namespace anygemm::host
