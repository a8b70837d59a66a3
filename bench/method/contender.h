// The interfaces of everything that the benchmark times: a library is a Peer, and a Contender is one library
// or kernel with the operands of one case loaded.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "bench/cases/case_data.h"
#include "bench/method/stopwatch.h"
#include "host/tools/harness/device_work.h"

namespace anygemm::bench {

// One implementation with a case's operands loaded. Every function may throw a std::exception.
class Contender {
 public:
  virtual ~Contender() = default;

  // The types to which it may round the inputs.
  [[nodiscard]] virtual host::Narrowing narrowing() const { return {}; }
  // Set if it rounds in ways that no bound describes. Only its relative RMS error is then judged, by this.
  [[nodiscard]] virtual std::optional<double> rough_error_limit() const { return std::nullopt; }
  // False for a baseline that only reads memory, and so has no result to check.
  [[nodiscard]] virtual bool has_result() const { return true; }
  // Poisons the result, computes it from the last copy of the weights and the first set of ids, and fetches
  // it.
  virtual void compute(std::span<std::byte> result) = 0;
  // Makes that many runs, each after the last has ended, and returns the seconds from submitting them to
  // seeing them finish. Every side uses the host's clock, since ggml offers no other.
  virtual double time_burst(uint32_t runs) = 0;
  // The host's time to record one run, if time_burst leaves that out.
  [[nodiscard]] virtual std::optional<double> recording_seconds() const { return std::nullopt; }
};

// The GPU under test, so that a peer runs on the same one.
struct DeviceIdentity {
  std::string name;
  std::array<uint8_t, 16> uuid{};
  uint32_t vulkan_index = 0;  // In the loader's order.
};

// Another library. Its constructor throws if it is not installed or cannot use the device.
class Peer {
 public:
  virtual ~Peer() = default;

  [[nodiscard]] virtual std::string version() const = 0;
  // Throws for a case that the peer cannot express. One contender lives at a time, and ends before its peer.
  virtual std::unique_ptr<Contender> load(const CaseData& data) = 0;
};

}  // namespace anygemm::bench
