#pragma once

#include <cstdint>

// A forked child has a copy of the driver's memory, but none of its threads.
namespace anygemm::host {

// Remembers which process made an object.
class ProcessStamp {
 public:
  ProcessStamp();

  // Whether this process was forked, at any remove, since then.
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
