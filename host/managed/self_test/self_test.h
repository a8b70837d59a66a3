// Runs a plan's pipelines on a problem of a few tiles, and compares the result with the CPU's. It finds a
// driver that gives garbage, not one that rounds badly. Its memory counts against no limit.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/cpu/reference/fill.h"
#include "host/embedded/compiled_plan.h"
#include "host/embedded/context.h"
#include "host/managed/submission/queue.h"
#include "host/managed/vulkan/memory.h"
#include "host/managed/vulkan/transfers.h"

namespace anygemm::host {

// False unless the plan multiplies, convolves or attends to a key. Packing passes are tested with the kernels
// that read their output.
bool has_kernel_to_test(const Request& request, const Plan& plan);

class SelfTest {
 public:
  SelfTest(const Context& context, std::shared_ptr<Allocator> allocator, std::shared_ptr<Queue> queue,
           Transfers& transfers);

  // Returns what was wrong, or an empty string. Waits for earlier work, and throws if the device fails.
  [[nodiscard]] std::string run(const Request& request, const Plan& plan) const;

 private:
  [[nodiscard]] std::string run_on(Data data, const Request& request, const Plan& plan) const;
  [[nodiscard]] std::string run_attention(const Attention& attention, const Plan& plan) const;
  [[nodiscard]] std::string run_fusion(const Fusion& fusion, const Plan& plan) const;
  [[nodiscard]] std::string run_convolution(const Convolution& convolution, const Plan& plan) const;
  // Packs an operand of `problem` if that gives this order, and then describes it so. Returns its memory.
  Buffer pack(Problem& problem, Operand operand, Packing order, Operands& operands) const;
  [[nodiscard]] Buffer allocate(uint64_t bytes) const;
  [[nodiscard]] Buffer uploaded(std::span<const std::byte> bytes) const;
  [[nodiscard]] std::vector<std::byte> downloaded(const Buffer& buffer, uint64_t offset) const;
  void run_with_pipelines_of(const Plan& lender, const Request& request, const PlanOptions& options,
                             std::span<Operands> groups) const;
  void submit(const CompiledPlan& compiled, std::span<Operands> groups) const;

  const Context& context_;
  std::shared_ptr<Allocator> allocator_;
  std::shared_ptr<Queue> queue_;
  Transfers& transfers_;
};

}  // namespace anygemm::host
