// Tests the saving and loading of device descriptions.
#include "host/device/facts_json.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "tests/device/saved_devices.h"

namespace anygemm::test {
namespace {

using Catch::Matchers::ContainsSubstring;
using host::facts_from_json;
using host::facts_to_json;
using nlohmann::json;

json stored_form(const std::string& name) {
  std::ifstream file(saved_devices_folder() / (name + ".json"));
  return json::parse(file);
}

TEST_CASE("Every saved description names its source and is written back unchanged", "[facts-json]") {
  const std::vector<std::string> names = saved_device_names();
  REQUIRE(names.size() >= 20);
  for (const std::string& name : names) {
    CAPTURE(name);
    json stored = stored_form(name);
    CHECK(stored.erase("source") == 1);
    CHECK(facts_to_json(saved_device(name)) == stored);
  }
}

TEST_CASE("Members are read into their own fields", "[facts-json]") {
  const host::DeviceFacts facts = saved_device("intel-alchemist");
  CHECK(facts.kind == host::DeviceKind::discrete);
  CHECK(facts.vendor_id == 0x8086);
  CHECK(facts.shared_memory_bytes == 32768);
  CHECK(facts.min_subgroup_size == 8);
  CHECK(facts.max_subgroup_size == 32);
  CHECK(facts.int8_dot_product);
  CHECK_FALSE(facts.float64);
  CHECK(facts.matrix_shapes ==
        std::vector<host::MatrixShape>{{host::MmaType::f16, 8, 8, 16}, {host::MmaType::int8, 8, 8, 32}});
}

TEST_CASE("Absent members are the baseline's, and unknown ones are ignored", "[facts-json]") {
  const json sparse = {{"format_version", 1}, {"added_later", true}};
  CHECK(facts_to_json(facts_from_json(sparse)) == facts_to_json(saved_device("baseline")));
}

TEST_CASE("Where a description is silent on f16 subnormals, its f16 shapes say", "[facts-json]") {
  json description = stored_form("nvidia-h100");
  description.erase("preserves_f16_subnormals");
  CHECK(facts_from_json(description).preserves_f16_subnormals);
  description["matrix_shapes"] = json::parse(R"([{"type": "int8", "m": 16, "n": 16, "k": 32}])");
  CHECK_FALSE(facts_from_json(description).preserves_f16_subnormals);
  description["preserves_f16_subnormals"] = true;
  CHECK(facts_from_json(description).preserves_f16_subnormals);
}

TEST_CASE("A size past 32 bits survives", "[facts-json]") {
  const host::DeviceFacts facts{.max_allocation_bytes = UINT64_MAX};
  CHECK(facts_from_json(json::parse(facts_to_json(facts).dump())).max_allocation_bytes == UINT64_MAX);
}

TEST_CASE("A member that no device could give is refused by name", "[facts-json]") {
  const std::vector<std::pair<const char*, const char*>> faults = {
      {"format_version", "2"},
      {"format_version", R"("1")"},
      {"name", "7"},
      {"kind", R"("quantum")"},
      {"vendor_id", "-1"},
      {"vendor_id", "4294967296"},
      {"compute_units", "1.5"},
      {"float64", "1"},
      {"shared_memory_bytes", "1024"},
      {"max_invocations", "0"},
      {"max_workgroups", "0"},
      {"max_allocation_bytes", "0"},
      {"subgroup_size", "0"},
      {"subgroup_size", "48"},
      {"min_subgroup_size", "64"},
      {"max_subgroup_size", "16"},
      {"matrix_shapes", "{}"},
      {"matrix_shapes", "[3]"},
      {"matrix_shapes", R"([{"type": "f16", "m": 16, "n": 16}])"},
      {"matrix_shapes", R"([{"type": "f16", "m": 16, "n": 0, "k": 16}])"},
      {"matrix_shapes", R"([{"type": "f4", "m": 16, "n": 16, "k": 16}])"},
  };
  for (const auto& fault : faults) {
    CAPTURE(fault.second);
    json description = stored_form("baseline");
    description[fault.first] = json::parse(fault.second);
    CHECK_THROWS_WITH(facts_from_json(description), ContainsSubstring(std::string("\"") + fault.first));
  }
}

TEST_CASE("Other JSON is not taken for a description", "[facts-json]") {
  for (const char* text : {"{}", "[]", "null", "1", R"({"name": "GPU"})"}) {
    CHECK_THROWS_WITH(facts_from_json(json::parse(text)), ContainsSubstring("not a device description"));
  }
}

TEST_CASE("A file that cannot be loaded is named with the cause", "[facts-json]") {
  const std::filesystem::path fixtures = ANYGEMM_FIXTURES_DIR;
  CHECK_THROWS_WITH(saved_device("absent"), ContainsSubstring("absent.json: cannot be opened"));
  CHECK_THROWS_WITH(host::load_facts(saved_devices_folder()), ContainsSubstring("devices: cannot be opened"));
  CHECK_THROWS_WITH(host::load_facts(fixtures / "bad-devices/truncated.json"),
                    ContainsSubstring("truncated.json: not valid JSON"));
  CHECK_THROWS_WITH(host::load_facts(fixtures / "bad-devices/future.json"),
                    ContainsSubstring("future.json: \"format_version\" must be 1"));
}

}  // namespace
}  // namespace anygemm::test
