#include "tests/support/case.h"

#include <algorithm>
#include <cstring>
#include <sstream>

#include "host/error.h"
#include "host/plan/validate.h"
#include "host/reference/convert.h"
#include "host/reference/product.h"
#include "host/reference/random.h"

namespace anygemm::test {
namespace {

using host::MatrixView;
using host::Operand;
using host::Problem;

// Repeated, either pattern is a NaN of every type. They differ so that poison copied into a guard shows.
constexpr uint16_t kInputPoison = 0xffff;
constexpr uint16_t kOutputGuard = 0x7ff5;

size_t index_of(Operand operand) { return static_cast<size_t>(operand); }

// An operand that the product must not read still gets its full size, so that reading it yields NaN.
Problem reading_everything(Problem problem) {
  problem.alpha = 1;
  problem.beta = 1;
  return problem;
}

MatrixView elements_of(const Problem& problem, Operand operand) {
  if (operand != Operand::bias) return view_of(problem, operand);
  return {.type = problem.bias_type,
          .rows = 1,
          .columns = problem.bias == host::Bias::per_row ? problem.m : problem.n,
          .row_stride = 0,
          .column_stride = 1};
}

// Calls visit(row, column, byte offset from the operand's start) for every element of every batch.
template <typename Visit>
void for_each_element(const Problem& problem, Operand operand, Visit visit) {
  if (!is_used(problem, operand)) return;
  const MatrixView view = elements_of(problem, operand);
  const uint64_t size = element_bytes(view.type);
  const auto batches = [&](size_t axis) {
    return view.batch_stride.at(axis) == 0 ? 1 : problem.batch_count.at(axis);
  };
  for (uint64_t outer = 0; outer < batches(1); outer += view.batch_divisor[1]) {
    for (uint64_t inner = 0; inner < batches(0); inner += view.batch_divisor[0]) {
      const uint64_t first = view.batch_offset(inner, outer);
      for (uint64_t row = 0; row < view.rows; ++row) {
        for (uint64_t column = 0; column < view.columns; ++column) {
          visit(row, column, (first + row * view.row_stride + column * view.column_stride) * size);
        }
      }
    }
  }
}

std::vector<std::byte> repeated(uint16_t pattern, uint64_t size) {
  std::vector<std::byte> bytes(size);
  std::memcpy(bytes.data(), &pattern, sizeof(pattern));
  for (uint64_t done = sizeof(pattern); done < size; done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, size - done));
  }
  return bytes;
}

void describe_matrix(std::ostream& text, const char* name, const host::MatrixDesc& desc, bool batched) {
  text << "\n  " << name << ": " << info(desc.type).name
       << (desc.layout == host::Layout::row_major ? " row-major" : " column-major")
       << (desc.transposed ? " transposed" : "") << ", leading dimension " << desc.leading_dimension;
  if (batched) {
    text << ", batch strides " << desc.batch_stride[0] << " and " << desc.batch_stride[1] << ", divisors "
         << desc.batch_divisor[0] << " and " << desc.batch_divisor[1];
  }
}

}  // namespace

Case::Case(const Problem& problem, const CaseOptions& options) : problem_(problem), options_(options) {
  if (options_.d_is_c) {
    problem_.c = problem_.d;
    options_.offset_elements.at(index_of(Operand::c)) = options_.offset_elements.at(index_of(Operand::d));
  }
  validate(problem_);
  for (const Operand operand : kCaseOperands) build(operand);
  if (options_.d_is_c) bytes_.at(index_of(Operand::d)) = bytes(Operand::c);
}

void Case::build(Operand operand) {
  const host::Type type = elements_of(problem_, operand).type;
  const uint64_t extent = extent_bytes(reading_everything(problem_), operand);
  const bool is_written = operand == Operand::d || (operand == Operand::c && options_.d_is_c);
  std::vector<std::byte>& whole = bytes_.at(index_of(operand));
  whole = repeated(is_written ? kOutputGuard : kInputPoison, offset(operand) + extent + kGuardBytes);
  if (operand == Operand::d) return;

  // Values are drawn for the elements alone, as gaps may be vast.
  const uint64_t size = element_bytes(type);
  uint64_t count = 0;
  for_each_element(problem_, operand, [&](uint64_t, uint64_t, uint64_t) { ++count; });
  std::vector<std::byte> values(count * size);
  const uint64_t seed = host::Random(options_.seed, index_of(operand)).bits();
  if (options_.data == Data::exact) {
    host::fill_exact(type, values, seed, problem_.k);
  } else {
    host::fill_normal(type, values, seed);
  }
  std::byte* first = whole.data() + offset(operand);
  const std::byte* next = values.data();
  for_each_element(problem_, operand, [&](uint64_t, uint64_t, uint64_t at) {
    std::memcpy(first + at, next, size);
    next += size;
  });
}

const std::vector<std::byte>& Case::bytes(Operand operand) const { return bytes_.at(index_of(operand)); }

