#include "bench/sides/ggml/backends.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <stdexcept>
#include <string_view>

#include "host/cpu/portable/levels.h"

namespace anygemm::bench {
namespace {

// These have a meaning already in --peers or in a report.
constexpr std::array<std::string_view, 6> kTakenNames{"anygemm", "cublas", "none", "openblas", "read", "run"};

[[noreturn]] void refuse(const char* flag, const std::string& value, const std::string& reason) {
  throw std::invalid_argument(flag + (" " + value + ": " + reason));
}

// Splits [NAME=]PATH. An equals sign after a slash is a part of the path.
GgmlBackend split(const char* flag, const std::string& value) {
  const size_t mark = value.find_first_of("=/");
  const bool is_named = mark != std::string::npos && value[mark] == '=';
  GgmlBackend parts{.name = value.substr(0, is_named ? mark : 0),
                    .library = value.substr(is_named ? mark + 1 : 0)};
  if (!std::filesystem::exists(parts.library)) refuse(flag, value, "there is no such file");
  return parts;
}

// libggml-cuda.so.0 gives ggml-cuda.
std::string name_of_library(const std::filesystem::path& library) {
  const std::string file = library.filename().string();
  return file.substr(0, file.find(".so")).substr(file.starts_with("lib") ? 3 : 0);
}

}  // namespace

std::vector<GgmlBackend> read_ggml_backends(const std::vector<std::string>& libraries,
                                            const std::vector<std::string>& bases) {
  std::vector<GgmlBackend> backends{{.name = kGgmlVulkan}};
  for (const std::string& value : libraries) {
    GgmlBackend backend = split("--ggml-backend", value);
    if (backend.name.empty()) backend.name = name_of_library(backend.library);
    const auto is_plain = [](unsigned char letter) {
      return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
    };
    if (backend.name.empty() || !std::ranges::all_of(backend.name, is_plain))
      refuse("--ggml-backend", value, "write NAME=LIBRARY, with a name of letters, digits, '-', '_' and '.'");
    if (backend.name.starts_with(kPluginSide) || std::ranges::count(kTakenNames, backend.name) != 0 ||
        std::ranges::count(backends, backend.name, &GgmlBackend::name) != 0) {
      refuse("--ggml-backend", value, "the name " + backend.name + " is taken; give another as NAME=LIBRARY");
    }
    backends.push_back(std::move(backend));
  }
  for (const host::Determinism level : host::kLevels) {
    GgmlBackend& plugin = backends.emplace_back(GgmlBackend{.name = kPluginSide, .plugin_level = level});
    if (level != host::Determinism::run) plugin.name.append("-").append(host::level_name(level));
  }
  for (const std::string& value : bases) {
    const GgmlBackend parts = split("--ggml-base", value);
    if (std::ranges::count(backends, parts.name, &GgmlBackend::name) == 0)
      refuse("--ggml-base", value, "write NAME=PATH, where NAME is ggml, plugin or that of a --ggml-backend");
    for (GgmlBackend& backend : backends) {
      if (backend.name == parts.name || (backend.plugin_level && parts.name == kPluginSide))
        backend.base = parts.library;
    }
  }
  return backends;
}

}  // namespace anygemm::bench
