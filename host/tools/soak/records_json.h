#pragma once

#include <nlohmann/json_fwd.hpp>

#include "host/tools/soak/records.h"

// The soak test's records as JSON, for the journal and the reports.
namespace anygemm::host::soak {

// These exist for Run, StepRecord, StepResult, Reading, Sample and Finish.
template <typename Record>
nlohmann::ordered_json json_of(const Record& record);
// A missing member keeps its default, and an unknown one is ignored. Throws for one of the wrong kind.
template <typename Record>
Record record_from(const nlohmann::ordered_json& json);

}  // namespace anygemm::host::soak
