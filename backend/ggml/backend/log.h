// Writes to the log of the program that loaded the plugin.
#pragma once

#include <ggml-impl.h>

#include <string>

namespace anygemm::plugin {

inline void log(ggml_log_level level, const std::string& message) {
  ggml_log_internal(level, "anygemm: %s\n", message.c_str());
}

}  // namespace anygemm::plugin
