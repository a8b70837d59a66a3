#include "host/runtime/profile.h"

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <utility>

#include "host/runtime/user_files.h"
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

TEST_CASE_METHOD(UserSettings, "a profile is saved, loaded and removed", "[runtime]") {
  const fs::path path = profile_path(radeon());
  CHECK(path.parent_path() == folder.path() / "anygemm");
  CHECK(!load_profile(path, radeon(), [](Severity, std::string_view text) { FAIL_CHECK(text); }));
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
  CHECK(remove_profile(path));
  CHECK(!remove_profile(path));
}

TEST_CASE("a damaged or foreign profile is reported and ignored", "[runtime]") {
  const ScratchFolder folder;
  const fs::path path = profile_path(radeon(), folder.path());
  const auto report_on = [&](const std::string& text) {
    std::ofstream(path, std::ios::binary) << text;
    std::string report;
    CHECK(!load_profile(path, radeon(), [&](Severity, std::string_view message) { report = message; }));
    return report;
  };
  const std::string good = format_profile(kProfile, radeon());
  for (size_t length = 0; length + 1 < good.size(); ++length)
    CHECK(!report_on(good.substr(0, length)).empty());

  for (const auto& [from, to, fault] : std::initializer_list<std::array<std::string_view, 3>>{
           {"anygemm", "another", "not one of anygemm's"},
           {"profile 1", "profile 2", "another format version"},
           {"744c", "744d", "another device"},
           {"= 60", "= 0", "load_percent"},
           {"= 60", "= 4294967356", "load_percent"},
           {"= 0.02", "= nan", "submission_seconds"},
           {"= 384", "= -1", "max_batch"},
           {"= 384", "= 384\nmax_batch = 2", "twice"},
           {"= 384", "= 384\nwatts = 2", "no profile has"}}) {
    const std::string report = report_on(std::string(good).replace(good.find(from), from.size(), to));
    CAPTURE(to, report);
    CHECK(report.find(fault) != std::string::npos);
  }
}

TEST_CASE_METHOD(UserSettings, "the environment only lowers limits, and nonsense in it is an error",
                 "[runtime]") {
  CHECK(lowered_by_environment(kProfile) == kProfile);
  load_limit.set("50%");
  time_budget.set("2.5");
  max_batch.set("1024");
  CHECK(lowered_by_environment(kProfile) == Profile{50, 0.0025, 384});
  CHECK(lowered_by_environment({10, 0.001, 0}) == Profile{10, 0.001, 1024});

  for (const auto& [name, value] : {std::pair{"ANYGEMM_LOAD_LIMIT", "0"},
                                    {"ANYGEMM_LOAD_LIMIT", "101"},
                                    {"ANYGEMM_LOAD_LIMIT", "0.5"},
                                    {"ANYGEMM_TIME_BUDGET_MS", "0"},
                                    {"ANYGEMM_TIME_BUDGET_MS", "inf"},
                                    {"ANYGEMM_TIME_BUDGET_MS", "1s"},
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

  std::vector<std::string> warnings;
  collect_warnings(options, warnings);
  std::ofstream(profile_path(facts)) << "damaged";
  CHECK(Device(options).limits() == Profile{40, 0.01, 0});
  CHECK(warnings.size() == 1);
}

}  // namespace
}  // namespace anygemm::test
