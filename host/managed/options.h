// The options with which a managed device is opened.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <string_view>

#include "host/embedded/vulkan.h"

namespace anygemm::host {

class Trace;

enum class Severity { note, warning, error };

// May be called from any thread, and must not call back into the device.
using Log = std::function<void(Severity, std::string_view message)>;

enum class Validation { off, where_installed, required };

struct InstanceOptions {
  Validation validation = Validation::off;
  Log log;  // Optional. Gets the validation layers' messages, and reports of an ignored cache.
  PFN_vkGetInstanceProcAddr get_instance_proc_addr = nullptr;  // Null: the system's loader.
};

struct MemoryLimits {
  uint64_t allocation_bytes = std::numeric_limits<uint64_t>::max();  // For one buffer.
  uint64_t total_bytes = std::numeric_limits<uint64_t>::max();       // For all buffers and the workspace.
};

// As the name of a tuning file, this means the cost model alone, without the table that the library ships.
inline constexpr std::string_view kNoTuning = "off";

struct DeviceOptions {
  std::string device;  // An index, or part of a name. Empty: the best one.
  InstanceOptions instance;
  double submission_seconds = 0.1;  // The time budget of one submission.
  double timeout_seconds = 60;      // How long past its estimate a submission is waited for.
  uint32_t load_percent = 100;      // From 1 to 100.
  uint64_t max_batch = 0;           // See PlanOptions::max_batch.
  MemoryLimits memory;              // They apply where they are below the device's own.
  uint32_t copy_threads = 1;        // For Device::upload and download, with the caller's.
  bool disk_cache = true;
  std::filesystem::path cache_directory;  // Empty: "anygemm" in the user's cache directory.
  bool capture_statistics = false;        // For CompiledPlan::statistics.
  // Lowers the time budget, the load limit and the largest batch to those of the environment and of the
  // device's profile. See profile.h.
  bool obey_user_limits = true;
  std::filesystem::path profile_directory;  // Empty: "anygemm" in the user's configuration directory.
  // Empty: that of ANYGEMM_TUNING, or else the device's own in the profile's directory. See tuning_file.h.
  std::filesystem::path tuning_file;
  bool self_test = true;           // Each kernel must get a small GEMM right before it is used.
  std::shared_ptr<Trace> trace;    // Optional. See trace.h.
  bool keep_loops_rolled = false;  // See ContextInfo.
};

}  // namespace anygemm::host
