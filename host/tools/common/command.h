#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "host/core/error.h"

// What all subcommands of `anygemm` share: the exit statuses, the common flags, and checks on their values.
// A subcommand prints its result on standard output, and throws an exception for anything that stops it.

namespace anygemm::host {

// The parser includes this file, so it must not bring in Vulkan's headers.
struct DeviceOptions;
struct InstanceOptions;

enum class ExitStatus { done = 0, failed = 1, bad_input = 2 };

// The value of --device that asks for the reference, or for the portable GEMM on the CPU.
inline constexpr std::string_view kReferenceDevice = "cpu";

struct CommonOptions {
  std::string device;
  bool json = false;
};

// --load-limit, --time-budget and --max-batch.
struct LimitFlags {
  std::optional<uint32_t> load_percent;
  std::optional<double> budget_seconds;
  std::optional<uint64_t> max_batch;

  bool operator==(const LimitFlags&) const = default;
};

// Ends the command with this message and ExitStatus::bad_input.
[[noreturn]] inline void refuse(const std::string& message) {
  throw Error(Failure::invalid_argument, message);
}

// Refuses --device cpu. `user` is the subcommand or flag that needs the device.
void require_vulkan_device(const CommonOptions& common, const std::string& user);

// These send the runtime's warnings and errors to standard error.
InstanceOptions instance_options();
DeviceOptions device_options(const CommonOptions& common, const LimitFlags& limits);

// Whether two paths lead to one file, which need not exist yet.
bool is_same_file(const std::filesystem::path& x, const std::filesystem::path& y);
// Makes the folder and its parents, or refuses the path. Returns the path.
std::filesystem::path make_folder(const std::filesystem::path& folder);

}  // namespace anygemm::host
