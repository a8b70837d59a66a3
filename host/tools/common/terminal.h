#pragma once

#include <atomic>
#include <string>

// How the long-running subcommands use the terminal: progress, interruptions, and commands to paste.

namespace anygemm::host {

// Progress on standard error. On a terminal it is one line that is rewritten and at last erased. Anywhere
// else it is a new line every `log_seconds`.
class ProgressLine {
 public:
  explicit ProgressLine(double log_seconds);
  ~ProgressLine() { erase(); }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  // Whether to show a line at this time of the run. Returning true starts the next interval.
  bool is_due(double seconds);
  // On a terminal, a line that does not fit is cut, because a line that wraps cannot be rewritten.
  [[nodiscard]] bool fits(const std::string& line) const;
  void show(const std::string& line) const;
  // Prints a line that stays.
  void print(const std::string& line) const;

 private:
  void erase() const;

  bool is_terminal_;
  double interval_;
  double next_at_ = 0;
};

// Quotes a word, if it needs that, for a command that the user will paste into a shell.
std::string shell_word(const std::string& word);

// From now on, Ctrl-C, SIGTERM and a hang-up only set `stop_requested`, so that a report can still be
// written.
void catch_interruptions();
extern std::atomic<bool> stop_requested;

}  // namespace anygemm::host
