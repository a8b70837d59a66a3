#include "host/core/output_stream.h"

#include <cerrno>
#include <fstream>
#include <optional>
#include <streambuf>

#ifndef _WIN32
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
    std::streamsize done = 0;
    while (done < count) {
      const ssize_t written = write(descriptor_, bytes + done, static_cast<size_t>(count - done));
      if (written >= 0) {
        done += written;
      } else if (errno == EAGAIN) {
        pollfd room{.fd = descriptor_, .events = POLLOUT};
        poll(&room, 1, -1);
      } else if (errno != EINTR) {
        break;
      }
    }
    return done;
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

std::unique_ptr<std::ostream> open_output(const std::filesystem::path& path, std::ios::openmode mode) {
#ifndef _WIN32
  if (const std::optional<int> descriptor = descriptor_named_by(path))
    return std::make_unique<DescriptorStream>(*descriptor);
#endif
  errno = 0;
  return std::make_unique<std::ofstream>(path, mode | std::ios::binary);
}

}  // namespace anygemm::host
