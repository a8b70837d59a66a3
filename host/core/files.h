#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <system_error>

// What the managed layer's caches and profiles share.
namespace anygemm::host {

// "anygemm" under XDG_CACHE_HOME, XDG_CONFIG_HOME or the platform's equivalents; empty if the environment
// names no such place.
std::filesystem::path default_cache_directory();
std::filesystem::path default_config_directory();

// Empty if it is not set.
std::string environment_variable(const char* name);

enum class Durability {
  cached,  // A power-off may undo the change, or leave the file damaged.
  synced,  // It is on the disk on return.
};

// Replaces a file whole or not at all, and creates its folder. The file keeps its permissions, and a link
// keeps pointing at it. Among processes, the last one wins.
std::error_code replace_file(const std::filesystem::path& path,
                             std::initializer_list<std::span<const std::byte>> parts, Durability durability);
// Removes what killed processes left of their replace_file, once it is too old to be a running one's.
void remove_abandoned_replacements(const std::filesystem::path& path);

// Renaming would replace a read-only file, a pipe or a device as readily as any other.
std::error_code obstacle_to_replacing(const std::filesystem::path& path);
// Where a chain of symbolic links ends, whether or not there is a file yet.
std::filesystem::path link_target(const std::filesystem::path& path);
// 1 for /dev/stdout, N for /dev/fd/N, and the same for links to them.
std::optional<int> descriptor_named_by(const std::filesystem::path& path);
// The permissions, owner and group, as far as the file system has them and this user may set them.
void copy_access_rights(const std::filesystem::path& from, const std::filesystem::path& to);
// Some file systems have no way to, so this cannot fail.
void sync_to_disk(const std::filesystem::path& path);

// Throws an Error such as "cannot be read (...)", to follow the file's name.
std::string read_small_file(const std::filesystem::path& path, uint64_t most_bytes);

// UTF-8, for messages.
std::string path_text(const std::filesystem::path& path);
std::string hex(uint64_t value, size_t digits);

// FNV-1a. Pass an earlier result as `hash` to go on from it.
uint64_t checksum(std::span<const std::byte> data, uint64_t hash = 0xCBF29CE484222325);

}  // namespace anygemm::host
