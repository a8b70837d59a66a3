#pragma once

#include <span>
#include <string>

#include "host/tools/soak/report/summary.h"

namespace anygemm::host {

// One page with a section for each device. It has no script and loads nothing.
std::string soak_html(std::span<const SoakSummary> summaries);
// What stands in its place while a test runs, and so after a power-off.
std::string unfinished_soak_html(const std::string& resume_command);

}  // namespace anygemm::host
