#include "host/tools/cli/arrays/matmul.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/tools/common/command.h"

namespace anygemm::host {
namespace {

struct BatchAxis {
  uint64_t size = 1;
  uint64_t stride = 0;  // In elements; zero where the array is broadcast.
};

// Once aligned: the result's batch axes, outermost first, then rows, then columns.
using BatchAxes = std::vector<BatchAxis>;

BatchAxes axes_of(const ArrayInfo& info) {
  const size_t rank = info.shape.size();
  BatchAxes axes(rank);
  uint64_t stride = 1;
  for (size_t i = 0; i < rank; ++i) {
    const size_t axis = info.fortran_order ? i : rank - 1 - i;
    const uint64_t size = info.shape[axis];
    axes[axis] = {.size = size, .stride = size == 1 ? 0 : stride};
    stride *= size;
  }
  return axes;
}

enum class Side { left, right };

BatchAxes factor_axes(const ArrayInfo& info, Side side, bool transposed) {
  if (info.shape.empty()) {
    refuse(info.name + " holds a scalar; A and B need at least one dimension");
  }
  BatchAxes axes = axes_of(info);
  if (axes.size() == 1) {
    axes.insert(side == Side::left ? axes.begin() : axes.end(), BatchAxis());
  } else if (transposed) {
    std::swap(axes[axes.size() - 2], axes.back());
  }
  return axes;
}

BatchAxes addend_axes(const ArrayInfo& info, const MatmulShape& shape) {
  BatchAxes axes = axes_of(info);
  axes.insert(axes.begin(), shape.result().size() - axes.size(), BatchAxis());
  if (shape.b_is_vector) axes.emplace_back();
  if (shape.a_is_vector) axes.insert(axes.end() - 1, BatchAxis());
  return axes;
}

BatchAxes aligned(BatchAxes axes, Shape sizes, uint64_t rows, uint64_t columns) {
  sizes.push_back(rows);
  sizes.push_back(columns);
  axes.insert(axes.begin(), sizes.size() - axes.size(), BatchAxis());
  for (size_t i = 0; i < sizes.size(); ++i) axes[i].size = sizes[i];
  return axes;
}

// The one axis that steps through the same elements as several, if there is one.
std::optional<BatchAxis> merged(std::span<const BatchAxis> axes) {
  BatchAxis whole;
  for (size_t i = axes.size(); i-- > 0;) {
    if (axes[i].size == 1) continue;
    if (whole.size == 1) whole.stride = axes[i].stride;
    if (axes[i].stride != saturating_multiply(whole.stride, whole.size)) return std::nullopt;
    whole.size *= axes[i].size;
  }
  return whole;
}

// The batch axes before `split` become the outer batch dimension, and the rest the inner one.
std::array<std::span<const BatchAxis>, 2> batch_groups(const BatchAxes& axes, size_t split) {
  const std::span<const BatchAxis> batch = std::span(axes).first(axes.size() - 2);
  return {batch.subspan(split), batch.first(split)};
}

std::optional<MatrixDesc> described(const BatchAxes& axes, size_t split) {
  MatrixDesc desc;
  for (size_t group = 0; group < 2; ++group) {
    const std::optional<BatchAxis> whole = merged(batch_groups(axes, split).at(group));
    if (!whole) return std::nullopt;
    desc.batch_stride.at(group) = whole->stride;
  }
  for (const Layout layout : {Layout::row_major, Layout::column_major}) {
    const BatchAxis along = axes[axes.size() - (layout == Layout::row_major ? 1 : 2)];
    const BatchAxis across = axes[axes.size() - (layout == Layout::row_major ? 2 : 1)];
    if ((along.size > 1 && along.stride != 1) || (across.size > 1 && across.stride < along.size)) continue;
    desc.layout = layout;
    desc.leading_dimension = across.size > 1 ? across.stride : 0;
    return desc;
  }
  return std::nullopt;
}

struct DenseCopy {
  BatchAxes axes;
  uint64_t elements = 1;
};

// C order, with broadcast axes written out, except for a batch group that is broadcast as a whole.
DenseCopy dense_copy(const BatchAxes& axes, size_t split) {
  const auto groups = batch_groups(axes, split);
  const auto is_broadcast = [](const BatchAxis& axis) { return axis.stride == 0; };
  DenseCopy copy{.axes = axes};
  for (size_t i = axes.size(); i-- > 0;) {
    if (i + 2 < axes.size() && std::ranges::all_of(groups.at(i < split ? 1 : 0), is_broadcast)) continue;
    copy.axes[i].stride = copy.elements;
    copy.elements = saturating_multiply(copy.elements, axes[i].size);
  }
  return copy;
}

std::vector<std::byte> gathered(const Array& array, const BatchAxes& from, const DenseCopy& copy) {
  const ArrayInfo info{
      .name = array.info.name + ", broadcast", .type = array.info.type, .shape = {copy.elements}};
  std::vector<std::byte> bytes(info.byte_count());
  const uint64_t size = element_bytes(info.type);
  Shape index(from.size());
  uint64_t source = 0;
  for (uint64_t target = 0; target < copy.elements; ++target) {
    std::memcpy(&bytes[target * size], &array.bytes[source * size], size);
    for (size_t i = from.size(); i-- > 0;) {
      if (copy.axes[i].stride == 0) continue;
      source += from[i].stride;
      if (++index[i] < from[i].size) break;
      source -= from[i].stride * from[i].size;
      index[i] = 0;
    }
  }
  return bytes;
}

struct Input {
  Array* array;
  BatchAxes axes;
  MatrixDesc* desc;
};

size_t split_that_copies_least(const std::vector<Input>& inputs, size_t batch_rank) {
  std::pair<uint64_t, size_t> best{kSaturated, 0};
  for (size_t split = 0; split < batch_rank; ++split) {
    uint64_t copied = 0;
    for (const Input& input : inputs) {
      if (!described(input.axes, split))
        copied = saturating_add(copied, dense_copy(input.axes, split).elements);
    }
    best = std::min(best, {copied, split});
  }
  return best.second;
}

std::string named_with_shape(const ArrayInfo& info, bool transposed = false) {
  if (!is_quantized(info.type))
    return info.name + " " + shape_text(info.shape) + (transposed ? " transposed" : "");
  Shape weights = info.shape;
  weights.back() *= host::info(info.type).length;
  return info.name + " " + shape_text(weights) + " as " + std::string(info.type_name()) + " weights";
}

size_t k_axis_of(const ArrayInfo& info, Side side, bool transposed) {
  const bool is_last = info.shape.size() == 1 || (side == Side::left) != transposed;
  return info.shape.size() - (is_last ? 1 : 2);
}

// Returns the split of the batch axes, which is chosen here unless it is given.
size_t describe_inputs(std::vector<Input> inputs, size_t batch_rank, std::optional<size_t> given_split) {
  for (const Input& input : inputs) *input.desc = {.type = input.array->info.type};
  // Nothing of these is read.
  std::erase_if(inputs, [](const Input& input) {
    return std::ranges::any_of(input.axes, [](const BatchAxis& axis) { return axis.size == 0; });
  });
  const size_t split = given_split ? *given_split : split_that_copies_least(inputs, batch_rank);
  for (const Input& input : inputs) {
    std::optional<MatrixDesc> found = described(input.axes, split);
    if (!found) {
      const DenseCopy copy = dense_copy(input.axes, split);
      input.array->bytes = gathered(*input.array, input.axes, copy);
      found = described(copy.axes, split);
    }
    MatrixDesc& desc = *input.desc;
    desc = found.value();  // NOLINT(bugprone-unchecked-optional-access): a dense copy has a description.
    desc.type = input.array->info.type;
    // Axes count blocks, and a description counts elements.
    desc.leading_dimension *= info(desc.type).length;
    for (uint64_t& stride : desc.batch_stride) stride *= info(desc.type).length;
  }
  return split;
}

Shape scale_shape(Shape batch, size_t split, const MatrixDesc& desc, uint64_t count) {
  for (size_t i = 0; i < batch.size(); ++i) {
    if (desc.batch_stride.at(i < split ? 1 : 0) == 0) batch[i] = 1;
  }
  batch.push_back(count);
  return batch;
}

ScaleShapes describe_routed_factors(const MatmulShape& shape, Array& a, Array& b, Problem& problem) {
  broadcast(a, a.info.shape);
  broadcast(b, b.info.shape);
  problem.a = {.type = a.info.type, .transposed = shape.transposes.a, .batch_stride = {shape.m * shape.k, 0}};
  problem.b = {.type = b.info.type,
               .layout = Layout::column_major,
               .batch_stride = {shape.k, shape.k * shape.routing.b_period}};
  problem.d.layout = Layout::column_major;
  return {.a = {shape.routing.experts, shape.m}, .b = Shape(b.info.shape.begin(), b.info.shape.end() - 1)};
}

}  // namespace

Shape MatmulShape::result() const {
  Shape shape = batch;
  if (!a_is_vector) shape.push_back(m);
  if (!b_is_vector) shape.push_back(n);
  return shape;
}

MatmulShape matmul_shape(const ArrayInfo& a, const ArrayInfo& b, Transposes transposes) {
  const auto refuse = [&](const std::string& cause) {
    host::refuse("the shapes of " + named_with_shape(a, transposes.a) + " and " +
                 named_with_shape(b, transposes.b) + " do not match: " + cause);
  };
  BatchAxes left = factor_axes(a, Side::left, transposes.a);
  BatchAxes right = factor_axes(b, Side::right, transposes.b);
  const size_t rank = std::max(left.size(), right.size());
  left.insert(left.begin(), rank - left.size(), BatchAxis());
  right.insert(right.begin(), rank - right.size(), BatchAxis());

  MatmulShape shape{.transposes = transposes,
                    .batch = {},
                    .m = left[rank - 2].size,
                    .n = right.back().size,
                    .k = left.back().size * info(a.type).length,
                    .a_is_vector = a.shape.size() == 1,
                    .b_is_vector = b.shape.size() == 1,
                    .a_k_axis = k_axis_of(a, Side::left, transposes.a),
                    .b_k_axis = k_axis_of(b, Side::right, transposes.b)};
  if (right[rank - 2].size != shape.k) {
    refuse("the inner dimensions are " + std::to_string(shape.k) + " and " +
           std::to_string(right[rank - 2].size));
  }
  for (size_t i = 0; i + 2 < rank; ++i) {
    const uint64_t x = left[i].size;
    const uint64_t y = right[i].size;
    if (x != y && x != 1 && y != 1) {
      refuse("batch dimensions of " + std::to_string(x) + " and " + std::to_string(y) + " do not broadcast");
    }
    shape.batch.push_back(x == 1 ? y : x);
  }
  return shape;
}

MatmulShape routed_shape(const ArrayInfo& a, const ArrayInfo& b, const ArrayInfo& ids,
                         Transposes transposes) {
  const auto require = [](bool holds, const ArrayInfo& array, const std::string& rule) {
    if (!holds) refuse(named_with_shape(array) + " does not fit: with --ids, " + rule);
  };
  require(ids.type == Type::i32, ids, "the ids are int32, not " + std::string(ids.type_name()));
  require(ids.shape.size() == 2, ids, "the ids have the shape (tokens, used)");
  require(a.shape.size() == 3 && a.shape[0] != 0, a,
          "A has the shape (experts, M, K), with at least one expert");
  const uint64_t tokens = ids.shape[0];
  const uint64_t used = ids.shape[1];
  const size_t k_axis = k_axis_of(a, Side::left, transposes.a);
  const uint64_t k = a.shape[k_axis] * info(a.type).length;
  const uint64_t period = b.shape.size() == 3 ? b.shape[1] : 1;
  const bool b_fits = b.shape == Shape{tokens, k} ||
                      (b.shape == Shape{tokens, period, k} && (used == 0 || (period >= 1 && period <= used)));
  require(b_fits, b,
          "B has the shape (tokens, K) or (tokens, R, K); here there are " + std::to_string(tokens) +
              " tokens, K is " + std::to_string(k) + " and R is from 1 to " + std::to_string(used));
  return {.transposes = transposes,
          .batch = ids.shape,
          .m = a.shape[3 - k_axis],
          .n = 1,
          .k = k,
          .b_is_vector = true,
          .a_k_axis = k_axis,
          .b_k_axis = b.shape.size() - 1,
          .routing = {.experts = a.shape[0], .id_stride = {1, used}, .b_period = period}};
}

bool broadcasts_to(const Shape& shape, const Shape& wanted) {
  const auto fits = [](uint64_t own, uint64_t other) { return own == other || own == 1; };
  return shape.size() <= wanted.size() && std::equal(shape.rbegin(), shape.rend(), wanted.rbegin(), fits);
}

void broadcast(Array& array, const Shape& wanted) {
  if (array.info.shape == wanted && !array.info.fortran_order) return;
  BatchAxes axes = axes_of(array.info);
  axes.insert(axes.begin(), wanted.size() - axes.size(), BatchAxis());
  DenseCopy copy{.axes = axes};
  for (size_t i = axes.size(); i-- > 0;) {
    axes[i].size = wanted[i];
    copy.axes[i] = {.size = wanted[i], .stride = copy.elements};
    copy.elements = saturating_multiply(copy.elements, wanted[i]);
  }
  array.bytes = gathered(array, axes, copy);
  array.info.shape = wanted;
  array.info.fortran_order = false;
}

void check_broadcasts_to_result(const ArrayInfo& c, const MatmulShape& shape) {
  const Shape result = shape.result();
  if (!broadcasts_to(c.shape, result)) {
    refuse("the shape of " + named_with_shape(c) + " does not broadcast to the result's, " +
           shape_text(result));
  }
}

ScaleShapes lay_out(const MatmulShape& shape, Array& a, Array& b, Array* c, Type result_type,
                    Problem& problem) {
  const auto [m, n, k] = std::array{shape.m, shape.n, shape.k};
  const bool is_routed = shape.routing.experts != 0;
  std::vector<Input> inputs;
  if (!is_routed) {
    const uint64_t blocks = k / info(a.info.type).length;
    inputs.push_back({&a,
                      aligned(factor_axes(a.info, Side::left, shape.transposes.a), shape.batch, m, blocks),
                      &problem.a});
    inputs.push_back(
        {&b, aligned(factor_axes(b.info, Side::right, shape.transposes.b), shape.batch, k, n), &problem.b});
  }
  if (c != nullptr)
    inputs.push_back({c, aligned(addend_axes(c->info, shape), shape.batch, m, n), &problem.c});
  const size_t split = describe_inputs(std::move(inputs), shape.batch.size(),
                                       is_routed ? std::optional<size_t>(1) : std::nullopt);

  problem.m = m;
  problem.n = n;
  problem.k = k;
  problem.batch_count = {1, 1};
  for (size_t i = 0; i < shape.batch.size(); ++i) problem.batch_count.at(i < split ? 1 : 0) *= shape.batch[i];
  problem.d = {.type = result_type, .batch_stride = {m * n, m * n * problem.batch_count[0]}};
  if (is_routed) return describe_routed_factors(shape, a, b, problem);
  return {.a = scale_shape(shape.batch, split, problem.a, m),
          .b = scale_shape(shape.batch, split, problem.b, n)};
}

}  // namespace anygemm::host
