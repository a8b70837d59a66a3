#include "host/tools/common/terminal.h"

#include <algorithm>
#include <cctype>
#include <csignal>
#include <cstdio>
#include <string_view>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

namespace anygemm::host {

std::atomic<bool> stop_requested = false;

namespace {

constexpr int kLineWidth = 79;

bool is_stderr_a_terminal() {
#ifdef _WIN32
  return _isatty(_fileno(stderr)) != 0;
#else
  return isatty(STDERR_FILENO) != 0;
#endif
}

void on_signal(int number) {
  std::signal(number, on_signal);  // Windows forgets a handler as it calls it.
  stop_requested = true;
}

}  // namespace

ProgressLine::ProgressLine(double log_seconds)
    : is_terminal_(is_stderr_a_terminal()), interval_(is_terminal_ ? 0.2 : log_seconds) {}

bool ProgressLine::is_due(double seconds) {
  if (seconds < next_at_) return false;
  next_at_ = seconds + interval_;
  return true;
}

bool ProgressLine::fits(const std::string& line) const {
  return !is_terminal_ || std::ssize(line) <= kLineWidth;
}

void ProgressLine::show(const std::string& line) const {
  if (is_terminal_) {
    std::fprintf(stderr, "\r%-*.*s", kLineWidth, kLineWidth, line.c_str());
  } else {
    print(line);
  }
}

void ProgressLine::print(const std::string& line) const {
  erase();
  std::fprintf(stderr, "%s\n", line.c_str());
}

void ProgressLine::erase() const {
  if (is_terminal_ && next_at_ != 0) std::fprintf(stderr, "\r%*s\r", kLineWidth, "");
}

std::string shell_word(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("-_./:=+").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
#ifdef _WIN32
  // Windows allows no quote in a file's name. Backslashes before the closing quote must be doubled.
  return '"' + word + word.substr(word.find_last_not_of('\\') + 1) + '"';
#else
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? R"('\'')" : std::string(1, letter);
  return text + "'";
#endif
}

void catch_interruptions() {
  std::signal(SIGINT, on_signal);
  std::signal(SIGTERM, on_signal);
#ifdef SIGHUP
  // The soak test must not mistake a closed terminal for a power-off.
  if (std::signal(SIGHUP, on_signal) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
#endif
}

}  // namespace anygemm::host
