// The one exception that the host layer throws. Its message is shown to users as it stands.
#pragma once

#include <stdexcept>
#include <string>

namespace anygemm::host {

enum class Failure {
  invalid_argument,
  unsupported,
  no_device,
  out_of_memory,
  device_lost,
  timeout,
  driver,
};

class Error : public std::runtime_error {
 public:
  Error(Failure failure, const std::string& message) : std::runtime_error(message), failure_(failure) {}
  [[nodiscard]] Failure failure() const { return failure_; }

 private:
  Failure failure_;
};

}  // namespace anygemm::host
