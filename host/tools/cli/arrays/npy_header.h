#pragma once

#include <string>
#include <string_view>

#include "host/tools/cli/arrays/array.h"

// Parses and writes the header of a .npy file, which gives the array's type, order and shape.

namespace anygemm::host {

struct NpyHeader {
  ArrayInfo info;
  bool swap_bytes = false;  // The file's byte order is not the host's.
};

// Reads the Python dictionary that describes a .npy file. Throws an Error that starts with `name`.
NpyHeader parse_npy_header(std::string_view text, const std::string& name);

// The dictionary for elements in the host's byte order, without padding.
std::string npy_header_text(const ArrayInfo& info);

}  // namespace anygemm::host
