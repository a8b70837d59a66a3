#include "backend/blas/process.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>
#include <string_view>
#include <vector>

// Never defined here, where they would shadow the program's. The references make the linker export a
// program's own.
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void xerbla_(const char* routine, const int* place, size_t length);
[[gnu::weak, gnu::visibility("default")]] void cblas_xerbla(int place, const char* routine,
                                                            const char* format, ...);
[[gnu::weak, gnu::visibility("default")]] extern int RowMajorStrg;
}

namespace anygemm::blas {
namespace {

// A child that was forked while another thread walked the list of libraries would find the list locked for
// good.
constinit std::mutex walking;

[[gnu::constructor]] void keep_forks_out_of_walks() {
  const auto unlock = [] { walking.unlock(); };
  pthread_atfork([] { walking.lock(); }, unlock, unlock);
}

// `visit` returns whether to go on.
template <typename Visit>
void for_each_library(Visit visit) {
  const std::scoped_lock lock(walking);
  dl_iterate_phdr([](dl_phdr_info* library, size_t /*size*/,
                     void* closure) { return (*static_cast<Visit*>(closure))(*library) ? 0 : 1; },
                  &visit);
}

uint64_t loads_so_far() {
  uint64_t loads = 0;
  for_each_library([&](const dl_phdr_info& library) {
    loads = library.dlpi_adds;
    return false;
  });
  return loads;
}

Dl_info place_of(const void* address) {
  Dl_info info{};
  dladdr(address, &info);
  return info;
}

bool is_foreign(const void* address) {
  return address != nullptr && place_of(address).dli_fbase != place_of(&walking).dli_fbase;
}

// PyPI's NumPy has a BLAS with 64-bit integers. It renames the usual routines for that, but not all the
// others.
bool is_from_a_plain_blas(const void* function) {
  if (!is_foreign(function)) return false;
  void* library = dlopen(place_of(function).dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr) return false;
  const bool has_plain_names =
      dlsym(library, "cblas_sgemm") != nullptr || dlsym(library, "sgemm_") != nullptr;
  dlclose(library);
  return has_plain_names;
}

// RTLD_NEXT does not see a library that was loaded privately, as Python loads NumPy and NumPy's BLAS.
void* search(const char* name) {
  if (void* next = dlsym(RTLD_NEXT, name); is_foreign(next)) return next;
  std::vector<std::string> paths;
  for_each_library([&](const dl_phdr_info& library) {
    if (library.dlpi_name[0] != '\0') paths.emplace_back(library.dlpi_name);
    return true;
  });
  for (const std::string& path : paths) {
    void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    if (void* function = dlsym(library, name); is_from_a_plain_blas(function)) return function;
    dlclose(library);
  }
  return nullptr;
}

template <typename Function>
Function* handler(Function* linked, const char* name) {
  return linked != nullptr ? linked : reinterpret_cast<Function*>(ForeignFunction{name}.find());
}

}  // namespace

void* ForeignFunction::find() {
  if (void* known = address) return known;
  const uint64_t loads = loads_so_far();
  if (loads_at_last_search == loads) return address;
  void* found = search(name);
  if (found != nullptr) {
    dlopen(place_of(found).dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    address = found;
  }
  dlerror();  // The program must not take our failures for its own.
  loads_at_last_search = loads;
  return found;
}

std::string library_of(const void* function) {
  const char* path = place_of(function).dli_fname;
  return path != nullptr ? path : "";
}

void report_bad_argument(const char* routine, int place) {
  constexpr std::string_view kPrefix = "cblas_";
  std::string_view name = routine;
  const bool is_cblas = name.starts_with(kPrefix);
  if (auto* report = is_cblas ? handler(cblas_xerbla, "cblas_xerbla") : nullptr) {
    // While this is set, Netlib's handlers take the number for that of a transposed Fortran call.
    if (&RowMajorStrg != nullptr) RowMajorStrg = 0;
    report(place, routine, "");
    return;
  }
  // Fortran's lists have no layout.
  const int fortran_place = place - 1;
  auto* report = handler(xerbla_, "xerbla_");
  if (report == nullptr || fortran_place == 0) {
    std::fprintf(stderr, "anygemm: argument %d of %s is not valid, so the call did nothing\n",
                 is_cblas ? place : fortran_place, routine);
    return;
  }
  // A handler may leave by longjmp, so the name is not allocated.
  constexpr size_t kFortranLength = 6;
  name = is_cblas ? name.substr(kPrefix.size()) : name.substr(0, name.size() - 1);
  std::array<char, 32> capitals{};
  std::fill_n(capitals.begin(), kFortranLength, ' ');
  std::transform(name.begin(), name.end(), capitals.begin(), [](char letter) {
    return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
  });
  report(capitals.data(), &fortran_place, std::max(name.size(), kFortranLength));
}

}  // namespace anygemm::blas
