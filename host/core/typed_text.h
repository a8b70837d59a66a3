// Accepts the many ways in which people type the value of a setting.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace anygemm::host {

// In lower case, with single spaces between the words and no quotes round them. Text that was pasted from a
// web page may hold no-break spaces.
std::string normalized(std::string_view typed);

// The decimal mark is a point or a comma. Empty for "1,500", which is fifteen hundred in one country and one
// and a half in the next.
std::optional<double> decimal_in(std::string digits);

// Throws the Error "NAME is 'TEXT', not WANTED".
[[noreturn]] void refuse_value(std::string_view name, std::string_view text, std::string_view wanted);

// A limit as people type it in a profile, a variable or a flag. Each throws an Error that has `name` and the
// text.
uint32_t parse_load_percent(std::string_view name, std::string_view text);
// Seconds, from a time such as "20ms", "0.5 s" or "0,02". A number without a unit is in `bare_unit`.
double parse_budget(std::string_view name, std::string_view text, std::string_view bare_unit);
uint64_t parse_max_batch(std::string_view name, std::string_view text);

}  // namespace anygemm::host
