#pragma once

#include <memory>
#include <string>

#include "host/cpu/reference/fill.h"
#include "host/embedded/compiled_plan.h"
#include "host/embedded/context.h"
#include "host/managed/submission/queue.h"
#include "host/managed/transfers.h"
#include "host/managed/vulkan/memory.h"

namespace anygemm::host {

// Whether a product has a kernel to test. Packings are tested with the kernels that read them.
bool has_kernel_to_test(const Request& request, const Plan& plan);

// Runs the pipelines of a plan on a problem of a few tiles, and compares the result with the CPU's. It finds
// a driver that gives garbage, not one that rounds badly. Its memory counts against no limit.
class SelfTest {
 public:
  SelfTest(const Context& context, std::shared_ptr<Allocator> allocator, std::shared_ptr<Queue> queue,
           Transfers& transfers);

  // What was wrong, or nothing. Waits for earlier work, and throws if the device fails.
  [[nodiscard]] std::string run(const Request& request, const Plan& plan) const;

 private:
  [[nodiscard]] std::string run_on(Data data, const Request& request, const Plan& plan) const;
  [[nodiscard]] Buffer allocate(uint64_t bytes) const;
  void submit(const CompiledPlan& compiled, std::span<Operands> groups) const;

  const Context& context_;
  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<Queue> queue_;
  Transfers& transfers_;
};

}  // namespace anygemm::host
