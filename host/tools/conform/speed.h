#pragma once

#include <functional>
#include <string>
#include <vector>

#include "host/tools/conform/results.h"
#include "host/tools/conform/supervisor.h"

// The short benchmark of `anygemm report`. It is anygemm-bench's own method, on bench/cases/short_suite.h.
namespace anygemm::host::conform {

// Of the cases that one of the filters matches, or of all if there is none.
std::vector<std::string> speed_ids(const std::vector<std::string>& filters);

// Times each case in a worker of its own, and fills in `report.speed`. A wrong result or a failure of the
// device becomes the report's fault. `task` gives the peer, and `begin` is told each case's id.
void run_benchmark(const std::vector<std::string>& ids, SpeedTask task, const Oversight& oversight,
                   const std::function<void(const std::string&)>& begin, DeviceReport& report);

// A worker's part: finds the size that the device can take, then checks and times it beside ggml-vulkan.
SpeedResult time_case(const SpeedTask& task);

}  // namespace anygemm::host::conform
