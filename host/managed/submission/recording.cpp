#include "host/managed/submission/recording.h"

#include "host/managed/submission/gpu_timer.h"

namespace anygemm::host {

void Recording::end_kernel(std::string_view name, uint32_t workgroups, std::string_view label) {
  expected_marks += workgroups;
  timer->end_kernel(commands, name, workgroups, label);
}

void Recording::add(const CompiledPlan& compiled, size_t first_dispatch, size_t count,
                    std::span<Operands> groups, std::string_view label) {
  if (count == 0) return;
  compiled.check_group_count(groups.size());
  groups.front()[Operand::marks] = marks;
  const auto after = [&](const Dispatch& dispatch) {
    end_kernel(compiled.plan().pipelines[dispatch.pipeline].module, dispatch.workgroups, label);
  };
  // By reference, std::function allocates nothing. An engine comes here hundreds of times a token.
  compiled.record_checked(first_dispatch, count, commands, groups, std::cref(after));
}

}  // namespace anygemm::host
