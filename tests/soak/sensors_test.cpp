// The sensors, on mocks of Linux's sysfs and of the vendors' and Windows' libraries.
#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "host/tools/telemetry/d3dkmt.h"
#include "host/tools/telemetry/nvml.h"
#include "host/tools/telemetry/shared_library.h"
#include "host/tools/telemetry/sysfs.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;
namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

// Windows allows no colon in a name.
#ifndef _WIN32
constexpr uint32_t kAmd = 0x1002;
constexpr uint32_t kIntel = 0x8086;
constexpr uint32_t kModel = 0x744c;

// As in Linux, a class holds links to folders under their devices.
class MockSysfs {
 public:
  MockSysfs() { fs::create_directories(root() / "class/hwmon"); }

  void write(const std::string& folder, const Files& files) const {
    for (const auto& [name, text] : files) {
      const fs::path path = root() / folder / name;
      fs::create_directories(path.parent_path());
      std::ofstream(path, std::ios::binary) << text << (text.empty() ? "" : "\n");
    }
  }

  void add_gpu(const std::string& address, const char* vendor, const std::string& card,
               const Files& files = {}) const {
    write("devices/" + address, {{"vendor", vendor}, {"device", "0x744c"}});
    write("devices/" + address, files);
    add_member(address, "drm", card, {});
  }

  void add_member(const std::string& address, const std::string& kind, const std::string& name,
                  const Files& files) const {
    const fs::path device = root() / "devices" / address;
    fs::create_directories(device / kind / name);
    fs::create_directories(root() / "class" / kind);
    fs::create_directory_symlink(device / kind / name, root() / "class" / kind / name);
    fs::create_directory_symlink(device, device / kind / name / "device");
    write("class/" + kind + "/" + name, files);
  }

  void add_intel_package() const {
    add_member("coretemp.0", "hwmon", "hwmon4",
               {{"name", "coretemp"},
                {"temp1_label", "Package id 0"},
                {"temp1_input", "71000"},
                {"temp2_label", "Core 0"},
                {"temp2_input", "88000"}});
    write("class/powercap/intel-rapl:0", {{"name", "package-0"}, {"energy_uj", "900000000"}});
    write("class/powercap/intel-rapl:0:0", {{"name", "core"}, {"energy_uj", "800000000"}});
    write(kUncore,
          {{"name", "uncore"}, {"energy_uj", "262130000000"}, {"max_energy_range_uj", "262143000000"}});
  }

  [[nodiscard]] SysfsSensors sensors(const PciIdentity& device) const {
    return {root() / "class/hwmon", device};
  }
  [[nodiscard]] const fs::path& root() const { return folder_.path(); }

  static constexpr const char* kUncore = "class/powercap/intel-rapl:0:1";

 private:
  ScratchFolder folder_;
};

TEST_CASE("amdgpu's sensors are read for the right card", "[soak]") {
  const MockSysfs sys;
  sys.add_gpu("amd-0", "0x1002", "card0");
  sys.add_member("amd-0", "hwmon", "hwmon0", {{"name", "amdgpu"}, {"temp1_input", "30000"}});
  sys.add_gpu("amd-1", "0x1002", "card1",
              {{"gpu_busy_percent", "97"}, {"ras/umc_err_count", "ue: 2\nce: 13"}});
  sys.add_member("amd-1", "hwmon", "hwmon1",
                 {{"name", "amdgpu"},
                  {"temp1_label", "edge"},
                  {"temp1_input", "64500"},
                  {"temp2_label", "junction"},
                  {"temp2_input", "99000"},
                  {"temp3_label", "mem"},
                  {"temp3_input", "82000"},
                  {"power1_average", ""},
                  {"power1_input", "287000000"},
                  {"freq1_input", "2500000000"}});
  SysfsSensors sensors = sys.sensors({.address = "amd-1"});
  const Reading reading = sensors.read(0);
  CHECK(reading.celsius == 64.5);
  CHECK(reading.hotspot_celsius == 99);
  CHECK(reading.memory_celsius == 82);
  CHECK(reading.watts == 287);
  CHECK(reading.megahertz == 2500);
  CHECK(reading.busy_percent == 97);
  CHECK(reading.uncorrected_errors == 2U);
  CHECK(reading.corrected_errors == 13U);
  CHECK(!reading.throttling);
  CHECK(sensors.source().name == "hwmon");
  CHECK(sensors.source().power_of.empty());

  // The hottest spot is meant to pass the limit, so it must not stand in for a failed read of the edge.
  sys.write("class/hwmon/hwmon1", {{"temp1_input", ""}});
  CHECK(!sensors.read(1).celsius);
  fs::remove(sys.root() / "class/hwmon/hwmon1/temp1_input");
  CHECK(sys.sensors({.address = "amd-1"}).source().temperature_of == "the GPU's hottest spot");

  CHECK(sys.sensors({.address = "", .vendor_id = kAmd, .device_id = kModel}).source().name.empty());
  CHECK(!SysfsSensors(sys.root() / "nothing/hwmon", {.address = "amd-1"}).read(0).celsius);
}

