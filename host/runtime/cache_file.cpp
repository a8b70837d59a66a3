#include "host/runtime/cache_file.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <random>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "anygemmP";
constexpr size_t kVersionEnd = kMagic.size() + 4;
constexpr size_t kIdentityEnd = kVersionEnd + 12 + VK_UUID_SIZE;
constexpr size_t kHeaderBytes = kIdentityEnd + 16;

uint64_t checksum(std::span<const std::byte> data) {
  uint64_t hash = 0xCBF29CE484222325;
  for (const std::byte byte : data) hash = (hash ^ std::to_integer<uint64_t>(byte)) * 0x100000001B3;
  return hash;
}

std::vector<std::byte> header_for(const CacheIdentity& identity, std::span<const std::byte> data) {
  std::vector<std::byte> header;
  const auto append = [&](uint64_t value, size_t bytes) {
    for (size_t i = 0; i < bytes; ++i) header.push_back(static_cast<std::byte>(value >> (8 * i)));
  };
  for (const char letter : kMagic) append(static_cast<unsigned char>(letter), 1);
  for (const uint32_t word :
       {CacheFile::kFormatVersion, identity.vendor_id, identity.device_id, identity.driver_version}) {
    append(word, 4);
  }
  for (const uint8_t byte : identity.uuid) append(byte, 1);
  append(data.size(), 8);
  append(checksum(data), 8);
  return header;
}

// Null if the headers agree.
const char* fault_of(std::span<const std::byte> found, std::span<const std::byte> expected) {
  const auto agreed = static_cast<size_t>(std::ranges::mismatch(found, expected).in1 - found.begin());
  if (agreed < kMagic.size()) return "is not one of anygemm's";
  if (agreed < kVersionEnd) return "has another format version";
  if (agreed < kIdentityEnd) return "belongs to another device or driver";
  return agreed < kHeaderBytes ? "is damaged" : nullptr;
}

std::string hex(uint64_t value, size_t digits) {
  std::string text(digits, '0');
  for (size_t i = digits; i-- > 0; value >>= 4U) text[i] = std::string_view("0123456789abcdef")[value & 15U];
  return text;
}

std::string file_name(const CacheIdentity& identity) {
  std::string name = "pipelines-" + hex(identity.vendor_id, 8) + "-" + hex(identity.device_id, 8) + "-" +
                     hex(identity.driver_version, 8) + "-";
  for (const uint8_t byte : identity.uuid) name += hex(byte, 2);
  return name + ".bin";
}

// The XDG specification says to ignore a relative path.
fs::path absolute_path_in(const char* variable) {
  const char* value =
      std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): we never write the environment.
  return value != nullptr && fs::path(value).is_absolute() ? value : fs::path();
}

bool read(std::ifstream& file, std::span<std::byte> bytes) {
  return file.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size())).good();
}

void write(std::ofstream& file, std::span<const std::byte> bytes) {
  file.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
}

}  // namespace

fs::path default_cache_directory() {
  if (const fs::path xdg = absolute_path_in("XDG_CACHE_HOME"); !xdg.empty()) return xdg / "anygemm";
#if defined(_WIN32)
  const fs::path base = absolute_path_in("LOCALAPPDATA");
  const fs::path below = "anygemm";
#elif defined(__APPLE__)
  const fs::path base = absolute_path_in("HOME");
  const fs::path below = "Library/Caches/anygemm";
#else
  const fs::path base = absolute_path_in("HOME");
  const fs::path below = ".cache/anygemm";
#endif
  return base.empty() ? base : base / below;
}

CacheFile::CacheFile(const fs::path& directory, const CacheIdentity& identity, Log log)
    : path_(directory / file_name(identity)), identity_(identity), log_(std::move(log)) {}

std::vector<std::byte> CacheFile::load() {
  const auto ignore = [&](const std::string& fault) {
    warn(fault + ", and is ignored");
    return std::vector<std::byte>();
  };
  std::error_code error;
  if (!fs::exists(path_, error)) return {};
  const uint64_t size = fs::file_size(path_, error);
  if (error) return ignore("cannot be read (" + error.message() + ")");
  if (size < kHeaderBytes || size - kHeaderBytes > kMaxDataBytes) return ignore("is damaged");

  std::vector<std::byte> header(kHeaderBytes);
  std::vector<std::byte> data(size - kHeaderBytes);
  std::ifstream file(path_, std::ios::binary);
  if (!read(file, header) || !read(file, data)) return ignore("cannot be read");
  if (const char* fault = fault_of(header, header_for(identity_, data))) return ignore(fault);
  header_on_disk_ = std::move(header);
  return data;
}

void CacheFile::save(std::span<const std::byte> data) {
  std::error_code error;
  if (data.size() > kMaxDataBytes) {
    fs::remove(path_, error);
    return;
  }
  std::vector<std::byte> header = header_for(identity_, data);
  if (header == header_on_disk_) return;

  // Other processes may be saving too, so each has its own temporary file, and the last rename wins.
  const fs::path temporary = fs::path(path_).replace_extension(hex(std::random_device()(), 8) + ".tmp");
  fs::create_directories(path_.parent_path(), error);
  std::ofstream file(temporary, std::ios::binary);
  write(file, header);
  write(file, data);
  file.close();
  if (file) fs::rename(temporary, path_, error);
  if (!file || error) {
    warn("cannot be written" + (error ? " (" + error.message() + ")" : ""));
    fs::remove(temporary, error);
    return;
  }
  header_on_disk_ = std::move(header);
}

void CacheFile::warn(const std::string& what) const {
  const std::u8string name = path_.u8string();
  if (log_)
    log_(Severity::warning, "the pipeline cache " + std::string(name.begin(), name.end()) + " " + what);
}

}  // namespace anygemm::host
