// anygemm-bench: reads the options, starts the chosen kind of run, and turns errors into exit statuses.
#include <exception>
#include <iostream>
#include <stdexcept>

#include "bench/modes/modes.h"
#include "host/core/error.h"

namespace {

using namespace anygemm::bench;

// The name comes first: under an explicit loader, /proc/self/exe is the loader.
std::filesystem::path own_folder(const std::filesystem::path& invoked_as) {
  if (invoked_as.has_parent_path()) return invoked_as.parent_path();
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

bool run(const Options& options) {
  if (options.device == kCpuDevice) return run_on_cpu(options);
  if (options.study != Study::none) return run_study(options);
  return options.compiles_only ? compile_jobs(options) : run_on_vulkan(options);
}

int fail(const char* message, int status) {
  std::cerr << "anygemm-bench: " << message << "\n";
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    auto parsed = parse_options(argc, argv);
    auto* options = std::get_if<Options>(&parsed);
    if (options == nullptr) return std::get<int>(parsed);
    if (options->ggml_peer.empty()) options->ggml_peer = own_folder(*argv) / "anygemm-bench-ggml";
    return run(*options) ? 0 : kExitFailed;
  } catch (const anygemm::host::Error& error) {
    const bool is_bad_usage = error.failure() == anygemm::host::Failure::invalid_argument;
    return fail(error.what(), is_bad_usage ? kExitBadUsage : kExitFailed);
  } catch (const std::invalid_argument& error) {
    return fail(error.what(), kExitBadUsage);
  } catch (const std::bad_alloc&) {
    return fail("the operands do not fit the host's memory", kExitFailed);
  } catch (const std::exception& error) {
    return fail(error.what(), kExitFailed);
  }
}
