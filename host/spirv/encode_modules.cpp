// The build runs this program as `anygemm-encode-modules OUTPUT MODULE.spv...`. It encodes the modules into
// one file, and prints where each starts as a CMake list.
#include <filesystem>
#include <fstream>
#include <iostream>

#include "host/spirv/module_encoding.h"

int main(int count, char** values) try {
  const std::span arguments(values, static_cast<size_t>(count));
  std::vector<unsigned char> bytes;
  for (const char* name : arguments.subspan(2)) {
    std::cout << (bytes.empty() ? "" : ";") << bytes.size();
    std::vector<uint32_t> module(std::filesystem::file_size(name) / sizeof(uint32_t));
    std::ifstream file(name, std::ios::binary);
    file.exceptions(std::ios::failbit);
    file.read(reinterpret_cast<char*>(module.data()),
              static_cast<std::streamsize>(module.size() * sizeof(uint32_t)));
    anygemm::spirv::encode_module(module, bytes);
  }
  std::ofstream output(arguments[1], std::ios::binary);
  output.exceptions(std::ios::failbit | std::ios::badbit);
  output.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  output.close();
} catch (const std::exception& error) {
  std::cerr << "cannot encode the modules: " << error.what() << '\n';
  return 1;
}
