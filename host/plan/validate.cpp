#include "host/plan/validate.h"

#include <algorithm>
#include <string>
#include <utility>

#include "host/error.h"
#include "host/plan/arithmetic.h"

namespace anygemm::host {
namespace {

using std::to_string;

// Far beyond any memory, and low enough that sums of a few sizes cannot wrap.
constexpr uint64_t kMaxExtentBytes = uint64_t{1} << 60;

[[noreturn]] void refuse(Operand operand, const std::string& fault) {
  throw Error(Failure::invalid_argument, std::string(operand_name(operand)) + fault);
}

void check_dimension(const char* name, uint64_t value) {
  if (value > kMaxDimension) {
    throw Error(Failure::invalid_argument,
                std::string(name) + " is " + to_string(value) + "; the most is " + to_string(kMaxDimension));
  }
}

void check_matrix(const Problem& problem, Operand operand, const MatrixDesc& desc) {
  if (desc.batch_divisor[0] == 0 || desc.batch_divisor[1] == 0) {
    refuse(operand, ".batch_divisor is 0; it is 1 for a matrix that is not broadcast");
  }
  const MatrixView view = view_of(problem, operand);
  const bool rows_are_contiguous = (desc.layout == Layout::row_major) != desc.transposed;
  const uint64_t line = rows_are_contiguous ? view.columns : view.rows;
  if (desc.leading_dimension != 0 && desc.leading_dimension < line) {
    refuse(operand, ".leading_dimension is " + to_string(desc.leading_dimension) + ", but each " +
                        (desc.layout == Layout::row_major ? "row" : "column") + " holds " + to_string(line) +
                        " elements");
  }
  if (extent_bytes(problem, operand) > kMaxExtentBytes) {
    refuse(operand, "'s size overflows: check its leading_dimension and batch_stride, and batch_count");
  }
}

void check_f64_is_not_mixed(const Problem& problem) {
  const auto check = [&](Operand operand, Type type) {
    if ((type == Type::f64) == (problem.d.type == Type::f64)) return;
    refuse(operand, " is " + std::string(info(type).name) + " and d is " +
                        std::string(info(problem.d.type).name) + "; f64 does not mix with other types");
  };
  check(Operand::a, problem.a.type);
  check(Operand::b, problem.b.type);
  if (is_used(problem, Operand::c)) check(Operand::c, problem.c.type);
  if (is_used(problem, Operand::bias)) check(Operand::bias, problem.bias_type);
}

// Taken from the shortest stride up, each axis must step over everything inside it. Batches may thus
// interleave with rows, as the heads of an attention layer do.
void check_output_elements_are_distinct(const Problem& problem) {
  const MatrixView d = view_of(problem, Operand::d);
  for (size_t axis = 0; axis < 2; ++axis) {
    if (problem.batch_count.at(axis) > 1 && d.batch_divisor.at(axis) != 1) {
      refuse(Operand::d, ".batch_divisor must be 1: an output cannot be broadcast");
    }
  }
  std::array<std::pair<uint64_t, uint64_t>, 4> axes{{{d.row_stride, d.rows},
                                                     {d.column_stride, d.columns},
                                                     {d.batch_stride[0], problem.batch_count[0]},
                                                     {d.batch_stride[1], problem.batch_count[1]}}};
  std::sort(axes.begin(), axes.end());
  uint64_t covered = 1;
  for (const auto& [stride, count] : axes) {
    if (count == 1) continue;
    if (stride < covered) refuse(Operand::d, ".batch_stride makes batches of the output overlap");
    covered += stride * (count - 1);
  }
}

bool lie_alike(const Problem& problem, const MatrixView& x, const MatrixView& y) {
  for (size_t axis = 0; axis < 2; ++axis) {
    const bool same = x.batch_stride.at(axis) == y.batch_stride.at(axis) &&
                      x.batch_divisor.at(axis) == y.batch_divisor.at(axis);
    if (problem.batch_count.at(axis) > 1 && !same) return false;
  }
  return element_bytes(x.type) == element_bytes(y.type) && (x.rows == 1 || x.row_stride == y.row_stride) &&
         (x.columns == 1 || x.column_stride == y.column_stride);
}

void check_span(Operand operand, const Span& span, uint64_t bytes, uint64_t alignment) {
  if (span.address == 0) refuse(operand, " is null, and " + to_string(bytes) + " bytes of it are needed");
  if ((span.address & (alignment - 1)) != 0) {
    refuse(operand, "'s address is not a multiple of " + to_string(alignment) + " bytes");
  }
  if (span.bytes < bytes) {
    refuse(operand,
           " is too small: it has " + to_string(span.bytes) + " bytes and needs " + to_string(bytes));
  }
  if (span.address > kSaturated - bytes) refuse(operand, "'s address plus its size overflows");
}

}  // namespace

void validate(const Problem& problem) {
  check_dimension("m", problem.m);
  check_dimension("n", problem.n);
  check_dimension("k", problem.k);
  check_f64_is_not_mixed(problem);
  check_matrix(problem, Operand::a, problem.a);
  check_matrix(problem, Operand::b, problem.b);
  if (is_used(problem, Operand::c)) check_matrix(problem, Operand::c, problem.c);
  check_matrix(problem, Operand::d, problem.d);
  if (!is_empty(problem)) check_output_elements_are_distinct(problem);
}

OperandNeeds operand_needs(const Problem& problem, uint64_t workspace_bytes) {
  OperandNeeds needs;
  const auto set = [&](Operand operand, uint64_t bytes, uint64_t alignment) {
    needs.bytes.at(static_cast<size_t>(operand)) = bytes;
    needs.alignment.at(static_cast<size_t>(operand)) = alignment;
  };
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::d}) {
    set(operand, extent_bytes(problem, operand), element_bytes(view_of(problem, operand).type));
  }
  set(Operand::bias, extent_bytes(problem, Operand::bias), element_bytes(problem.bias_type));
  set(Operand::workspace, workspace_bytes, kWorkspaceAlignment);
  set(Operand::marks, 0, sizeof(uint32_t));
  needs.c_lies_like_d = lie_alike(problem, view_of(problem, Operand::c), view_of(problem, Operand::d));
  return needs;
}

void validate(const OperandNeeds& needs, const Operands& operands) {
  const auto bytes = [&](Operand operand) { return needs.bytes.at(static_cast<size_t>(operand)); };
  const Span& workspace = operands[Operand::workspace];
  if (bytes(Operand::workspace) != 0) {
    check_span(Operand::workspace, workspace, bytes(Operand::workspace), kWorkspaceAlignment);
  }
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::d, Operand::bias}) {
    if (bytes(operand) == 0) continue;
    const Span& span = operands[operand];
    check_span(operand, span, bytes(operand), needs.alignment.at(static_cast<size_t>(operand)));
    if (bytes(Operand::workspace) != 0 && span.address < workspace.address + bytes(Operand::workspace) &&
        workspace.address < span.address + bytes(operand)) {
      refuse(operand, " overlaps the workspace");
    }
    // Blocks of one matrix interleave without sharing an element, as in LU's update, so overlapping
    // ranges prove nothing. A shared first element does.
    if (operand == Operand::d || span.address != operands[Operand::d].address) continue;
    if (operand != Operand::c) refuse(operand, " is also the output d; only c may be");
    if (!needs.c_lies_like_d) refuse(operand, " is also the output d, but differs in type size or layout");
  }
  if (operands[Operand::marks].address != 0) {
    check_span(Operand::marks, operands[Operand::marks], sizeof(uint32_t), sizeof(uint32_t));
  }
}

}  // namespace anygemm::host
