#include <cstdio>
#include <iostream>
#include <new>
#include <string>
#include <vector>

#include "host/core/error.h"
#include "host/core/files.h"
#include "host/tools/cli/command_line.h"

// The `anygemm` command: runs the chosen subcommand, and turns an exception into a message and an exit
// status.

namespace anygemm::host {
namespace {

ExitStatus run(int argc, char** argv) {
  CommandLine line;
  if (!line.parser.parse(argc, argv)) return ExitStatus::done;
  const std::string name = line.parser.subcommand();
  if (name == "devices") return run_devices(line.common);
  if (name == "multiply") return run_multiply(line.common, line.multiply);
  if (name == "plan") return run_plan(line.common, line.plan);
  if (name == "conform") return run_conform(line.common, line.conform);
  if (name == "tune") return run_tune(line.common, line.tune);
  if (name == "report") {
    line.report.invoked_as = argv[0];
    return run_report(line.common, line.report);
  }
  if (name == "soak") {
    line.soak.arguments.assign(argv + 2, argv + argc);
    return run_soak(line.common, line.soak);
  }
  std::cerr << line.parser.help_text();
  return ExitStatus::bad_input;
}

ExitStatus complain(const char* message, ExitStatus status) {
  std::cerr << "anygemm: " << message << '\n';
  return status;
}

ExitStatus run_and_report(int argc, char** argv) {
  try {
    const ExitStatus status = run(argc, argv);
    if (std::fflush(stdout) != 0) return complain("cannot write to standard output", ExitStatus::failed);
    return status;
  } catch (const Error& error) {
    const bool is_bad_input =
        error.failure() == Failure::invalid_argument || error.failure() == Failure::unsupported;
    return complain(error.what(), is_bad_input ? ExitStatus::bad_input : ExitStatus::failed);
  } catch (const std::bad_alloc&) {
    return complain("the matrices do not fit in this computer's memory", ExitStatus::failed);
  } catch (const std::exception& error) {
    return complain(error.what(), ExitStatus::failed);
  }
}

}  // namespace
}  // namespace anygemm::host

#ifdef _WIN32
// The arguments of main would have lost every letter that is not in the user's code page.
int wmain(int argc, wchar_t** wide) {
  std::vector<std::string> words;
  for (int i = 0; i < argc; ++i) words.push_back(anygemm::host::path_text(wide[i]));
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  return static_cast<int>(anygemm::host::run_and_report(argc, argv.data()));
}
#else
int main(int argc, char** argv) { return static_cast<int>(anygemm::host::run_and_report(argc, argv)); }
#endif
