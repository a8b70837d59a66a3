#pragma once

#include <string>
#include <string_view>

// A worker process, which runs checks for the supervisor, and the protocol between the two.
namespace anygemm::host::conform {

// Each message is one line: a word, and perhaps a space and a value. A worker's start with kMark, which tells
// them from whatever its driver prints.
namespace word {
inline constexpr std::string_view kMark = "@anygemm ";
// From the supervisor.
inline constexpr std::string_view kList = "list";  // Answered by kDevices or kError.
inline constexpr std::string_view kOpen = "open";  // With a Setup. Answered by kOpened or kError.
inline constexpr std::string_view kRun = "run";    // With an id. Answered by kResult or kLastResult.
inline constexpr std::string_view kTime = "time";  // With a SpeedTask. Answered by kSpeed or kError.
inline constexpr std::string_view kGo = "go";      // Answers kWantsTurn.
inline constexpr std::string_view kQuit = "quit";
// From a worker.
inline constexpr std::string_view kDevices = "devices";
inline constexpr std::string_view kOpened = "opened";
inline constexpr std::string_view kError = "error";
inline constexpr std::string_view kAlive = "alive";
inline constexpr std::string_view kWantsTurn = "wants-turn";
inline constexpr std::string_view kEndsTurn = "ends-turn";
inline constexpr std::string_view kSpeed = "speed";
inline constexpr std::string_view kResult = "result";
inline constexpr std::string_view kLastResult = "last-result";  // Its device is not to be trusted again.
}  // namespace word

struct Message {
  explicit Message(std::string_view line)
      : word(line.substr(0, line.find(' '))),
        value(line.substr(word.size() + (word.size() < line.size() ? 1 : 0))) {}

  std::string_view word;
  std::string_view value;
};

// A worker's end of the protocol. The line is empty at the end of the input.
void say(std::string_view word, std::string value = {});
std::string next_line();

// Does what comes on standard input, until it is told to quit or the input ends. Returns an exit status.
int serve_supervisor() noexcept;

}  // namespace anygemm::host::conform
