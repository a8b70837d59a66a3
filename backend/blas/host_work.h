// What our own work on the CPU needs: scratch memory, threads, and IEEE's default arithmetic.
#pragma once

#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>

namespace anygemm::blas {

// Memory with undefined contents, which is reused for as long as it is large enough.
class Scratch {
 public:
  // Throws std::bad_alloc.
  template <typename Element>
  Element* get(int64_t count) {
    return static_cast<Element*>(reserve(static_cast<size_t>(count) * sizeof(Element)));
  }

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };

  void* reserve(size_t bytes);

  std::unique_ptr<void, Free> memory_;
  size_t bytes_ = 0;
};

// Covers [0, count) with calls of task(first, end), on as many threads as are worthwhile. `operations_each`
// is a rough count of the operations for one index. The task must not throw.
void in_parallel(int64_t count, int64_t operations_each, const std::function<void(int64_t, int64_t)>& task);

// Within its scope, and on threads that start there, the program's rounding mode, flush flags and traps have
// no effect. Nor do the flags that a driver raises reach the program, which may take them for the GEMM's.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() {
    std::fesetenv(&saved_);
    if (exceptions_ != 0) std::feraiseexcept(exceptions_);
  }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;

  // The program gets these floating-point exceptions as the scope ends.
  void pass_on(int exceptions) { exceptions_ |= exceptions; }

  // Runs a task in the program's own arithmetic, which keeps the flags that the task raises.
  template <typename Task>
  void outside(const Task& task) {
    std::fesetenv(&saved_);
    task();
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }

 private:
  std::fenv_t saved_{};
  int exceptions_ = 0;
};

}  // namespace anygemm::blas
