// Elementwise operations and copies, which run map.comp, and moves of whole rows, which run move_rows.comp or
// gather_weights.comp.
#include "backend/ggml/kernels/interfaces/map.h"
#include "backend/ggml/kernels/interfaces/move_rows.h"
#include "backend/ggml/ops/gemm_problems.h"
#include "backend/ggml/ops/operations.h"
#include "host/core/text.h"

namespace anygemm::plugin {
namespace {

constexpr uint64_t kBlockLength = 32;

// d = function(a, b). An operand that is not read is empty.
struct Map {
  uint32_t inputs = MapKernel::COPY;
  uint32_t function = MapKernel::IDENTITY;
  View a, b, d;
  std::array<float, 2> parameters{};
};

Map map_of(const ggml_tensor* node) {
  // UNARY's first parameter names the function. So does GLU's, and its second swaps the halves.
  const int first = node->op == GGML_OP_GLU ? 2 : static_cast<int>(node->op == GGML_OP_UNARY);
  Map map{.function = operation_of(node)->variant,
          .a = View(node->src[0]),
          .b = optional_view(node->src[1]),
          .d = View(node),
          .parameters = {float_parameter(node, first), float_parameter(node, first + 1)}};
  if (node->op == GGML_OP_GLU && node->src[1] == nullptr) {
    // The gate and the values are the halves of each row.
    map.a.extent[0] = map.d.extent[0];
    map.b = map.a;
    (node->op_params[1] != 0 ? map.a : map.b).address += map.a.extent[0] * map.a.stride[0];
  }
  map.inputs = map.b.elements() != 0 ? MapKernel::A_AND_B : MapKernel::ONLY_A;
  return map;
}

void add_map(Builder& builder, const Map& map) {
  const auto takes_quads = [](const View& view) { return view.elements() == 0 || view.has_quads(); };
  const uint32_t width = takes_quads(map.a) && takes_quads(map.b) && takes_quads(map.d) ? 4 : 1;
  const uint64_t runs = map.d.elements() / width;
  const auto& [inputs, function, a, b, d, parameters] = map;
  // A run of one element is charged as one of four: it takes as many instructions.
  builder.add("map",
              MapKernel{.WIDTH = width,
                        .INPUTS = inputs,
                        .FUNCTION = function,
                        .A_TYPE = type_constant(a),
                        .B_TYPE = type_constant(b),
                        .D_TYPE = type_constant(d)},
              {.b_extent = {b.extent[0] / width, b.extent[1], b.extent[2], b.extent[3]},
               .extent = {d.extent[0] / width, d.extent[1], d.extent[2]},
               .run_count = runs,
               .a = a,
               .b = b,
               .d = d,
               .a_stride = a.stride[0] * width,
               .b_stride = b.stride[0] * width,
               .d_stride = d.stride[0] * width,
               .first_parameter = parameters[0],
               .second_parameter = parameters[1]},
              builder.memory_bound(divide_up(runs, kThreads), runs * 48, 4), {a.range(), b.range()},
              {d.range()});
}

bool can_move_rows(const View& source, const View& target) {
  if (!kernel_type(source.type) || !kernel_type(target.type) || !source.has_rows() || !target.has_rows())
    return false;
  if ((source.type == GGML_TYPE_I32) != (target.type == GGML_TYPE_I32)) return false;
  if (ggml_is_quantized(source.type))
    return is_float(target.type) && source.has_quads() && target.has_quads();
  // 16-bit values often lie just between two codes, and no GPU divides exactly enough to choose as ggml does.
  return !ggml_is_quantized(target.type) || (source.type == GGML_TYPE_F32 && target.has_quads());
}

// Whether gather_weights.comp reads it. A KV cache's formats are left to move_rows.comp, which also copies
// them.
bool is_only_for_weights(ggml_type type) { return ggml_is_quantized(type) && !is_cache_type(type); }

bool can_gather_weights(const View& source, const View& target) {
  return is_only_for_weights(source.type) && as_left(source) && is_float(target.type) && target.has_quads();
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
  if (ggml_is_quantized(target.type) || reads_weights) width = kBlockLength;
  const View& whole = order == MoveRowsKernel::GATHER ? target : source;
  const uint64_t runs = whole.elements() / width;
  // Each index is a row of one element.
  View index_rows = indices;
  index_rows.stride = {0, indices.stride[0], indices.stride[1], indices.stride[2]};
  builder.add(reads_weights ? gathering_module(source.type) : "move_rows",
              MoveRowsKernel{.WIDTH = width,
                             .ORDER = order,
                             .SOURCE_TYPE = reads_weights ? 0 : type_constant(source),
                             .TARGET_TYPE = type_constant(target),
                             .INDEX_WORDS = indices.type == GGML_TYPE_I64 ? 2U : 1U},
              {.extent = {whole.extent[0] / width, whole.extent[1], whole.extent[2]},
               .run_count = runs,
               .source = source,
               .target = target,
               .indices = index_rows,
               .index_extent2 = indices.extent[1],
               .index_extent3 = indices.extent[2],
               .indexed_rows = (order == MoveRowsKernel::GATHER ? source : target).extent[1]},
              builder.memory_bound(divide_up(runs, kThreads), runs * (width + 2) * 8, width * 20),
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

}  // namespace

bool supports_map(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return is_float(node->type) && is_float(node->src[0]->type) && is_float(optional_view(node->src[1]).type);
}

size_t lower_map(Lowering& lowering, size_t index) {
  add_map(lowering.builder, map_of(lowering.graph.nodes()[index]));
  return 1;
}

size_t lower_scale(Lowering& lowering, size_t index) {
  Map map = map_of(lowering.graph.nodes()[index]);
  // llama.cpp clears a recurrent state for a new sequence by scaling it by zero, and it may hold NaN.
  if (map.parameters[0] == 0) map.function = MapKernel::FILL;
  add_map(lowering.builder, map);
  return 1;
}

size_t lower_repeat(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  add_map(lowering.builder, {.b = View(node->src[0]), .d = View(node)});
  return 1;
}

void add_copy(Builder& builder, const View& source, const View& target) {
  const uint32_t inputs = source.extent == target.extent ? MapKernel::COPY : MapKernel::RESHAPE;
  add_map(builder, {.inputs = inputs, .b = source, .d = target});
}

bool supports_copy(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const auto [source, target] = in_one_shape(View(node->src[0]), View(node));
  if (is_float(source.type) && is_float(target.type)) return true;
  if (source.type == GGML_TYPE_I32 && target.type == GGML_TYPE_I32) return true;
  return source.extent == target.extent && can_move_rows(source, target);
}

size_t lower_copy(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const auto [source, target] = in_one_shape(View(node->src[0]), View(node));
  if (ggml_is_quantized(source.type) || ggml_is_quantized(target.type)) {
    add_row_move(lowering.builder, MoveRowsKernel::IN_ORDER, source, target, {});
  } else {
    add_copy(lowering.builder, source, target);
  }
  return 1;
}

bool supports_indexed_rows(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  const ggml_type indices = node->src[1]->type;
  return (indices == GGML_TYPE_I32 || indices == GGML_TYPE_I64) &&
         (can_move_rows(View(node->src[0]), View(node)) ||
          (node->op == GGML_OP_GET_ROWS && can_gather_weights(View(node->src[0]), View(node)))) &&
         (node->op == GGML_OP_SET_ROWS || !ggml_is_empty(node->src[0]));
}

size_t lower_indexed_rows(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  add_row_move(lowering.builder, operation_of(node)->variant, View(node->src[0]), View(node),
               View(node->src[1]));
  return 1;
}

}  // namespace anygemm::plugin
