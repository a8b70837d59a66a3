// Gives tests a right result, in which they can spoil elements.
#pragma once

#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/gemm.h"
#include "tests/support/case.h"

namespace anygemm::test {

// A right result, to be spoiled.
struct Result {
  explicit Result(Case source) : test_case(std::move(source)), d(test_case.bytes(host::Operand::d)) {
    reference_gemm(test_case.problem(), operands());
  }
  [[nodiscard]] host::Operands operands() { return test_case.host_operands(d); }
  [[nodiscard]] double get(uint64_t row, uint64_t column, uint64_t batch = 0) const {
    return test_case.result(d, row, column, {batch, 0});
  }
  void set(uint64_t row, uint64_t column, double value, uint64_t batch = 0) {
    const host::MatrixView view = view_of(test_case.problem(), host::Operand::d);
    const uint64_t index = view.batch_offset(batch, 0) + row * view.row_stride + column * view.column_stride;
    store_element(view.type, value,
                  &d.at(test_case.offset(host::Operand::d) + index * element_bytes(view.type)));
  }
  host::CheckResult check(host::Coverage coverage = host::Coverage::full) {
    return check_gemm(test_case.problem(), operands(),
                      {.coverage = coverage, .exact_sums = test_case.options().data == Data::exact});
  }

  Case test_case;
  std::vector<std::byte> d;
};

inline double truncated(double x, int precision) {
  return std::bit_cast<double>(std::bit_cast<uint64_t>(x) >> (53 - precision) << (53 - precision));
}

}  // namespace anygemm::test
