// The nodes of map.comp and move_rows.comp.
#include "backend/ggml/graph/lowering.h"

namespace anygemm::plugin {
namespace {

enum class Operation : uint32_t { only_a, copy, reshape, add, subtract, multiply, divide };
enum class Function : uint32_t { identity, affine, clamp, relu, silu, gelu, sigmoid, tanh, constant };
enum class Order : uint32_t { in_order, gather, scatter };

constexpr uint64_t kBlockLength = 32;

// d = function(a) operation b. An operand that is not read is empty.
struct Map {
  Operation operation = Operation::only_a;
  Function function = Function::identity;
  View a, b, d;
  std::array<float, 2> parameters{};
};

std::optional<Function> unary_function(const ggml_tensor* node) {
  switch (ggml_get_unary_op(node)) {
    case GGML_UNARY_OP_RELU:
      return Function::relu;
    case GGML_UNARY_OP_SILU:
      return Function::silu;
    case GGML_UNARY_OP_GELU:
      return Function::gelu;
    case GGML_UNARY_OP_SIGMOID:
      return Function::sigmoid;
    case GGML_UNARY_OP_TANH:
      return Function::tanh;
    default:
      return std::nullopt;
  }
}

std::optional<Map> gated(const ggml_tensor* node, Map map) {
  const ggml_glu_op gate = ggml_get_glu_op(node);
  if (gate != GGML_GLU_OP_SWIGLU && gate != GGML_GLU_OP_GEGLU && gate != GGML_GLU_OP_REGLU)
    return std::nullopt;
  map.operation = Operation::multiply;
  map.function = gate == GGML_GLU_OP_SWIGLU ? Function::silu : Function::relu;
  if (gate == GGML_GLU_OP_GEGLU) map.function = Function::gelu;
  if (node->src[1] == nullptr) {
    // The gate and the values are the halves of each row.
    map.a.extent[0] = map.d.extent[0];
    map.b = map.a;
    (node->op_params[1] != 0 ? map.a : map.b).address += map.a.extent[0] * map.a.stride[0];
  }
  return map;
}

std::optional<Map> map_of(const ggml_tensor* node) {
  Map map{.a = View(node->src[0]), .b = optional_view(node->src[1]), .d = View(node)};
  switch (node->op) {
    case GGML_OP_ADD:
      map.operation = Operation::add;
      return map;
    case GGML_OP_SUB:
      map.operation = Operation::subtract;
      return map;
    case GGML_OP_MUL:
      map.operation = Operation::multiply;
      return map;
    case GGML_OP_DIV:
      map.operation = Operation::divide;
      return map;
    case GGML_OP_SCALE:
    case GGML_OP_CLAMP:
      map.function = node->op == GGML_OP_SCALE ? Function::affine : Function::clamp;
      map.parameters = {float_parameter(node, 0), float_parameter(node, 1)};
      // llama.cpp clears a recurrent state for a new sequence in this way, and the last may have left NaN.
      if (node->op == GGML_OP_SCALE && map.parameters[0] == 0) map.function = Function::constant;
      return map;
    case GGML_OP_REPEAT:
      return Map{.operation = Operation::copy, .b = map.a, .d = map.d};
    case GGML_OP_GLU:
      return gated(node, map);
    default:
      const std::optional<Function> function = unary_function(node);
      if (!function) return std::nullopt;
      map.function = *function;
      return map;
  }
}

void add_map(Builder& builder, const Map& map) {
  const auto takes_quads = [](const View& view) { return view.elements() == 0 || view.has_quads(); };
  const uint32_t width = takes_quads(map.a) && takes_quads(map.b) && takes_quads(map.d) ? 4 : 1;
  const uint64_t runs = map.d.elements() / width;
  Push push;
  push.words({map.b.extent[0] / width, map.b.extent[1], map.b.extent[2], map.b.extent[3]})
      .words({map.d.extent[0] / width, map.d.extent[1], map.d.extent[2], runs})
      .rows(map.a)
      .rows(map.b)
      .rows(map.d)
      .words({map.a.stride[0] * width, map.b.stride[0] * width, map.d.stride[0] * width})
      .floats({map.parameters[0], map.parameters[1]});
  const Kernel kernel{
      "map",
      {kThreads, width, static_cast<uint32_t>(map.operation), static_cast<uint32_t>(map.function),
       type_constant(map.a), type_constant(map.b), type_constant(map.d)}};
  // A run of one element is charged as one of four: it takes as many instructions.
  builder.add(kernel, push, builder.memory_load(divide_up(runs, kThreads), runs * 48, 4),
              {map.a.range(), map.b.range()}, {map.d.range()});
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

void add_row_move(Builder& builder, Order order, const View& source, const View& target,
                  const View& indices) {
  uint32_t width = source.has_quads() && target.has_quads() ? 4 : 1;
  if (ggml_is_quantized(target.type)) width = kBlockLength;
  const View& whole = order == Order::gather ? target : source;
  const uint64_t runs = whole.elements() / width;
  Push push;
  push.words({whole.extent[0] / width, whole.extent[1], whole.extent[2], runs})
      .rows(source)
      .rows(target)
      .address(indices.address)
      .words({indices.stride[0], indices.stride[1], indices.stride[2], indices.extent[1], indices.extent[2]})
      .words({(order == Order::gather ? source : target).extent[1]});
  const Kernel kernel{"move_rows",
                      {kThreads, width, static_cast<uint32_t>(order), type_constant(source),
                       type_constant(target), indices.type == GGML_TYPE_I64 ? 2U : 1U}};
  builder.add(kernel, push,
              builder.memory_load(divide_up(runs, kThreads), runs * (width + 2) * 8, width * 20),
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

bool supports_map(const ggml_tensor* node) {
  const std::optional<Map> map = map_of(node);
  return map && is_float(map->a.type) && is_float(map->b.type) && is_float(map->d.type);
}

size_t lower_map(Lowering& lowering, size_t index) {
  if (const std::optional<Map> map = map_of(lowering.graph.nodes()[index])) add_map(lowering.builder, *map);
  return 1;
}

void add_copy(Builder& builder, const View& source, const View& target) {
  const Operation operation = source.extent == target.extent ? Operation::copy : Operation::reshape;
  add_map(builder, {.operation = operation, .b = source, .d = target});
}

bool supports_copy(const ggml_tensor* node) {
  const auto [source, target] = in_one_shape(View(node->src[0]), View(node));
  if (is_float(source.type) && is_float(target.type)) return true;
  if (source.type == GGML_TYPE_I32 && target.type == GGML_TYPE_I32) return true;
  return source.extent == target.extent && can_move_rows(source, target);
}

size_t lower_copy(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const auto [source, target] = in_one_shape(View(node->src[0]), View(node));
  if (ggml_is_quantized(source.type) || ggml_is_quantized(target.type)) {
    add_row_move(lowering.builder, Order::in_order, source, target, {});
  } else {
    add_copy(lowering.builder, source, target);
  }
  return 1;
}

bool supports_indexed_rows(const ggml_tensor* node) {
  const ggml_type indices = node->src[1]->type;
  return (indices == GGML_TYPE_I32 || indices == GGML_TYPE_I64) &&
         can_move_rows(View(node->src[0]), View(node)) &&
         (node->op == GGML_OP_SET_ROWS || !ggml_is_empty(node->src[0]));
}

size_t lower_indexed_rows(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  add_row_move(lowering.builder, node->op == GGML_OP_GET_ROWS ? Order::gather : Order::scatter,
               View(node->src[0]), View(node), View(node->src[1]));
  return 1;
}

}  // namespace anygemm::plugin
