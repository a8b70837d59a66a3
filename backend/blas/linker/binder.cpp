#include "backend/blas/linker/binder.h"

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <utility>

namespace anygemm::blas {
namespace {

Routine* routine_named(std::string_view name) {
  // It is never destroyed, as other threads may call while the program exits.
  static const auto& routines = *[] {
    std::unordered_map<std::string_view, Routine*> all;
    for (Routine* routine : all_routines()) all[routine->name] = routine;
    return new auto(std::move(all));
  }();
  const auto found = routines.find(name);
  return found != routines.end() ? found->second : nullptr;
}

// Large libraries have some 100,000 references, and the first letters dismiss nearly all.
bool is_ours(const char* name) {
  if (name[0] == '_') return name[1] == '_' && name == kLoadHook;
  return name[0] != '\0' && std::strchr("sdcz", name[0]) != nullptr && routine_named(name) != nullptr;
}

bool is_blas(const Module& module, const Naming& naming) {
  return std::ranges::any_of(naming.gemms(),
                             [&](const char* name) { return module.definition(name) != nullptr; });
}

ForeignFunctions functions_of(const Module& module, const Routine& routine) {
  const Naming& naming = routine.naming;
  return {.routine = module.definition(routine.name),
          .sgemm = {module.definition(naming.sgemm), module.definition(naming.cblas_sgemm)},
          .dgemm = {module.definition(naming.dgemm), module.definition(naming.cblas_dgemm)},
          .xerbla = module.definition(naming.xerbla),
          .cblas_xerbla = module.definition(naming.cblas_xerbla)};
}

void point_thunk(Thunk& thunk, NextBlas* next) {
  thunk.close_shortcut();
  thunk.function = next != nullptr ? next->functions.routine : nullptr;
  thunk.next = next;
}

}  // namespace

std::array<const char*, 5> names_to_seek(const Routine& routine) {
  const std::array<const char*, 4> gemms = routine.naming.gemms();
  return {routine.name, gemms[0], gemms[1], gemms[2], gemms[3]};
}

void Binder::update(LoadCounts now, GlobalScope global) {
  const bool has_unloaded = now.unloads != counts().unloads;
  global_ = std::move(global);
  modules_.update(now, is_ours);
  self_ = modules_.containing(&kLoadHook);
  // If a private module brought us in, RTLD_NEXT has searched that module's libraries, not the global ones.
  const Module* root = modules_.local_scope_of(*self_).front();
  is_private_ = root != self_ && root != &modules_.all().front();
  for (const Module& module : modules_.all()) {
    for (const Reference& reference : module.references) {
      if (names_.contains(reference.name)) continue;
      for (const char* name : names_to_seek(*routine_named(reference.name))) names_.insert(name);
    }
  }
  for (Routine* routine : all_routines()) {
    routine->usual_caller.bytes = 0;
    if (has_unloaded) free_dead_thunks(*routine);
  }
}

void Binder::refresh(const GlobalScope& answers) {
  for (const auto& [name, definitions] : answers) {
    names_.insert(name);
    global_[name] = definitions;
  }
}

bool Binder::is_settled(const Routine& routine, const void* return_address) {
  const Module* returns_to = modules_.containing(return_address);
  const Module* unbound = unbound_caller(routine, returns_to);
  const Module* caller = unbound != nullptr ? unbound : returns_to;
  for (const char* name : names_to_seek(routine)) {
    if (is_private_ || global_provider(name) != nullptr) break;
    if (const size_t count = definition_count(name); count != 0)
      return count == 1 && caller != nullptr && local_provider(*caller, name) != nullptr;
  }
  return true;
}

void Binder::bind_all() {
  for (const Module& module : modules_.all()) {
    for (const Reference& reference : module.references) {
      Routine* routine = routine_named(reference.name);
      if (routine == nullptr) continue;
      if (is_unbound(reference)) {
        bind(module, reference, *routine);
      } else if (needs_lazy_thunk(module, reference)) {
        NextBlas& own = next_blas(*local_provider(module, reference.name), *routine);
        if (const Thunk* thunk = thunk_for(*routine, &own, true))
          module.redirect(reference, routine->address_of(*thunk));
      }
    }
  }
}

NextBlas* Binder::resolve(Routine& routine, const Thunk& lazy) {
  for (const Module& module : modules_.all()) {
    for (const Reference& reference : module.references) {
      if (reference.target() == routine.address_of(lazy)) bind(module, reference, routine);
    }
  }
  const Module* global = global_provider(routine.name);
  return global != nullptr ? &next_blas(*global, routine) : lazy.next.load();
}

NextBlas* Binder::next_for_call(Routine& routine, const void* return_address) {
  const Module* returns_to = modules_.containing(return_address);
  const Module* unbound = unbound_caller(routine, returns_to);
  const Module* caller = unbound != nullptr ? unbound : returns_to;
  const Module* provider = provider_for(caller, routine);
  NextBlas* next = provider != nullptr ? &next_blas(*provider, routine) : nullptr;
  if (next != nullptr && !depends_on(caller, *provider) && provider != caller) next->must_be_kept = true;
  if (unbound != nullptr) {
    bind_all();
  } else if (returns_to != nullptr && definition_count(routine.name) <= 1) {
    // With a second BLAS, a tail call that returns to the same module could be meant for that one.
    if (Thunk* thunk = thunk_for(routine, next))
      routine.usual_caller.remember(returns_to->begin, returns_to->bytes, *thunk);
  }
  return next;
}

std::vector<NextBlas*> Binder::offers_for(const Routine& routine) {
  std::vector<NextBlas*> offers;
  for (const Module& module : modules_.all()) {
    if (&module != self_ && is_blas(module, routine.naming)) offers.push_back(&next_blas(module, routine));
  }
  std::ranges::stable_partition(offers,
                                [](const NextBlas* offer) { return offer->functions.routine != nullptr; });
  return offers;
}

Thunk* Binder::thunk_for(Routine& routine, NextBlas* next, bool is_lazy) {
  if (next == nullptr) {
    routine.shared_thunk().routine = &routine;
    return &routine.shared_thunk();
  }
  const std::span<Thunk> thunks = routine.own_thunks();
  auto found = std::ranges::find_if(thunks, [&](const Thunk& thunk) {
    return thunk.routine == &routine && thunk.next == next && thunk.is_lazy == is_lazy;
  });
  if (found != thunks.end()) return &*found;
  found = std::ranges::find_if(thunks, [](const Thunk& thunk) { return thunk.next == nullptr; });
  if (found == thunks.end()) return nullptr;
  found->routine = &routine;
  found->is_lazy = is_lazy;
  point_thunk(*found, next);
  return &*found;
}

bool Binder::is_unbound(const Reference& reference) const {
  return self_->contains(reference.target()) && reference.target() == self_->definition(reference.name);
}

size_t Binder::definition_count(std::string_view name) const {
  return std::ranges::count_if(modules_.all(), [&](const Module& module) {
    return &module != self_ && module.definition(name) != nullptr;
  });
}

const Module* Binder::global_provider(std::string_view name) const {
  const auto answer = global_.find(name);
  return is_private_ || answer == global_.end() ? nullptr : modules_.containing(answer->second.after_ours);
}

bool Binder::depends_on(const Module* caller, const Module& provider) {
  return caller != nullptr && std::ranges::count(modules_.dependencies_of(*caller), &provider) != 0;
}

bool Binder::needs_lazy_thunk(const Module& module, const Reference& reference) {
  const auto sees_us = [&](const Reference& other) { return other.name == kLoadHook && is_unbound(other); };
  return module.contains(reference.target()) && reference.target() != module.definition(reference.name) &&
         self_->contains(global_.at(reference.name).first) && global_provider(reference.name) == nullptr &&
         std::ranges::any_of(module.references, sees_us) && definition_count(reference.name) > 1 &&
         local_provider(module, reference.name) != nullptr;
}

const Module* Binder::unbound_caller(const Routine& routine, const Module* returns_to) const {
  const Module* caller = nullptr;
  for (const Module& module : modules_.all()) {
    for (const Reference& reference : module.references) {
      if (!is_unbound(reference) || reference.name != routine.name) continue;
      if (&module == returns_to) return returns_to;
      caller = &module;
    }
  }
  return caller;
}

const Module* Binder::local_provider(const Module& caller, std::string_view name) {
  // A module that defines the routine and calls us without a reference to it is another interposer, which
  // must not get its own call back.
  const bool has_reference = std::ranges::count(caller.references, name, &Reference::name) != 0;
  for (const Module* module : modules_.local_scope_of(caller)) {
    if (module != self_ && (has_reference || module != &caller) && module->definition(name) != nullptr)
      return module;
  }
  return nullptr;
}

const Module* Binder::provider_for(const Module* caller, const Routine& routine) {
  for (const char* name : names_to_seek(routine)) {
    const Module* provider = global_provider(name);
    if (provider == nullptr && caller != nullptr) provider = local_provider(*caller, name);
    if (provider != nullptr) return provider;
  }
  return nullptr;
}

NextBlas& Binder::next_blas(const Module& module, const Routine& routine) {
  const ForeignFunctions functions = functions_of(module, routine);
  const auto found = std::ranges::find_if(
      known, [&](const NextBlas& next) { return next.functions == functions && next.path == module.path; });
  return found != known.end() ? *found : known.emplace_back(module.path, functions);
}

void Binder::bind(const Module& caller, const Reference& reference, Routine& routine) {
  const Module* provider = provider_for(&caller, routine);
  NextBlas* next = provider != nullptr ? &next_blas(*provider, routine) : nullptr;
  Thunk* thunk = thunk_for(routine, next);
  // The dynamic linker would have kept the provider loaded for this caller. One that is being loaded with
  // the caller cannot be opened yet, so that is left to the first call.
  if (next != nullptr && !depends_on(&caller, *provider)) {
    if (modules_.precedes(*provider, *modules_.local_scope_of(caller).front())) {
      to_hold.push_back(provider->path);
    } else {
      next->must_be_kept = true;
      if (thunk != nullptr) thunk->close_shortcut();
    }
  }
  if (thunk == nullptr && next->functions.routine != nullptr) {
    has_bypassed = true;
    caller.redirect(reference, next->functions.routine);
  } else {
    caller.redirect(reference, routine.address_of(thunk != nullptr ? *thunk : *thunk_for(routine, nullptr)));
  }
}

void Binder::free_dead_thunks(Routine& routine) {
  for (Thunk& thunk : routine.own_thunks()) {
    NextBlas* next = thunk.next;
    if (next == nullptr || thunk.routine != &routine) continue;
    // Another build of the library may have been loaded in its place.
    next->known_width = Width::untested;
    const auto is_its_library = [&](const Module& module) {
      return module.path == next->path && functions_of(module, routine) == next->functions;
    };
    if (std::ranges::none_of(modules_.all(), is_its_library)) point_thunk(thunk, nullptr);
  }
}

}  // namespace anygemm::blas
