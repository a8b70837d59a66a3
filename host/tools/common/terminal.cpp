#include "host/tools/common/terminal.h"

#include <csignal>
#include <cstdio>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

namespace anygemm::host {

std::atomic<bool> interrupted = false;

namespace {

void on_signal(int number) {
  std::signal(number, on_signal);  // Windows forgets a handler as it calls it.
  interrupted = true;
}

}  // namespace

bool is_progress_on_terminal() {
#ifdef _WIN32
  return _isatty(_fileno(stderr)) != 0;
#else
  return isatty(STDERR_FILENO) != 0;
#endif
}

void catch_interruptions() {
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
#ifdef SIGHUP
  // A terminal that closes must not pass for a power-off.
  if (std::signal(SIGHUP, on_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
#endif
}

}  // namespace anygemm::host
