#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "bench/job.h"

namespace anygemm::bench {

inline constexpr uint64_t kCopyAlignment = 256;

// A random A with its side arrays, made once for all the token counts and sides that use it.
class Weights {
 public:
  Weights(const Case& product, uint64_t rotation_bytes);

  [[nodiscard]] bool serves(const Case& product, uint64_t rotation_bytes) const;
  [[nodiscard]] uint64_t serial() const { return serial_; }  // No other Weights has the same.

  // A, then its scales and zero points if it has them.
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  // Those operands, in a copy of bytes() at `address`.
  [[nodiscard]] host::Operands operands_at(uint64_t address) const;

  // Each product of a burst reads the next of so many copies, which lie pitch() bytes apart.
  [[nodiscard]] uint32_t copies() const { return copies_; }
  [[nodiscard]] uint64_t pitch() const;

 private:
  Case shape_;
  uint64_t rotation_bytes_;
  uint64_t serial_;
  host::Operands places_;  // With offsets for addresses.
  std::vector<std::byte> bytes_;
  uint32_t copies_ = 1;
};

}  // namespace anygemm::bench
