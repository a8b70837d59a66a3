#include "tests/runtime/helpers.h"

#include <catch2/catch_test_macros.hpp>

namespace anygemm::test {

using namespace host;

void check_fails(const std::function<void()>& call, Failure failure, std::string_view message_part) {
  try {
    call();
    FAIL_CHECK("no error about \"" << message_part << "\" was thrown");
  } catch (const Error& error) {
    const std::string message = error.what();
    CAPTURE(message, message_part);
    CHECK(error.failure() == failure);
    CHECK(message.find(message_part) != std::string::npos);
  }
}

UploadedCase::UploadedCase(const Case& test_case, Device& on) : case_(test_case), device_(on) {
  operands_ = test_case.operands_at([&](Operand operand) {
    Buffer& buffer = buffers_.at(static_cast<size_t>(operand));
    if (buffer.address() == 0) {
      buffer = on.allocate(test_case.bytes(operand).size());
      on.upload(buffer, 0, test_case.bytes(operand));
    }
    return buffer.address();
  });
}

std::vector<std::byte> UploadedCase::output() const {
  std::vector<std::byte> bytes(case_.bytes(Operand::d).size());
  device_.download(buffers_.at(static_cast<size_t>(Operand::d)), 0, bytes);
  return bytes;
}

void UploadedCase::check() const {
  const Verdict verdict = case_.verdict(output());
  INFO(verdict.message);
  CHECK(verdict.passed);
}

}  // namespace anygemm::test
