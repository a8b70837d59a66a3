// Finds the user's folders, reads small files, and replaces files atomically.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <system_error>

#include "host/core/environment.h"
#include "host/core/hash.h"

namespace anygemm::host {

// "anygemm" under XDG_CACHE_HOME, XDG_CONFIG_HOME or the platform's equivalents; empty if the environment
// names no such place.
std::filesystem::path default_cache_directory();
std::filesystem::path default_config_directory();

// errno, or EIO where a stream has failed without setting it.
std::error_code last_error();

enum class Durability {
  cached,      // A power cut may undo the change, or leave the file damaged.
  old_or_new,  // A power cut may undo the change, but a file that existed stays whole.
  synced,      // The change is on the disk on return.
};

// Writes a temporary file beside `target`, which must not be a link, and renames it over the target. The file
// keeps its permissions and owner. Among processes, the last one wins. If it fails, if `contents` throws or
// if `is_cancelled` says so before the renaming, the target is as it was and no other file is left.
std::error_code write_atomically(const std::filesystem::path& target,
                                 const std::function<void(std::ostream&)>& contents, Durability durability,
                                 const std::function<bool()>& is_cancelled = {});
// The same for a path that has not been checked. It creates the folder, and a link keeps pointing at the
// file.
std::error_code replace_file(const std::filesystem::path& path,
                             std::initializer_list<std::span<const std::byte>> parts, Durability durability);
// Removes the temporary files that killed processes left, once they are too old to belong to a running one.
void remove_abandoned_replacements(const std::filesystem::path& path);

// Why the path must not be replaced, if it is a folder, a read-only file, a pipe or a device.
std::error_code obstacle_to_replacing(const std::filesystem::path& path);
// Where a chain of symbolic links ends, whether or not there is a file yet.
std::filesystem::path link_target(const std::filesystem::path& path);
// 1 for /dev/stdout, N for /dev/fd/N, and the same for links to them.
std::optional<int> descriptor_named_by(const std::filesystem::path& path);
// Waits until an open file's data is on the disk. Returns false, and sets errno, if that fails.
bool sync_descriptor(int descriptor);
// The same for a file or a folder by name. Failures are ignored, because some file systems cannot sync.
void sync_to_disk(const std::filesystem::path& path);

// Throws an Error such as "cannot be read (...)", to follow the file's name.
std::string read_small_file(const std::filesystem::path& path, uint64_t most_bytes);

// UTF-8, for messages.
std::string path_text(const std::filesystem::path& path);

}  // namespace anygemm::host
