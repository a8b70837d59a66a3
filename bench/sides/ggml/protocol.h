// The messages between the benchmark and its ggml peer program, over a socket that is the program's standard
// input. Both come from one build, so structs travel as they lie in memory. The program greets with one reply
// that holds ggml's version, and then gives one reply to each request.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>
#include <string>
#include <type_traits>
#include <variant>

#include "bench/sides/ggml/channel.h"

// The entry point of server.cpp, which answers requests until the socket closes. It runs the backend
// whose ggml_backend_init is given, on the device of that name or, if `takes_only_device`, on its only
// device.
extern "C" __attribute__((visibility("default"))) void anygemm_serve_ggml(void* backend_init,
                                                                          const char* device_name,
                                                                          bool takes_only_device);

namespace anygemm::bench::ggml {

enum class PeerCommand : uint32_t {
  describe,  // Accepts the case, or refuses it.
  // The bytes of the weights follow the request, unless they were kept, and then those of the other inputs:
  // A, then B and the ids; or the keys and the values, then the queries and the mask.
  upload,
  compute,  // The bytes of the result follow a good reply.
  time,     // Makes a burst of `runs` runs.
};

using TypeName = std::array<char, 16>;  // As ggml names it, in lower case.

struct PeerGemm {
  TypeName a_type{};
  TypeName b_type{};
  uint64_t m = 0;
  uint64_t n = 0;
  uint64_t k = 0;
  uint64_t batch = 0;
  uint64_t experts = 0;
  uint64_t used = 0;
  uint64_t id_sets = 0;
};

// Every tensor is [batch][token][head][element], and the mask is [batch][query][key].
struct PeerAttention {
  TypeName k_type{};
  TypeName v_type{};
  uint64_t batches = 0;
  uint64_t queries = 0;
  uint64_t keys = 0;
  uint64_t heads = 0;
  uint64_t key_heads = 0;
  uint64_t key_dim = 0;
  uint64_t value_dim = 0;
  uint64_t has_mask = 0;
  double scale = 0;
};

// A GEMM's A, or an attention's keys and values.
struct PeerWeights {
  uint64_t copies = 0;
  uint64_t key = 0;        // While it stays the same, so do their shapes and bytes.
  uint64_t is_packed = 0;  // They are marked as the weights of a model, which lets a backend prepack them.

  bool operator==(const PeerWeights&) const = default;
};

struct PeerRequest {
  PeerCommand command = PeerCommand::describe;
  uint32_t runs = 0;
  PeerWeights weights;
  std::variant<PeerGemm, PeerAttention> operation;
};
static_assert(std::is_trivially_copyable_v<PeerRequest>);

struct PeerReply {
  uint64_t failed = 0;
  uint64_t kept_weights = 0;  // In the reply to describe.
  double seconds = 0;
  std::array<char, 1024> text{};  // Ends with a zero byte.
};

inline bool answer(PeerReply reply, const std::string& text) {
  text.copy(reply.text.data(), reply.text.size() - 1);
  return send_all(STDIN_FILENO, std::as_bytes(std::span(&reply, 1)));
}

}  // namespace anygemm::bench::ggml
