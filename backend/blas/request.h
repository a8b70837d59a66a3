// All that one call to an exported routine asks for. That is a single Call, except that a batch of pointers
// takes one for each run of equally spaced matrices.
#pragma once

#include <cstdint>
#include <utility>

#include "backend/blas/call.h"
#include "backend/blas/next_blas.h"

namespace anygemm::blas {

// A call's arguments as they came, whatever the width of their integers.
class RawCall {
 public:
  // Visits at least one part.
  virtual void read(Width width, const PartVisitor& visit) const = 0;
  // The elements of such an array cannot even be found without the width.
  [[nodiscard]] virtual bool has_integer_arrays() const = 0;
  // Repeats the call on another library's function of the same name.
  virtual void forward(void* function) const = 0;

 protected:
  ~RawCall() = default;
};

// A batch may have millions of parts, so they are read again whenever they are needed, and never stored.
struct Request {
  Request(const RawCall& given, Width its_width) : raw(&given), width(its_width) {
    for_each_part([this, is_first = true](const Call& part) mutable {
      if (bad_argument == 0) bad_argument = part.bad_argument;
      if (part.bad_argument != 0) return;
      if (std::exchange(is_first, false) || part.flops() > largest.flops()) largest = part;
      if (part.flops() != 0) ++gemm_count;
      flops += part.flops();
    });
  }

  void for_each_part(const PartVisitor& visit) const { raw->read(width, visit); }
  // The device pays its latency for each part, so this is what a threshold is compared with.
  [[nodiscard]] double mean_flops() const {
    return gemm_count > 1 ? flops / static_cast<double>(gemm_count) : flops;
  }

  const RawCall* raw;
  Width width;
  int bad_argument = 0;  // As in Call.
  Call largest;          // All parts have its type and its form.
  double flops = 0;
  int64_t gemm_count = 0;  // The parts that have any operations.
};

}  // namespace anygemm::blas
