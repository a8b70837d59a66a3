#pragma once

#include <string>
#include <string_view>

namespace anygemm::host {

// For HTML or XML, in an element or in an attribute. A control character, which XML cannot hold, becomes a
// space.
std::string escaped(std::string_view text);

// The start of a page that loads and runs nothing, with the style that all reports share and then its own.
std::string page_head(std::string_view title, std::string_view style);

}  // namespace anygemm::host
