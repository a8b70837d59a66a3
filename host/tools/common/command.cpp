#include "host/tools/common/command.h"

#include <fmt/format.h>

#include <system_error>

#include "host/core/files.h"
#include "host/managed/options.h"

namespace anygemm::host {

namespace fs = std::filesystem;

void require_vulkan_device(const CommonOptions& common, const std::string& user) {
  if (common.device == kReferenceDevice)
    refuse(user + " needs a Vulkan device, but --device cpu is the reference, which runs without Vulkan");
}

InstanceOptions instance_options() {
  InstanceOptions options;
  options.log = [](Severity severity, std::string_view message) {
    if (severity != Severity::note) fmt::print(stderr, "anygemm: {}\n", message);
  };
  return options;
}

DeviceOptions device_options(const CommonOptions& common, const LimitFlags& limits) {
  DeviceOptions options{.device = common.device, .instance = instance_options()};
  options.load_percent = limits.load_percent.value_or(options.load_percent);
  options.submission_seconds = limits.budget_seconds.value_or(options.submission_seconds);
  options.max_batch = limits.max_batch.value_or(options.max_batch);
  return options;
}

bool is_same_file(const fs::path& x, const fs::path& y) {
  std::error_code error;
  const auto resolved = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, error), error);
  };
  return fs::equivalent(x, y, error) || (resolved(x) == resolved(y) && !error);
}

fs::path make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) refuse(path_text(folder) + ": cannot make this folder: " + error.message());
  return folder;
}

}  // namespace anygemm::host
