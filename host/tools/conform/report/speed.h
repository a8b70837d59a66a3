#pragma once

#include <string>
#include <vector>

#include "host/tools/conform/report/comparison.h"

// The benchmark's results as text, for the terminal and for the page.

namespace anygemm::host {

// Such as "412 TFLOPS, 1.23x", where the ratio is ggml-vulkan's time over ours. Null if the report lacks the
// case.
Cell speed_cell(const conform::SpeedResult* result);

// The version of the peer that was timed on a device.
Cell peer_cell(const conform::DeviceReport& results);

// The shape, the kernel and the times, or what went wrong, on a few lines.
std::string speed_details(const conform::SpeedResult& result);

// Why cases had no peer, with each reason once.
std::vector<std::string> no_peer_notes(const conform::DeviceReport& results);

inline constexpr const char* kSpeedLegend =
    "A ratio is ggml-vulkan's time over ours, with host time on both sides. * marks a reduced size.";

}  // namespace anygemm::host
