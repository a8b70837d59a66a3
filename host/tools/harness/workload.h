#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "host/cpu/reference/check.h"
#include "host/cpu/reference/fill.h"
#include "host/ops/request.h"

// The one description of something to run, which the soak test, the tuner, the conformance suite and the
// benchmark share. Each operation implements it once: see docs/internals/harness.md.
namespace anygemm::host::harness {

// How the harness treats an input. The inputs of one role lie together, in one block of memory.
enum class Role {
  weights,      // Runs take turns among copies of them, so that they are read from memory and not a cache.
  activations,  // Every run reads the same ones.
  ids,          // Runs take turns among different sets, or a few tokens would find their experts in a cache.
  other,        // As activations, but never packed.
};
inline constexpr std::array kRoles{Role::weights, Role::activations, Role::ids, Role::other};

// The exact value of one element of a result.
struct ReferenceElement {
  uint64_t index = 0;  // In memory.
  long double value = 0;
};

// One problem of one operation, whose result is Operand::d. It holds no data, and is immutable.
class Workload {
 public:
  virtual ~Workload() = default;

  // What to plan, with the inputs as they are after packing.
  [[nodiscard]] virtual Request request(const DeviceFacts& facts) const = 0;
  [[nodiscard]] virtual double flops() const = 0;

  [[nodiscard]] virtual std::vector<Operand> inputs(Role role) const = 0;
  // The size of an operand before packing. Zero if it is not used.
  [[nodiscard]] virtual uint64_t bytes(Operand operand) const = 0;
  // Writes random values. For ids, `bytes` may have room for several sets.
  virtual void fill(Operand operand, std::span<std::byte> bytes, uint64_t seed, Data data) const = 0;
  // How a role's inputs are packed on the device, if they are. The packed operand replaces them all.
  [[nodiscard]] virtual std::optional<PackingRequest> packing(Role role) const = 0;
  // Workloads with equal keys can share their weights, on the host and on the device.
  [[nodiscard]] virtual std::string weights_key() const = 0;

  // Compares the result with the reference. The operands are in host memory, and are not packed.
  [[nodiscard]] virtual CheckResult check(const Operands& operands, const CheckOptions& options) const = 0;
  // The row and the column of the result's element that has this index in memory.
  [[nodiscard]] virtual std::array<uint64_t, 2> position_of(uint64_t index) const = 0;
  // A fixed sample of the right result. The operands are as for check().
  [[nodiscard]] virtual std::vector<ReferenceElement> sample(const Operands& operands,
                                                             size_t count) const = 0;
  // How far apart two right results usually lie at most, as a share of the typical size of an element.
  [[nodiscard]] virtual double usual_spread() const = 0;
  [[nodiscard]] virtual Type result_type() const = 0;

  // The types to which inputs may be rounded, and the same problem with other such permissions.
  [[nodiscard]] virtual Narrowing narrowing() const = 0;
  [[nodiscard]] virtual std::shared_ptr<const Workload> with_narrowing(Narrowing narrowing) const = 0;
};

using SharedWorkload = std::shared_ptr<const Workload>;

// `packed` may list A and B, which `problem` describes as they are before packing.
SharedWorkload gemm_workload(const Problem& problem, std::vector<Operand> packed = {});
SharedWorkload attention_workload(const Attention& attention);

}  // namespace anygemm::host::harness
