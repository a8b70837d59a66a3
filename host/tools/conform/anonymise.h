#pragma once

#include "host/tools/conform/results.h"

// Takes out of a report whatever could tell whose computer it came from.
namespace anygemm::host::conform {

// In all text that a driver, a peer or the system may have written, it replaces folders, UUIDs, and the names
// of this user and this computer.
void anonymise(Report& report);

}  // namespace anygemm::host::conform
