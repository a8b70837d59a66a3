#include "host/runtime/user_files.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <random>
#include <string_view>

#include <fcntl.h>
#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

#include "host/error.h"

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;

// The XDG specification says to ignore a relative path.
fs::path absolute_path_in(const char* variable) {
  const fs::path path = environment_variable(variable);
  return path.is_absolute() ? path : fs::path();
}

fs::path user_directory(const char* xdg_variable, const char* base_variable, const char* below) {
  if (const fs::path xdg = absolute_path_in(xdg_variable); !xdg.empty()) return xdg / "anygemm";
  const fs::path base = absolute_path_in(base_variable);
  return base.empty() ? base : base / below / "anygemm";
}

// The standard library has no way to reach the disk. Some file systems have none either, so this cannot fail.
void sync_to_disk(const fs::path& path) {
#ifdef _WIN32
  const int file = _wopen(path.c_str(), _O_RDWR);
  if (file < 0) return;
  _commit(file);
  _close(file);
#else
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);  // NOLINT(cppcoreguidelines-pro-type-vararg)
  if (file < 0) return;
  fsync(file);
  close(file);
#endif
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

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): we never write the environment.
  return value != nullptr ? value : "";
}

std::error_code replace_file(const fs::path& path, std::initializer_list<std::span<const std::byte>> parts,
                             Durability durability) {
  std::error_code error;
  if (path.has_parent_path()) fs::create_directories(path.parent_path(), error);
  if (error) return error;

  const fs::path temporary = fs::path(path).replace_extension(hex(std::random_device()(), 8) + ".tmp");
  errno = 0;
  std::ofstream file(temporary, std::ios::binary);
  for (const std::span<const std::byte> part : parts) {
    file.write(reinterpret_cast<const char*>(part.data()), static_cast<std::streamsize>(part.size()));
  }
  file.close();
  if (file) {
    if (durability == Durability::synced) sync_to_disk(temporary);
    fs::rename(temporary, path, error);
  } else {
    error.assign(errno != 0 ? errno : EIO, std::generic_category());
  }
  if (error) {
    std::error_code ignored;
    fs::remove(temporary, ignored);
  } else if (durability == Durability::synced) {
    sync_to_disk(path.parent_path());
  }
  return error;
}

std::string read_small_file(const std::filesystem::path& path, uint64_t most_bytes) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) throw Error(Failure::invalid_argument, "cannot be read (" + error.message() + ")");
  if (size > most_bytes) throw Error(Failure::invalid_argument, "is not one of anygemm's");
  std::string text(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), static_cast<std::streamsize>(size)))
    throw Error(Failure::invalid_argument, "cannot be read");
  return text;
}

std::string path_text(const fs::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

std::string hex(uint64_t value, size_t digits) {
  std::string text(digits, '0');
  for (size_t i = digits; i-- > 0; value >>= 4U) text[i] = std::string_view("0123456789abcdef")[value & 15U];
  return text;
}

uint64_t checksum(std::span<const std::byte> data, uint64_t hash) {
  for (const std::byte byte : data) hash = (hash ^ std::to_integer<uint64_t>(byte)) * 0x100000001B3;
  return hash;
}

}  // namespace anygemm::host
