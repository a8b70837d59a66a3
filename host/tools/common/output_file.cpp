#include "host/tools/common/output_file.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <system_error>
#include <vector>

#ifndef _WIN32
#include <fcntl.h>
#include <unistd.h>
#endif

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/core/output_stream.h"

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;

#ifdef _WIN32
constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGBREAK};
#else
constexpr std::array kEndingSignals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGXFSZ};
#endif

std::atomic<int> deferred_signal = 0;

void defer(int number) {
  std::signal(number, defer);  // Windows forgets a handler as it calls it.
  deferred_signal = number;
}

// A signal that would end the process does so only at the end of this scope. Handlers stay in place.
class DeferredSignals {
 public:
  DeferredSignals() {
    for (const int number : kEndingSignals) {
      const auto handler = std::signal(number, defer);
      if (handler == SIG_DFL) {
        deferred_.push_back(number);
      } else {
        std::signal(number, handler);
      }
    }
  }
  ~DeferredSignals() {
    for (const int number : deferred_) std::signal(number, SIG_DFL);
    if (const int number = deferred_signal.exchange(0)) std::raise(number);
  }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;

  [[nodiscard]] bool has_one() const { return std::ranges::count(deferred_, deferred_signal.load()) != 0; }

 private:
  std::vector<int> deferred_;
};

}  // namespace

OutputFile::OutputFile(const fs::path& path) : name_(path.string()), target_(path) {
#ifndef _WIN32
  if (const std::optional<int> descriptor = descriptor_named_by(path)) {
    const int flags = fcntl(*descriptor, F_GETFL);  // NOLINT(cppcoreguidelines-pro-type-vararg)
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) refuse("it is not open for writing");
    is_stream_ = true;
    is_standard_output_ = descriptor == STDOUT_FILENO;
    return;
  }
#else
  // The standard library does not see that this name is a device.
  is_stream_ = _wcsicmp(path.c_str(), L"NUL") == 0;
  if (is_stream_) return;
#endif
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) refuse(error.message());
  if (fs::is_directory(status) || !path.has_filename()) refuse("the output must be a file, not a folder");
  is_stream_ = fs::is_other(status);
  if (is_stream_) return;

  if (const std::error_code obstacle = obstacle_to_replacing(path)) refuse(obstacle.message());
  target_ = link_target(path);
  // A write that is always cancelled shows whether the folder takes a new file.
  const DeferredSignals signals;
  error = write_atomically(
      target_, [](std::ostream&) {}, Durability::cached, [] { return true; });
  if (error != std::errc::operation_canceled) refuse(error.message());
}

void OutputFile::refuse(const std::string& cause) const {
  throw Error(Failure::invalid_argument, name_ + ": cannot write it: " + cause);
}

void OutputFile::fail(const std::string& cause) const {
  throw std::runtime_error(name_ + ": cannot write it: " + cause);
}

void OutputFile::write(const std::function<void(std::ostream&)>& contents) const {
  if (is_stream_) {
    std::fflush(stdout);
    const std::unique_ptr<std::ostream> stream = open_output(target_);
    if (*stream) contents(*stream);
    if (!stream->flush()) fail(last_error().message());
#ifndef _WIN32
    if (is_standard_output_) dup2(STDERR_FILENO, STDOUT_FILENO);
#endif
    return;
  }
  const DeferredSignals signals;
  const std::error_code error =
      write_atomically(target_, contents, Durability::old_or_new, [&] { return signals.has_one(); });
  if (error) fail(error.message());
}

}  // namespace anygemm::host
