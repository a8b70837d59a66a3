#include "host/tools/telemetry/d3dkmt.h"

#include <cstddef>
#include <stdexcept>

#include "host/tools/telemetry/shared_library.h"

namespace anygemm::host {
namespace {

// The layouts of the Windows SDK's d3dkmthk.h on 64-bit systems. MinGW lacks that header. Windows refuses a
// query whose size is not exact.
struct OpenAdapterFromLuid {
  DeviceLuid luid{};
  uint32_t adapter = 0;
};

struct QueryAdapterInfo {
  uint32_t adapter = 0;
  uint32_t type = 0;
  void* data = nullptr;
  uint32_t bytes = 0;
};

constexpr uint32_t kNodePerformance = 61;
struct NodePerformance {
  uint32_t node = 0;  // The first is the 3D engine, whose clock is the shaders'.
  uint32_t physical_adapter = 0;
  uint64_t hertz = 0;
  std::array<uint64_t, 5> unused{};
};
static_assert(sizeof(NodePerformance) == 56);

constexpr uint32_t kAdapterPerformance = 62;
struct AdapterPerformance {
  uint32_t physical_adapter = 0;
  std::array<uint64_t, 5> unused{};
  uint32_t fan_rpm = 0;
  uint32_t power_tenths = 0;  // Of a percent of the GPU's limit.
  uint32_t temperature_tenths = 0;
  uint8_t power_state_override = 0;
};
static_assert(sizeof(AdapterPerformance) == 64 && offsetof(AdapterPerformance, temperature_tenths) == 56);

// A driver leaves zero for a sensor that it lacks.
std::optional<double> unless_zero(uint64_t value, double units_in_one) {
  return value != 0 ? std::optional(static_cast<double>(value) / units_in_one) : std::nullopt;
}

}  // namespace

D3dkmt::D3dkmt(const std::optional<DeviceLuid>& luid, const std::string& library) {
  if (!luid) return;
  try {
    const SharedLibrary gdi({library});
    query_ = gdi.function<Call>("D3DKMTQueryAdapterInfo");
    close_ = gdi.function<Call>("D3DKMTCloseAdapter");
    OpenAdapterFromLuid open{*luid};
    if (gdi.function<Call>("D3DKMTOpenAdapterFromLuid")(&open) == 0) adapter_ = open.adapter;
  } catch (const std::runtime_error&) {
    adapter_ = 0;
  }
}

D3dkmt::~D3dkmt() {
  if (found()) close_(&adapter_);
}

// All zeros if the query fails.
template <typename Data>
Data D3dkmt::query(uint32_t type) const {
  Data data;
  QueryAdapterInfo arguments{adapter_, type, &data, sizeof data};
  return found() && query_(&arguments) == 0 ? data : Data();
}

Reading D3dkmt::read() const {
  const auto adapter = query<AdapterPerformance>(kAdapterPerformance);
  return {.celsius = unless_zero(adapter.temperature_tenths, 10),
          .megahertz = unless_zero(query<NodePerformance>(kNodePerformance).hertz, 1e6),
          .power_percent = unless_zero(adapter.power_tenths, 10)};
}

}  // namespace anygemm::host
