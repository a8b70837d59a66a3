// Opens a shared library at run time. It is never closed, because GPU runtimes leave threads and exit
// handlers.
#pragma once

#include <string>
#include <vector>

namespace anygemm::host {

class SharedLibrary {
 public:
  // Opens the first candidate that loads, or throws.
  explicit SharedLibrary(const std::vector<std::string>& candidates);

  template <typename Signature>
  Signature* function(const char* name) const {
    return reinterpret_cast<Signature*>(address_of(name));
  }

 private:
  [[nodiscard]] void* address_of(const char* name) const;

  void* handle_ = nullptr;
};

}  // namespace anygemm::host
