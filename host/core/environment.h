// Reads environment variables. It is all inline, so that clients of the C API can use it too.
#pragma once

#include <cstdlib>
#include <string>

namespace anygemm::host {

// Empty if it is not set.
inline std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): we never write the environment.
  return value != nullptr ? value : "";
}

}  // namespace anygemm::host
