// Copies, joins and paddings of tensors, and moves of whole rows.
#include <algorithm>
#include <numeric>

#include "backend/ggml/kernels/interfaces/move_rows.h"
#include "backend/ggml/kernels/interfaces/shift.h"
#include "backend/ggml/ops/gemm_problems.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"
#include "host/core/text.h"

namespace anygemm::plugin {
namespace {

constexpr uint64_t kSubBlockLength = 32;

// Whether gather_weights.comp reads it. A KV cache's formats are left to move_rows.comp.
bool is_only_for_weights(ggml_type type) { return ggml_is_quantized(type) && !is_cache_type(type); }

bool can_move_rows(const View& source, const View& target) {
  if (!source.has_rows() || !target.has_rows()) return false;
  if (is_only_for_weights(source.type)) return as_left(source) && is_float(target.type) && target.has_quads();
  if (library_type(target.type) == ANYGEMM_Q1_0 || library_type(target.type) == ANYGEMM_Q2_0)
    return is_float(source.type) && source.has_quads();
  if (!kernel_type(source.type) || !kernel_type(target.type)) return false;
  if ((source.type == GGML_TYPE_I32) != (target.type == GGML_TYPE_I32)) return false;
  if (ggml_is_quantized(source.type))
    return is_float(target.type) && source.has_quads() && target.has_quads();
  return !ggml_is_quantized(target.type) ||
         ((source.type == GGML_TYPE_F32 || source.has_quads()) && target.has_quads());
}

// A request keeps only a view of its module's name.
std::string_view gathering_module(ggml_type type) {
  static const auto kNames = [] {
    std::array<std::string, GGML_TYPE_COUNT> names;
    for (size_t number = 0; number < names.size(); ++number)
      names.at(number) =
          host::ascii_lower_case(std::string("gather_") + ggml_type_name(static_cast<ggml_type>(number)));
    return names;
  }();
  return kNames.at(type);
}

void add_row_move(Builder& builder, uint32_t order, const View& source, const View& target,
                  const View& indices) {
  uint32_t width = source.has_quads() && target.has_quads() ? 4 : 1;
  const bool reads_weights = is_only_for_weights(source.type);
  if (reads_weights) width = kSubBlockLength;
  if (ggml_is_quantized(target.type)) width = ggml_blck_size(target.type);
  const View& whole = order == MoveRowsKernel::GATHER ? target : source;
  const uint64_t runs = whole.elements() / width;
  // Each index is a row of one element.
  View index_rows = indices;
  index_rows.stride = {0, indices.stride[0], indices.stride[1], indices.stride[2]};
  const bool is_portable = builder.is_pinned() && width <= kSubBlockLength;
  const std::string_view module = is_portable ? "move_rows_portable" : "move_rows";
  builder.add(reads_weights ? gathering_module(source.type) : module,
              MoveRowsKernel{.WIDTH = width,
                             .ORDER = order,
                             .SOURCE_TYPE = reads_weights ? 0 : type_constant(source),
                             .TARGET_TYPE = library_type(target.type).value_or(ANYGEMM_F32),
                             .INDEX_WORDS = indices.type == GGML_TYPE_I64 ? 2U : 1U},
              {.extent = {whole.extent[0] / width, whole.extent[1], whole.extent[2]},
               .run_count = runs,
               .source = source,
               .target = target,
               .indices = index_rows,
               .index_extent2 = indices.extent[1],
               .index_extent3 = indices.extent[2],
               .indexed_rows = (order == MoveRowsKernel::GATHER ? source : target).extent[1]},
              builder.memory_bound(divide_up(runs, kThreads), runs * (width + 2) * 8, width * 32),
              {source.range(), indices.range()}, {target.range()});
}

// Quantized rows are moved whole, so both sides need one shape.
std::pair<View, View> in_one_shape(View source, View target) {
  const auto can_take = [](const View& view, const View& other) {
    return view.is_contiguous() && other.extent[0] % ggml_blck_size(view.type) == 0;
  };
  if (can_take(target, source)) {
    target = View(target.type, source.extent, target.address);
  } else if (can_take(source, target)) {
    source = View(source.type, target.extent, source.address);
  }
  return {source, target};
}

// map.comp moves floats, and integers of up to 4 bytes. Other types are moved as rows of those.
bool is_moved_by_element(ggml_type type) {
  return is_float(type) || type == GGML_TYPE_I8 || type == GGML_TYPE_I16 || type == GGML_TYPE_I32;
}

View as_integers(View view) {
  if (is_moved_by_element(view.type)) return view;
  const uint64_t size = std::gcd(ggml_type_size(view.type), size_t{4});
  view.extent[0] = ggml_row_size(view.type, static_cast<int64_t>(view.extent[0])) / size;
  view.stride[0] = size;
  view.type = size == 4 ? GGML_TYPE_I32 : GGML_TYPE_I8;
  if (size == 2) view.type = GGML_TYPE_I16;
  return view;
}

bool can_move_bits(const View& view) { return is_moved_by_element(view.type) || view.has_rows(); }

}  // namespace

void add_copy(Builder& builder, const View& source, const View& target) {
  Map map{.b = as_integers(source), .d = as_integers(target)};
  if (map.b.extent != map.d.extent) map.inputs = MapKernel::RESHAPE;
  if (source.type == GGML_TYPE_I32 && target.type != GGML_TYPE_I32) map.function = MapKernel::FROM_INTEGER;
  if (source.type != GGML_TYPE_I32 && target.type == GGML_TYPE_I32) map.function = MapKernel::TO_INTEGER;
  add_map(builder, map);
}

View copy_of(Builder& builder, const View& view, ScratchUse use) {
  const View copy = builder.scratch(use, view.type, view.extent);
  add_copy(builder, view, copy);
  return copy;
}

bool supports_copy(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const auto [source, target] = in_one_shape(View(node->src[0]), View(node));
  const auto is_number = [](ggml_type type) { return is_float(type) || type == GGML_TYPE_I32; };
  if (source.type == target.type) return can_move_bits(source) && can_move_bits(target);
  if (is_number(source.type) && is_number(target.type)) return true;
  return source.extent == target.extent && can_move_rows(source, target);
}

size_t lower_copy(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const auto [source, target] = in_one_shape(View(node->src[0]), View(node));
  if (source.type != target.type && (ggml_is_quantized(source.type) || ggml_is_quantized(target.type))) {
    add_row_move(lowering.builder, MoveRowsKernel::IN_ORDER, source, target, {});
  } else {
    add_copy(lowering.builder, source, target);
  }
  return 1;
}

bool supports_same_bits(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return can_move_bits(View(node)) && std::ranges::all_of(node->src, [&](const ggml_tensor* source) {
           return source == nullptr || (source->type == node->type && can_move_bits(View(source)));
         });
}

size_t lower_repeat(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  add_map(lowering.builder, {.b = as_integers(View(node->src[0])), .d = as_integers(View(node))});
  return 1;
}

size_t lower_concat(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const size_t axis = node->op_params[0];
  const View first(node->src[0]);
  const View second(node->src[1]);
  add_copy(lowering.builder, first, View(node).part(axis, 0, first.extent.at(axis)));
  add_copy(lowering.builder, second, View(node).part(axis, first.extent.at(axis), second.extent.at(axis)));
  return 1;
}

// SET and ACC: a copy of the first source, in a part of which the second is put or added.
size_t lower_part(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View whole(node);
  const View addend(node->src[1]);
  if (View(node->src[0]).address != whole.address) add_copy(lowering.builder, View(node->src[0]), whole);
  View part = whole;
  part.extent = addend.extent;
  for (size_t axis = 1; axis < part.stride.size(); ++axis) part.stride.at(axis) = node->op_params[axis - 1];
  part.address += node->op_params[3];
  if (operation_of(node)->variant == MapKernel::ADD) {
    add_map(lowering.builder,
            {.inputs = MapKernel::A_AND_B, .function = MapKernel::ADD, .a = part, .b = addend, .d = part});
  } else {
    add_copy(lowering.builder, addend, part);
  }
  return 1;
}

bool supports_shift(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return is_all_f32(node) && ggml_is_contiguous(node) && !ggml_is_empty(node->src[0]);
}

size_t lower_shift(Lowering& lowering, size_t index) {
  constexpr int kPadIsCircular = 8;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const View source(node->src[0]);
  const View target(node);
  uint32_t edge = node->op == GGML_OP_PAD_REFLECT_1D ? ShiftKernel::REFLECT : ShiftKernel::WRAP;
  if (node->op == GGML_OP_PAD && node->op_params[kPadIsCircular] == 0) edge = ShiftKernel::ZEROS;
  const auto before = [&](size_t axis) -> uint64_t {
    if (edge == ShiftKernel::REFLECT) return axis == 0 ? node->op_params[0] : 0;
    // PAD has two numbers for each axis, and ROLL one.
    const int64_t shift = node->op_params[node->op == GGML_OP_PAD ? 2 * axis : axis];
    const int64_t size = node->src[0]->ne[axis];
    return edge == ShiftKernel::WRAP ? (shift % size + size) % size : shift;
  };
  lowering.builder.add(
      "shift", ShiftKernel{.EDGE = edge},
      {.source_extent = {source.extent[0], source.extent[1], source.extent[2], source.extent[3]},
       .before = {before(0), before(1), before(2), before(3)},
       .extent = {target.extent[0], target.extent[1], target.extent[2]},
       .count = target.elements(),
       .target = target.address,
       .source = source,
       .source_stride = source.stride[0]},
      lowering.builder.over_elements(target.elements(), 48, 1), {source.range()}, {target.range()});
  return 1;
}

bool supports_indexed_rows(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const ggml_type indices = node->src[1]->type;
  return (indices == GGML_TYPE_I32 || indices == GGML_TYPE_I64) &&
         can_move_rows(View(node->src[0]), View(node)) &&
         (node->op == GGML_OP_SET_ROWS ? !ggml_is_quantized(node->src[0]->type)
                                       : !ggml_is_empty(node->src[0]));
}

size_t lower_indexed_rows(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  add_row_move(lowering.builder, operation_of(node)->variant, View(node->src[0]), View(node),
               View(node->src[1]));
  return 1;
}

}  // namespace anygemm::plugin
