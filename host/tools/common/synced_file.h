// A locked, append-only file for journals. Every byte is on the disk once append() has returned.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace anygemm::host {

class SyncedFile {
 public:
  // Creates it if need be. Throws Error if it cannot be written, or another SyncedFile has it open.
  explicit SyncedFile(const std::filesystem::path& path);
  ~SyncedFile();
  SyncedFile(const SyncedFile&) = delete;
  SyncedFile& operator=(const SyncedFile&) = delete;

  // Both throw std::runtime_error.
  void append(std::string_view text) const;
  void truncate(uint64_t bytes) const;

 private:
  [[nodiscard]] std::string failure() const;

  std::string name_;
  int descriptor_ = -1;
};

}  // namespace anygemm::host
