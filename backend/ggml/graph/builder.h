// Builds a program: gives commands their scratch memory, and orders them by the memory that they touch.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "backend/ggml/graph/program.h"
#include "backend/ggml/graph/tensors.h"
#include "backend/ggml/graph/warm_up.h"
#include "backend/ggml/kernels/interfaces/constants.h"

namespace anygemm::plugin {

// Each use has one buffer, so a command that takes it runs after the last one that did.
enum class ScratchUse { workspace, first_copy, second_copy, intermediate, packed_activations };

// Device memory that the commands of all programs take turns with.
class Scratch {
 public:
  explicit Scratch(Device& device) : device_(device) {}

  const std::shared_ptr<const Buffer>& take(ScratchUse use, uint64_t bytes);
  void release();
  [[nodiscard]] uint64_t bytes() const;
  // Changes whenever a buffer is replaced. The old one lives as long as the programs that use it.
  [[nodiscard]] uint64_t version() const { return version_; }

 private:
  // Small plans take turns with a few workspaces, so that they can run side by side.
  static constexpr size_t kUses = 5;
  static constexpr size_t kSmallWorkspaces = 3;

  Device& device_;
  std::array<std::shared_ptr<const Buffer>, kUses + kSmallWorkspaces> buffers_;
  size_t turn_ = 0;
  uint64_t version_ = 0;
};

// Collects the commands of a program, and gives each the earliest level that the memory it touches allows.
class Builder {
 public:
  using Ranges = std::initializer_list<Range>;

  // With a warm-up, requests go to that, and no command is made.
  Builder(const anygemm_shader_facts& facts, bool is_pinned, PlanCache& plans, Scratch& scratch,
          WarmUp* warm_up = nullptr)
      : facts_(facts), is_pinned_(is_pinned), plans_(plans), scratch_(scratch), warm_up_(warm_up) {}

  // Whether the level is above `run`. Operations that have a portable definition then follow it.
  [[nodiscard]] bool is_pinned() const { return is_pinned_; }
  [[nodiscard]] bool is_warming_up() const { return warm_up_ != nullptr; }
  [[nodiscard]] const anygemm_shader_facts& facts() const { return facts_; }
  // For a kernel that does little but move so many bytes.
  [[nodiscard]] Launch memory_bound(uint64_t items, uint64_t bytes, uint64_t item_iterations) const;
  // The same for one in which each invocation computes one element.
  [[nodiscard]] Launch over_elements(uint64_t elements, uint64_t element_bytes, uint64_t iterations) const {
    return memory_bound(divide_up(elements, kThreads), elements * element_bytes, iterations);
  }
  // The same for long items, of which there may be too few to fill the device.
  [[nodiscard]] Launch serial_items(uint64_t items, uint64_t item_bytes, uint64_t item_iterations) const {
    return memory_bound(items, std::max<uint64_t>(items, facts_.compute_units) * item_bytes, item_iterations);
  }

  Range scratch(ScratchUse use, uint64_t bytes);
  View scratch(ScratchUse use, ggml_type type, const std::array<uint64_t, 4>& extent);

  // Runs kernels/MODULE.comp. `constants` is the struct that its file in kernels/interfaces/ declares.
  template <typename Kernel>
  void add(std::string_view module, const Kernel& constants, const typename Kernel::Arguments& arguments,
           const Launch& launch, Ranges reads, Ranges writes) {
    static_assert(sizeof arguments <= ANYGEMM_MAX_ARGUMENT_BYTES);
    if (launch.items == 0) return;
    const KernelRequest request{.module = module,
                                .constants = values_of(constants, facts_.rounds_to_nearest != 0),
                                .argument_bytes = sizeof arguments,
                                .launch = launch};
    Command command{
        .plan = plan(request), .groups = {anygemm_operands_init()}, .reads = reads, .writes = writes};
    command.groups.front().argument_bytes = sizeof arguments;
    std::memcpy(command.arguments.data(), &arguments, sizeof arguments);
    if (command.plan) place(std::move(command));
  }

  // Null during a warm-up.
  template <typename Request>
  std::shared_ptr<CachedPlan> plan(const Request& request) {
    if (warm_up_ == nullptr) return plans_.get(request);
    warm_up_->add(request);
    return nullptr;
  }
  // Runs a fusion, a GEMM, a convolution or attention. The workspace is supplied here.
  void add(std::shared_ptr<CachedPlan> plan, std::vector<anygemm_operands> groups);
  void mark_as_prompt() { program_.is_prompt = true; }

  // Begins with the scratch of an earlier program, and returns its commands, which may then be placed again.
  std::vector<Command> take_over(Program earlier);
  void place(Command command);

  [[nodiscard]] size_t command_count() const { return program_.commands.size(); }
  void name_since(size_t command, const ggml_tensor* node, const std::string& label);

  Program finish();

 private:
  const anygemm_shader_facts& facts_;
  bool is_pinned_;
  PlanCache& plans_;
  Scratch& scratch_;
  WarmUp* warm_up_;
  Program program_;
  uint32_t least_level_ = 0;
};

}  // namespace anygemm::plugin
