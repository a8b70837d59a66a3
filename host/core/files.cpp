#include "host/core/files.h"

#include <cerrno>
#include <chrono>
#include <fstream>
#include <random>
#include <string_view>
#include <tuple>
#include <vector>

#include <fcntl.h>
#ifdef _WIN32
#include <io.h>
#else
#include <sys/stat.h>
#include <unistd.h>
#endif

#include "host/core/error.h"
#include "host/core/text.h"
#include "host/core/utf8_paths.h"

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;

// The XDG specification says to ignore a relative path.
fs::path absolute_path_in(const char* variable) {
  const fs::path path = environment_path(variable);
  return path.is_absolute() ? path : fs::path();
}

fs::path user_directory(const char* xdg_variable, const char* base_variable, const char* below) {
  if (const fs::path xdg = absolute_path_in(xdg_variable); !xdg.empty()) return xdg / "anygemm";
  const fs::path base = absolute_path_in(base_variable);
  return base.empty() ? base : base / below / "anygemm";
}

constexpr std::string_view kTemporaryExtension = ".tmp";
constexpr size_t kTemporaryDigits = 8;

// The path, then what each symbolic link in turn points at. A loop is cut short.
std::vector<fs::path> link_chain(const fs::path& path) {
  constexpr size_t kMostLinks = 64;
  std::vector chain{path};
  for (std::error_code error; chain.size() < kMostLinks && fs::is_symlink(chain.back(), error);) {
    chain.push_back(chain.back().parent_path() / fs::read_symlink(chain.back(), error));
  }
  return chain;
}

// The target's own name may be so long that nothing can be added to it.
fs::path temporary_stem(const fs::path& target) {
  constexpr size_t kLongestStem = 100;
  return target.stem().native().size() <= kLongestStem ? target.stem() : "anygemm";
}

// An unused name in the target's folder, and so on its file system. The destructor removes any such file.
struct TemporaryName {
  explicit TemporaryName(const fs::path& target) : path(target.parent_path() / temporary_stem(target)) {
    path += "." + hex(std::random_device()(), kTemporaryDigits) + std::string(kTemporaryExtension);
  }
  ~TemporaryName() {
    std::error_code ignored;
    fs::remove(path, ignored);
  }
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;

  fs::path path;
};

// Copies the permissions, owner and group, as far as the file system has them and this user may set them.
void copy_access_rights(const fs::path& from, const fs::path& to) {
  std::error_code error;
  const fs::file_status status = fs::status(from, error);
  if (!fs::is_regular_file(status)) return;
#ifndef _WIN32
  // Only root may give a file away, but its group is for any member to set.
  if (struct stat old{}; stat(from.c_str(), &old) == 0 && chown(to.c_str(), old.st_uid, old.st_gid) != 0)
    std::ignore = chown(to.c_str(), static_cast<uid_t>(-1), old.st_gid);
#endif
  fs::permissions(to, status.permissions(), error);
}

}  // namespace

#if defined(_WIN32)
fs::path default_cache_directory() { return user_directory("XDG_CACHE_HOME", "LOCALAPPDATA", ""); }
fs::path default_config_directory() { return user_directory("XDG_CONFIG_HOME", "APPDATA", ""); }
#elif defined(__APPLE__)
fs::path default_cache_directory() { return user_directory("XDG_CACHE_HOME", "HOME", "Library/Caches"); }
fs::path default_config_directory() {
  return user_directory("XDG_CONFIG_HOME", "HOME", "Library/Application Support");
}
#else
fs::path default_cache_directory() { return user_directory("XDG_CACHE_HOME", "HOME", ".cache"); }
fs::path default_config_directory() { return user_directory("XDG_CONFIG_HOME", "HOME", ".config"); }
#endif

std::error_code last_error() { return {errno != 0 ? errno : EIO, std::generic_category()}; }

