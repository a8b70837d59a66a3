#pragma once

#include <cstdint>
#include <functional>

namespace anygemm::host {

// Calls task(0) to task(count - 1) in any order, on as many threads as the work repays. `steps_each` is a
// rough count of one task's arithmetic. A nested call stays on its thread. Rethrows the first exception.
void parallel_for(uint64_t count, uint64_t steps_each, const std::function<void(uint64_t)>& task);

}  // namespace anygemm::host
