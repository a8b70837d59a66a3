// Tests the user's limits in profiles and environment variables.
#include "host/managed/user_files/profile.h"

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <utility>

#include "host/core/files.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;
namespace fs = std::filesystem;

constexpr Profile kProfile{.load_percent = 60, .submission_seconds = 0.02, .max_batch = 384};

DeviceFacts radeon() {
  return {.name = "Radeon\nmax_batch = 1", .vendor_id = 0x1002, .device_id = 0x744C, .driver_id = 3};
}

// The library takes an empty variable for one that is not set.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value)
      : name_(name), before_(environment_variable(name)) {
    set(value);
  }
  ~ScopedVariable() { set(before_); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;

  void set(const std::string& value) const {
#ifdef _WIN32
    _putenv_s(name_, value.c_str());
#else
    setenv(name_, value.c_str(), 1);
#endif
  }

 private:
  const char* name_;
  std::string before_;
};

struct UserSettings {
  ScratchFolder folder;
  ScopedVariable config_home{"XDG_CONFIG_HOME", folder.path().string()};
  ScopedVariable load_limit{"ANYGEMM_LOAD_LIMIT", ""};
  ScopedVariable time_budget{"ANYGEMM_TIME_BUDGET_MS", ""};
  ScopedVariable max_batch{"ANYGEMM_MAX_BATCH", ""};
};

TEST_CASE("a profile of the first format keeps its meaning, also from an editor on Windows", "[runtime]") {
  CHECK(parse_profile("anygemm profile 1\nload_percent = 60\nsubmission_seconds = 0.02\nmax_batch = 384\n"
                      "device = 00001002-0000744c-3\n",
                      radeon()) == kProfile);
  CHECK(parse_profile("\xEF\xBB\xBF"
                      "anygemm profile 1\r\n\r\ndevice=00001002-0000744c-3\r\nmax_batch\t= 384 # was 512\r\n"
                      "submission_seconds = 2e-2\r\nload_percent = 60",
                      radeon()) == kProfile);
}

TEST_CASE("a profile that release 0.1.0 wrote is read whole", "[runtime]") {
  CHECK(parse_profile(R"(anygemm profile 1
# Limits for llvmpipe (LLVM 22.1.8, 256 bits) (Mesa 26.2.6-1 (LLVM 22.1.8)).
# Delete this file to lift them. A max_batch of 0 is no limit.
load_percent = 75
submission_seconds = 0.05
max_batch = 2
device = 00010005-00000000-13
)",
                      {.vendor_id = 0x10005, .device_id = 0, .driver_id = 13}) == Profile{75, 0.05, 2});
}

TEST_CASE_METHOD(UserSettings, "a profile is saved and loaded", "[runtime]") {
  const fs::path path = profile_path(radeon());
  CHECK(path.parent_path() == folder.path() / "anygemm");
  CHECK(!load_profile(path, radeon()));
  save_profile(path, {}, radeon());
  const Profile thirds{.load_percent = 33, .submission_seconds = 1.0 / 3, .max_batch = UINT64_MAX};
  save_profile(path, thirds, radeon());
  check_fails([&] { save_profile(path, {.load_percent = 0}, radeon()); }, Failure::invalid_argument,
              "load_percent");
  CHECK_THROWS_AS(save_profile(path / "below a file", kProfile, radeon()), std::runtime_error);
  CHECK(std::distance(fs::directory_iterator(path.parent_path()), {}) == 1);

  DeviceFacts updated = radeon();
  ++updated.driver_version;
  CHECK(load_profile(profile_path(updated), updated) == thirds);
}

std::string edited_profile(std::string_view from, std::string_view to) {
  std::string text = format_profile(kProfile, radeon());
  return text.replace(text.find(from), from.size(), to);
}

TEST_CASE("what is clear in an edited profile is obeyed", "[runtime]") {
  for (const auto& [from, to] : std::initializer_list<std::array<std::string_view, 2>>{
           {"= 60", "= 60%"},
           {"= 60", "= 60\xC2\xA0%"},
           {"= 60", "= 60.0 Percent"},
           {"= 60", "= \"60\""},
           {"= 60", "= 60\nload_percent = 60%"},
           {"load_percent =", "Load Percent:"},
           {"load_percent", "; was 80\n// and 70\n  LOAD-PERCENT"},
           {"\nload_percent", "\rload_percent"},
           {"0.02", "20ms"},
           {"0.02", "20 MS"},
           {"0.02", "0,02"},
           {"0.02", "0,020 s"},
           {"0.02", ".02 seconds"},
           {"0.02", "20000\xC2\xB5s"},
           {"744c", "744C"},
           {"anygemm profile 1", "\n# Mine.\nAnygemm  Profile 1 # Do not change."},
           {"anygemm profile 1\n", ""},
           {"device = 00001002-0000744c-3\n", ""}}) {
    CAPTURE(to);
    CHECK(parse_profile(edited_profile(from, to), radeon()) == kProfile);
  }
  CHECK(parse_profile(edited_profile("load_percent", "# load_percent"), radeon()) == Profile{100, 0.02, 384});
  CHECK(parse_profile(edited_profile("= 384", "= None"), radeon()) == Profile{60, 0.02, 0});
  CHECK(parse_profile("load_percent = 60", radeon()) == Profile{60, kNoLimits.submission_seconds, 0});
}

