// Opens the test device through the public API, and puts test cases in the form that the API takes.
#pragma once

#include <anygemm.hpp>
#include <map>
#include <vector>

#include "host/managed/options.h"
#include "host/ops/attention/problem.h"
#include "tests/support/case.h"

namespace anygemm::test {

// The tests' device, opened through the public API. A validation error fails the running test.
class ApiFixture {
 public:
  explicit ApiFixture(anygemm_device_options options = anygemm_device_options_init());

  // Checks a call that was given &error, and clears that for the next.
  void check_refusal(anygemm_status status, const std::string& words,
                     anygemm_status expected = ANYGEMM_INVALID_ARGUMENT);
  void check_on_host_memory(const Case& test_case);

 private:
  host::DeviceOptions shared_options_;

 public:
  Device device;
  anygemm_error error{};
};

// A struct as a later version of the header might have it.
template <typename Struct>
struct Longer {
  explicit Longer(const Struct& value, uint64_t later_field = 0) : known(value), later(later_field) {
    known.struct_size = sizeof *this;
  }
  Struct known;
  uint64_t later;
};

anygemm_problem public_problem(const host::Problem& problem);
anygemm_attention public_attention(const host::Attention& attention);
anygemm_host_operands public_host_operands(const Case& test_case, std::vector<std::byte>& d_bytes);

// A case's bytes, guards included, in buffers.
class CaseInBuffers {
 public:
  CaseInBuffers(Device& device, const Case& test_case, uint64_t workspace_bytes = 0);

  // Puts the bytes of another case with the same problem in their place.
  void upload(const Case& test_case);
  [[nodiscard]] std::vector<std::byte> download(host::Operand operand) const;
  [[nodiscard]] std::vector<std::byte> download_d() const { return download(host::Operand::d); }
  void check_result(const Case& test_case) const { check_passed(test_case.verdict(download_d())); }

  anygemm_operands operands = anygemm_operands_init();

 private:
  Device& device_;
  std::map<host::Operand, Buffer> buffers_;
};

// Checks a call's status, and that its error repeats the status and has these words.
void check_failure(anygemm_status status, const anygemm_error& error, anygemm_status expected,
                   const std::string& words);

}  // namespace anygemm::test
