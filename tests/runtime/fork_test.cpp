// A forked child must not run the exit handlers of a driver that would harm its parent with them.
#include "host/managed/vulkan/fork.h"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace anygemm::test {
namespace {

// Only a child has it. It is buffered, so the words arrive only if the exit flushes them.
std::FILE* to_parent = nullptr;

void say(const char* word) {
  if (to_parent != nullptr) std::fputs(word, to_parent);
}

TEST_CASE("a child that ends abruptly keeps its status and its output, and skips the driver", "[runtime]") {
  constexpr int kStatus = 7;
  const host::AbruptChildExit device;
  {
    const host::DriverLoading loading;
    std::atexit([] { say("driver"); });
  }
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    to_parent = fdopen(ends[1], "w");
    std::atexit([] { say("program"); });
    std::exit(kStatus);  // NOLINT(concurrency-mt-unsafe): the child has one thread.
  }
  close(ends[1]);
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  std::array<char, 64> words{};
  REQUIRE(read(ends[0], words.data(), words.size() - 1) >= 0);
  close(ends[0]);
  CHECK((WIFEXITED(status) && WEXITSTATUS(status) == kStatus));
  CHECK(std::string(words.data()) == "program");
}

}  // namespace
}  // namespace anygemm::test
