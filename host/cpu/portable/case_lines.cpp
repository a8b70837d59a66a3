#include "host/cpu/portable/case_lines.h"

#include <cmath>

#include "host/core/text.h"
#include "host/cpu/portable/case_data.h"

namespace anygemm::host {

std::string_view CaseLine::part(std::string_view key, size_t index) const {
  return parts_of(settings.at(key), ",").at(index);
}

uint64_t CaseLine::count(std::string_view key, size_t index) const {
  return static_cast<uint64_t>(parse_integer(part(key, index)));
}

Type CaseLine::type(std::string_view key, size_t index) const { return type_named(part(key, index)).value(); }

double CaseLine::scalar(std::string_view key) const {
  if (!has(key)) return 0;
  return std::ldexp(static_cast<double>(parse_integer(part(key, 0))),
                    static_cast<int>(parse_integer(part(key, 1))));
}

std::vector<uint32_t> CaseLine::draw(std::string_view key, Type type, uint64_t lines, uint64_t length) const {
  return draw_elements(settings.at(key), name + "/" + std::string(key), type, lines, length);
}

std::vector<CaseLine> read_case_lines(std::span<const std::string_view> lines) {
  std::vector<CaseLine> cases;
  CaseLine family;
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> words = parts_of(line, " ");
    if (words.size() < 2 || line.starts_with('#')) continue;
    const bool starts_family = words[0] == "family";
    if (starts_family) {
      family = {.name = std::string(words[1])};
    } else {
      cases.push_back(
          {family.name + "/" + std::string(words[1]), parse_hexadecimal(words[0]), family.settings});
    }
    for (const std::string_view word : std::span(words).subspan(2)) {
      const size_t equals = word.find('=');
      (starts_family ? family : cases.back()).settings[word.substr(0, equals)] =
          equals == std::string_view::npos ? "" : word.substr(equals + 1);
    }
  }
  return cases;
}

}  // namespace anygemm::host
