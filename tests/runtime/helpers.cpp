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

}  // namespace anygemm::test
