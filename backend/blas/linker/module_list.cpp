#include "backend/blas/linker/module_list.h"

#include <pthread.h>

#include <algorithm>
#include <exception>
#include <filesystem>
#include <mutex>

namespace anygemm::blas {
namespace {

// A child that was forked while another thread walked the list of modules would find the list locked for
// good.
constinit std::mutex walking;

// The priority has this lock taken last before a fork. Closing the device unloads modules, and so waits for
// any thread that is loading one, which may be waiting for this lock.
[[gnu::constructor(101)]] void keep_forks_out_of_walks() {
  const auto unlock = [] { walking.unlock(); };
  pthread_atfork([] { walking.lock(); }, unlock, unlock);
}

// `visit` returns whether to go on. Walks may be nested.
void walk(const std::function<bool(const dl_phdr_info&)>& visit) {
  // An exception must not pass through the C library, whose clean-up uses another copy of the unwinder.
  std::exception_ptr failure;
  auto guarded = [&](const dl_phdr_info& image) {
    try {
      return visit(image);
    } catch (...) {
      failure = std::current_exception();
      return false;
    }
  };
  dl_iterate_phdr([](dl_phdr_info* image, size_t /*size*/,
                     void* closure) { return (*static_cast<decltype(guarded)*>(closure))(*image) ? 0 : 1; },
                  &guarded);
  if (failure) std::rethrow_exception(failure);
}

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

void add_once(ModuleList::Scope& scope, const ModuleList::Scope& more) {
  for (const Module* module : more) {
    if (std::ranges::find(scope, module) == scope.end()) scope.push_back(module);
  }
}

}  // namespace

void with_modules_fixed(const std::function<void(LoadCounts)>& task) {
  const std::scoped_lock lock(walking);
  walk([&](const dl_phdr_info& image) {
    task({image.dlpi_adds, image.dlpi_subs});
    return false;
  });
}

void ModuleList::update(LoadCounts now, bool (*is_wanted)(const char*)) {
  // A new module may have taken an unloaded one's address and name, so nothing is kept then.
  if (now.unloads != counts_.unloads) {
    needed_.clear();
    dependencies_.clear();
    modules_.clear();
  }
  local_scopes_.clear();
  size_t index = 0;
  walk([&](const dl_phdr_info& image) {
    if (index++ == modules_.size()) modules_.emplace_back(image, is_wanted);
    return true;
  });
  counts_ = now;
}

const Module* ModuleList::containing(const void* address) const {
  const auto found =
      std::ranges::find_if(modules_, [&](const Module& module) { return module.contains(address); });
  return found != modules_.end() ? &*found : nullptr;
}

bool ModuleList::precedes(const Module& first, const Module& second) const {
  return &*std::ranges::find_if(modules_, [&](const Module& module) {
    return &module == &first || &module == &second;
  }) != &second;
}

const Module* ModuleList::named(std::string_view name, const Module& user) const {
  const Module* by_file_name = nullptr;
  for (const Module& module : modules_) {
    if (module.soname == name || module.path == name) return &module;
    // Of several files with one name, the first that was loaded after the user was loaded for it.
    if (file_name(module.path) == file_name(name) &&
        (by_file_name == nullptr || precedes(*by_file_name, user)))
      by_file_name = &module;
  }
  if (by_file_name != nullptr) return by_file_name;
  // The name is a link to a file that was loaded under another, as conda's libblas.so.3 and libcblas.so.3
  // are.
  for (const Module& module : modules_) {
    for (const Module* neighbour : {&module, &user}) {
      std::error_code missing;
      if (equivalent(std::filesystem::path(neighbour->path).parent_path() / name, module.path, missing))
        return &module;
    }
  }
  return nullptr;
}

const ModuleList::Scope& ModuleList::needed_by(const Module& module) {
  if (const auto known = needed_.find(&module); known != needed_.end()) return known->second;
  Scope scope;
  for (const std::string_view name : module.needed) {
    if (const Module* found = named(name, module)) scope.push_back(found);
  }
  return needed_[&module] = std::move(scope);
}

const ModuleList::Scope& ModuleList::dependencies_of(const Module& module) {
  if (const auto known = dependencies_.find(&module); known != dependencies_.end()) return known->second;
  Scope scope{&module};
  for (size_t i = 0; i < scope.size(); ++i) add_once(scope, needed_by(*scope[i]));
  return dependencies_[&module] = std::move(scope);
}

const ModuleList::Scope& ModuleList::local_scope_of(const Module& module) {
  if (const auto known = local_scopes_.find(&module); known != local_scopes_.end()) return known->second;
  Scope scope;
  for (const Module& root : modules_) {
    const Scope& group = dependencies_of(root);
    if (std::ranges::find(group, &module) != group.end()) add_once(scope, group);
  }
  return local_scopes_[&module] = std::move(scope);
}

}  // namespace anygemm::blas
