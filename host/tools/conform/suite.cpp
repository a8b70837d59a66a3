#include "host/tools/conform/suite.h"

#include <algorithm>
#include <cctype>

#include "host/tools/conform/cover.h"

namespace anygemm::host::conform {

std::vector<Check> make_suite(const DeviceFacts& facts) {
  std::vector<Check> suite;
  add_arithmetic_checks(suite, facts);
  add_kernel_checks(suite, facts);
  add_operation_checks(suite, facts);
  add_fault_checks(suite, facts);
  add_portable_checks(suite, facts);
  cover_traits(suite);
  return suite;
}

bool matches(std::string_view pattern, std::string_view id) {
  const auto are_alike = [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); };
  while (!pattern.empty()) {
    const std::string_view word = pattern.substr(0, pattern.find('*'));
    const auto found = std::ranges::search(id, word, are_alike);
    if (found.size() != word.size()) return false;
    id.remove_prefix(static_cast<size_t>(found.end() - id.begin()));
    pattern.remove_prefix(std::min(word.size() + 1, pattern.size()));
  }
  return true;
}

}  // namespace anygemm::host::conform
