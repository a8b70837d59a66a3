// The ggml peer program, which anygemm-bench starts once for each ggml backend. It links no ggml, because a
// backend runs only with the ggml base library of its own version. It loads that base, the backend, and then
// the module of server.cpp, whose calls into ggml are resolved against the base.

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <stdexcept>
#include <string>

#include "bench/sides/ggml/protocol.h"

namespace anygemm::bench::ggml {
namespace {

namespace fs = std::filesystem;

constexpr const char* kBaseName = "libggml-base.so";

// Returns an empty path if the folder holds no base. Of several, the last by name is the newest.
fs::path base_in(const fs::path& folder) {
  fs::path found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().starts_with(kBaseName) && entry.path() > found) found = entry.path();
  }
  return found;
}

// A build of ggml keeps the base beside its backends, and packages keep it one or two folders above them. A
// backend that lies elsewhere is taken to be for the same llama.cpp as the plugin.
fs::path find_base(const fs::path& named, const fs::path& backend, const fs::path& llama) {
  if (!named.empty() && !fs::is_directory(named)) return fs::absolute(named);
  const fs::path beside = fs::canonical(backend).parent_path();
  for (const fs::path& folder :
       {beside, beside / "..", beside / "../..", llama / "libraries", llama / "build/bin"}) {
    if (fs::path found = base_in(named.empty() ? folder : named); !found.empty()) return found;
  }
  throw std::runtime_error(std::string("no ") + kBaseName + " was found for " + backend.string() +
                           "; name the one that it was built with by --ggml-base");
}

void* open_library(const fs::path& file, int scope) {
  void* library = dlopen(file.c_str(), RTLD_NOW | scope);
  if (library == nullptr) throw std::runtime_error(dlerror());
  return library;
}

// A backend names its base by the major version. If that is not the one that is loaded, the dynamic loader
// either finds no such library or brings in a second base.
void* open_backend(const fs::path& file, void* base, const fs::path& base_file) {
  void* backend = dlopen(fs::absolute(file).c_str(), RTLD_NOW);
  const std::string error = backend == nullptr ? dlerror() : "";
  const void* own_base = backend != nullptr ? dlsym(backend, "ggml_version") : nullptr;
  if (error.starts_with(kBaseName) || error.find("undefined symbol: ggml_") != std::string::npos ||
      (own_base != nullptr && own_base != dlsym(base, "ggml_version"))) {
    throw std::runtime_error(file.filename().string() + " was built for another version of ggml than " +
                             fs::canonical(base_file).filename().string() +
                             "; name the base that it was built with by --ggml-base" +
                             (error.empty() ? "" : " (" + error + ")"));
  }
  if (backend == nullptr) throw std::runtime_error(error);
  if (dlsym(backend, "ggml_backend_init") == nullptr) {
    throw std::runtime_error(file.string() +
                             " is not a loadable ggml backend; build it with -DGGML_BACKEND_DL=ON");
  }
  return backend;
}

// The launcher gives the first four arguments, and the benchmark gives the rest.
enum Argument : size_t {
  kServer = 1,
  kVulkanBackend,
  kPlugin,
  kLlama,
  kVulkanIndex,
  kDeviceName,
  kDeviceUuid,
  kBackend,
  kBase,
  kLevel,
  kArgumentCount
};

void run(std::span<char*> arguments) {
  const bool is_plugin = *arguments[kLevel] != '\0';
  const bool is_given = *arguments[kBackend] != '\0';
  const fs::path backend_file = arguments[is_given ? kBackend : is_plugin ? kPlugin : kVulkanBackend];
  if (is_plugin && !fs::exists(backend_file))
    throw std::runtime_error("the plugin has not been built; scripts/bench builds it");
  if (backend_file.empty())
    throw std::runtime_error("no libggml-vulkan.so was found; name one with --ggml-vulkan");
  // Each kind of backend has its own way to be shown only the GPU under test.
  setenv("GGML_VK_VISIBLE_DEVICES", arguments[kVulkanIndex], 0);
  setenv("CUDA_VISIBLE_DEVICES", (std::string("GPU-") + arguments[kDeviceUuid]).c_str(), 0);
  setenv("ANYGEMM_DEVICES", arguments[kVulkanIndex], 1);
  if (is_plugin) setenv("ANYGEMM_DETERMINISM", arguments[kLevel], 1);

  const fs::path base_file = find_base(arguments[kBase], backend_file, arguments[kLlama]);
  void* base = open_library(base_file, RTLD_GLOBAL);
  if (dlsym(base, "ggml_version") == nullptr)
    throw std::runtime_error(base_file.string() + " is not ggml's base library");
  void* backend = open_backend(backend_file, base, base_file);
  auto* serve = reinterpret_cast<decltype(&anygemm_serve_ggml)>(
      dlsym(open_library(arguments[kServer], RTLD_LOCAL), "anygemm_serve_ggml"));
  serve(dlsym(backend, "ggml_backend_init"), arguments[kDeviceName], is_given);
}

}  // namespace
}  // namespace anygemm::bench::ggml

int main(int argc, char** argv) {
  namespace peer = anygemm::bench::ggml;
  if (argc != peer::kArgumentCount) {
    std::cerr << "Only anygemm-bench starts this program.\n";
    return 2;
  }
  try {
    peer::run({argv, peer::kArgumentCount});
    return 0;
  } catch (const std::exception& error) {
    peer::answer({.failed = 1}, error.what());
    return 1;
  }
}
