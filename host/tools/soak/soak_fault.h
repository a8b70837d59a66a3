#pragma once

#include <optional>
#include <stdexcept>
#include <string>

#include "host/tools/soak/records.h"

// The exception by which a soak test reports a wrong result, dropped work or an alarm.
namespace anygemm::host::soak {

// What ends a step badly, other than an Error of the device.
struct SoakFault : std::runtime_error {
  SoakFault(Outcome kind, const std::string& message, std::optional<Mismatch> where = {})
      : std::runtime_error(message), outcome(kind), mismatch(where) {}

  Outcome outcome;
  std::optional<Mismatch> mismatch;
};

}  // namespace anygemm::host::soak
