#pragma once

#include <span>
#include <string>

#include "host/cli/soak_summary.h"

namespace anygemm::host {

// One page with a section for each device. It has no script and loads nothing.
std::string soak_html(std::span<const SoakSummary> summaries);

}  // namespace anygemm::host
