#pragma once

#include <atomic>

// What the subcommands that run for long have in common.

namespace anygemm::host {

// Whether standard error is a terminal, on which a line of progress can be rewritten.
bool is_progress_on_terminal();

// From now on, Ctrl-C, SIGTERM and a hang-up only set `interrupted`, so that a report can still be written.
void catch_interruptions();
extern std::atomic<bool> interrupted;

}  // namespace anygemm::host
