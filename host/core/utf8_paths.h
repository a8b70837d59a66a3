// Paths from text. Text is UTF-8 on every system, though Windows takes a narrow string to be in the user's
// code page.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "host/core/environment.h"

namespace anygemm::host {

inline std::filesystem::path utf8_path(std::string_view text) {
  return std::u8string(text.begin(), text.end());
}

// Empty if it is not set.
inline std::filesystem::path environment_path(const char* name) {
#ifdef _WIN32
  const wchar_t* value = _wgetenv(utf8_path(name).c_str());
  return value != nullptr ? value : L"";
#else
  return environment_variable(name);
#endif
}

}  // namespace anygemm::host
