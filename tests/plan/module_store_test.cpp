// Tests that the compressed module store loses no word of a shader.
#include "host/spirv/module_store.h"

#include <catch2/catch_test_macros.hpp>
#include <cstring>

#include "host/spirv/module_encoding.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

TEST_CASE("the store gives back what the build compiled", "[plan]") {
  REQUIRE(!spirv::library_modules().empty());
  for (const spirv::StoredModule& module : spirv::library_modules()) {
    CAPTURE(module.name);
    const std::string file = text_of(ANYGEMM_COMPILED_SHADERS "/" + std::string(module.name) + ".spv");
    const std::vector<uint32_t> words = module.unpack();
    REQUIRE(file.size() == words.size() * sizeof(uint32_t));
    CHECK(std::memcmp(file.data(), words.data(), file.size()) == 0);
  }
  check_fails([] { spirv::find_module(spirv::library_modules(), "none"); }, host::Failure::unsupported,
              "no shader named none");
}

TEST_CASE("any operands survive the encoding", "[plan]") {
  std::vector<uint32_t> module{0x07230203, 0x10500, 0, UINT32_MAX, 0};
  for (uint32_t id = 1; id < 1000; ++id)
    module.insert(module.end(), {0x8ffff, id, id / 2, id - 1, id + 2, 0, UINT32_MAX - id + 1, 0x80000000});
  std::vector<unsigned char> bytes;
  spirv::encode_module(module, bytes);
  CHECK(spirv::decode_module(bytes) == module);
}

}  // namespace
}  // namespace anygemm::test
