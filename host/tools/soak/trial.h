#pragma once

#include <cstdint>
#include <future>
#include <string>
#include <variant>
#include <vector>

#include "host/cpu/reference/check.h"
#include "host/managed/device.h"
#include "host/tools/harness/comparer.h"
#include "host/tools/soak/records.h"
#include "host/tools/soak/soak_fault.h"
#include "host/tools/soak/supplies.h"

namespace anygemm::host::stress {

struct TrialOptions {
  uint64_t memory_bytes = 0;  // Beyond what one product needs, the device's buffers stay within this.
  uint64_t fill_bytes = 0;    // As in Step.
  // Every product goes through Device::enqueue. Otherwise short ones are recorded back to back, as an engine
  // does, since one submission takes longer than they do.
  bool always_enqueue = false;
};

// One product, run again and again. The reference checks the first result on other threads, while the device
// compares each later one with it.
//
// Results go round a ring of slots. Poisoning a slot would cost as much as comparing it, so instead each turn
// writes it at the other of two offsets: whatever is left from the last turn is then in the wrong place.
class Trial {
 public:
  // Runs the first product.
  Trial(Device& device, const Comparer& comparer, ReadyShape ready, const TrialOptions& options);

  // Submits about `seconds` of products, and at least one.
  void repeat(double seconds);
  // Runs a few products while nothing else does, and returns the device's seconds for one. They are verified
  // like the others, but afterwards.
  double time_alone();
  // Waits for all products so far, and throws SoakFault unless each was right.
  void verify();

  // The same for the first product. Only once this has returned is any product known to be right.
  void finish_check();
  [[nodiscard]] bool is_checking() const;

  [[nodiscard]] uint64_t products() const { return 1 + repeats_; }
  [[nodiscard]] uint64_t weight_bytes_read() const;
  [[nodiscard]] const std::string& kernel() const { return product_.plan().kernel; }

 private:
  using Command = std::variant<uint64_t, Comparison>;  // A repeat's number, or a comparison.

  void upload_inputs();
  void allocate_ring();
  void copy_weights();
  void start_check();
  [[nodiscard]] uint64_t spare_bytes() const;
  void set_pace(double product_seconds);
  [[nodiscard]] uint64_t result_offset(uint64_t repeat) const;
  [[nodiscard]] Operands operands_of(uint64_t repeat) const;
  void add_repeat();
  void add_comparisons();
  void add(const Command& command, double seconds);
  void record_batch(VkCommandBuffer commands, GpuTimer* timer);
  void submit_batch();
  [[nodiscard]] Mismatch mismatch_of(const Findings& findings) const;
  [[nodiscard]] uint64_t product_numbered(uint32_t low_bits) const;

  Device& device_;
  const Comparer& comparer_;
  ReadyShape ready_;
  CompiledPlan product_;
  TrialOptions options_;
  double submission_seconds_;
  uint64_t result_bytes_;
  uint64_t pitch_;  // Of the ring.
  uint64_t slots_ = 1;

  Buffer expected_;
  Buffer workspace_;
  Buffer ring_;
  Buffer findings_;  // Then a mark for each slot.
  std::vector<Buffer> slabs_;
  std::vector<Span> weight_copies_;
  Operands first_operands_;

  // These two change only when no result awaits comparison.
  double product_seconds_ = 0;
  bool is_batched_ = false;
  uint64_t repeats_ = 0;
  uint64_t compared_ = 0;
  uint32_t comparing_workgroups_ = 0;
  std::vector<Command> batch_;
  double batch_seconds_ = 0;
  size_t most_in_batch_;
  std::future<CheckResult> check_;
};

}  // namespace anygemm::host::stress
