#pragma once

#include <cstddef>
#include <vector>

#include "host/cpu/portable/case_lines.h"
#include "host/tools/conform/session.h"

// Runs cases of host/cpu/portable/operation_cases.txt on the llama.cpp plugin's own shaders, without ggml.
namespace anygemm::host::conform {

// The bytes of the result, for any `op` but attention. It takes a turn on the device.
std::vector<std::byte> run_on_plugin_kernel(Session& session, const CaseLine& line);

}  // namespace anygemm::host::conform
