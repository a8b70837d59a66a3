// A child that is forked from a process with an open device must be able to exit. This is a program of its
// own, so that its exit handlers are the only ones beside the driver's.
#include <sys/wait.h>
#include <unistd.h>

#include <anygemm.hpp>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>

namespace {

constexpr int kChildStatus = 7;
// Only a child that hangs gets this far.
constexpr unsigned kPatienceSeconds = 120;

// Buffered, so the parent gets the words only if the child's exit flushes them.
std::FILE* to_parent = nullptr;

void say(const char* word) {
  if (to_parent != nullptr) std::fputs(word, to_parent);
}

bool multiplies(anygemm::Device& device) {
  const std::array<float, 2> a{2, 3};
  const std::array<float, 2> b{5, 7};
  float d = 0;
  device.multiply(anygemm_problem_init(ANYGEMM_F32, 1, 1, 2),
                  anygemm_host_operands_init(a.data(), sizeof a, b.data(), sizeof b, &d, sizeof d));
  return d == 31;
}

[[noreturn]] void be_the_child(std::optional<anygemm::Device>& device, int pipe_end) {
  alarm(kPatienceSeconds);
  to_parent = fdopen(pipe_end, "w");
  if (device) {
    if (anygemm_wait(device->get(), nullptr) == ANYGEMM_INVALID_ARGUMENT) say("refused ");
    device.reset();
  }
  std::exit(kChildStatus);  // NOLINT(concurrency-mt-unsafe): the child has one thread.
}

bool child_exits(std::optional<anygemm::Device>& device, const std::string& expected_words) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return false;
  const pid_t child = fork();
  if (child == 0) be_the_child(device, ends[1]);
  close(ends[1]);
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return false;
  std::array<char, 64> words{};
  if (read(ends[0], words.data(), words.size() - 1) < 0) return false;
  close(ends[0]);
  if (WIFEXITED(status) && WEXITSTATUS(status) == kChildStatus && words.data() == expected_words) return true;
  std::fputs(("the child said '" + std::string(words.data()) + "' and ended with wait status " +
              std::to_string(status) + "\n")
                 .c_str(),
             stderr);
  return false;
}

}  // namespace

int main() try {
  std::atexit([] { say("early"); });
  anygemm_device_options options = anygemm_device_options_init();
  options.disk_cache = 0;
  options.ignore_user_limits = 1;
  std::optional<anygemm::Device> device(options);
  std::atexit([] { say("late "); });
  const bool is_abrupt = std::string(device->info().driver).starts_with("NVIDIA");
  const std::string words = is_abrupt ? "refused late " : "refused late early";
  const bool passed =
      child_exits(device, words) && multiplies(*device) && child_exits(device, words) && multiplies(*device);
  device.reset();
  return passed && child_exits(device, "late early") ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return EXIT_FAILURE;
}
