#include "tests/plan/spirv_tools.h"

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <cstring>
#include <fstream>

#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

bool run_on(const std::string& command, std::span<const uint32_t> module, const std::filesystem::path& file) {
  std::ofstream(file, std::ios::binary)
      .write(reinterpret_cast<const char*>(module.data()), static_cast<std::streamsize>(module.size_bytes()));
  return std::system((command + " \"" + file.string() + '"').c_str()) == 0;
}

}  // namespace

bool passes_spirv_val(std::span<const uint32_t> module) {
  const ScratchFolder folder;
  return run_on("\"" ANYGEMM_SPIRV_VAL "\" --target-env vulkan1.2", module, folder.path() / "module.spv");
}

std::vector<uint32_t> optimised(std::span<const uint32_t> module) {
  const ScratchFolder folder;
  const std::filesystem::path file = folder.path() / "module.spv";
  REQUIRE(run_on("\"" ANYGEMM_SPIRV_OPT "\" --target-env=vulkan1.2 -O -o \"" + file.string() + '"', module,
                 file));
  const std::string bytes = text_of(file);
  std::vector<uint32_t> words(bytes.size() / sizeof(uint32_t));
  std::memcpy(words.data(), bytes.data(), bytes.size());
  return words;
}

}  // namespace anygemm::test
