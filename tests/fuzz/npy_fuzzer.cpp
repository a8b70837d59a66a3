// Feeds arbitrary bytes to the reader of .npy files.
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <sstream>
#include <string>

#include "host/core/error.h"
#include "host/tools/cli/arrays/npy.h"

// The libFuzzer target for the .npy reader.

namespace {

using anygemm::host::Array;

void require(bool holds) {
  if (!holds) std::abort();
}

std::optional<Array> read(const std::string& bytes, std::optional<uint64_t> size) {
  try {
    return anygemm::host::NpyReader(std::make_unique<std::istringstream>(bytes), "input", size).read();
  } catch (const anygemm::host::Error& error) {
    require(error.failure() == anygemm::host::Failure::invalid_argument);
    require(std::string(error.what()).starts_with("input: "));
    return std::nullopt;
  }
}

bool are_equal(const std::optional<Array>& x, const std::optional<Array>& y) {
  if (!x || !y) return !x && !y;
  return x->info.type == y->info.type && x->info.is_bytes == y->info.is_bytes &&
         x->info.shape == y->info.shape && x->info.fortran_order == y->info.fortran_order &&
         x->bytes == y->bytes;
}

}  // namespace

// Any bytes are either refused by name or read as an array that they really hold: the same from a file as
// from a pipe, and the same again after writing.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(data, data + size);
  const std::optional<Array> array = read(bytes, size);
  require(are_equal(array, read(bytes, std::nullopt)));
  if (!array) return 0;
  require(array->bytes.size() == array->info.byte_count() && array->bytes.size() < size);
  std::ostringstream written;
  write_npy(written, *array);
  require(are_equal(array, read(written.str(), written.str().size())));
  return 0;
}
