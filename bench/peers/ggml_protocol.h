#pragma once

#include <array>
#include <cstdint>

// What the benchmark and its ggml peer program say over a socket that is the program's standard input.
// Both come from one build, so structs travel as they lie in memory. The program greets with one Reply that
// holds ggml's version, then gives one Reply to each Request.
namespace anygemm::bench::ggml {

enum class Command : uint32_t {
  describe,  // Takes the Product, or refuses it.
  upload,    // The bytes of A, unless it was kept, then of B and of the ids follow the request.
  compute,   // The bytes of D follow a good reply.
  time,      // Runs `products` products.
};

struct Product {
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
  uint64_t a_serial = 0;  // While it stays the same, so does A.
};

struct Request {
  Command command = Command::describe;
  uint32_t products = 0;
  Product product;
};

struct Reply {
  uint64_t failed = 0;
  uint64_t kept_a = 0;  // In the reply to describe.
  double seconds = 0;
  std::array<char, 256> text{};  // Ends with a zero byte.
};

}  // namespace anygemm::bench::ggml
