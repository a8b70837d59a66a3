// Tests which device a selector chooses from a list.
#include "host/device/choice.h"

#include <catch2/catch_test_macros.hpp>
#include <string>
#include <vector>

#include "host/core/error.h"

namespace anygemm::test {
namespace {

using host::choose_device;
using host::DeviceFacts;
using host::DeviceKind;

std::vector<DeviceFacts> workstation() {
  return {{.name = "llvmpipe (LLVM 15.0.6, 256 bits)", .kind = DeviceKind::software},
          {.name = "AMD Radeon 780M", .kind = DeviceKind::integrated},
          {.name = "NVIDIA GeForce RTX 4090", .kind = DeviceKind::discrete},
          {.name = "AMD Radeon RX 7900 XTX", .kind = DeviceKind::discrete}};
}

host::Error refusal(const std::vector<DeviceFacts>& devices, const char* selector) {
  try {
    choose_device(devices, selector);
  } catch (const host::Error& error) {
    return error;
  }
  throw std::logic_error(std::string("a device was chosen for ") + selector);
}

TEST_CASE("Without a selector the better kind of device wins in either order", "[choice]") {
  const std::vector best_first = {DeviceKind::discrete, DeviceKind::integrated, DeviceKind::virtual_gpu,
                                  DeviceKind::other, DeviceKind::software};
  for (size_t better = 0; better < best_first.size(); ++better) {
    for (size_t worse = better + 1; worse < best_first.size(); ++worse) {
      CAPTURE(better, worse);
      const DeviceFacts a{.kind = best_first[better]};
      const DeviceFacts b{.kind = best_first[worse]};
      CHECK(choose_device(std::vector{a, b}, "") == 0);
      CHECK(choose_device(std::vector{b, a}, "") == 1);
    }
  }
}

TEST_CASE("Among devices of one kind the first wins", "[choice]") {
  CHECK(choose_device(workstation(), "") == 2);
}

TEST_CASE("A short number is an index, even where a name contains it", "[choice]") {
  CHECK(choose_device(workstation(), "0") == 0);
  CHECK(choose_device(workstation(), "1") == 1);
  CHECK(choose_device(workstation(), "03") == 3);
}

TEST_CASE("A fragment of a name picks the best device that has it, in either case", "[choice]") {
  CHECK(choose_device(workstation(), "LLVMpipe") == 0);
  CHECK(choose_device(workstation(), "radeon") == 3);
  CHECK(choose_device(workstation(), "780") == 1);
  CHECK(choose_device(workstation(), "4090") == 2);
}

TEST_CASE("A selector that matches nothing is refused with the list of devices", "[choice]") {
  for (const char* selector : {"4", "-1", "intel", "99999999999999999999999"}) {
    const host::Error error = refusal(workstation(), selector);
    const std::string message = error.what();
    CAPTURE(message);
    CHECK(error.failure() == host::Failure::invalid_argument);
    CHECK(message.find(selector) < message.find(';'));
    CHECK(message.ends_with("3: AMD Radeon RX 7900 XTX"));
  }
}

TEST_CASE("An empty list means no device, whatever the selector", "[choice]") {
  for (const char* selector : {"", "0", "nvidia"}) {
    CHECK(refusal({}, selector).failure() == host::Failure::no_device);
  }
}

}  // namespace
}  // namespace anygemm::test
