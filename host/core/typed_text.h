// Accepts the many ways in which people type the value of a setting.
#pragma once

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

}  // namespace anygemm::host