TEST_CASE("an APU's power is labelled as its package's", "[soak]") {
  const MockSysfs sys;
  sys.add_gpu("apu", "0x1002", "card0");
  sys.add_member("apu", "hwmon", "hwmon2", {{"temp1_input", "58000"}, {"power1_average", "14000000"}});
  sys.add_intel_package();
  SysfsSensors sensors = sys.sensors({.address = "apu", .is_integrated = true});
  CHECK(sensors.read(0).watts == 14);
  CHECK(sensors.read(1).celsius == 58);
  CHECK(sensors.source().power_of == "the processor's package with its CPU");
  CHECK(sensors.source().temperature_of.empty());
  CHECK(sensors.source().notes.empty());
}

TEST_CASE("i915's energy becomes power, and its reasons for throttling become words", "[soak]") {
  const MockSysfs sys;
  sys.add_gpu("arc", "0x8086", "card1");
  sys.write("class/drm/card1", {{"gt_act_freq_mhz", "2400"},
                                {"gt/gt0/throttle_reason_status", "0"},
                                {"gt/gt0/throttle_reason_pl1", "0"}});
  sys.add_member("arc", "hwmon", "hwmon1", {{"name", "i915_gt0"}, {"energy1_input", "1"}});
  sys.add_member("arc", "hwmon", "hwmon2", {{"name", "i915"}, {"energy1_input", "5000000000"}});
  sys.add_intel_package();
  SysfsSensors sensors = sys.sensors({.address = "", .vendor_id = kIntel, .device_id = kModel});
  const Reading first = sensors.read(10);
  CHECK(!first.watts);
  CHECK(!first.celsius);  // The processor's says nothing of a card.
  CHECK(first.megahertz == 2400);
  CHECK(first.throttling == "");

  sys.write("class/hwmon/hwmon2", {{"energy1_input", "5380000000"}});
  sys.write("class/drm/card1/gt/gt0", {{"throttle_reason_status", "1"}});
  const Reading second = sensors.read(12);
  CHECK(second.watts == 190);
  CHECK(second.throttling == "power or heat");

  sys.write("class/hwmon/hwmon2", {{"energy1_input", "7"}});
  sys.write("class/drm/card1/gt/gt0", {{"throttle_reason_pl1", "1"}, {"throttle_reason_vr_thermalert", "1"}});
  const Reading after_reset = sensors.read(13);
  CHECK(!after_reset.watts);
  CHECK(after_reset.throttling == "heat, power cap");
}

TEST_CASE("xe's sensors are numbered from 2", "[soak]") {
  const MockSysfs sys;
  sys.add_gpu("arc", "0x8086", "card0",
              {{"tile0/gt0/freq0/act_freq", "2850"},
               {"tile0/gt1/freq0/act_freq", "400"},
               {"tile0/gt0/freq0/throttle/status", "1"},
               {"tile0/gt0/freq0/throttle/reason_thermal", "0"},
               {"tile0/gt0/freq0/throttle/reason_pl4", "1"}});
  sys.add_member("arc", "hwmon", "hwmon0",
                 {{"name", "xe"},
                  {"energy2_input", "1000000"},
                  {"temp2_label", "pkg"},
                  {"temp2_input", "61000"},
                  {"temp3_label", "vram"},
                  {"temp3_input", "70000"}});
  SysfsSensors sensors = sys.sensors({.address = "arc"});
  sensors.read(0);
  sys.write("class/hwmon/hwmon0", {{"energy2_input", "76000000"}});
  const Reading reading = sensors.read(0.5);
  CHECK(reading.watts == 150);
  CHECK(reading.celsius == 61);
  CHECK(reading.memory_celsius == 70);
  CHECK(reading.megahertz == 2850);
  CHECK(reading.throttling == "current limit");
  CHECK(sensors.source().power_of == "the GPU's chip");
}

