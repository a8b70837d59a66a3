// Parses and prints the text of files and settings that people edit. It ignores the locale, which belongs to
// the host program. It is all inline, so that clients of the C API can use it too.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace anygemm::host {

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

inline std::string ascii_lower_case(std::string text) {
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

// Editors on Windows start a UTF-8 file with this mark.
inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

// The parts between any of the separators, trimmed. Empty ones are kept.
inline std::vector<std::string_view> parts_of(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find_first_of(separators);
    parts.push_back(trimmed(text.substr(0, end)));
  }
  return parts;
}

// Empty unless the whole text is a number. An integer may be given a base.
template <typename Number, typename... Base>
std::optional<Number> number_in(std::string_view text, Base... base) {
  text = trimmed(text);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// Prints `digits` significant digits; by default, the fewest that read back as the same number.
inline std::string number_text(double number, int digits = 0) {
  std::array<char, 32> text{};
  char* end = text.data() + text.size();
  return {text.data(), digits == 0
                           ? std::to_chars(text.data(), end, number).ptr
                           : std::to_chars(text.data(), end, number, std::chars_format::general, digits).ptr};
}

inline std::string on_one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' '; }, ' ');
  return text;
}

}  // namespace anygemm::host
