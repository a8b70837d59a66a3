#include "host/managed/user_files/cache_file.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "host/core/files.h"

namespace anygemm::host {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMagic = "anygemmP";
constexpr size_t kVersionEnd = kMagic.size() + 4;
constexpr size_t kIdentityEnd = kVersionEnd + 12 + VK_UUID_SIZE;
constexpr size_t kHeaderBytes = kIdentityEnd + 16;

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

std::string file_name(const CacheIdentity& identity, CacheKind kind) {
  std::string name = (kind == CacheKind::pipelines ? "pipelines-" : "self-tests-") +
                     hex(identity.vendor_id, 8) + "-" + hex(identity.device_id, 8) + "-" +
                     hex(identity.driver_version, 8) + "-";
  for (const uint8_t byte : identity.uuid) name += hex(byte, 2);
  return name + ".bin";
}

bool read(std::ifstream& file, std::span<std::byte> bytes) {
  return file.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size())).good();
}

}  // namespace

CacheFile::CacheFile(const fs::path& directory, const CacheIdentity& identity, Log log, CacheKind kind)
    : path_(directory / file_name(identity, kind)), identity_(identity), log_(std::move(log)), kind_(kind) {}

std::vector<std::byte> CacheFile::load() {
  header_on_disk_.clear();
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

  remove_abandoned_replacements(path_);
  error = replace_file(path_, {header, data}, Durability::cached);
  if (error) {
    warn("cannot be written (" + error.message() + ")");
    return;
  }
  header_on_disk_ = std::move(header);
}

void CacheFile::warn(const std::string& what) const {
  const char* title = kind_ == CacheKind::pipelines ? "the pipeline cache " : "the cache of self-tests ";
  if (log_) log_(Severity::warning, title + path_text(path_) + " " + what);
}

std::optional<CacheFile> cache_file_for(const LogicalDevice& device, const DeviceOptions& options,
                                        CacheKind kind) {
  if (!options.disk_cache) return std::nullopt;
  const fs::path directory =
      options.cache_directory.empty() ? default_cache_directory() : options.cache_directory;
  if (directory.empty()) return std::nullopt;
  const VkPhysicalDeviceProperties& properties = device.adapter().properties();
  const CacheIdentity identity{.vendor_id = properties.vendorID,
                               .device_id = properties.deviceID,
                               .driver_version = properties.driverVersion,
                               .uuid = std::to_array(properties.pipelineCacheUUID)};
  const auto log = [&device](Severity severity, std::string_view text) {
    device.instance().log(severity, text);
  };
  return CacheFile(directory, identity, log, kind);
}

}  // namespace anygemm::host
