// Prepacks weights in place, and hides that from everything but their GEMMs. All reads and writes of device
// buffers come through here.
#pragma once

#include <anygemm.hpp>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "backend/ggml/backend/storage.h"
#include "backend/ggml/backend/transfers.h"
#include "backend/ggml/graph/plan_cache.h"

namespace anygemm::plugin {

class Weights {
 public:
  Weights(Device& device, Transfers& transfers, PlanCache& plans, uint32_t determinism);

  // The bytes to allocate for a tensor. Packed f16 and bf16 weights are a little larger.
  uint64_t room_for(const ggml_tensor* tensor);
  void note_allocation(Storage& storage, const ggml_tensor* tensor);

  // As Transfers::begin_upload.
  void begin_write(Storage& storage, const ggml_tensor* tensor, uint64_t offset,
                   std::span<const std::byte> source, bool is_from_weights);
  void read(Storage& storage, uint64_t offset, std::span<std::byte> target);
  // Call before bytes are read or changed in some other way. What is unpacked may be packed again.
  void unpack(Storage& storage, uint64_t offset, uint64_t bytes);

  // A graph uses the tensor, or a view of it, in a way that needs the plain bytes.
  void keep_plain(const ggml_tensor* tensor);
  // False if its bytes were packed as another tensor, or as this one before its shape was edited.
  [[nodiscard]] bool is_as_packed(const ggml_tensor* tensor) const;
  // Packs the tensor if it has not been yet. Null if it stays plain.
  const Weight* packed(const ggml_tensor* tensor);

  // Gives back the copy through which weights are packed, which is as large as the largest.
  void release_staging() { staging_.reset(); }
  // Changes whenever a weight is packed or unpacked.
  [[nodiscard]] uint64_t version() const { return version_; }

 private:
  [[nodiscard]] bool has_packable_shape(const ggml_tensor* tensor) const;
  [[nodiscard]] anygemm_problem problem_of(const ggml_tensor* tensor) const;
  // Null unless the tensor is a weight that may be packed, and is not.
  Weight* awaiting_packing(Storage& storage, const ggml_tensor* tensor);
  const Buffer& staging(uint64_t bytes);
  void pack_from_staging(Storage& storage, uint64_t offset, Weight& weight);
  void unpack_to_staging(const Storage& storage, uint64_t offset, const Weight& weight);

  Device& device_;
  Transfers& transfers_;
  PlanCache& plans_;
  uint32_t determinism_;
  uint64_t capabilities_;
  std::optional<Buffer> staging_;
  uint64_t version_ = 0;
};

}  // namespace anygemm::plugin
