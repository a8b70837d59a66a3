#include "bench/weights.h"

#include <algorithm>
#include <atomic>

#include "host/core/arithmetic.h"

namespace anygemm::bench {
namespace {

constexpr uint64_t kMostCopies = 2048;

uint64_t next_serial() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

}  // namespace

Weights::Weights(const Case& gemm, uint64_t rotation_bytes)
    : key_(workload_of(gemm)->weights_key()),
      rotation_bytes_(rotation_bytes),
      serial_(next_serial()),
      block_(std::make_shared<host::harness::HostBlock>(*workload_of(gemm), host::harness::Role::weights,
                                                        host::harness::InputOptions())) {}

bool Weights::serves(const Case& gemm, uint64_t rotation_bytes) const {
  return workload_of(gemm)->weights_key() == key_ && rotation_bytes == rotation_bytes_;
}

uint32_t Weights::copies() const {
  return static_cast<uint32_t>(
      std::clamp<uint64_t>(host::divide_up(rotation_bytes_, pitch()), 1, kMostCopies));
}

uint64_t Weights::pitch() const { return host::round_up(bytes().size(), host::harness::kBlockAlignment); }

}  // namespace anygemm::bench
