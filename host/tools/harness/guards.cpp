#include "host/tools/harness/guards.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "host/tools/harness/case.h"
#include "host/tools/harness/device_work.h"

namespace anygemm::host::cases {

std::vector<std::byte> repeated(uint16_t pattern, uint64_t size) {
  std::vector<std::byte> bytes(size);
  std::memcpy(bytes.data(), &pattern, sizeof(pattern));
  for (uint64_t done = sizeof(pattern); done < size; done *= 2) {
    std::memcpy(&bytes[done], bytes.data(), std::min(done, size - done));
  }
  return bytes;
}

Buffer poisoned_between_guards(Device& device, uint64_t bytes) {
  return harness::filled(device, bytes + (2 * Case::kGuardBytes), harness::kPoisonWord);
}

Span inside_guards(const Buffer& buffer) {
  return {buffer.address() + Case::kGuardBytes, buffer.bytes() - 2 * Case::kGuardBytes};
}

bool are_guards_whole(Device& device, const Buffer& buffer) {
  const auto is_poison = [&](uint64_t offset) {
    std::array<std::byte, Case::kGuardBytes> guard{};
    device.download(buffer, offset, guard);
    return std::ranges::all_of(guard, [](std::byte byte) { return byte == std::byte{harness::kPoisonByte}; });
  };
  return is_poison(0) && is_poison(buffer.bytes() - Case::kGuardBytes);
}

}  // namespace anygemm::host::cases
