#include "backend/blas/linker/binding.h"

#include <dlfcn.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "backend/blas/linker/binder.h"

namespace anygemm::blas {
namespace {

constinit std::atomic<bool> is_constructed = false;

GlobalScope ask_the_linker(const auto& names) {
  GlobalScope scope;
  for (const std::string_view name : names) {
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): they are all string literals.
    const char* text = name.data();
    scope[name] = {dlsym(RTLD_DEFAULT, text), dlsym(RTLD_NEXT, text)};
  }
  dlerror();  // The program must not take our failures for its own.
  return scope;
}

// The library stays loaded for as long as the handle is open. Null if it is gone.
void* hold(const std::string& path) { return dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD); }

// Only inside with_modules_fixed(). It is never destroyed, as other threads may call while the program exits.
Binder& the_binder() {
  static constinit Binder* binder = nullptr;
  if (binder == nullptr) binder = new Binder{};
  return *binder;
}

// dlsym waits for any other thread that is loading a module. So if the counts are the same before and after
// it, every module is fully relocated.
void with_binder(const std::function<void(Binder&)>& task) {
  std::optional<LoadCounts> asked_at;
  std::vector<std::string_view> names;
  GlobalScope global;
  std::optional<std::vector<std::string>> to_hold;
  while (!to_hold) {
    with_modules_fixed([&](LoadCounts now) {
      Binder& binder = the_binder();
      if (!binder.is_current(now) && asked_at == now) binder.update(now, global);
      if (!binder.is_current(now)) {
        asked_at = now;
        names.assign(binder.names_in_use().begin(), binder.names_in_use().end());
        return;
      }
      task(binder);
      to_hold = std::exchange(binder.to_hold, {});
    });
    if (!to_hold) global = ask_the_linker(names);
  }
  for (const std::string& path : *to_hold) hold(path);
}

// A caller without a BLAS of its own has integers of 32 bits, unless the name promises 64. Any loaded BLAS of
// that naming and width is faster than our own code.
Destination shared_destination(Routine& routine) {
  Thunk& thunk = routine.shared_thunk();
  if (thunk.function != nullptr) return {*thunk.next, &thunk};
  std::vector<NextBlas*> offers;
  uint64_t loads = 0;
  NextBlas* none = nullptr;
  with_binder([&](Binder& binder) {
    none = &binder.none;
    loads = binder.counts().loads;
    if (routine.loads_at_last_search != loads) offers = binder.offers_for(routine);
  });
  // Testing a width makes a call, which may come back here.
  if (!InNextBlas::is_now()) {
    for (NextBlas* offer : offers) {
      void* handle = hold(offer->path);
      if (handle == nullptr) continue;
      if (offer->width() == (routine.naming.is_wide() ? Width::ilp64 : Width::lp64)) {
        thunk.next = offer;
        thunk.function = offer->functions.routine;
        break;
      }
      dlclose(handle);
    }
    routine.loads_at_last_search = loads;
  }
  NextBlas* next = thunk.next;
  return {next != nullptr ? *next : *none, &thunk};
}

Destination destination(Routine& routine, NextBlas* next, Thunk* thunk) {
  if (next == nullptr) return shared_destination(routine);
  if (next->must_be_kept) {
    if (hold(next->path) == nullptr) return shared_destination(routine);
    next->must_be_kept = false;
  }
  return {*next, thunk};
}

void bind_new_modules() {
  try {
    with_binder([](Binder& binder) { binder.bind_all(); });
  } catch (const std::bad_alloc&) {
    // They are bound at their first calls.
  }
}

[[gnu::constructor]] void bind_first_modules() {
  is_constructed = true;
  bind_new_modules();
}

}  // namespace

Destination destination_of(Routine& routine, Thunk& thunk) {
  if (!thunk.is_lazy)
    return destination(routine, &thunk == &routine.shared_thunk() ? nullptr : thunk.next.load(), &thunk);
  const GlobalScope answers = ask_the_linker(names_to_seek(routine));
  NextBlas* next = nullptr;
  with_binder([&](Binder& binder) {
    binder.refresh(answers);
    next = binder.resolve(routine, thunk);
  });
  return destination(routine, next, nullptr);
}

Destination destination_of(Routine& routine, const void* return_address) {
  GlobalScope answers;
  NextBlas* next = nullptr;
  Thunk* thunk = nullptr;
  bool is_found = false;
  while (!is_found) {
    with_binder([&](Binder& binder) {
      // Asking waits for any thread that is loading a module, so it is avoided where it cannot matter.
      if (answers.empty() && !binder.is_settled(routine, return_address)) return;
      binder.refresh(answers);
      next = binder.next_for_call(routine, return_address);
      thunk = Binder::thunk_for(routine, next);
      is_found = true;
    });
    if (!is_found) answers = ask_the_linker(names_to_seek(routine));
  }
  return destination(routine, next, thunk);
}

std::vector<std::string> next_libraries() {
  std::vector<std::string> paths;
  with_modules_fixed([&](LoadCounts /*now*/) {
    for (const NextBlas& next : the_binder().known) {
      if (next.was_called && std::ranges::count(paths, next.path) == 0) paths.push_back(next.path);
    }
  });
  return paths;
}

bool has_bypassed_a_caller() { return Binder::has_bypassed; }

}  // namespace anygemm::blas

// The C library's start-up code in every module calls this weak symbol, after relocation and before the
// module's constructors. Wrapping dlopen instead would make us its caller, and so change the folders that it
// searches.
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
  if (anygemm::blas::is_constructed) anygemm::blas::bind_new_modules();
}
