#pragma once

#include <optional>
#include <string_view>

#include "host/device/facts.h"
#include "host/managed/listing.h"

// For --mask: makes a device look like a lesser one.
namespace anygemm::host::conform {

inline constexpr std::string_view kMaskNames = "baseline or amd-windows";
std::optional<DeviceFacts> mask_named(std::string_view name);

// The device with the lesser of each limit, and only the features that both have. It keeps its subgroup size
// and its driver's quirks. A software driver also takes the mask's identity, and so runs the tiles and the
// operand orders that the planner gives that GPU. A real GPU must keep its own.
DeviceFacts masked(const DeviceListing& device, const DeviceFacts& mask);

}  // namespace anygemm::host::conform
