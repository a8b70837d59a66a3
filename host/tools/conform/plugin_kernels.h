#pragma once

#include <cstddef>
#include <vector>

#include "host/cpu/portable/case_lines.h"
#include "host/managed/device.h"

// Runs cases of host/cpu/portable/operation_cases.txt on the llama.cpp plugin's own shaders, without ggml.
namespace anygemm::host::conform {

// The bytes of the result, for any `op` but attention.
std::vector<std::byte> run_on_plugin_kernel(Device& device, const CaseLine& line);

}  // namespace anygemm::host::conform