uint64_t Case::offset(Operand operand) const {
  return kGuardBytes +
         options_.offset_elements.at(index_of(operand)) * element_bytes(elements_of(problem_, operand).type);
}

host::Operands Case::operands_at(const std::function<uint64_t(Operand)>& address_of) const {
  host::Operands operands;
  for (const Operand operand : kCaseOperands) {
    const Operand home = operand == Operand::c && options_.d_is_c ? Operand::d : operand;
    operands[operand] = {.address = address_of(home) + offset(home),
                         .bytes = extent_bytes(reading_everything(problem_), operand)};
  }
  return operands;
}

host::Operands Case::host_operands(std::span<std::byte> d_bytes) const {
  return operands_at([&](Operand operand) {
    return operand == Operand::d ? host::host_span(d_bytes).address : host::host_span(bytes(operand)).address;
  });
}

void Case::fill(Operand operand, const std::function<double(uint64_t, uint64_t)>& value_at) {
  const host::Type type = elements_of(problem_, operand).type;
  std::byte* first = bytes_.at(index_of(operand)).data() + offset(operand);
  for_each_element(problem_, operand, [&](uint64_t row, uint64_t column, uint64_t at) {
    store_element(type, value_at(row, column), first + at);
  });
  if (operand == Operand::c && options_.d_is_c) bytes_.at(index_of(Operand::d)) = bytes(Operand::c);
}

double Case::result(std::span<const std::byte> d_bytes, uint64_t row, uint64_t column,
                    std::array<uint64_t, 2> batch) const {
  const MatrixView d = view_of(problem_, Operand::d);
  const uint64_t index = d.batch_offset(batch[0], batch[1]) + row * d.row_stride + column * d.column_stride;
  return load_element(d.type, &d_bytes[offset(Operand::d) + index * element_bytes(d.type)]);
}

Verdict Case::verdict(std::span<const std::byte> d_bytes) const {
  const std::vector<std::byte>& before = bytes(Operand::d);
  if (d_bytes.size() != before.size()) {
    throw host::Error(host::Failure::invalid_argument, "a verdict needs all of D's bytes, guards included");
  }
  host::Operands operands = operands_at([&](Operand operand) {
    return host::host_span(operand == Operand::d ? d_bytes : std::span(bytes(operand))).address;
  });
  operands[Operand::c].address = host::host_span(bytes(Operand::c)).address + offset(Operand::c);
  const host::CheckResult check = check_product(
      problem_, operands, {.coverage = host::Coverage::full, .exact_sums = options_.data == Data::exact});
  Verdict verdict{
      .passed = check.passed(), .message = description() + "\n" + describe(check), .check = check};

  std::vector<std::byte> restored(d_bytes.begin(), d_bytes.end());
  const uint64_t start = offset(Operand::d);
  const uint64_t size = element_bytes(problem_.d.type);
  std::byte* first = restored.data() + start;
  const std::byte* original = before.data() + start;
  for_each_element(problem_, Operand::d,
                   [&](uint64_t, uint64_t, uint64_t at) { std::memcpy(first + at, original + at, size); });
  if (std::memcmp(restored.data(), before.data(), before.size()) != 0) {
    const auto changed = std::ranges::mismatch(restored, before).in1 - restored.begin();
    verdict.passed = false;
    verdict.message += "\nFAILED: byte " + std::to_string(changed - static_cast<std::ptrdiff_t>(start)) +
                       " from D's start belongs to no element, and was written";
  }
  return verdict;
}

std::string Case::description() const {
  std::ostringstream text;
  text << describe(problem_) << "\n  " << (options_.data == Data::exact ? "exact" : "random")
       << " data from seed " << options_.seed << (options_.d_is_c ? ", D is C" : "") << ", offsets";
  for (const Operand operand : kCaseOperands) {
    text << ' ' << operand_name(operand) << '+' << options_.offset_elements.at(index_of(operand));
  }
  return text.str();
}

std::string describe(const Problem& problem) {
  constexpr std::array kActivations{"", ", ReLU", ", GELU", ", SiLU"};
  std::ostringstream text;
  text << "m " << problem.m << ", n " << problem.n << ", k " << problem.k << ", batches "
       << problem.batch_count[0] << " x " << problem.batch_count[1] << ", alpha " << problem.alpha
       << ", beta " << problem.beta;
  if (problem.bias != host::Bias::none) {
    text << ", " << info(problem.bias_type).name << " bias per "
         << (problem.bias == host::Bias::per_row ? "row" : "column");
  }
  text << kActivations.at(static_cast<size_t>(problem.activation))
       << (problem.narrowing.f16 ? ", may narrow to f16" : "")
       << (problem.narrowing.bf16 ? ", may narrow to bf16" : "");
  const bool batched = problem.batch_count[0] > 1 || problem.batch_count[1] > 1;
  describe_matrix(text, "A", problem.a, batched);
  describe_matrix(text, "B", problem.b, batched);
  if (problem.beta != 0) describe_matrix(text, "C", problem.c, batched);
  describe_matrix(text, "D", problem.d, batched);
  return text.str();
}

}  // namespace anygemm::test
