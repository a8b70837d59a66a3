#include "host/tools/common/synced_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

#ifdef _WIN32
#include <io.h>
#include <share.h>
#else
#include <sys/file.h>
#include <unistd.h>
#endif

#include "host/core/error.h"

namespace anygemm::host {
namespace {

#ifdef _WIN32
int open_to_append(const std::filesystem::path& path) {
  return _wsopen(path.c_str(), _O_WRONLY | _O_APPEND | _O_CREAT | _O_BINARY, _SH_DENYWR,
                 _S_IREAD | _S_IWRITE);
}
bool is_held_elsewhere(int /*descriptor*/) { return false; }  // Opening it has failed then.
void sync_folder(const std::filesystem::path& /*folder*/) {}
int64_t write_some(int file, std::string_view text) {
  return _write(file, text.data(), static_cast<unsigned>(text.size()));
}
bool sync_file(int descriptor) { return _commit(descriptor) == 0; }
bool resize(int descriptor, uint64_t bytes) { return _chsize_s(descriptor, bytes) == 0; }
void close_file(int descriptor) { _close(descriptor); }
#else
int open_to_append(const std::filesystem::path& path) {
  return open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
}
// Some file systems have no locks, which is no reason to refuse them.
bool is_held_elsewhere(int descriptor) {
  return flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}
void sync_folder(const std::filesystem::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  fsync(descriptor);
  close(descriptor);
}
int64_t write_some(int descriptor, std::string_view text) {
  return write(descriptor, text.data(), text.size());
}
bool sync_file(int descriptor) {
#ifdef __APPLE__
  // There fsync leaves the data in the drive's cache.
  if (fcntl(descriptor, F_FULLFSYNC) == 0) return true;
#endif
  return fsync(descriptor) == 0;
}
bool resize(int descriptor, uint64_t bytes) { return ftruncate(descriptor, static_cast<off_t>(bytes)) == 0; }
void close_file(int descriptor) { close(descriptor); }
#endif

}  // namespace

SyncedFile::SyncedFile(const std::filesystem::path& path)
    : name_(path.string()), descriptor_(open_to_append(path)) {
  if (descriptor_ < 0) throw Error(Failure::invalid_argument, failure());
  if (is_held_elsewhere(descriptor_)) {
    close_file(descriptor_);
    throw Error(Failure::invalid_argument, name_ + " is in use by an anygemm command that is still running");
  }
  // A new file, in folders that may be as new, survives a power-off only if their entries do.
  std::error_code error;
  for (std::filesystem::path place = std::filesystem::canonical(path, error); place.has_relative_path();) {
    place = place.parent_path();
    sync_folder(place);
  }
}

SyncedFile::~SyncedFile() { close_file(descriptor_); }

std::string SyncedFile::failure() const {
  const int cause = errno;
  return name_ + ": cannot write it: " + std::generic_category().message(cause);
}

void SyncedFile::append(std::string_view text) const {
  while (!text.empty()) {
    const int64_t written = write_some(descriptor_, text);
    if (written < 0 && errno != EINTR) throw std::runtime_error(failure());
    if (written > 0) text.remove_prefix(static_cast<size_t>(written));
  }
  if (!sync_file(descriptor_)) throw std::runtime_error(failure());
}

void SyncedFile::truncate(uint64_t bytes) const {
  if (!resize(descriptor_, bytes)) throw std::runtime_error(failure());
}

}  // namespace anygemm::host
