// Quotes any bytes as a JSON string, for code that does not link a JSON library.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "host/core/hash.h"

namespace anygemm::host {

// The length of the well-formed UTF-8 character of several bytes that `text` starts with, or zero.
inline size_t wide_character_length(std::string_view text) {
  const auto byte = [&](size_t at) { return at < text.size() ? static_cast<unsigned char>(text[at]) : 0U; };
  if (byte(0) < 0xC2 || byte(0) > 0xF4) return 0;
  const size_t length = size_t{2} + (byte(0) >= 0xE0 ? 1 : 0) + (byte(0) >= 0xF0 ? 1 : 0);
  for (size_t at = 1; at < length; ++at) {
    if ((byte(at) & 0xC0U) != 0x80) return 0;
  }
  const unsigned lead = (byte(0) << 8U) | byte(1);
  const bool is_overlong = (lead >= 0xE080 && lead < 0xE0A0) || (lead >= 0xF080 && lead < 0xF090);
  const bool is_surrogate = lead >= 0xEDA0 && lead < 0xEE00;
  return is_overlong || is_surrogate || lead >= 0xF490 ? 0 : length;
}

// A byte that is not UTF-8 becomes the replacement character.
inline std::string json_string(std::string_view text) {
  std::string result = "\"";
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text.front());
    const size_t length = byte < 0x80 ? 1 : wide_character_length(text);
    if (length == 0) {
      result += "\\ufffd";
    } else if (byte < ' ' || byte == '"' || byte == '\\') {
      result += "\\u" + hex(byte, 4);
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return result + '"';
}

}  // namespace anygemm::host
