#include "host/core/typed_text.h"

#include "host/core/text.h"

namespace anygemm::host {

std::string normalized(std::string_view typed) {
  std::string text;
  for (; !typed.empty(); typed.remove_prefix(1)) {
    char letter = typed.front();
    if (typed.starts_with("\xC2\xA0")) {
      typed.remove_prefix(1);
      letter = ' ';
    }
    if (letter == '\t' || letter == '\r' || letter == '\n') letter = ' ';
    if (letter != ' ' || !text.ends_with(' ')) text += letter;
  }
  std::string_view inner = trimmed(text);
  if (inner.size() >= 2 && inner.front() == inner.back() && (inner.front() == '"' || inner.front() == '\''))
    inner = trimmed(inner.substr(1, inner.size() - 2));
  return ascii_lower_case(std::string(inner));
}

std::optional<double> decimal_in(std::string digits) {
  if (digits.starts_with('+')) digits.erase(0, 1);
  if (const size_t comma = digits.find(','); comma != std::string::npos) {
    if (digits.size() == comma + 4 && digits.find_first_not_of('0') < comma) return std::nullopt;
    digits[comma] = '.';
  }
  return number_in<double>(digits);
}

}  // namespace anygemm::host
