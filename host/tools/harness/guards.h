#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "host/managed/device.h"

// The poison that surrounds the operands of test cases, so that a stray read or write shows.
namespace anygemm::host::cases {

// Repeated, either pattern is a NaN of every type. They differ so that poison copied into a guard shows.
inline constexpr uint16_t kInputPoison = 0xffff;
inline constexpr uint16_t kOutputGuard = 0x7ff5;

std::vector<std::byte> repeated(uint16_t pattern, uint64_t size);

// Device memory that starts as NaNs, with a guard on each side.
Buffer poisoned_between_guards(Device& device, uint64_t bytes);
Span inside_guards(const Buffer& buffer);
bool are_guards_whole(Device& device, const Buffer& buffer);

}  // namespace anygemm::host::cases
