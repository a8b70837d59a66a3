// Stands in for an old NVML that knows one GPU, which has no ECC counter of uncorrected errors.
#include <cstring>

namespace {

constexpr int kNotSupported = 3;
constexpr int kNotFound = 6;
int gpu = 0;

template <typename Value>
int answer(void* device, bool is_supported, Value value, Value* to) {
  if (device != &gpu || !is_supported) return kNotSupported;
  *to = value;
  return 0;
}

}  // namespace

extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetHandleByUUID(const char* uuid, void** device) {
  if (std::strcmp(uuid, "GPU-00010203-0405-0607-0809-0a0b0c0d0eff") != 0) return kNotFound;
  *device = &gpu;
  return 0;
}

int nvmlDeviceGetPowerUsage(void* device, unsigned* milliwatts) {
  return answer(device, true, 312500U, milliwatts);
}

int nvmlDeviceGetTemperature(void* device, int sensor, unsigned* celsius) {
  return answer(device, sensor == 0, 71U, celsius);
}

int nvmlDeviceGetClockInfo(void* device, int clock, unsigned* megahertz) {
  return answer(device, clock == 1, 1980U, megahertz);
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void* device, unsigned long long* reasons) {
  return answer(device, true, 0x25ULL, reasons);
}

int nvmlDeviceGetTotalEccErrors(void* device, int kind, int counter, unsigned long long* count) {
  return answer(device, kind == 0 && counter == 0, 7ULL, count);
}
}
