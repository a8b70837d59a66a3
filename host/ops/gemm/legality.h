#pragma once

#include <string>

#include "host/device/target.h"
#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/kernel.h"

namespace anygemm::host {

// Why a kernel cannot compute this GEMM on this device, or nothing if it can. Callers may force any name that
// parses, so this and each family's `fault` cover every assumption that the shaders make. Users read the
// reasons in `anygemm plan`, after the kernel's name.
std::string why_illegal(const Kernel& kernel, const Gemm& gemm, const Target& target);

}  // namespace anygemm::host
