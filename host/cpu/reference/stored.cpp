#include "host/cpu/reference/stored.h"

#include <string>

#include "host/core/error.h"
#include "host/cpu/reference/convert.h"
#include "host/ops/gemm/validate.h"

namespace anygemm::host {
namespace {

MatrixView matrix_of(const Problem& problem, Operand operand) {
  if (operand != Operand::bias) return view_of(problem, operand);
  const bool per_row = problem.bias == Bias::per_row;
  return {.type = problem.bias_type,
          .rows = problem.m,
          .columns = problem.n,
          .row_stride = per_row ? 1U : 0U,
          .column_stride = per_row ? 0U : 1U};
}

// A negative id comes out far beyond any number of experts.
uint64_t expert_of(const Problem& problem, const Operands& operands, BatchIndex batch) {
  const uint64_t index = batch[0] * problem.routing.id_stride[0] + batch[1] * problem.routing.id_stride[1];
  const double id = load_element(Type::i32, bytes_at(operands[Operand::ids], index * sizeof(int32_t)));
  return static_cast<uint64_t>(static_cast<int64_t>(id));
}

// The indices to which an operand's batch strides apply.
BatchIndex routed(const Problem& problem, const Operands& operands, Operand operand, BatchIndex batch) {
  if (problem.routing.experts == 0) return batch;
  if (operand == Operand::a) return {expert_of(problem, operands, batch), 0};
  if (operand == Operand::b && problem.routing.b_period != 0) batch[0] %= problem.routing.b_period;
  return batch;
}

void dequantize_weights(const StoredWeights& weights, IndexRange rows, IndexRange columns, Panel& panel) {
  for (uint64_t i = 0; i < rows.count; ++i) {
    for (uint64_t first = 0; first < columns.count; first += kSubBlockLength) {
      const SubBlock sub_block = weights.sub_block(rows.first + i, columns.first + first);
      double* values = panel.row(i) + first;
      for (size_t j = 0; j < kSubBlockLength; ++j) values[j] = sub_block.weight(j);
    }
  }
}

}  // namespace

std::byte* bytes_at(const Span& span, uint64_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a Span holds host and device addresses alike.
  return reinterpret_cast<std::byte*>(static_cast<uintptr_t>(span.address)) + offset;
}

std::byte* element_at(const Problem& problem, const Operands& operands, Operand operand, BatchIndex batch,
                      uint64_t row, uint64_t column) {
  const MatrixView view = matrix_of(problem, operand);
  const BatchIndex place = routed(problem, operands, operand, batch);
  const uint64_t index =
      view.batch_offset(place[0], place[1]) + row * view.row_stride + column * view.column_stride;
  return bytes_at(operands[operand], bytes_of(view.type, index));
}

void validate_plain(const Problem& problem, const Operands& operands) {
  validate(problem);
  if (problem.a.packing != Packing::none || problem.b.packing != Packing::none) {
    throw Error(Failure::invalid_argument, std::string(problem.a.packing != Packing::none ? "a" : "b") +
                                               " is packed, but operands in host memory must not be");
  }
  OperandNeeds needs = operand_needs(problem);
  // The decoders read bytes.
  if (is_quantized(problem.a.type)) needs.alignment.at(static_cast<size_t>(Operand::a)) = 1;
  validate(needs, operands);
}

bool has_sums(const Problem& problem, const Operands& operands, BatchIndex batch) {
  return is_used(problem, Operand::a) &&
         (problem.routing.experts == 0 || expert_of(problem, operands, batch) < problem.routing.experts);
}

uint64_t matrix_number(const Problem& problem, const Operands& operands, Operand operand, BatchIndex batch) {
  const MatrixView view = view_of(problem, operand);
  const BatchIndex place = routed(problem, operands, operand, batch);
  const auto along = [&](size_t axis) {
    return view.batch_stride.at(axis) == 0 ? 0 : place.at(axis) / view.batch_divisor.at(axis);
  };
  return along(0) + along(1) * distinct_matrices(problem, operand)[0];
}

void read_panel(const Problem& problem, const Operands& operands, Operand operand, BatchIndex batch,
                IndexRange rows, IndexRange columns, Panel& panel) {
  const MatrixView view = matrix_of(problem, operand);
  panel.reset(rows.count, columns.count);
  if (is_quantized(view.type)) {
    dequantize_weights(StoredWeights(problem, operands, batch), rows, columns, panel);
    return;
  }
  const std::byte* corner = element_at(problem, operands, operand, batch, rows.first, columns.first);
  const uint64_t bytes = element_bytes(view.type);
  // Follow the order of memory.
  if (view.column_stride <= view.row_stride && columns.count > 1) {
    for (uint64_t i = 0; i < rows.count; ++i) {
      load_elements(view.type, corner + i * view.row_stride * bytes, view.column_stride, columns.count,
                    panel.row(i), 1);
    }
  } else {
    for (uint64_t j = 0; j < columns.count; ++j) {
      load_elements(view.type, corner + j * view.column_stride * bytes, view.row_stride, rows.count,
                    panel.row(0) + j, columns.count);
    }
  }
}

void write_panel(const Problem& problem, const Operands& operands, BatchIndex batch, IndexRange rows,
                 IndexRange columns, const Panel& panel) {
  const MatrixView view = view_of(problem, Operand::d);
  const uint64_t bytes = element_bytes(view.type);
  std::byte* corner = element_at(problem, operands, Operand::d, batch, rows.first, columns.first);
  for (uint64_t i = 0; i < rows.count; ++i) {
    for (uint64_t j = 0; j < columns.count; ++j) {
      store_element(view.type, panel.row(i)[j],
                    corner + (i * view.row_stride + j * view.column_stride) * bytes);
    }
  }
}

std::vector<double> read_scales(const Problem& problem, const Operands& operands, Operand operand,
                                BatchIndex batch, IndexRange lines) {
  std::vector<double> scales(lines.count, 1.0);
  const bool of_a = operand == Operand::a;
  if ((of_a ? problem.has_a_scales : problem.has_b_scales) && has_sums(problem, operands, batch)) {
    const uint64_t first =
        matrix_number(problem, operands, operand, batch) * (of_a ? problem.m : problem.n) + lines.first;
    const Span& span = operands[of_a ? Operand::a_scales : Operand::b_scales];
    load_elements(Type::f32, bytes_at(span, first * sizeof(float)), 1, lines.count, scales.data(), 1);
  }
  return scales;
}

StoredWeights::StoredWeights(const Problem& problem, const Operands& operands, BatchIndex batch)
    : format_(&weight_format(problem.a.type)),
      type_(&info(problem.a.type)),
      blocks_(element_at(problem, operands, Operand::a, batch, 0, 0)),
      row_bytes_(bytes_of(problem.a.type, view_of(problem, Operand::a).row_stride)),
      groups_(problem.groups),
      groups_per_row_(group_count(problem)) {
  if (!is_groupwise(problem.a.type)) return;
  const uint64_t first =
      matrix_number(problem, operands, Operand::a, batch) * groups_.array_rows(problem.m) * groups_per_row_;
  scales_ = bytes_at(operands[Operand::a_scales], first * element_bytes(groups_.scale_type));
  if (groups_.has_zeros) zeros_ = bytes_at(operands[Operand::a_zeros], first);
}

SubBlock StoredWeights::sub_block(uint64_t row, uint64_t first_column) const {
  const std::byte* block = blocks_ + row * row_bytes_ + first_column / type_->length * type_->bytes;
  SubBlock sub_block = format_->dequantize(reinterpret_cast<const uint8_t*>(block),
                                           first_column % type_->length / kSubBlockLength);
  if (scales_ == nullptr) return sub_block;
  const uint64_t group =
      groups_.array_row(row) * groups_per_row_ + (groups_.size == 0 ? 0 : first_column / groups_.size);
  const double scale = load_element(groups_.scale_type, scales_ + group * element_bytes(groups_.scale_type));
  const int zero = zeros_ == nullptr ? centre_of(type_->type) : std::to_integer<int>(zeros_[group]);
  sub_block.scales = {scale, scale};
  if (!is_fp8(type_->type)) sub_block.offsets.fill(-scale * zero);
  return sub_block;
}

}  // namespace anygemm::host
