// Reads the sensors that Windows itself offers for any vendor's GPU, as its Task Manager does. They need a
// driver of WDDM 2.4 or later, which may leave any of them out.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "host/tools/telemetry/reading.h"

namespace anygemm::host {

using DeviceLuid = std::array<uint8_t, 8>;

class D3dkmt {
 public:
  // Without a LUID, which Vulkan gives only on Windows, every answer is empty.
  explicit D3dkmt(const std::optional<DeviceLuid>& luid, const std::string& library = "gdi32.dll");
  ~D3dkmt();
  D3dkmt(const D3dkmt&) = delete;
  D3dkmt& operator=(const D3dkmt&) = delete;

  [[nodiscard]] bool found() const { return adapter_ != 0; }
  [[nodiscard]] Reading read() const;

 private:
  using Call = int32_t(void* arguments);  // Returns an NTSTATUS.

  template <typename Data>
  [[nodiscard]] Data query(uint32_t type) const;

  uint32_t adapter_ = 0;
  Call* query_ = nullptr;
  Call* close_ = nullptr;
};

}  // namespace anygemm::host
