#pragma once

#include <span>
#include <string>

#include "host/tools/soak/report/summary.h"

// The soak test's HTML report, with its plots as inline SVG.

namespace anygemm::host {

// One page with a section for each device. It has no script and loads nothing.
std::string soak_html(std::span<const SoakSummary> summaries);
// The page while a test runs, which is also what the user finds after a power-off.
std::string unfinished_soak_html(const std::string& resume_command);

}  // namespace anygemm::host
