#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The pieces of HTML that the reports of soak and conform share.

namespace anygemm::host {

// For HTML or XML, in an element or in an attribute. A control character, which XML cannot hold, becomes a
// space.
std::string escaped(std::string_view text);

// An element that holds only text. `style` is its class.
std::string tagged(const std::string& tag, std::string_view text, const std::string& style = {});

// A table with a label and a value in each row.
std::string field_table(const std::vector<std::pair<std::string, std::string>>& fields);

// The start of a page that loads and runs nothing, with the style that all reports share and then its own.
std::string page_head(std::string_view title, std::string_view style);

}  // namespace anygemm::host