TEST_CASE("what is unclear in a profile is an error that names the file and the line", "[runtime]") {
  const ScratchFolder folder;
  const fs::path path = profile_path(radeon(), folder.path());
  const auto refuses = [&](const std::string& text, std::string_view fault) {
    CAPTURE(text);
    std::ofstream(path, std::ios::binary) << text;
    check_fails([&] { load_profile(path, radeon()); }, Failure::invalid_argument,
                path_text(path) + ", line " + std::string(fault));
  };
  for (const auto& [from, to, fault] : std::initializer_list<std::array<std::string_view, 3>>{
           {"anygemm", "another", "1: the line is"},
           {"profile 1", "profile 2", "1: the format version is '2'"},
           {"744c", "744d", "7: device is"},
           {"= 60", "= 0", "4: load_percent"},
           {"= 60", "= 0.6", "4: load_percent"},
           {"= 60", "=", "4: load_percent"},
           {"= 60", "= 4294967356", "4: load_percent"},
           {"= 60", "= 60; max_batch = 2", "4: load_percent"},
           {"load_percent", "\r\n\r\nload_precent", "6: the name is 'load_precent'"},
           {"= 0.02", "= nan", "5: submission_seconds"},
           {"= 0.02", "= 1,500ms", "5: submission_seconds"},
           {"= 0.02", "= 20m", "5: submission_seconds"},
           {"= 384", "= -1", "6: max_batch"},
           {"= 384", "= 1.000", "6: max_batch"},
           {"= 384", "= 384\nmax_batch = 2", "7: max_batch has another value on line 6"}}) {
    refuses(edited_profile(from, to), fault);
  }

  const std::string good = format_profile(kProfile, radeon());
  std::string utf16 = "\xFF\xFE";
  for (const char letter : good) utf16 += {letter, '\0'};
  refuses(utf16, "1: it has zero bytes, as a file in UTF-16");
  // A cut at the end of a setting's line cannot be told from settings that were left out.
  for (size_t length = 0; length + 1 < good.size(); ++length) {
    if (length <= good.find("load_percent") || good[length - 1] != '\n') refuses(good.substr(0, length), "");
  }
}

TEST_CASE("a profile that cannot be read is an error, and one that cannot exist is none", "[runtime]") {
  const ScratchFolder folder;
  const fs::path path = profile_path(radeon(), folder.path());
  const auto refuses = [](const fs::path& file, const std::string& fault) {
    check_fails([&] { load_profile(file, radeon()); }, Failure::invalid_argument, path_text(file) + fault);
  };
  fs::create_directory(path);
  refuses(path, " cannot be read");
  fs::remove(path);
  fs::create_symlink(folder.path() / "moved", path);
  refuses(path, " cannot be read (" + path_text(path) + " is a broken link)");
  refuses(profile_path(radeon(), path), " cannot be read (" + path_text(path) + " is a broken link)");
  save_profile(folder.path() / "moved", kProfile, radeon());
  CHECK(load_profile(path, radeon()) == kProfile);
  CHECK(!load_profile(profile_path(radeon(), path), radeon()));
  CHECK(!load_profile({}, radeon()));
}

TEST_CASE_METHOD(UserSettings, "the environment only lowers limits, and nonsense in it is an error",
                 "[runtime]") {
  CHECK(lowered_by_environment(kProfile) == kProfile);
  load_limit.set("50%");
  time_budget.set("2.5");
  max_batch.set("1024");
  CHECK(lowered_by_environment(kProfile) == Profile{50, 0.0025, 384});
  CHECK(lowered_by_environment({10, 0.001, 0}) == Profile{10, 0.001, 1024});
  load_limit.set("\"50 %\" ");
  max_batch.set(" \r");
  for (const char* typed : {"20", "20 MS\r\n", "20,0", "0,02s"}) {
    time_budget.set(typed);
    CHECK(lowered_by_environment({}) == Profile{50, 0.02, 0});
  }

  for (const auto& [name, value] : {std::pair{"ANYGEMM_LOAD_LIMIT", "0"},
                                    {"ANYGEMM_LOAD_LIMIT", "101"},
                                    {"ANYGEMM_LOAD_LIMIT", "0.5"},
                                    {"ANYGEMM_TIME_BUDGET_MS", "0"},
                                    {"ANYGEMM_TIME_BUDGET_MS", "inf"},
                                    {"ANYGEMM_TIME_BUDGET_MS", "1,000"},
                                    {"ANYGEMM_MAX_BATCH", "-1"}}) {
    const ScopedVariable nonsense(name, value);
    check_fails([] { lowered_by_environment({}); }, Failure::invalid_argument, name);
  }
}

TEST_CASE_METHOD(UserSettings, "a device obeys the strictest of its options, its profile and the environment",
                 "[device][runtime]") {
  const DeviceFacts& facts = device().listing().facts;
  save_profile(profile_path(facts), kProfile, facts);
  load_limit.set("40");
  DeviceOptions options = device_options();
  options.submission_seconds = 0.01;
  CHECK(Device(options).limits() == Profile{100, 0.01, 0});

  options.obey_user_limits = true;
  Device obedient(options);
  CHECK(obedient.limits() == Profile{40, 0.01, 384});
  obedient.set_limits({});
  CHECK(obedient.limits() == Profile{40, 0.02, 384});

  std::ofstream(profile_path(facts)) << "damaged";
  check_fails([&] { const Device refused(options); }, Failure::invalid_argument,
              path_text(profile_path(facts)) + ", line 1");
  options.obey_user_limits = false;
  CHECK(Device(options).limits() == Profile{100, 0.01, 0});
}

}  // namespace
}  // namespace anygemm::test
