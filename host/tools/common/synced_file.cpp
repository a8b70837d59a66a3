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
#include "host/core/files.h"
#include "host/core/output_stream.h"

namespace anygemm::host {
namespace {

#ifdef _WIN32
int open_to_append(const std::filesystem::path& path) {
  return _wsopen(path.c_str(), _O_WRONLY | _O_APPEND | _O_CREAT | _O_BINARY, _SH_DENYWR,
                 _S_IREAD | _S_IWRITE);
}
bool is_held_elsewhere(int /*descriptor*/) { return false; }  // Opening it has failed then.
bool resize(int descriptor, uint64_t bytes) { return _chsize_s(descriptor, bytes) == 0; }
#else
int open_to_append(const std::filesystem::path& path) {
  return open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
}
// Some file systems have no locks, which is no reason to refuse them.
bool is_held_elsewhere(int descriptor) {
  return flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}
bool resize(int descriptor, uint64_t bytes) { return ftruncate(descriptor, static_cast<off_t>(bytes)) == 0; }
#endif

}  // namespace

SyncedFile::SyncedFile(const std::filesystem::path& path)
    : name_(path.string()), descriptor_(open_to_append(path)) {
  if (descriptor_ < 0) throw Error(Failure::invalid_argument, failure());
  if (is_held_elsewhere(descriptor_)) {
    close(descriptor_);
    throw Error(Failure::invalid_argument, name_ + " is in use by an anygemm command that is still running");
  }
  // A new file, in folders that may be as new, survives a power-off only if their entries do.
  std::error_code error;
  for (std::filesystem::path place = std::filesystem::canonical(path, error); place.has_relative_path();) {
    place = place.parent_path();
    sync_to_disk(place);
  }
}

SyncedFile::~SyncedFile() { close(descriptor_); }

std::string SyncedFile::failure() const {
  const std::error_code cause = last_error();
  return name_ + ": cannot write it: " + cause.message();
}

void SyncedFile::append(std::string_view text) const {
  if (!write_to_descriptor(descriptor_, text) || !sync_descriptor(descriptor_))
    throw std::runtime_error(failure());
}

void SyncedFile::truncate(uint64_t bytes) const {
  if (!resize(descriptor_, bytes)) throw std::runtime_error(failure());
}

}  // namespace anygemm::host
