// Tests writes that are cut short, which a test of the whole command could only cause by timing.

#include "host/tools/common/output_file.h"

#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <stdexcept>
#include <vector>

#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

namespace fs = std::filesystem;

TEST_CASE("a signal during a write leaves one whole file, and no other", "[files]") {
  const int number = GENERATE(SIGINT, SIGTERM, SIGHUP);
  const bool is_handled = GENERATE(false, true);
  CAPTURE(number, is_handled);
  const ScratchFolder folder;
  const fs::path path = folder.path() / "result";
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
  CHECK(text_of(path) == (is_handled ? "new and whole" : "old"));
  CHECK(folder.files() == std::vector{path});
}

TEST_CASE("an exception during a write leaves the old file, whose name may be as long as any", "[files]") {
  const ScratchFolder folder;
  const fs::path path = folder.path() / std::string(GENERATE(size_t{8}, size_t{255}), 'x');
  const host::OutputFile file(path);
  CHECK(folder.files().empty());
  file.write([](std::ostream& stream) { stream << "old"; });
  CHECK_THROWS_AS(file.write([](std::ostream&) { throw std::range_error("no data"); }), std::range_error);
  CHECK(text_of(path) == "old");
  CHECK(folder.files() == std::vector{path});
}

}  // namespace
}  // namespace anygemm::test
