// The messages between the benchmark and its ggml peer program, over a socket that is the program's standard
// input. Both come from one build, so structs travel as they lie in memory. The program greets with one reply
// that holds ggml's version, and then gives one reply to each request.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>
#include <string>

#include "bench/sides/ggml/channel.h"

// The entry point of server.cpp, which answers requests until the socket closes. It runs the backend
// whose ggml_backend_init is given, on the device of that name or, if `takes_only_device`, on its only
// device.
extern "C" __attribute__((visibility("default"))) void anygemm_serve_ggml(void* backend_init,
                                                                          const char* device_name,
                                                                          bool takes_only_device);

namespace anygemm::bench::ggml {

enum class PeerCommand : uint32_t {
  describe,  // Accepts the GEMM, or refuses it.
  upload,    // The bytes of A, unless it was kept, then of B and of the ids follow the request.
  compute,   // The bytes of D follow a good reply.
  time,      // Runs a burst of `gemms` GEMMs.
};

struct PeerGemm {
  std::array<char, 16> a_type{};  // As ggml names it, in lower case.
  std::array<char, 16> b_type{};
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
  uint64_t batch = 0;
  uint64_t experts = 0;
  uint64_t used = 0;
  uint64_t id_sets = 0;
  uint64_t a_copies = 0;
  uint64_t a_key = 0;        // While it stays the same, so does A.
  uint64_t a_is_packed = 0;  // A is marked as the weights of a model, which lets a backend prepack it.
};

struct PeerRequest {
  PeerCommand command = PeerCommand::describe;
  uint32_t gemms = 0;
  PeerGemm gemm;
};

struct PeerReply {
  uint64_t failed = 0;
  uint64_t kept_a = 0;  // In the reply to describe.
  double seconds = 0;
  std::array<char, 1024> text{};  // Ends with a zero byte.
};

inline bool answer(PeerReply reply, const std::string& text) {
  text.copy(reply.text.data(), reply.text.size() - 1);
  return send_all(STDIN_FILENO, std::as_bytes(std::span(&reply, 1)));
}

}  // namespace anygemm::bench::ggml
