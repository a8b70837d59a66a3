#include "host/runtime/recording.h"

#include "host/runtime/stopwatch.h"

namespace anygemm::host {

void Recording::end_kernel(std::string_view name, uint32_t workgroups) {
  expected_marks += workgroups;
  stopwatch->end_kernel(commands, name, workgroups);
}

void Recording::add(const PreparedProduct& product, size_t first_dispatch, size_t count,
                    std::span<Operands> groups) {
  if (count == 0) return;
  product.check_group_count(groups.size());
  groups.front()[Operand::marks] = marks;
  product.record_checked(first_dispatch, count, commands, groups, [&](const Dispatch& dispatch) {
    end_kernel(product.plan().pipelines[dispatch.pipeline].module, dispatch.workgroups);
  });
}

}  // namespace anygemm::host
