#include "host/runtime/recording.h"

#include "host/runtime/stopwatch.h"

namespace anygemm::host {

void Recording::end_kernel(std::string_view name, uint32_t workgroups) {
  expected_marks += workgroups;
  stopwatch->end_kernel(commands, name, workgroups);
}

}  // namespace anygemm::host
