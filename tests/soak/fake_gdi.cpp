// Stands in for the D3DKMT functions of Windows' gdi32.dll. It knows the adapters whose LUIDs are 1 and 2,
// and the second has no sensors. It addresses each field by its offset in the Windows SDK's structs.
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace {

constexpr int32_t kInvalidParameter = static_cast<int32_t>(0xC000000DU);
constexpr uint32_t kFirstHandle = 0x40000000;

template <typename Value>
Value field(const void* data, size_t offset) {
  Value value{};
  std::memcpy(static_cast<void*>(&value), static_cast<const std::byte*>(data) + offset, sizeof value);
  return value;
}

template <typename Value>
void set_field(void* data, size_t offset, Value value) {
  std::memcpy(static_cast<std::byte*>(data) + offset, &value, sizeof value);
}

int open_adapters = 0;

}  // namespace

extern "C" {

int fake_open_adapters() { return open_adapters; }

int32_t D3DKMTOpenAdapterFromLuid(void* arguments) {
  const auto luid = field<uint64_t>(arguments, 0);
  if (luid != 1 && luid != 2) return kInvalidParameter;
  set_field(arguments, 8, static_cast<uint32_t>(kFirstHandle + luid));
  ++open_adapters;
  return 0;
}

int32_t D3DKMTCloseAdapter(void* arguments) {
  if (field<uint32_t>(arguments, 0) <= kFirstHandle) return kInvalidParameter;
  --open_adapters;
  return 0;
}

int32_t D3DKMTQueryAdapterInfo(void* arguments) {
  const auto type = field<uint32_t>(arguments, 4);
  void* data = field<void*>(arguments, 8);
  const auto bytes = field<uint32_t>(arguments, 16);
  const bool has_sensors = field<uint32_t>(arguments, 0) == kFirstHandle + 1;
  if (type == 62 && bytes == 64) {
    set_field<uint32_t>(data, 52, has_sensors ? 875 : 0);
    set_field<uint32_t>(data, 56, has_sensors ? 665 : 0);
    return 0;
  }
  if (type != 61 || bytes != 56 || !has_sensors) return kInvalidParameter;
  set_field<uint64_t>(data, 8, 2'450'000'000);
  return 0;
}
}
