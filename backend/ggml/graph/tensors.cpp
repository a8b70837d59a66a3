#include "backend/ggml/graph/tensors.h"

#include <algorithm>
#include <numeric>

#include "backend/ggml/backend/storage.h"

namespace anygemm::plugin {
namespace {

constexpr std::array kCacheTypes{GGML_TYPE_F32,  GGML_TYPE_F16,  GGML_TYPE_BF16,
                                 GGML_TYPE_Q4_0, GGML_TYPE_Q4_1, GGML_TYPE_Q5_0,
                                 GGML_TYPE_Q5_1, GGML_TYPE_Q8_0, GGML_TYPE_IQ4_NL};

uint64_t made_up_address(const ggml_tensor* tensor) {
  constexpr uint64_t kNumbers = uint64_t{1} << 28U;
  const ggml_tensor* owner = tensor->view_src != nullptr ? tensor->view_src : tensor;
  return ((kNumbers + reinterpret_cast<uintptr_t>(owner) / sizeof *owner % kNumbers) << 34U) +
         tensor->view_offs;
}

uint64_t blocks_along(const View& view, size_t axis) {
  return axis == 0 ? view.extent[0] / ggml_blck_size(view.type) : view.extent.at(axis);
}

}  // namespace

View::View(const ggml_tensor* tensor) : type(tensor->type), address(made_up_address(tensor)) {
  if (const Storage* storage = Storage::of(tensor)) address = storage->address() + Storage::offset_of(tensor);
  uint64_t tight = ggml_type_size(type);
  for (size_t axis = 0; axis < extent.size(); ++axis) {
    extent.at(axis) = tensor->ne[axis];
    stride.at(axis) = tensor->ne[axis] == 1 ? tight : tensor->nb[axis];
    tight = stride.at(axis) * blocks_along(*this, axis);
  }
}

View::View(ggml_type element, const std::array<uint64_t, 4>& extents, uint64_t at)
    : type(element), address(at), extent(extents) {
  stride[0] = ggml_type_size(type);
  for (size_t axis = 1; axis < extent.size(); ++axis)
    stride.at(axis) = stride.at(axis - 1) * blocks_along(*this, axis - 1);
}

uint64_t View::bytes() const {
  if (elements() == 0) return 0;
  uint64_t total = ggml_type_size(type);
  for (size_t axis = 0; axis < extent.size(); ++axis)
    total += (blocks_along(*this, axis) - 1) * stride.at(axis);
  return total;
}

uint64_t View::stride_in_elements(size_t axis) const {
  return stride.at(axis) / ggml_type_size(type) * ggml_blck_size(type);
}

bool View::is_contiguous() const {
  const View tight(type, extent, 0);
  for (size_t axis = 0; axis < extent.size(); ++axis) {
    if (extent.at(axis) != 1 && stride.at(axis) != tight.stride.at(axis)) return false;
  }
  return true;
}

View View::part(size_t axis, uint64_t first, uint64_t count) const {
  View view = *this;
  view.address += (axis == 0 ? first / ggml_blck_size(type) : first) * stride.at(axis);
  view.extent.at(axis) = count;
  return view;
}

View View::permuted(const std::array<size_t, 4>& order) const {
  View view = *this;
  uint64_t tight = ggml_type_size(type);
  for (size_t axis = 0; axis < extent.size(); ++axis) {
    view.extent.at(axis) = extent.at(order.at(axis));
    view.stride.at(axis) = view.extent.at(axis) == 1 ? tight : stride.at(order.at(axis));
    tight = view.stride.at(axis) * blocks_along(view, axis);
  }
  return view;
}

bool View::has_rows(uint64_t alignment) const {
  uint64_t starts = address;
  for (size_t axis = 1; axis < extent.size(); ++axis) starts |= extent.at(axis) > 1 ? stride.at(axis) : 0;
  return stride[0] == ggml_type_size(type) && starts % alignment == 0;
}

bool View::has_quads() const {
  const uint64_t block_bytes = ggml_type_size(type);
  return extent[0] % 4 == 0 &&
         has_rows(ggml_is_quantized(type) ? std::gcd(block_bytes, uint64_t{4}) : 4 * block_bytes);
}

bool is_float(ggml_type type) {
  return type == GGML_TYPE_F32 || type == GGML_TYPE_F16 || type == GGML_TYPE_BF16;
}

bool is_cache_type(ggml_type type) { return std::ranges::find(kCacheTypes, type) != kCacheTypes.end(); }

std::optional<anygemm_type> library_type(ggml_type type) {
  // A failure costs an exception, and ggml asks about every node.
  static const auto kTypes = [] {
    std::array<std::optional<anygemm_type>, GGML_TYPE_COUNT> types;
    for (size_t number = 0; number < types.size(); ++number) {
      anygemm_type found = 0;
      if (anygemm_type_from_ggml(static_cast<int32_t>(number), &found, nullptr) == ANYGEMM_OK)
        types.at(number) = found;
    }
    return types;
  }();
  return is_float(type) || ggml_is_quantized(type) ? kTypes.at(type) : std::nullopt;
}

std::optional<uint32_t> kernel_type(ggml_type type) {
  if (type == GGML_TYPE_I32) return ANYGEMM_F32;
  if (!is_cache_type(type)) return std::nullopt;
  return library_type(type);
}

}  // namespace anygemm::plugin
