// The table, the journal and the shape log, as users keep and edit them.

#include <sys/resource.h>
#include <sys/stat.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>

#include "host/core/files.h"
#include "host/managed/user_files/cache_file.h"
#include "host/managed/user_files/tuning_file.h"
#include "host/tools/tune/journal.h"
#include "tests/device/saved_devices.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;
using Catch::Matchers::ContainsSubstring;
namespace fs = std::filesystem;

constexpr const char* kKernel = "scalar-u4x4x4-w8x8x1-r1x1x4-b1/split2";
constexpr const char* kOtherKernel = "scalar-u4x4x4-w8x8x1-r1x1x4-b1/split4";

std::string as_on_windows(const std::string& text) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char letter : text) saved += letter == '\n' ? std::string("\r\n") : std::string(1, letter);
  return saved;
}

struct UserFolder {
  void write(const std::string& text) const { std::ofstream(path, std::ios::binary) << text; }
  [[nodiscard]] std::string read() const { return read_small_file(path, 1U << 20U); }
  static std::error_code replace(const fs::path& file, const std::string& text) {
    return replace_file(file, {std::as_bytes(std::span(text))}, Durability::synced);
  }
  tune::Journal open_journal() {
    return {path, facts, false, [this](Severity, std::string_view message) { warnings += message; }};
  }

  ScratchFolder scratch;
  fs::path folder = scratch.path();
  fs::path path = folder / "file.txt";
  DeviceFacts facts = saved_device("nvidia-h100");
  GemmShape shape = parse_shape("2048x512x4096 a=f16");
  tune::Times times{{kKernel, 0.25}};
  std::string warnings;
};

TEST_CASE_METHOD(UserFolder, "a replaced file keeps its links and its permissions", "[tuning]") {
  const fs::path link = folder / "link";
  fs::create_symlink("file.txt", folder / "between");
  fs::create_symlink("between", link);
  REQUIRE_FALSE(replace(link, "first"));
  CHECK(read() == "first");
  const fs::perms shared = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_write;
  fs::permissions(path, shared);
  REQUIRE_FALSE(replace(link, "second"));
  CHECK(read() == "second");
  CHECK(fs::is_symlink(link));
  CHECK(fs::status(path).permissions() == shared);
}

TEST_CASE_METHOD(UserFolder, "a pipe and a loop of links are not replaced by a file", "[tuning]") {
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  CHECK(replace(path, "text"));
  CHECK(fs::is_fifo(path));
  fs::create_symlink("loop", folder / "loop");
  CHECK(replace(folder / "loop", "text"));
  CHECK(fs::is_symlink(folder / "loop"));
}

TEST_CASE_METHOD(UserFolder, "what a killed process left of a cache is removed, and nothing else",
                 "[tuning]") {
  CacheFile cache(folder, {}, {});
  const auto leave = [&](const char* ending, int hours_ago) {
    fs::path file = fs::path(cache.path()).replace_extension(ending);
    std::ofstream(file) << "part";
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(hours_ago));
    return file;
  };
  const fs::path abandoned = leave("0123abcd.tmp", 24);
  const fs::path being_written = leave("4567abcd.tmp", 0);
  const fs::path of_the_user = leave("old.tmp", 24);
  cache.save(std::as_bytes(std::span("data")));
  CHECK_FALSE(fs::exists(abandoned));
  CHECK(fs::exists(being_written));
  CHECK(fs::exists(of_the_user));
}

