#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "bench/job.h"
#include "host/tools/harness/host_inputs.h"

// A random A with its scales and zero points, made once for all the token counts and sides that use it.
namespace anygemm::bench {

class Weights {
 public:
  Weights(const Case& gemm, uint64_t rotation_bytes);

  [[nodiscard]] bool serves(const Case& gemm, uint64_t rotation_bytes) const;
  [[nodiscard]] uint64_t serial() const { return serial_; }  // No other Weights has the same.

  [[nodiscard]] const host::harness::SharedBlock& block() const { return block_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return block_->bytes; }

  // Each run of a burst reads the next of this many copies, which lie pitch() bytes apart.
  [[nodiscard]] uint32_t copies() const;
  [[nodiscard]] uint64_t pitch() const;

 private:
  std::string key_;
  uint64_t rotation_bytes_;
  uint64_t serial_;
  host::harness::SharedBlock block_;
};

}  // namespace anygemm::bench
