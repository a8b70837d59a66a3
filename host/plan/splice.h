#pragma once

#include <span>

#include "host/plan/plan.h"

// Makes one plan out of several, for an operation that is built from others.
namespace anygemm::host {

// Adds a stage that starts after all of `whole`. Its parts are independent of each other, were planned with
// these options, and list all their dispatches. If together they fit one slice, they run side by side: the
// first dispatches of all, then a barrier, and so on. The result cannot be planned again from its middle.
void append_stage(Plan& whole, std::span<const Plan> parts, const PlanOptions& options);

}  // namespace anygemm::host
