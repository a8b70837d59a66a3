#pragma once

#include <span>

#include "host/tools/conform/check.h"

// Chooses the checks that the quick and the default level run.
namespace anygemm::host::conform {

// Every kernel in every type and layout is thousands of pipelines. This brings a few checks down to the
// quick and the default level, such that each of that level's traits is met at least once. Skipped checks
// come in only for traits that no other has, so that the report says why those are missing.
void cover_traits(std::span<Check> suite);

}  // namespace anygemm::host::conform
