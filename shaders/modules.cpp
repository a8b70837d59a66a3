#include "shaders/modules.h"

namespace anygemm::shaders {

std::span<const uint32_t> find_module(std::string_view name) {
  for (const Module& module : modules()) {
    if (module.name == name) return module.spirv;
  }
  return {};
}

}  // namespace anygemm::shaders
