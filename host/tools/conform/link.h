#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/tools/conform/process.h"

// The messages that the supervisor exchanges with one worker process.
namespace anygemm::host::conform {

// The supervisor's end of the connection to one worker.
class Link {
 public:
  void send(std::string_view word, std::string_view value = {});

  // The messages that have come, without their mark. Never waits.
  std::vector<std::string> receive();
  // Set once receive() has returned all that a dead worker said.
  [[nodiscard]] const std::optional<std::string>& ending() const { return ending_; }

  // The last lines that the driver printed, to go at the end of a message; or nothing. They are then
  // forgotten.
  std::string take_driver_output();

  // Lets it close its device, which is when some drivers write their caches.
  void wait_for_end(std::chrono::steady_clock::time_point deadline);

  [[nodiscard]] WorkerProcess& process() { return process_; }

 private:
  void keep_driver_line(std::string_view line);

  WorkerProcess process_;
  std::string unfinished_line_;
  std::deque<std::string> driver_lines_;
  std::optional<std::string> ending_;
};

}  // namespace anygemm::host::conform
