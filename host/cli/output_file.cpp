#include "host/cli/output_file.h"

#include <cerrno>
#include <fstream>
#include <random>
#include <stdexcept>
#include <system_error>

#include "host/error.h"

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

// An unused name in the target's folder, and so on its file system. Whatever still has it at the end is
// removed.
class Scratch {
 public:
  explicit Scratch(const fs::path& target) {
    std::random_device random;
    path_ =
        target.parent_path() / (".anygemm-" + std::to_string(random()) + std::to_string(random()) + ".part");
  }
  ~Scratch() {
    std::error_code ignored;
    fs::remove(path_, ignored);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace

OutputFile::OutputFile(const fs::path& path) : name_(path.string()), target_(path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) refuse(error.message());
  if (fs::is_directory(status) || !path.has_filename()) refuse("the output must be a file, not a folder");
  is_stream_ = fs::is_other(status);
  if (is_stream_) return;

  // A loop of links has failed above. canonical() would refuse a link whose file does not exist yet.
  while (fs::is_symlink(target_, error)) target_ = target_.parent_path() / fs::read_symlink(target_);
  // Renaming would replace a read-only file.
  if (fs::exists(status) && !std::ofstream(target_, std::ios::app)) refuse(last_error());
  const Scratch probe(target_);
  if (!std::ofstream(probe.path())) refuse(last_error());
}

void OutputFile::refuse(const std::string& cause) const {
  throw Error(Failure::invalid_argument, name_ + ": cannot write it: " + cause);
}

void OutputFile::write(const std::function<void(std::ostream&)>& contents) const {
  const auto fail = [&](const std::string& cause) {
    throw std::runtime_error(name_ + ": cannot write it: " + cause);
  };
  const Scratch scratch(target_);
  std::ofstream stream(is_stream_ ? target_ : scratch.path(), std::ios::binary);
  if (!stream) fail(last_error());
  std::error_code error;
  if (const fs::file_status old = fs::status(target_, error); fs::is_regular_file(old)) {
    fs::permissions(scratch.path(), old.permissions(), error);  // Some file systems have none.
  }
  contents(stream);
  stream.close();
  if (!stream) fail(last_error());
  if (is_stream_) return;
  fs::rename(scratch.path(), target_, error);
  if (error) fail(error.message());
}

}  // namespace anygemm::host
