// Converts elements of every plain type to and from f64, with a single rounding.
#pragma once

#include <cstddef>
#include <cstdint>

#include "host/core/element_type.h"

namespace anygemm::host {

// An IEEE 754 binary format.
struct FloatFormat {
  int precision = 0;     // Bits of the significand, the implicit one included.
  int max_exponent = 0;  // Also the bias of the exponent field.

  [[nodiscard]] double epsilon() const;  // The spacing just above 1.
  [[nodiscard]] double least_normal() const;
  [[nodiscard]] double least_subnormal() const;
  [[nodiscard]] double greatest() const;
};

// All zero unless `type` is a float type.
constexpr FloatFormat format_of(Type type) { return {info(type).precision, info(type).max_exponent}; }

// Narrowing rounds once, to nearest even. It keeps subnormals, signed zeros and infinities, overflows to
// infinity, and turns a NaN into the quiet NaN of the same sign. Widening is exact.
uint16_t f16_bits(double value);
uint16_t bf16_bits(double value);
double f16_value(uint16_t bits);
double bf16_value(uint16_t bits);

// To an integer type, this and store_element round to nearest even and saturate, and a NaN becomes zero.
double round_to(Type type, double value);

// Elements are of a type that is not quantized. They are in the host's byte order and need no alignment.
double load_element(Type type, const std::byte* element);
void store_element(Type type, double value, std::byte* element);

// Widens `count` elements. Both strides count elements.
void load_elements(Type type, const std::byte* first, uint64_t stride, uint64_t count, double* values,
                   uint64_t value_stride);

}  // namespace anygemm::host
