#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Starts and ends the worker processes, so that a driver that crashes costs only one check.
namespace anygemm::host::conform {

// A process that runs serve_supervisor(), with pipes as its standard streams.
//
// Outside Windows it is a fork of this one, which keeps whatever dynamic loader and library path this one was
// started with. So this process must have one thread, and must never load a Vulkan driver. On Windows it is
// this program again, as `anygemm conform --worker`.
class WorkerProcess {
 public:
  WorkerProcess();   // Throws std::runtime_error.
  ~WorkerProcess();  // Kills it. One that is stuck in the kernel is left behind.
  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;

  // Text for a process that has ended is dropped.
  void write(std::string_view text);
  // What it has printed since the last call, on either stream. Never waits.
  std::string read();
  // Such as "was ended by signal 11 (Segmentation fault)"; nothing while it runs. Never waits.
  std::optional<std::string> ending();

  // Returns when one of them may have printed or ended, and at the latest after `most`.
  static void wait_for_any(std::span<WorkerProcess* const> processes, std::chrono::milliseconds most);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace anygemm::host::conform
