// A signal in the middle of a write, which a test of the whole command could only aim at by timing.

#include "host/tools/common/output_file.h"

#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <random>
#include <vector>

#include "host/core/files.h"

namespace anygemm::test {
namespace {

namespace fs = std::filesystem;

TEST_CASE("a signal during a write leaves one whole file, and no other", "[files]") {
  const int number = GENERATE(SIGINT, SIGTERM, SIGHUP);
  const bool is_handled = GENERATE(false, true);
  CAPTURE(number, is_handled);
  const fs::path folder =
      fs::temp_directory_path() / ("anygemm-output-" + std::to_string(std::random_device()()));
  const fs::path path = folder / "result";
  fs::create_directory(folder);
  std::ofstream(path) << "old";

  const pid_t child = fork();
  if (child == 0) {
    std::signal(number, is_handled ? +[](int) {} : SIG_DFL);
    try {
      host::OutputFile(path).write([&](std::ostream& stream) {
        stream << "new" << std::flush;
        std::raise(number);
        stream << " and whole";
      });
    } catch (const std::exception&) {
      std::_Exit(1);
    }
    std::_Exit(0);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK((is_handled ? status == 0 : WIFSIGNALED(status) && WTERMSIG(status) == number));
  CHECK(host::read_small_file(path, 100) == (is_handled ? "new and whole" : "old"));
  CHECK(std::vector<fs::path>(fs::directory_iterator(folder), {}) == std::vector{path});
  fs::remove_all(folder);
}

}  // namespace
}  // namespace anygemm::test
