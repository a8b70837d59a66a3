// anygemm-plugin preloads this into the user's program, which then does nothing but describe its ggml, and
// perhaps load the plugin. That way the answer is right whichever libraries the program's loader finds. A
// process without ggml, such as a script that starts the program, goes on as usual.
//   ANYGEMM_PROBE_REPORT    the file for the answer, which has a name and a value on each line
//   ANYGEMM_PROBE_LIBRARY   a library to open first, as a language binding would
//   ANYGEMM_PROBE_PLUGIN    the plugin to load
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

namespace {

template <typename Function>
Function* find(void* library, const char* name) {
  return reinterpret_cast<Function*>(dlsym(library, name));
}

// The library that a binding would open, or else all that the program has.
void* scope(std::FILE* report) {
  const char* name = std::getenv("ANYGEMM_PROBE_LIBRARY");
  if (name == nullptr) return RTLD_DEFAULT;
  void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) std::fprintf(report, "error %s\n", dlerror());
  return library;
}

void try_plugin(std::FILE* report, const char* name) {
  void* plugin = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (plugin == nullptr) {
    std::fprintf(report, "error %s\n", dlerror());
  } else if (find<bool()>(plugin, "anygemm_ggml_is_compatible")()) {
    std::fprintf(report, "loaded yes\n");
  }
}

__attribute__((constructor)) void describe() {
  const char* name = std::getenv("ANYGEMM_PROBE_REPORT");
  std::FILE* report = name != nullptr ? std::fopen(name, "a") : nullptr;
  if (report == nullptr) return;
  void* ggml = scope(report);
  auto* version = find<const char*()>(ggml, "ggml_version");
  auto* commit = find<const char*()>(ggml, "ggml_commit");
  const bool has_ggml = dlsym(ggml, "ggml_init") != nullptr;
  if (Dl_info place{};
      version != nullptr && commit != nullptr && dladdr(dlsym(ggml, "ggml_init"), &place) != 0) {
    std::fprintf(report, "version %s\ncommit %s\nlibrary %s\n", version(), commit(), place.dli_fname);
    if (dlsym(ggml, "llama_backend_init") != nullptr) std::fprintf(report, "project llama.cpp\n");
    if (dlsym(ggml, "whisper_full") != nullptr) std::fprintf(report, "project whisper.cpp\n");
    if (const char* plugin = std::getenv("ANYGEMM_PROBE_PLUGIN")) try_plugin(report, plugin);
  } else if (has_ggml) {
    std::fprintf(report, "error its ggml is too old to give a version\n");
  }
  std::fclose(report);
  if (has_ggml) std::_Exit(0);
}

}  // namespace
