// Chooses a device from a list by its index, by part of its name, or by its kind.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "host/device/facts.h"

namespace anygemm::host {

// Returns the index of the device that a selector asks for.
//   empty                     the best device: discrete, then integrated, virtual, other, software
//   a number of 1 or 2 digits the device at that index ("4090" is a name)
//   anything else             the best device whose name contains it, in either case
// Among equals the first wins. Throws no_device if the list is empty, and invalid_argument, listing the
// devices, if none matches.
size_t choose_device(std::span<const DeviceFacts> devices, std::string_view selector);

}  // namespace anygemm::host