TEST_CASE_METHOD(UserFolder, "a rewritten table keeps all that its user wrote", "[tuning]") {
  const std::string start = "# For the lab.\n\nAnygemm  tuning 1 # Ours.\ndevice\t" + identity_of(facts) +
                            "\n# Found by hand:\n8x8x8 A=F16|" + kKernel + "|0.123456\n";
  const std::string before = start + "16x16x16 | " + kKernel + " | 1 # Try again.\n32x32x32 | " + kKernel +
                             " | 1 # Suspect.\n48x48x48 | " + kKernel + " | 1\nend\n# Signed.";
  const std::string after = start + "16x16x16 a=f32 b=f32 d=f32 | " + kOtherKernel +
                            " | 0.5 # Try again.\n# Suspect.\n64x64x64 a=f32 b=f32 d=f32 | " + kKernel +
                            " | 2\nend\n# Signed.";
  TuningTable table = parse_tuning(as_on_windows(before), facts);
  REQUIRE(table.entries.size() == 4);
  CHECK(rewrite_tuning(before, table) == before);

  table.entries.at(parse_shape("16x16x16")) = {parse_kernel(kOtherKernel), 0.5};
  table.entries.erase(parse_shape("32x32x32"));
  table.entries.erase(parse_shape("48x48x48"));
  table.entries.emplace(parse_shape("64x64x64"), TunedKernel{parse_kernel(kKernel), 2});
  CHECK(rewrite_tuning(before, table) == after);
  CHECK(rewrite_tuning(as_on_windows(before), table) == as_on_windows(after));
}

TEST_CASE_METHOD(UserFolder, "a journal opens whole as an editor saves it", "[tuning]") {
  open_journal().add(shape, times);
  const std::string saved =
      as_on_windows("# My notes.\n\n" + read() + "# By hand:\nban | culprit | it hangs");
  write(saved);
  for (int run = 0; run < 2; ++run) {
    const tune::Journal journal = open_journal();
    CHECK(journal.times_of(shape) == times);
    CHECK(journal.bans() == std::map<std::string, std::string>{{"culprit", "it hangs"}});
  }
  CHECK(read() == saved + "\n");
  CHECK(warnings.empty());

  write("my notes");
  CHECK_THROWS_WITH(open_journal(), ContainsSubstring("not one of anygemm's"));
  CHECK(read() == "my notes");
}

TEST_CASE_METHOD(UserFolder, "a full disk bans no candidate, and loses no time", "[tuning]") {
  const std::vector<std::string> keys{"being compiled", "being timed"};
  {
    tune::Journal journal = open_journal();
    journal.begin(keys);
    journal.add(shape, times);
    rlimit usual{};
    REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    const rlimit full{.rlim_cur = fs::file_size(path) + 3, .rlim_max = usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &full);
    std::string failure;
    try {
      journal.end({&keys[1], 1});
    } catch (const std::runtime_error& error) {
      failure = error.what();
    }
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
    CHECK_THAT(failure, ContainsSubstring("cannot write it"));
    CHECK_THROWS_WITH(journal.begin(keys), failure);
  }
  const tune::Journal journal = open_journal();
  CHECK(journal.bans().empty());
  CHECK(journal.times_of(shape) == times);
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(UserFolder, "a logged shape starts a line of its own", "[tuning]") {
  write("8x8x8 # Mine.");
  setenv("ANYGEMM_SHAPE_LOG", path.c_str(), 1);
  ShapeLog log({});
  unsetenv("ANYGEMM_SHAPE_LOG");
  log.add("16x16x16");
  log.add("32x32x32");
  CHECK(read() == "8x8x8 # Mine.\n16x16x16\n32x32x32\n");
}

TEST_CASE_METHOD(UserFolder, "a growing context logs two shapes for each doubling", "[tuning]") {
  setenv("ANYGEMM_SHAPE_LOG", path.c_str(), 1);
  ShapeLog log({});
  unsetenv("ANYGEMM_SHAPE_LOG");
  const auto shape_with = [](int keys) {
    return "attention 1x" + std::to_string(keys) + " heads=8/2 dims=64x64";
  };
  for (int keys = 300; keys < 1500; ++keys) log.add(shape_with(keys));
  std::string expected;
  for (const int keys : {300, 512, 513, 1024, 1025}) expected += shape_with(keys) + "\n";
  CHECK(read() == expected);
}

}  // namespace
}  // namespace anygemm::test
