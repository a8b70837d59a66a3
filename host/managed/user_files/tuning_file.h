// Finds and loads the user's tuning table, and logs the shapes that a program runs so that they can be tuned.
#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "host/managed/options.h"
#include "host/ops/tuning/table.h"

namespace anygemm::host {

// Where `anygemm tune` leaves a device's table, beside its profile. Empty if there is no such folder.
std::filesystem::path tuning_path(const DeviceFacts& device, const std::filesystem::path& directory = {});

struct StoredTuning {
  std::string text;
  TuningTable table;
};

// Throws an Error that names the file.
StoredTuning load_tuning(const std::filesystem::path& path, const DeviceFacts& device);

// The value for DeviceFacts::tuning, by the options, ANYGEMM_TUNING and the device's file, in that order. A
// file that is damaged or foreign is logged, and ignored.
std::shared_ptr<const TuningTable> tuning_for(const DeviceFacts& device, const DeviceOptions& options);
// For planning without opening the device.
DeviceFacts with_user_tuning(DeviceFacts device, const InstanceOptions& instance);

// Appends each new shape to the file that ANYGEMM_SHAPE_LOG names, if any. An attention counts as new
// only if its queries or keys are about a doubling from those logged. Safe from many threads.
class ShapeLog {
 public:
  explicit ShapeLog(Log log);

  void add(const std::string& shape);

 private:
  Log log_;
  std::mutex mutex_;
  std::filesystem::path path_;
  std::set<std::string> logged_;
};

}  // namespace anygemm::host
