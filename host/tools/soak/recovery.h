#pragma once

#include <optional>

#include "host/managed/user_files/profile.h"
#include "host/tools/soak/journal.h"
#include "host/tools/soak/records.h"

// What follows from a journal: which step was at fault, what to try below it, and what held.

namespace anygemm::host::soak {

// If the last run never finished, enters that its last step killed it, or that its disk stopped it.
void close_dead_run(Journal& journal);

// Lowers each limit that could have prevented this fault.
SoakLimits limits_below(const StepRecord& faulty);

// Those of the last run, which has finished, lowered if it ended in a fault.
SoakSettings settings_to_resume(const History& history);

// Whether a run with these settings takes the rest of the last one's schedule: after an interruption, or
// where steps were left out.
bool continues_schedule(const History& history, const SoakSettings& settings);

// Empty unless every step of the latest schedule has passed. The batch size is the ladder's top. Without the
// ladder it is limited only if the test's was.
std::optional<Profile> limits_that_held(const History& history);

}  // namespace anygemm::host::soak
