// The plugin finds anygemm_open_device and ggml_version in the test program first. That lets the tests watch
// its Vulkan calls and make them fail, with nothing in the plugin that knows of tests.
#pragma once

#include <cstdint>
#include <string>

namespace anygemm::test {

struct Spy {
  uint64_t dispatches = 0;
  uint64_t barriers = 0;
  uint64_t submissions = 0;
  uint32_t most_workgroups = 0;

  bool loses_device = false;
  bool drops_next_dispatch = false;
  const char* ggml_version = nullptr;

  std::string errors;  // What ggml's log was told.
};

Spy& spy();

}  // namespace anygemm::test
