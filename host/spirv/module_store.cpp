#include "host/spirv/module_store.h"

#include <zstd.h>

#include <algorithm>
#include <string>

#include "host/core/error.h"
#include "host/spirv/module_encoding.h"

namespace anygemm::spirv {

std::vector<uint32_t> StoredModule::unpack() const {
  std::vector<unsigned char> bytes(unpacked_bytes);
  const size_t result = ZSTD_decompress(bytes.data(), bytes.size(), frame.data(), frame.size());
  // The frame is part of the program, so only an allocation can fail.
  if (result != bytes.size()) {
    throw host::Error(host::Failure::out_of_memory,
                      "cannot unpack the shader " + std::string(name) + ": " + ZSTD_getErrorName(result));
  }
  return decode_module(std::span(bytes).subspan(offset));
}

const StoredModule& find_module(ModuleStore store, std::string_view name) {
  const auto found = std::ranges::find(store, name, &StoredModule::name);
  if (found == store.end())
    throw host::Error(host::Failure::unsupported, "this build has no shader named " + std::string(name));
  return *found;
}

}  // namespace anygemm::spirv
