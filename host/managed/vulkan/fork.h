// Keeps a forked child from hanging in the driver, or harming its parent there: it has a copy of the driver's
// memory and shares its files, but has none of its threads.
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

// Lives as long as a device whose driver's exit handlers must not run in a child. A child that is forked
// meanwhile flushes its streams and ends when its exit reaches them, without the handlers that are older.
class AbruptChildExit {
 public:
  AbruptChildExit();
  ~AbruptChildExit();
  AbruptChildExit(const AbruptChildExit&) = delete;
  AbruptChildExit& operator=(const AbruptChildExit&) = delete;
};

}  // namespace anygemm::host
