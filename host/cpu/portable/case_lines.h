// Reads the lines of cases.txt and operation_cases.txt. The first explains their form.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/element_type.h"

namespace anygemm::host {

struct CaseLine {
  std::string name;  // FAMILY/DATA
  uint64_t hash = 0;
  std::map<std::string_view, std::string_view> settings;

  [[nodiscard]] std::string family() const { return name.substr(0, name.find('/')); }
  [[nodiscard]] bool has(std::string_view key) const { return settings.contains(key); }
  [[nodiscard]] std::string_view part(std::string_view key, size_t index) const;
  [[nodiscard]] uint64_t count(std::string_view key, size_t index) const;
  [[nodiscard]] Type type(std::string_view key, size_t index) const;
  // A setting that is absent gives zero.
  [[nodiscard]] double scalar(std::string_view key) const;
  // The bits of [lines][length] elements, by the key's recipe.
  [[nodiscard]] std::vector<uint32_t> draw(std::string_view key, Type type, uint64_t lines,
                                           uint64_t length) const;
};

// The results refer to the text.
std::vector<CaseLine> read_case_lines(std::span<const std::string_view> lines);

}  // namespace anygemm::host
