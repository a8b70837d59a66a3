// Tests the cache files on disk, damaged ones included.
#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "host/managed/user_files/cache_file.h"
#include "tests/runtime/helpers.h"
#include "tests/runtime/shim.h"

namespace anygemm::test {
namespace {

using namespace host;
namespace fs = std::filesystem;

constexpr CacheIdentity kIdentity{
    .vendor_id = 0x1002, .device_id = 0x744C, .driver_version = 7, .uuid = {1, 2, 3}};

struct CacheFolder : ScratchFolder {
  Log log() {
    return [this](Severity, std::string_view message) { reports.emplace_back(message); };
  }
  CacheFile file(const CacheIdentity& identity = kIdentity) { return {path(), identity, log()}; }
  bool reported(std::string_view fault) {
    const std::vector<std::string> all = std::exchange(reports, {});
    return all.size() == 1 && all[0].find(fault) != std::string::npos;
  }

  std::vector<std::string> reports;
};

void write(const fs::path& path, const std::string& bytes) { std::ofstream(path, std::ios::binary) << bytes; }

std::vector<std::byte> some_data() { return {std::byte{1}, std::byte{0}, std::byte{'\n'}, std::byte{255}}; }

TEST_CASE("a cache file gives back what was saved, for its own device alone", "[runtime]") {
  CacheFolder folder;
  fs::remove(folder.path());  // Saving creates it.
  CHECK(folder.file().load().empty());
  folder.file().save(some_data());
  CHECK(folder.file().load() == some_data());
  CHECK(folder.files() == std::vector{folder.file().path()});

  CacheIdentity updated = kIdentity;
  updated.driver_version += 1;
  CHECK(folder.file(updated).load().empty());
  CHECK(folder.reports.empty());

  fs::copy_file(folder.file().path(), folder.file(updated).path());
  CHECK(folder.file(updated).load().empty());
  CHECK(folder.reported("another device or driver"));
}

TEST_CASE("every truncation and every flipped byte of a cache file is reported", "[runtime]") {
  CacheFolder folder;
  const fs::path path = folder.file().path();
  folder.file().save(some_data());
  const std::string good = text_of(path);
  const auto is_ignored = [&](const std::string& bytes, std::string_view fault = "is ignored") {
    write(path, bytes);
    return folder.file().load().empty() && folder.reported(fault);
  };
  for (size_t at = 0; at < good.size(); ++at) {
    CAPTURE(at);
    CHECK(is_ignored(good.substr(0, at)));
    std::string flipped = good;
    flipped[at] ^= 0x10;
    CHECK(is_ignored(flipped));
  }
  CHECK(is_ignored(good + "x", "damaged"));
  std::string newer = good;
  newer.at(8) = 2;
  CHECK(is_ignored(newer, "format version"));
  CHECK(is_ignored(std::string(100, 'x'), "not one of anygemm's"));
}

TEST_CASE("a cache that cannot be read or written is reported, and leaves no litter", "[runtime]") {
  CacheFolder folder;
  fs::create_directories(folder.file().path() / "in the way");
  CHECK(folder.file().load().empty());
  CHECK(folder.reported("cannot be read"));
  folder.file().save(some_data());
  CHECK(folder.reported("cannot be written"));
  CHECK(folder.files().size() == 1);
}

TEST_CASE("a device starts from the cache that an earlier one saved", "[device][runtime]") {
  CacheFolder folder;
  Shim shim;
  size_t initial_bytes = 0;
  ANYGEMM_REPLACE(shim, vkCreatePipelineCache,
                  [&](auto real, VkDevice on, const VkPipelineCacheCreateInfo* info, auto... rest) {
                    initial_bytes = info->initialDataSize;
                    return real(on, info, rest...);
                  });
  DeviceOptions options = Shim::options();
  options.instance.log = folder.log();
  options.instance.validation = Validation::off;
  options.disk_cache = true;
  options.cache_directory = folder.path();
  const auto bytes_loaded_at_opening = [&] {
    const uint64_t loaded = Device(options).counters().cache_bytes_loaded;
    CHECK(loaded == initial_bytes);
    return initial_bytes;
  };
  for (const bool is_first : {true, false}) {
    Device opened(options);
    CHECK((initial_bytes == 0) == is_first);
    CHECK(run_case(Case(plain_problem(9, 10, 11)), small_kernel("/split1"), opened).passed);
    CHECK(folder.files().size() == 1);  // Before the device closes.
  }
  CHECK(folder.reports.empty());

  const fs::path path = folder.files().at(0);
  fs::resize_file(path, fs::file_size(path) - 1);
  CHECK(bytes_loaded_at_opening() == 0);
  CHECK(folder.reported("damaged"));
  CHECK(bytes_loaded_at_opening() > 0);
}

}  // namespace
}  // namespace anygemm::test
