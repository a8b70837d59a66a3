#pragma once

#include <filesystem>
#include <istream>
#include <memory>
#include <optional>
#include <ostream>
#include <string>

#include "host/tools/cli/arrays/array.h"
#include "host/tools/cli/arrays/npy_header.h"

// Reads and writes NumPy's .npy files.

namespace anygemm::host {

// Reads NumPy's format, versions 1 to 3, in two steps, so that a fault in any header or shape is reported
// before any data is read. Memory grows only with the bytes that really exist. Every Error names the file.
class NpyReader {
 public:
  explicit NpyReader(const std::filesystem::path& file);
  // `stream_bytes` is unknown for a pipe.
  NpyReader(std::unique_ptr<std::istream> stream, const std::string& name,
            std::optional<uint64_t> stream_bytes);

  [[nodiscard]] const ArrayInfo& info() const { return header_.info; }

  // Call once. Whatever follows the array is ignored, as numpy.load ignores it.
  [[nodiscard]] Array read();

 private:
  [[noreturn]] void refuse(const std::string& cause) const;
  [[noreturn]] void refuse_short_data(uint64_t present) const;
  std::string read_up_to(size_t count);
  std::string read_header_part(size_t count);
  void read_header(std::optional<uint64_t> stream_bytes);

  std::unique_ptr<std::istream> stream_;
  NpyHeader header_;
  bool size_is_checked_ = false;
};

void write_npy(std::ostream& stream, const Array& array);

}  // namespace anygemm::host
