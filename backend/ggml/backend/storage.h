// The memory behind a ggml buffer on the device, and the state of the weights in it.
#pragma once

#include <ggml-backend-impl.h>
#include <anygemm.hpp>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

namespace anygemm::plugin {

class Gpu;

// A weight tensor, and what has been done to it in place.
struct Weight {
  uint64_t room = 0;         // The bytes that are its own, which may be more than it had in the file.
  bool stays_plain = false;  // Something other than a GEMM has used it, or it cannot be packed.
  ggml_type type = GGML_TYPE_F32;
  std::array<int64_t, GGML_MAX_DIMS> extent{};
  anygemm_problem problem{};  // With the plain tensor as A.
  uint64_t plain_bytes = 0;
  std::optional<anygemm_matrix> packed;
  uint64_t packed_bytes = 0;
};

struct Storage {
  // ggml wants a pointer, and only ever adds offsets to it.
  static constexpr uintptr_t kBase = 0x10000;

  static void* base(ggml_backend_buffer_t /*buffer*/) {
    return reinterpret_cast<void*>(kBase);  // NOLINT(performance-no-int-to-ptr)
  }

  static ggml_backend_buffer_t buffer_of(const ggml_tensor* tensor) {
    return tensor->view_src != nullptr ? tensor->view_src->buffer : tensor->buffer;
  }

  // Null for a tensor that is elsewhere, or has no memory yet.
  static Storage* of(const ggml_tensor* tensor) {
    const ggml_backend_buffer* buffer = buffer_of(tensor);
    const bool is_ours = buffer != nullptr && buffer->iface.get_base == &base && tensor->data != nullptr;
    return is_ours ? static_cast<Storage*>(buffer->context) : nullptr;
  }

  static uint64_t offset_of(const ggml_tensor* tensor) {
    return reinterpret_cast<uintptr_t>(tensor->data) - kBase;
  }

  [[nodiscard]] uint64_t address() const { return memory.span().address; }

  std::shared_ptr<Gpu> gpu;
  Buffer memory;
  std::map<uint64_t, Weight> weights;  // By offset.
};

}  // namespace anygemm::plugin
