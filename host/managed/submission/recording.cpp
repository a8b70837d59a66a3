#include "host/managed/recording.h"

#include "host/managed/gpu_timer.h"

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
  compiled.record_checked(first_dispatch, count, commands, groups, [&](const Dispatch& dispatch) {
    end_kernel(compiled.plan().pipelines[dispatch.pipeline].module, dispatch.workgroups, label);
  });
}

}  // namespace anygemm::host
