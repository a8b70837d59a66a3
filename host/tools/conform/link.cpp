#include "host/tools/conform/link.h"

#include <array>
#include <utility>

#include "host/tools/conform/worker.h"

namespace anygemm::host::conform {
namespace {

constexpr size_t kDriverLines = 10;
constexpr size_t kDriverLineLength = 300;
// Far longer than any message.
constexpr size_t kMostLineBytes = size_t{1} << 24U;

}  // namespace

void Link::send(std::string_view word, std::string_view value) {
  process_.write(std::string(word) + (value.empty() ? "" : " ") + std::string(value) + "\n");
}

std::vector<std::string> Link::receive() {
  // Asked first, so that a worker's last words are read.
  const std::optional<std::string> ending = process_.ending();
  const std::string text = process_.read();
  std::vector<std::string> messages;
  for (const char letter : text) {
    if (letter != '\n') {
      if (letter != '\r' && unfinished_line_.size() < kMostLineBytes) unfinished_line_ += letter;
      continue;
    }
    const std::string line = std::exchange(unfinished_line_, {});
    if (line.starts_with(word::kMark)) {
      messages.push_back(line.substr(word::kMark.size()));
    } else {
      keep_driver_line(line);
    }
  }
  if (text.empty()) ending_ = ending;
  return messages;
}

void Link::keep_driver_line(std::string_view line) {
  if (line.empty()) return;
  std::string& kept = driver_lines_.emplace_back(line.substr(0, kDriverLineLength));
  for (char& letter : kept) {
    if (letter < ' ' || letter > '~') letter = ' ';
  }
  if (driver_lines_.size() > kDriverLines) driver_lines_.pop_front();
}

std::string Link::take_driver_output() {
  if (ending_) keep_driver_line(std::exchange(unfinished_line_, {}));
  std::string text = driver_lines_.empty() ? "" : "\nThe driver printed:";
  for (const std::string& line : std::exchange(driver_lines_, {})) text += "\n  " + line;
  return text;
}

void Link::wait_for_end(std::chrono::steady_clock::time_point deadline) {
  while (!ending_ && std::chrono::steady_clock::now() < deadline) {
    WorkerProcess::wait_for_any(std::array{&process_}, std::chrono::milliseconds(50));
    receive();
  }
}

}  // namespace anygemm::host::conform
