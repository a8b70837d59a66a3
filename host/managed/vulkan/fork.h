// Keeps a forked child from hanging in the driver: it has a copy of the driver's memory, but none of its
// threads.
#pragma once

#include <cstdint>

namespace anygemm::host {

// Remembers which process made an object.
class ProcessStamp {
 public:
  ProcessStamp();

  // Whether this process was forked, directly or not, after the stamp was made.
  [[nodiscard]] bool is_inherited() const;

 private:
  uint32_t generation_;
};

// Surrounds the loading of a driver. Exit handlers that are registered meanwhile cannot hang a forked child:
// Mesa's joins the threads of its shader cache, which only the parent has.
class DriverLoading {
 public:
  DriverLoading();
  ~DriverLoading();
  DriverLoading(const DriverLoading&) = delete;
  DriverLoading& operator=(const DriverLoading&) = delete;
};

}  // namespace anygemm::host
