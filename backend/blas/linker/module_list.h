// Lists the loaded ELF modules in the order of loading, and works out the order in which the dynamic linker
// searches them.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "backend/blas/linker/module.h"

namespace anygemm::blas {

// The modules loaded and unloaded since the process began. Equal counts mean the same modules.
struct LoadCounts {
  uint64_t loads = 0;
  uint64_t unloads = 0;

  bool operator==(const LoadCounts&) const = default;
};

// Runs a task while no module is added or removed, no thread forks and no other such task runs. The task must
// not call dlopen or dlsym, which take the dynamic linker's locks in the other order.
void with_modules_fixed(const std::function<void(LoadCounts)>& task);

// Use it only inside with_modules_fixed(), and only while counts() is up to date.
class ModuleList {
 public:
  using Scope = std::vector<const Module*>;

  void update(LoadCounts now, bool (*is_wanted)(const char* name));

  [[nodiscard]] LoadCounts counts() const { return counts_; }
  [[nodiscard]] const std::deque<Module>& all() const { return modules_; }
  [[nodiscard]] const Module* containing(const void* address) const;
  [[nodiscard]] bool precedes(const Module& first, const Module& second) const;

  // A module and all that it needs, breadth first.
  const Scope& dependencies_of(const Module& module);
  // Where its symbols are sought after the global scope. The first is the module whose loading brought it in.
  const Scope& local_scope_of(const Module& module);

 private:
  [[nodiscard]] const Module* named(std::string_view name, const Module& user) const;
  const Scope& needed_by(const Module& module);

  LoadCounts counts_;
  std::deque<Module> modules_;
  std::map<const Module*, Scope> needed_;
  std::map<const Module*, Scope> dependencies_;
  std::map<const Module*, Scope> local_scopes_;
};

}  // namespace anygemm::blas
