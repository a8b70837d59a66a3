// Tests which of the saved devices get each workaround and each rate.
#include "host/device/quirks.h"

#include <catch2/catch_test_macros.hpp>
#include <map>
#include <set>

#include "tests/device/saved_devices.h"

namespace anygemm::test {
namespace {

using host::DeviceFacts;
using host::Quirks;
using host::quirks_for;
using Names = std::set<std::string>;

template <typename Predicate>
Names devices_where(const Predicate& holds) {
  Names names;
  for (const std::string& name : saved_device_names()) {
    if (holds(quirks_for(saved_device(name)))) names.insert(name);
  }
  return names;
}

double scalar_flops(const DeviceFacts& facts) {
  const Quirks quirks = quirks_for(facts);
  return quirks.scalar_flops_per_unit *
         (facts.compute_units != 0 ? facts.compute_units : quirks.assumed_compute_units);
}

TEST_CASE("Matrix units are avoided where they crash, are emulated or are slow, and nowhere else",
          "[quirks]") {
  CHECK(devices_where([](const Quirks& quirks) { return quirks.avoid_matrix_units; }) ==
        Names{"amd-rdna2-windows", "intel-alchemist", "lavapipe-512"});
}

TEST_CASE("Only lavapipe has its loops capped", "[quirks]") {
  CHECK(devices_where([](const Quirks& quirks) { return quirks.max_loop_iterations <= 65535; }) ==
        Names{"lavapipe", "lavapipe-128", "lavapipe-22", "lavapipe-512"});
}

TEST_CASE("Only lavapipe at a width of 512 has its shaders rewritten", "[quirks]") {
  CHECK(devices_where([](const Quirks& quirks) { return quirks.adds_word_pairs; }) == Names{"lavapipe-512"});
}

TEST_CASE("Only on NVIDIA's driver does a forked child end abruptly", "[quirks]") {
  CHECK(devices_where([](const Quirks& quirks) { return quirks.child_frees_parents_device; }) ==
        Names{"nvidia-h100", "nvidia-pascal", "nvidia-rtx-4090"});
}

TEST_CASE("Only SwiftShader has its loops kept rolled", "[quirks]") {
  CHECK(devices_where([](const Quirks& quirks) { return quirks.keep_loops_rolled; }) == Names{"swiftshader"});
}

TEST_CASE("Matrix units get their native subgroup size", "[quirks]") {
  CHECK(devices_where([](const Quirks& quirks) { return quirks.matrix_subgroup_size == 32; }) ==
        Names{"amd-rdna3", "amd-rdna3-windows", "amd-rdna4"});
  CHECK(quirks_for(saved_device("intel-xe2")).matrix_subgroup_size == 16);
}

TEST_CASE("Only RDNA3 and NVIDIA's driver get other orders of fragments", "[quirks]") {
  CHECK(devices_where([](const Quirks& quirks) { return quirks.lanes_copy_operands; }) ==
        Names{"amd-rdna3", "amd-rdna3-windows"});
  CHECK(devices_where([](const Quirks& quirks) { return quirks.swap_middle_words; }) ==
        Names{"nvidia-h100", "nvidia-pascal", "nvidia-rtx-4090"});
}

TEST_CASE("An integrated AMD chip is told from its successor by its identifier", "[quirks]") {
  DeviceFacts facts = saved_device("amd-rdna2-windows");
  facts.kind = host::DeviceKind::integrated;
  const std::map<uint32_t, bool> emulated = {{0x163f, true},    // Steam Deck
                                             {0x1681, true},    // Radeon 680M
                                             {0x15bf, false},   // Radeon 780M
                                             {0x1586, false},   // Radeon 8060S
                                             {0x7fff, false}};  // Not made yet
  for (const auto& [id, expected] : emulated) {
    facts.device_id = id;
    CAPTURE(id);
    CHECK(quirks_for(facts).avoid_matrix_units == expected);
  }
}

TEST_CASE("Only lavapipe keeps long kernels rolled, and does without subgroup barriers", "[quirks]") {
  const Names lavapipes{"lavapipe", "lavapipe-128", "lavapipe-22", "lavapipe-512"};
  CHECK(devices_where([](const Quirks& quirks) { return quirks.keep_long_kernels_rolled; }) == lavapipes);
  CHECK(devices_where([](const Quirks& quirks) { return quirks.avoid_subgroup_barriers; }) == lavapipes);
}

TEST_CASE("Tiles are smallest on Qualcomm's driver and largest on NVIDIA", "[quirks]") {
  CHECK(devices_where([](const Quirks& quirks) { return quirks.max_accumulators <= 16; }) ==
        Names{"adreno-qualcomm"});
  for (const char* name : {"nvidia-h100", "nvidia-rtx-4090", "nvidia-pascal", "nvidia-nvk"}) {
    CHECK(quirks_for(saved_device(name)).max_accumulators >= 128);
  }
}

TEST_CASE("Every workaround comes with its symptom", "[quirks]") {
  CHECK(devices_where([](const Quirks& quirks) { return !quirks.reasons.empty(); }) ==
        devices_where([](const Quirks& quirks) {
          return quirks.avoid_matrix_units || quirks.max_loop_iterations <= 65535 ||
                 quirks.max_accumulators <= 16 || quirks.lanes_copy_operands || quirks.swap_middle_words ||
                 quirks.keep_loops_rolled || quirks.has_scarce_registers || quirks.register_limit == 216;
        }));
  CHECK(quirks_for(saved_device("lavapipe-512")).reasons.size() == 7);
}

TEST_CASE("Only an unknown GPU gets the default rates", "[quirks]") {
  CHECK(devices_where([](const Quirks& quirks) {
          return quirks.matrix_flops_per_unit == Quirks{}.matrix_flops_per_unit;
        }) == Names{"baseline"});
}

TEST_CASE("The rates put devices in their known order", "[quirks]") {
  const std::vector slowest_first = {"swiftshader", "adreno-turnip", "amd-gcn", "amd-rdna3", "nvidia-h100"};
  for (size_t i = 1; i < slowest_first.size(); ++i) {
    CAPTURE(slowest_first[i]);
    CHECK(scalar_flops(saved_device(slowest_first[i - 1])) < scalar_flops(saved_device(slowest_first[i])));
  }
  DeviceFacts integrated = saved_device("intel-xe2");
  integrated.kind = host::DeviceKind::integrated;
  CHECK(scalar_flops(integrated) < scalar_flops(saved_device("intel-xe2")));
}

}  // namespace
}  // namespace anygemm::test
