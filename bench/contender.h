// The interfaces of everything that the benchmark times: a library is a Peer, and a Contender is one library
// or kernel with the operands of one case loaded.
#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "bench/workload.h"

namespace anygemm::bench {

// One implementation with a workload in device memory. Every function may throw a std::exception.
class Contender {
 public:
  Contender() = default;
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;
  Contender(Contender&&) = delete;
  Contender& operator=(Contender&&) = delete;
  virtual ~Contender() = default;

  // The types to which it may round the inputs.
  [[nodiscard]] virtual host::Narrowing narrowing() const = 0;
  // True if it rounds in ways that no bound describes. Only its RMS error is then judged.
  [[nodiscard]] virtual bool is_rough() const { return false; }
  // False for a baseline that only reads memory, and so has no result to check.
  [[nodiscard]] virtual bool multiplies() const { return true; }
  // Poisons D, multiplies with the last copy of A and the first set of ids, and fetches D.
  virtual void compute(std::span<std::byte> result) = 0;
  // Runs that many GEMMs, each after the last has ended, and returns the seconds from submitting them to
  // seeing them finish. Every side uses the host's clock, since ggml offers no other.
  virtual double time_burst(uint32_t gemms) = 0;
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
  Peer() = default;
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  Peer(Peer&&) = delete;
  Peer& operator=(Peer&&) = delete;
  virtual ~Peer() = default;

  [[nodiscard]] virtual std::string version() const = 0;
  // Throws for a case that the peer cannot express. One contender lives at a time, and ends before its peer.
  virtual std::unique_ptr<Contender> load(const Workload& workload) = 0;
};

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace anygemm::bench
