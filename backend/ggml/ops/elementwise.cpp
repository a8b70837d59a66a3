// Elementwise operations, which run map.comp.
#include <algorithm>
#include <bit>

#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

uint32_t map_type(const View& view) {
  if (view.type == GGML_TYPE_I8) return MapKernel::ONE_BYTE;
  return view.type == GGML_TYPE_I16 ? MapKernel::TWO_BYTES : type_constant(view);
}

Map map_of(const ggml_tensor* node) {
  // UNARY's first parameter names the function. So does GLU's, and its second swaps the halves.
  const int first = node->op == GGML_OP_GLU ? 2 : static_cast<int>(node->op == GGML_OP_UNARY);
  Map map{.function = operation_of(node)->variant,
          .a = optional_view(node->src[0]),
          .b = optional_view(node->src[1]),
          .d = View(node)};
  std::copy_n(&node->op_params[first], map.parameters.size(), map.parameters.begin());
  if (node->op == GGML_OP_GLU && node->src[1] == nullptr) {
    // The gate and the values are the halves of each row.
    map.a.extent[0] = map.d.extent[0];
    map.b = map.a;
    (node->op_params[1] != 0 ? map.a : map.b).address += map.a.extent[0] * map.a.stride[0];
  }
  // These two read one row for all rows, and one element for a whole row.
  if (map.function == MapKernel::DIAGONAL) map.a.stride[1] = 0;
  if (map.function == MapKernel::TIMESTEP) map.a.stride = {0, map.a.stride[0], 0, 0};
  if (map.function == MapKernel::FILL) map.a = {};
  map.inputs = map.b.elements() != 0 ? MapKernel::A_AND_B : MapKernel::ONLY_A;
  if (map.a.elements() == 0) map.inputs = MapKernel::NO_INPUT;
  return map;
}

}  // namespace

bool is_portable_function(uint32_t function) {
  constexpr std::array kPortableFunctions{
#define PORTABLE_FUNCTION(name, expression) MapKernel::name,
#include "backend/ggml/kernels/interfaces/portable_functions.h"
  };
  return std::ranges::count(kPortableFunctions, function) != 0;
}

void add_map(Builder& builder, const Map& map) {
  const bool is_portable = builder.is_pinned() && is_portable_function(map.function);
  // A compiler may round any other function differently in another pipeline, so at `batch` it has only one.
  const bool may_widen = is_portable || !builder.is_pinned();
  const auto takes_quads = [](const View& view) {
    return view.elements() == 0 || (view.has_quads() && map_type(view) < MapKernel::ONE_BYTE);
  };
  const uint32_t width = may_widen && takes_quads(map.a) && takes_quads(map.b) && takes_quads(map.d) ? 4 : 1;
  const uint64_t runs = map.d.elements() / width;
  const auto& [inputs, function, a, b, d, parameters] = map;
  // A run of one element is charged as one of four: it takes as many instructions.
  builder.add(is_portable ? "map_portable" : "map",
              MapKernel{.WIDTH = width,
                        .INPUTS = inputs,
                        .FUNCTION = function,
                        .A_TYPE = map_type(a),
                        .B_TYPE = map_type(b),
                        .D_TYPE = map_type(d),
                        .THIRD_PARAMETER = static_cast<uint32_t>(parameters[2]),
                        .FOURTH_PARAMETER = static_cast<uint32_t>(parameters[3])},
              {.b_extent = {b.extent[0] / width, b.extent[1], b.extent[2], b.extent[3]},
               .extent = {d.extent[0] / width, d.extent[1], d.extent[2]},
               .run_count = runs,
               .a = a,
               .b = b,
               .d = d,
               .a_stride = a.stride[0] * width,
               .b_stride = b.stride[0] * width,
               .d_stride = d.stride[0] * width,
               .first_integer = parameters[0],
               .second_integer = parameters[1]},
              builder.over_elements(runs, 48, 96), {a.range(), b.range()}, {d.range()});
}

bool supports_map(const ggml_tensor* node, const anygemm_shader_facts& /*facts*/) {
  return is_float(node->type) && is_float(optional_view(node->src[0]).type) &&
         is_float(optional_view(node->src[1]).type);
}

size_t lower_map(Lowering& lowering, size_t index) {
  add_map(lowering.builder, map_of(lowering.graph.nodes()[index]));
  return 1;
}

size_t lower_scale(Lowering& lowering, size_t index) {
  Map map = map_of(lowering.graph.nodes()[index]);
  // llama.cpp clears a recurrent state for a new sequence by scaling it by zero, and it may hold NaN.
  if (std::bit_cast<float>(map.parameters[0]) == 0)
    map = {.inputs = MapKernel::NO_INPUT,
           .function = MapKernel::FILL,
           .d = map.d,
           .parameters = {map.parameters[1]}};
  add_map(lowering.builder, map);
  return 1;
}

// An activation, and the MUL that gates something by it.
size_t fuse_function_and_product(Lowering& lowering, size_t index) {
  const ggml_tensor* node = lowering.graph.nodes()[index];
  const ggml_tensor* product = lowering.graph.at(index + 1, GGML_OP_MUL);
  const ggml_tensor* other = lowering.graph.partner(node, product);
  if (other == nullptr || node->type != GGML_TYPE_F32) return 0;
  Map map = map_of(node);
  if (lowering.builder.is_pinned() && !is_portable_function(map.function)) return 0;
  map.inputs = MapKernel::A_TIMES_B;
  map.b = View(other);
  map.d = View(product);
  if (!is_in_place_or_apart(map.a, map.d) || !is_in_place_or_apart(map.b, map.d)) return 0;
  add_map(lowering.builder, map);
  return 2;
}

}  // namespace anygemm::plugin
