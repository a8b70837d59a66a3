#pragma once

#include <string>

#include "host/device/facts.h"
#include "host/embedded/adapter.h"
#include "host/embedded/device_features.h"

// Reads a Vulkan device into the plain DeviceFacts that planning uses.
namespace anygemm::host {

// What the device lacks of the baseline, as a clause that follows its name; empty if nothing.
std::string baseline_shortfall(const Adapter& adapter);
// Throws Failure::unsupported with it.
void require_baseline(const Adapter& adapter);

// The device as it is with `features` enabled. Before Vulkan 1.2, only its identity and basic limits.
DeviceFacts query_facts(const Adapter& adapter, const FeatureSet& features);

}  // namespace anygemm::host