TEST_CASE("an integrated GPU without hwmon gets its processor's sensors, under their own names", "[soak]") {
  const MockSysfs sys;
  sys.add_gpu("igpu", "0x8086", "card1");
  sys.write("class/drm/card1", {{"gt/gt0/rps_act_freq_mhz", "1300"}});
  sys.add_intel_package();
  const PciIdentity gpu{.address = "igpu", .is_integrated = true};
  SysfsSensors sensors = sys.sensors(gpu);
  CHECK(sensors.source().name == "sysfs");
  CHECK(sensors.source().power_of == "RAPL's uncore domain");
  CHECK(sensors.source().temperature_of == "the processor's package");
  const Reading first = sensors.read(0);
  CHECK(first.celsius == 71);
  CHECK(first.megahertz == 1300);
  sys.write(MockSysfs::kUncore, {{"energy_uj", "5000000"}});
  CHECK(sensors.read(2).watts == 9);
  sys.write(MockSysfs::kUncore, {{"energy_uj", "0"}});
  CHECK(!sensors.read(3).watts);

  SECTION("a counter that only root may read is named") {
    // Empty too, in case root runs the test.
    sys.write(MockSysfs::kUncore, {{"energy_uj", ""}});
    fs::permissions(sys.root() / MockSysfs::kUncore / "energy_uj", fs::perms::none);
    SysfsSensors denied = sys.sensors(gpu);
    CHECK(denied.source().power_of.empty());
    CHECK(denied.source().notes.at(0).find("intel-rapl:0:1/energy_uj cannot be read") != std::string::npos);
    CHECK(denied.read(0).celsius == 71);
  }
  SECTION("without the uncore domain and coretemp, the package's domain and thermal zone serve") {
    fs::remove_all(sys.root() / MockSysfs::kUncore);
    fs::remove(sys.root() / "class/hwmon/hwmon4");
    sys.write("class/thermal/thermal_zone0", {{"type", "acpitz"}, {"temp", "27800"}});
    sys.write("class/thermal/thermal_zone1", {{"type", "x86_pkg_temp"}, {"temp", "69000"}});
    SysfsSensors coarse = sys.sensors(gpu);
    CHECK(coarse.read(0).celsius == 69);
    sys.write("class/powercap/intel-rapl:0", {{"energy_uj", "928000000"}});
    CHECK(coarse.read(1).watts == 28);
    CHECK(coarse.source().power_of == "the processor's package with its CPU");
  }
}
#endif

TEST_CASE("Windows' own sensors are read for the adapter with the device's LUID", "[soak]") {
  const auto open_adapters = SharedLibrary({ANYGEMM_FAKE_GDI}).function<int()>("fake_open_adapters");
  {
    const D3dkmt sensors(DeviceLuid{1}, ANYGEMM_FAKE_GDI);
    const Reading reading = sensors.read();
    CHECK(reading.celsius == 66.5);
    CHECK(reading.megahertz == 2450);
    CHECK(reading.power_percent == 87.5);
    CHECK(!reading.watts);
    CHECK(open_adapters() == 1);
  }
  CHECK(open_adapters() == 0);
  const Reading silent = D3dkmt(DeviceLuid{2}, ANYGEMM_FAKE_GDI).read();
  CHECK((!silent.celsius && !silent.megahertz && !silent.power_percent));
  CHECK(!D3dkmt(DeviceLuid{3}, ANYGEMM_FAKE_GDI).found());
  CHECK(!D3dkmt(std::nullopt, ANYGEMM_FAKE_GDI).found());
  CHECK(!D3dkmt(DeviceLuid{1}, "no-such-library").read().celsius);
}

TEST_CASE("NVML is read for the GPU that it knows, and may be absent", "[soak]") {
  const DeviceUuid known{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 255};
  const Reading reading = Nvml(known, {"no-such-library", ANYGEMM_FAKE_NVML}).read();
  CHECK(reading.watts == 312.5);
  CHECK(reading.celsius == 71);
  CHECK(reading.megahertz == 1980);
  CHECK(reading.throttling == "power cap, heat");
  CHECK(reading.corrected_errors == 7U);
  CHECK(!reading.uncorrected_errors);
  CHECK(!Nvml({}, {ANYGEMM_FAKE_NVML}).found());
  CHECK(!Nvml(known, {"no-such-library"}).read().watts);
}

}  // namespace
}  // namespace anygemm::test
