#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "host/core/element_type.h"

// N-dimensional arrays in the host's memory, as NumPy has them.

namespace anygemm::host {

using Shape = std::vector<uint64_t>;

// As NumPy prints it: "()", "(3,)", "(2, 3)".
std::string shape_text(const Shape& shape);

// What is known of an array before its elements are read.
struct ArrayInfo {
  std::string name;  // For messages.
  Type type = Type::f32;
  Shape shape;  // The last axis of a quantized type counts blocks.
  bool fortran_order = false;
  bool is_bytes = false;  // uint8, which no GEMM takes as numbers. The type is then i8.

  [[nodiscard]] std::string_view type_name() const { return is_bytes ? "uint8" : info(type).name; }

  // Throws if the sizes, leaving out zeros, multiply to more than any memory holds.
  [[nodiscard]] uint64_t byte_count() const;
};

// A dense array, in the host's byte order.
struct Array {
  ArrayInfo info;
  std::vector<std::byte> bytes;
};

// Rounds or widens each element.
void convert(Array& array, Type type);

}  // namespace anygemm::host
