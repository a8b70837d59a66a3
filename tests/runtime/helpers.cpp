#include "tests/runtime/helpers.h"

#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <iterator>
#include <random>

namespace anygemm::test {

using namespace host;

namespace fs = std::filesystem;

ScratchFolder::ScratchFolder()
    : path_(fs::temp_directory_path() / ("anygemm test " + std::to_string(std::random_device()()))) {
  fs::create_directory(path_);
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<fs::path> ScratchFolder::files() const { return {fs::directory_iterator(path_), {}}; }

std::string text_of(const fs::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator<char>(stream), {}};
}

void collect_warnings(DeviceOptions& options, std::vector<std::string>& warnings) {
  options.instance.log = [&warnings, log = options.instance.log](Severity severity,
                                                                 std::string_view message) {
    if (severity == Severity::warning) warnings.emplace_back(message);
    log(severity, message);
  };
}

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
