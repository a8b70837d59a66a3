#include "host/tools/harness/case.h"

#include <algorithm>
#include <cstring>
#include <sstream>

#include "host/core/error.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/gemm.h"
#include "host/cpu/reference/random.h"
#include "host/cpu/reference/weight_errors.h"
#include "host/ops/gemm/validate.h"
#include "host/tools/harness/guards.h"

namespace anygemm::host::cases {
namespace {

size_t index_of(Operand operand) {
  return static_cast<size_t>(std::ranges::find(kCaseOperands, operand) - kCaseOperands.begin());
}

bool is_side_array(Operand operand) { return index_of(operand) > index_of(Operand::bias); }

// An operand that the GEMM must not read still gets its full size, so that reading it yields NaN.
Problem reading_everything(Problem problem) {
  problem.alpha = 1;
  problem.beta = 1;
  return problem;
}

Type type_of(const Problem& problem, Operand operand) {
  switch (operand) {
    case Operand::bias:
      return problem.bias_type;
    case Operand::a_scales:
      return is_groupwise(problem.a.type) ? problem.groups.scale_type : Type::f32;
    case Operand::a_zeros:
      return Type::i8;
    case Operand::b_scales:
      return Type::f32;
    case Operand::ids:
      return Type::i32;
    default:
      return view_of(problem, operand).type;
  }
}

// Ids have a row for each outer batch. The bias and the other side arrays are one row.
MatrixView elements_of(const Problem& problem, Operand operand) {
  if (index_of(operand) < index_of(Operand::bias)) return view_of(problem, operand);
  const Type type = type_of(problem, operand);
  if (operand != Operand::ids) {
    return {.type = type,
            .rows = 1,
            .columns = extent_bytes(problem, operand) / element_bytes(type),
            .column_stride = 1};
  }
  const std::array<uint64_t, 2>& stride = problem.routing.id_stride;
  return {.type = type,
          .rows = stride[1] == 0 ? 1 : problem.batch_count[1],
          .columns = stride[0] == 0 ? 1 : problem.batch_count[0],
          .row_stride = stride[1],
          .column_stride = stride[0]};
}

// Calls visit(row, column, byte offset from the operand's start) for every element or block of every batch.
template <typename Visit>
void for_each_element(const Problem& problem, Operand operand, Visit visit) {
  if (!is_used(problem, operand)) return;
  const MatrixView view = elements_of(problem, operand);
  const uint64_t length = info(view.type).length;
  const uint64_t size = info(view.type).bytes;
  std::array<uint64_t, 2> matrices{1, 1};
  if (index_of(operand) < index_of(Operand::bias)) matrices = distinct_matrices(problem, operand);
  for (uint64_t matrix = 0; matrix < matrices[0] * matrices[1]; ++matrix) {
    const uint64_t first =
        matrix % matrices[0] * view.batch_stride[0] + matrix / matrices[0] * view.batch_stride[1];
    for (uint64_t row = 0; row < view.rows; ++row) {
      for (uint64_t column = 0; column < view.columns; column += length) {
        visit(row, column, (first + row * view.row_stride + column * view.column_stride) / length * size);
      }
    }
  }
}

// A fifth of them name no expert, and the rest may repeat.
void make_stray_ids(const Problem& problem, std::span<std::byte> ids, uint64_t seed) {
  const auto experts = static_cast<double>(problem.routing.experts);
  const std::array<double, 5> strays{-1, experts, experts + 65536, INT32_MIN, INT32_MAX};
  fill_ids(ids, {.experts = problem.routing.experts, .distinct = false}, seed);
  Random random(seed, 1);
  for (size_t at = 0; at < ids.size(); at += sizeof(int32_t)) {
    if (random.one_in(5)) store_element(Type::i32, strays.at(random.below(strays.size())), &ids[at]);
  }
}

void describe_matrix(std::ostream& text, const char* name, const MatrixDesc& desc, bool batched) {
  text << "\n  " << name << ": " << info(desc.type).name
       << (desc.layout == Layout::row_major ? " row-major" : " column-major")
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
  if (options_.data != Data::exact || !may_round_b_to_bytes(problem_)) return;

  // With 127 in each sub-block of B, quantizing it to 8 bits loses nothing, and the bound stays near f32's
  // rounding.
  Random random(options_.seed, kCaseOperands.size());
  std::byte* first = bytes_.at(index_of(Operand::b)).data() + offset(Operand::b);
  for_each_element(problem_, Operand::b, [&](uint64_t row, uint64_t column, uint64_t at) {
    if ((row + row / kSubBlockLength + column) % kSubBlockLength != 0) return;
    store_element(problem_.b.type, random.one_in(2) ? 127 : -127, first + at);
  });
}

void Case::build(Operand operand) {
  const uint64_t extent = extent_bytes(reading_everything(problem_), operand);
  const bool is_written = operand == Operand::d || (operand == Operand::c && options_.d_is_c);
  std::vector<std::byte>& whole = bytes_.at(index_of(operand));
  whole = repeated(is_written ? kOutputGuard : kInputPoison, offset(operand) + extent + kGuardBytes);
  if (operand == Operand::d) return;

  // Values are drawn for the elements alone, as gaps may be vast.
  const uint64_t size = info(type_of(problem_, operand)).bytes;
  uint64_t count = 0;
  for_each_element(problem_, operand, [&](uint64_t, uint64_t, uint64_t) { ++count; });
  std::vector<std::byte> values(count * size);
  const uint64_t seed = Random(options_.seed, index_of(operand)).bits();
  if (operand == Operand::ids && options_.stray_ids) {
    make_stray_ids(problem_, values, seed);
  } else {
    fill_operand(problem_, operand, values, seed, options_.data);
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
         options_.offset_elements.at(index_of(operand)) * alignment_of(type_of(problem_, operand));
}

Operands Case::operands_at(const std::function<uint64_t(Operand)>& address_of) const {
  Operands operands;
  for (const Operand operand : kCaseOperands) {
    const Operand home = operand == Operand::c && options_.d_is_c ? Operand::d : operand;
    const uint64_t extent = extent_bytes(reading_everything(problem_), operand);
    if (extent == 0 && is_side_array(operand)) continue;
    operands[operand] = {.address = address_of(home) + offset(home), .bytes = extent};
  }
  return operands;
}

Operands Case::host_operands(std::span<std::byte> d_bytes) const {
  return operands_at([&](Operand operand) {
    return operand == Operand::d ? host_span(d_bytes).address : host_span(bytes(operand)).address;
  });
}

void Case::fill(Operand operand, const std::function<double(uint64_t, uint64_t)>& value_at) {
  const Type type = type_of(problem_, operand);
  std::byte* first = bytes_.at(index_of(operand)).data() + offset(operand);
  for_each_element(problem_, operand, [&](uint64_t row, uint64_t column, uint64_t at) {
    store_element(type, value_at(row, column), first + at);
  });
  if (operand == Operand::c && options_.d_is_c) bytes_.at(index_of(Operand::d)) = bytes(Operand::c);
}

void Case::set_ids(const std::function<int32_t(uint64_t, uint64_t)>& id_at) {
  fill(Operand::ids, [&](uint64_t outer, uint64_t inner) { return id_at(inner, outer); });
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
    throw Error(Failure::invalid_argument, "a verdict needs all of D's bytes, guards included");
  }
  Operands operands = operands_at([&](Operand operand) {
    return host_span(operand == Operand::d ? d_bytes : std::span(bytes(operand))).address;
  });
  operands[Operand::c].address = host_span(bytes(Operand::c)).address + offset(Operand::c);
  const CheckResult check = check_gemm(
      problem_, operands, {.coverage = Coverage::full, .exact_sums = options_.data == Data::exact});
  Verdict verdict{
      .passed = check.passed(), .message = description() + "\n" + host::describe(check), .check = check};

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
  constexpr std::array kData{"random data", "exact data", "random bytes", "tiny A and huge B",
                             "huge A and tiny B"};
  std::ostringstream text;
  text << describe(problem_) << "\n  " << kData.at(static_cast<size_t>(options_.data)) << " from seed "
       << options_.seed << (options_.d_is_c ? ", D is C" : "")
       << (options_.stray_ids && is_used(problem_, Operand::ids) ? ", stray ids" : "") << ", offsets";
  for (const Operand operand : kCaseOperands) {
    if (is_side_array(operand) && !is_used(problem_, operand)) continue;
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
  if (problem.bias != Bias::none) {
    text << ", " << info(problem.bias_type).name << " bias per "
         << (problem.bias == Bias::per_row ? "row" : "column");
  }
  text << kActivations.at(static_cast<size_t>(problem.activation))
       << (problem.narrowing.f16 ? ", may narrow to f16" : "")
       << (problem.narrowing.bf16 ? ", may narrow to bf16" : "")
       << (problem.narrowing.int8 ? ", may narrow to int8" : "")
       << (problem.narrowing.f16_pairs ? ", may narrow to split-f16" : "")
       << (problem.has_a_scales ? ", row scales" : "") << (problem.has_b_scales ? ", column scales" : "");
  if (is_groupwise(problem.a.type)) {
    text << ", group size " << problem.groups.size << ", " << info(problem.groups.scale_type).name
         << " scales" << (problem.groups.has_zeros ? " and zero points" : "");
    if (problem.groups.rows != 1) text << ", group rows " << problem.groups.rows;
  }
  if (const Routing& routing = problem.routing; routing.experts != 0) {
    text << "\n  " << routing.experts << " experts, id strides " << routing.id_stride[0] << " and "
         << routing.id_stride[1] << ", B's period " << routing.b_period;
  }
  const bool batched =
      problem.batch_count[0] > 1 || problem.batch_count[1] > 1 || problem.routing.experts != 0;
  describe_matrix(text, "A", problem.a, batched);
  describe_matrix(text, "B", problem.b, batched);
  if (problem.beta != 0) describe_matrix(text, "C", problem.c, batched);
  describe_matrix(text, "D", problem.d, batched);
  return text.str();
}

}  // namespace anygemm::host::cases
