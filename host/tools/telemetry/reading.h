// What a GPU's sensors say at one moment. A member is empty where the device has no such sensor.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace anygemm::host {

struct Reading {
  std::optional<double> watts;
  std::optional<double> celsius;
  std::optional<double> megahertz;
  std::optional<std::string> throttling;     // Why the clock is held down; "" if it is not.
  std::optional<uint64_t> corrected_errors;  // ECC's counts, since the driver was loaded.
  std::optional<uint64_t> uncorrected_errors;
};

}  // namespace anygemm::host
