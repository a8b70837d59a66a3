#pragma once

#include <string>
#include <string_view>
#include <vector>

// What the test program's main() and the shared device tell each other.
namespace anygemm::test::ledger {

void begin_test(const std::string& name);
void end_test();

// Catch2 is not thread-safe, so only a fault on the main thread fails the running test itself. Every fault
// fails the program, under the name of that test.
void report_fault(std::string_view message);
std::vector<std::string> faults();

// require() announces its skips, so that main() can tell them from others.
void announce_skip(const std::string& feature);
void note_skip();
std::vector<std::string> skips();

// Lets the validation layers see what was leaked while their errors can still be counted.
void close_device();

}  // namespace anygemm::test::ledger
