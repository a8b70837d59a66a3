#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "host/tools/harness/workload.h"

// A workload's random inputs in host memory, and the check of a result against the reference.
namespace anygemm::host::harness {

// Of the operands in a block, and of the copies of a block.
inline constexpr uint64_t kBlockAlignment = 256;

struct InputOptions {
  uint64_t seed = 1;
  Data data = Data::random;
  uint64_t id_sets = 1;  // A prime makes every set meet every copy of the weights.
};

// Where the operands lie in a block: each span's address is an offset.
struct BlockLayout {
  Operands offsets;

  // Sets this block's operands, for a copy of it at `address`, and leaves the others.
  void place(uint64_t address, Operands& operands) const;
};

// The inputs of one role. Workloads can share one, if it is large enough for each.
struct HostBlock {
  HostBlock(const Workload& workload, Role role, const InputOptions& options);

  // The sets follow each other without gaps.
  [[nodiscard]] uint64_t offset_of_set(uint64_t set) const { return bytes.size() / sets * (set % sets); }

  BlockLayout layout;  // Of one set.
  uint64_t sets;
  std::vector<std::byte> bytes;
};

using SharedBlock = std::shared_ptr<const HostBlock>;

// All the inputs. Copies of this share the blocks.
class HostInputs {
 public:
  // It makes the blocks that it is not given.
  HostInputs(SharedWorkload workload, const InputOptions& options, SharedBlock weights = {},
             SharedBlock activations = {});

  [[nodiscard]] const Workload& workload() const { return *workload_; }
  [[nodiscard]] const SharedBlock& block(Role role) const { return blocks_.at(static_cast<size_t>(role)); }
  [[nodiscard]] Operands operands(std::span<const std::byte> result, uint64_t id_set = 0) const;
  // Judges a result that was computed from the first set of ids.
  [[nodiscard]] CheckResult check(std::span<const std::byte> result, const CheckOptions& options = {}) const {
    return workload_->check(operands(result), options);
  }

 private:
  SharedWorkload workload_;
  std::array<SharedBlock, kRoles.size()> blocks_;
};

}  // namespace anygemm::host::harness