std::error_code write_atomically(const fs::path& target, const std::function<void(std::ostream&)>& contents,
                                 Durability durability, const std::function<bool()>& is_cancelled) {
  const auto must_stop = [&] { return is_cancelled && is_cancelled(); };
  const TemporaryName temporary(target);
  errno = 0;
  std::ofstream file(temporary.path, std::ios::binary);
  if (!file) return last_error();
  copy_access_rights(target, temporary.path);
  contents(file);
  file.close();
  if (!file) return last_error();

  std::error_code error;
  const bool syncs =
      durability == Durability::synced || (durability == Durability::old_or_new && fs::exists(target, error));
  if (syncs && !must_stop()) sync_to_disk(temporary.path);
  if (must_stop()) return std::make_error_code(std::errc::operation_canceled);
  fs::rename(temporary.path, target, error);
  if (!error && durability == Durability::synced) sync_to_disk(target.parent_path() / ".");
  return error;
}

std::error_code replace_file(const fs::path& path, std::initializer_list<std::span<const std::byte>> parts,
                             Durability durability) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (!error) error = obstacle_to_replacing(path);
  const auto write_parts = [&](std::ostream& file) {
    for (const std::span<const std::byte> part : parts)
      file.write(reinterpret_cast<const char*>(part.data()), static_cast<std::streamsize>(part.size()));
  };
  return error ? error : write_atomically(link_target(path), write_parts, durability);
}

void remove_abandoned_replacements(const fs::path& path) {
  const fs::path target = link_target(path);
  const auto cutoff = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::error_code error;
  for (fs::directory_iterator entry(target.parent_path() / ".", error), end; !error && entry != end;
       entry.increment(error)) {
    const fs::path& name = entry->path();
    const bool is_replacement = name.extension() == kTemporaryExtension &&
                                name.stem().stem() == temporary_stem(target) &&
                                name.stem().extension().native().size() == 1 + kTemporaryDigits;
    if (std::error_code ignored; is_replacement && entry->last_write_time(ignored) < cutoff)
      fs::remove(name, ignored);
  }
}

std::error_code obstacle_to_replacing(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) return error;
  if (fs::is_directory(status)) return std::make_error_code(std::errc::is_a_directory);
  if (fs::is_other(status) || descriptor_named_by(path))
    return std::make_error_code(std::errc::not_supported);
  errno = 0;
  // This mode neither creates the file nor empties it.
  const bool is_read_only = fs::exists(status) && !std::ofstream(path, std::ios::in) && errno != ENOENT;
  return is_read_only ? last_error() : std::error_code();
}

fs::path link_target(const fs::path& path) { return link_chain(path).back(); }

std::optional<int> descriptor_named_by(const fs::path& path) {
  for (const fs::path& link : link_chain(path)) {
    if (std::error_code error; fs::equivalent(link.parent_path(), "/dev/fd", error))
      return number_in<int>(path_text(link.filename()));
  }
  return std::nullopt;
}

// The standard library has no way to reach the disk.
bool sync_descriptor(int descriptor) {
#if defined(_WIN32)
  return _commit(descriptor) == 0;
#elif defined(__APPLE__)
  return fcntl(descriptor, F_FULLFSYNC) == 0 || fsync(descriptor) == 0;  // fsync stops at the drive's cache.
#else
  return fsync(descriptor) == 0;
#endif
}

void sync_to_disk(const fs::path& path) {
#ifdef _WIN32
  const int file = _wopen(path.c_str(), _O_RDWR);
#else
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);             // NOLINT(cppcoreguidelines-pro-type-vararg)
#endif
  if (file < 0) return;
  sync_descriptor(file);
  close(file);
}

std::string read_small_file(const std::filesystem::path& path, uint64_t most_bytes) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw Error(Failure::invalid_argument, "cannot be read (" + error.message() + ")");
  if (size > most_bytes) {
    throw Error(Failure::invalid_argument,
                "is not one of anygemm's: it has more than " + std::to_string(most_bytes) + " bytes");
  }
  std::string text(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), static_cast<std::streamsize>(size)))
    throw Error(Failure::invalid_argument, "cannot be read");
  return text;
}

std::string path_text(const fs::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

}  // namespace anygemm::host
