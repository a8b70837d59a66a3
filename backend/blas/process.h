#pragma once

#include <atomic>
#include <cstdint>
#include <string>

// What the rest of the process offers: another BLAS, and handlers for bad arguments.
namespace anygemm::blas {

// A function of another library. One that is missing is sought again whenever a library has been loaded.
struct ForeignFunction {
  // Null if there is none. Its library then stays loaded.
  void* find();

  const char* name;
  std::atomic<void*> address = nullptr;
  std::atomic<uint64_t> loads_at_last_search = 0;
};

std::string library_of(const void* function);

// Calls the program's cblas_xerbla or xerbla, or else its BLAS's, or else prints. `place` is CBLAS's.
void report_bad_argument(const char* routine, int place);

}  // namespace anygemm::blas
