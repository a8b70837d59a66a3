// WorkerProcess on POSIX systems.
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "host/core/output_stream.h"
#include "host/tools/conform/process.h"
#include "host/tools/conform/worker.h"

namespace anygemm::host::conform {
namespace {

void require(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), "cannot start a worker process");
}

class Descriptor {
 public:
  Descriptor() = default;
  ~Descriptor() { close(); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  // Its number is above those of the standard streams, which may have been closed.
  void take(int number) {
    number_ = fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(number);
  }
  void close() {
    if (number_ >= 0) ::close(std::exchange(number_, -1));
  }
  [[nodiscard]] int number() const { return number_; }

 private:
  int number_ = -1;
};

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    require(pipe(ends.data()) == 0);
    reading.take(ends[0]);
    writing.take(ends[1]);
    require(reading.number() >= 0 && writing.number() >= 0);
  }

  Descriptor reading;
  Descriptor writing;
};

[[noreturn]] void become_worker(Pipe& requests, Pipe& replies) {
#ifdef __linux__
  // An idle worker would see its input end. A hung one would not.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
#endif
  std::signal(SIGTERM, SIG_DFL);
  dup2(requests.reading.number(), STDIN_FILENO);
  dup2(replies.writing.number(), STDOUT_FILENO);
  dup2(replies.writing.number(), STDERR_FILENO);
  for (Descriptor* end : {&requests.reading, &requests.writing, &replies.reading, &replies.writing})
    end->close();
  // Neither the parent's destructors nor its handlers may run here.
  _exit(serve_supervisor());
}

}  // namespace

struct WorkerProcess::State {
  Pipe requests;
  Pipe replies;
  pid_t id = -1;
  std::optional<std::string> ending;
};

WorkerProcess::WorkerProcess() : state_(std::make_unique<State>()) {
  // A write to a worker that has died must not end this process, and a worker's status must be kept for us.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
  std::fflush(nullptr);
  state_->id = fork();
  require(state_->id >= 0);
  if (state_->id == 0) become_worker(state_->requests, state_->replies);
  state_->requests.reading.close();
  state_->replies.writing.close();
  fcntl(state_->replies.reading.number(), F_SETFL, O_NONBLOCK);
}

WorkerProcess::~WorkerProcess() {
  if (ending()) return;
  kill(state_->id, SIGKILL);
  for (int tries = 0; tries < 1000 && !ending(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
}

void WorkerProcess::write(std::string_view text) {
  write_to_descriptor(state_->requests.writing.number(), text);
}

std::string WorkerProcess::read() {
  // As much as a pipe holds. One read, so that a driver that never stops printing cannot keep us here.
  std::string text(65536, '\0');
  const ssize_t count = ::read(state_->replies.reading.number(), text.data(), text.size());
  text.resize(count > 0 ? static_cast<size_t>(count) : 0);
  return text;
}

std::optional<std::string> WorkerProcess::ending() {
  int status = 0;
  if (state_->ending || waitpid(state_->id, &status, WNOHANG) != state_->id) return state_->ending;
  state_->ending = WIFSIGNALED(status) ? "was ended by signal " + std::to_string(WTERMSIG(status)) + " (" +
                                             strsignal(WTERMSIG(status)) + ")"
                                       : "exited with status " + std::to_string(WEXITSTATUS(status));
  return state_->ending;
}

void WorkerProcess::wait_for_any(std::span<WorkerProcess* const> processes, std::chrono::milliseconds most) {
  std::vector<pollfd> watched;
  for (const WorkerProcess* process : processes)
    watched.push_back({.fd = process->state_->replies.reading.number(), .events = POLLIN});
  poll(watched.data(), watched.size(), static_cast<int>(most.count()));
}

}  // namespace anygemm::host::conform
