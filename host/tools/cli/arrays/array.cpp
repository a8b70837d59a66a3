#include "host/tools/cli/arrays/array.h"

#include <algorithm>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/cpu/reference/convert.h"
#include "host/tools/common/command.h"

namespace anygemm::host {

std::string shape_text(const Shape& shape) {
  std::string text = "(";
  for (const uint64_t size : shape) text += (text.size() > 1 ? ", " : "") + std::to_string(size);
  return text + (shape.size() == 1 ? ",)" : ")");
}

uint64_t ArrayInfo::byte_count() const {
  // Low enough that no stride overflows, even after widening to f64.
  constexpr uint64_t kMostBytes = uint64_t{1} << 60;
  uint64_t bytes = element_bytes(type);
  for (const uint64_t size : shape) bytes = saturating_multiply(bytes, std::max<uint64_t>(size, 1));
  if (bytes > kMostBytes) {
    refuse(name + ": the shape " + shape_text(shape) + " is too large");
  }
  return std::find(shape.begin(), shape.end(), 0) != shape.end() ? 0 : bytes;
}

void convert(Array& array, Type type) {
  const Type old_type = array.info.type;
  if (old_type == type) return;
  const size_t count = array.bytes.size() / element_bytes(old_type);
  std::vector<std::byte> bytes(count * element_bytes(type));
  for (size_t i = 0; i < count; ++i) {
    store_element(type, load_element(old_type, &array.bytes[i * element_bytes(old_type)]),
                  &bytes[i * element_bytes(type)]);
  }
  array.info.type = type;
  array.bytes = std::move(bytes);
}

}  // namespace anygemm::host
