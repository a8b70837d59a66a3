#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "host/device/facts.h"
#include "host/embedded/adapter.h"
#include "host/embedded/device_features.h"
#include "host/spirv/inspection.h"

// Checks a caller's SPIR-V against the features that are enabled.
namespace anygemm::host {

// Which SPIR-V capabilities a device lacks. A driver need not refuse a module that declares one, and may
// crash on it, so a caller's modules are checked first. It knows the features of device_features.h. Any other
// is the caller's to enable.
class ModuleSupport {
 public:
  ModuleSupport(const Adapter& adapter, const FeatureSet& enabled, const DeviceFacts& facts);

  // Throws Failure::unsupported, naming the feature.
  void check(const spirv::InspectedModule& module) const;

  // Whether a module may ask for DenormPreserve on f16, and gets it.
  [[nodiscard]] bool preserves_f16_subnormals() const;

 private:
  std::map<uint32_t, std::string> lacking_;  // The feature that each capability would need.
};

}  // namespace anygemm::host
