#include "host/tools/conform/peer_program.h"

#include "host/core/files.h"
#include "host/tools/common/command.h"

namespace anygemm::host::conform {

namespace fs = std::filesystem;

fs::path peer_program([[maybe_unused]] const std::string& invoked_as) {
#ifndef __linux__
  return {};
#else
  constexpr const char* kName = "anygemm-bench-ggml";
  std::error_code ignored;
  // The name comes first: under an explicit loader, /proc/self/exe is the loader.
  const fs::path own =
      fs::canonical(fs::path(invoked_as).has_parent_path() ? invoked_as : "/proc/self/exe", ignored);
  // Never one in the current folder.
  if (own.empty()) return {};
  const fs::path built = own.parent_path() / kName;
  return fs::exists(built, ignored)
             ? built
             : own.parent_path() / ANYGEMM_LIBDIR_FROM_BINDIR / "anygemm/bench" / kName;
#endif
}

fs::path ggml_vulkan_at(const fs::path& given) {
  std::error_code ignored;
  const fs::path library = fs::is_directory(given, ignored) ? given / "libggml-vulkan.so" : given;
  if (!fs::exists(library, ignored)) refuse("--ggml-vulkan: there is no file " + path_text(library));
  // The report would give another backend's times as ggml-vulkan's.
  if (path_text(library.filename()).find("ggml-vulkan") == std::string::npos)
    refuse("--ggml-vulkan: " + path_text(library) + " is not libggml-vulkan.so");
  return fs::absolute(library);
}

}  // namespace anygemm::host::conform
