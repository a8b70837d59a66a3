#include "host/core/output_stream.h"

#include <cerrno>
#include <fstream>
#include <optional>
#include <streambuf>

#ifdef _WIN32
#include <io.h>
#else
#include <poll.h>
#include <unistd.h>
#endif

#include "host/core/files.h"

namespace anygemm::host {
namespace {

#ifndef _WIN32
class DescriptorBuffer : public std::streambuf {
 public:
  explicit DescriptorBuffer(int descriptor) : descriptor_(descriptor) {}

 protected:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override {
    return write_to_descriptor(descriptor_, {bytes, static_cast<size_t>(count)}) ? count : 0;
  }

  int_type overflow(int_type letter) override {
    const char byte = traits_type::to_char_type(letter);
    return xsputn(&byte, 1) == 1 ? letter : traits_type::eof();
  }

 private:
  int descriptor_;
};

// NOLINTNEXTLINE(misc-multiple-inheritance): std::ostream has a virtual base.
class DescriptorStream : public std::ostream {
 public:
  explicit DescriptorStream(int descriptor) : std::ostream(nullptr), buffer_(descriptor) { rdbuf(&buffer_); }

 private:
  DescriptorBuffer buffer_;
};
#endif

}  // namespace

bool write_to_descriptor(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
#ifdef _WIN32
    const int written = _write(descriptor, bytes.data(), static_cast<unsigned>(bytes.size()));
#else
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno == EAGAIN) {
      pollfd room{.fd = descriptor, .events = POLLOUT};
      poll(&room, 1, -1);
      continue;
    }
#endif
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

std::unique_ptr<std::ostream> open_output(const std::filesystem::path& path, std::ios::openmode mode) {
#ifndef _WIN32
  if (const std::optional<int> descriptor = descriptor_named_by(path))
    return std::make_unique<DescriptorStream>(*descriptor);
#endif
  errno = 0;
  return std::make_unique<std::ofstream>(path, mode | std::ios::binary);
}

}  // namespace anygemm::host
