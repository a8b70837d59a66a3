// Draws the inputs of the portable cases with integer arithmetic alone. cases.txt explains the recipes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "host/core/element_type.h"

namespace anygemm::host {

// Throws Error unless the whole text is a number.
int64_t parse_integer(std::string_view text);
uint64_t parse_hexadecimal(std::string_view text);

// The bits of [lines][length] elements. The label seeds them.
std::vector<uint32_t> draw_elements(std::string_view recipe, std::string_view label, Type type,
                                    uint64_t lines, uint64_t length);

}  // namespace anygemm::host
