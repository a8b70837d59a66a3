// Repeats the dynamic linker's symbol search as if we were not loaded, and points references at thunks. Use a
// Binder only inside with_modules_fixed(), and only while it is_current().
#pragma once

#include <array>
#include <atomic>
#include <list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "backend/blas/linker/module_list.h"
#include "backend/blas/next_blas.h"
#include "backend/blas/routine.h"

namespace anygemm::blas {

// Only the dynamic linker knows which modules are in the global scope.
struct GlobalDefinitions {
  void* first = nullptr;
  void* after_ours = nullptr;
};
using GlobalScope = std::map<std::string_view, GlobalDefinitions>;

inline constexpr std::string_view kLoadHook = "__gmon_start__";

// If no module has the routine, a caller's BLAS is the one that has its gemm.
std::array<const char*, 5> names_to_seek(const Routine& routine);

class Binder {
 public:
  [[nodiscard]] LoadCounts counts() const { return modules_.counts(); }
  [[nodiscard]] bool is_current(LoadCounts now) const {
    return counts() == now && global_.size() == names_.size();
  }

  // update() needs the dynamic linker's answers for these, and may add more. Asking for all that we export
  // would triple what we add to the loading of a module.
  [[nodiscard]] const std::set<std::string_view>& names_in_use() const { return names_; }
  void update(LoadCounts now, GlobalScope global);

  // A module joins the global scope after its constructors have run, or later, and the counts do not show it.
  void refresh(const GlobalScope& answers);

  // Whether the call has the same destination whichever modules have joined the global scope.
  bool is_settled(const Routine& routine, const void* return_address);
  void bind_all();

  // Makes the choice that the dynamic linker leaves until a lazy reference's first call.
  NextBlas* resolve(Routine& routine, const Thunk& lazy);

  // Null if the caller has no BLAS of its own.
  NextBlas* next_for_call(Routine& routine, const void* return_address);

  // Every BLAS in the process, those that have the routine first.
  std::vector<NextBlas*> offers_for(const Routine& routine);
  static Thunk* thunk_for(Routine& routine, NextBlas* next, bool is_lazy = false);

  // Every process reads it as it exits, which must take no lock.
  static inline constinit std::atomic<bool> has_bypassed = false;

  std::list<NextBlas> known;
  NextBlas none;
  std::vector<std::string> to_hold;  // Libraries to keep loaded, once the modules are no longer fixed.

 private:
  [[nodiscard]] bool is_unbound(const Reference& reference) const;
  [[nodiscard]] size_t definition_count(std::string_view name) const;
  [[nodiscard]] const Module* global_provider(std::string_view name) const;
  bool depends_on(const Module* caller, const Module& provider);

  // A lazy reference points into its own module until its first call, when it is the one that is unbound. But
  // two threads could make such calls at once, so where their BLAS could differ each gets a thunk now.
  bool needs_lazy_thunk(const Module& module, const Reference& reference);

  // The module whose reference a call has come through, if any.
  [[nodiscard]] const Module* unbound_caller(const Routine& routine, const Module* returns_to) const;
  const Module* local_provider(const Module& caller, std::string_view name);

  // The module that the dynamic linker would have chosen.
  const Module* provider_for(const Module* caller, const Routine& routine);
  NextBlas& next_blas(const Module& module, const Routine& routine);
  void bind(const Module& caller, const Reference& reference, Routine& routine);
  void free_dead_thunks(Routine& routine);

  ModuleList modules_;
  // It is never empty, because asking is also the way to wait for a module that is being loaded.
  std::set<std::string_view> names_{kLoadHook};
  GlobalScope global_;  // Its names are among `names_`.
  const Module* self_ = nullptr;
  bool is_private_ = false;
};

}  // namespace anygemm::blas
