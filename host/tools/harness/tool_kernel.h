#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "host/managed/device.h"
#include "host/spirv/module_store.h"

namespace anygemm::spirv {
ModuleStore tool_modules();  // The tools' own shaders. The library does not carry them.
}  // namespace anygemm::spirv

// The shaders of the tools and the tests run as custom kernels. tool_kernel.glsl is the shader's side.
namespace anygemm::host::harness {

// A kernel of one item, whose push constants end with an Arguments.
template <typename Arguments>
CustomKernel tool_kernel(const Device& device, std::string_view name, uint32_t workgroup_size,
                         spirv::ModuleStore store = spirv::tool_modules()) {
  return {.name = std::string(name),
          .module = device.context().load_module(spirv::find_module(store, name).unpack()),
          .constants = {workgroup_size},
          .argument_bytes = sizeof(Arguments),
          .items = 1};
}

// The result refers to `arguments`, and does not copy them.
template <typename Arguments>
Operands with_arguments(const Arguments& arguments) {
  return {.arguments = std::as_bytes(std::span(&arguments, 1))};
}

}  // namespace anygemm::host::harness
