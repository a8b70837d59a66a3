// Commands of map.comp, which computes elementwise functions and copies at any strides.
#pragma once

#include <array>
#include <cstdint>

#include "backend/ggml/graph/builder.h"
#include "backend/ggml/kernels/interfaces/map.h"

namespace anygemm::plugin {

// d = function(a, b). An operand that is not read is empty.
struct Map {
  uint32_t inputs = MapKernel::COPY;
  uint32_t function = MapKernel::IDENTITY;
  View a, b, d;
  std::array<int32_t, 4> parameters{};
};

bool is_portable_function(uint32_t function);
void add_map(Builder& builder, const Map& map);
// Between float types, or within any one type. The shapes may differ.
void add_copy(Builder& builder, const View& source, const View& target);

// A copy without gaps, in scratch memory.
View copy_of(Builder& builder, const View& view, ScratchUse use);
inline View contiguous(Builder& builder, const View& view, ScratchUse use) {
  return view.is_contiguous() ? view : copy_of(builder, view, use);
}
inline View with_rows(Builder& builder, const View& view, ScratchUse use) {
  return view.has_rows() ? view : copy_of(builder, view, use);
}

}  // namespace anygemm::plugin
