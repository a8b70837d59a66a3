#include "host/tools/telemetry/shared_library.h"

#include <stdexcept>

#ifdef _WIN32
#include <windows.h>
#else
#include <dlfcn.h>
#endif

namespace anygemm::host {
namespace {

#ifdef _WIN32
void* open_library(const std::string& name) { return LoadLibraryA(name.c_str()); }
void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}
#else
void* open_library(const std::string& name) { return dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL); }
void* find_symbol(void* library, const char* name) { return dlsym(library, name); }
#endif

}  // namespace

SharedLibrary::SharedLibrary(const std::vector<std::string>& candidates) {
  std::string tried;
  for (const std::string& candidate : candidates) {
    handle_ = open_library(candidate);
    if (handle_ != nullptr) return;
    tried += (tried.empty() ? "" : ", ") + candidate;
  }
  throw std::runtime_error("cannot load any of " + tried);
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = find_symbol(handle_, name);
  if (address == nullptr) throw std::runtime_error(std::string("the library lacks ") + name);
  return address;
}

}  // namespace anygemm::host
