#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "host/tools/harness/comparison.h"
#include "host/tools/harness/harness.h"
#include "host/tools/soak/input_cache.h"
#include "host/tools/soak/records.h"

// Runs one workload again and again, and verifies every result without letting the device idle.
namespace anygemm::host::soak {

struct TrialOptions {
  uint64_t memory_bytes = 0;  // Beyond what one run needs, the device's buffers stay within this.
  uint64_t fill_bytes = 0;    // As in SoakStep.
  // Every run goes through Device::enqueue. Otherwise short ones are recorded back to back, as an engine
  // does, since one submission takes longer than they do.
  bool always_enqueue = false;
};

// The reference checks the first result on other threads, while the device compares each later one with it.
//
// Results go round a ring of slots. Poisoning a slot would cost as much as comparing it, so instead each turn
// writes it at the other of two offsets: whatever is left from the last turn is then in the wrong place.
class Trial {
 public:
  // Makes run 0.
  Trial(Device& device, PreparedWorkload prepared, const TrialOptions& options);

  // Submits about `seconds` of runs, and at least one.
  void repeat(double seconds);
  // Makes a few runs while nothing else does, and returns the device's seconds for one. They are verified
  // like the others, but afterwards.
  double time_alone();
  // Waits for all runs so far, and throws SoakFault unless each gave the result of run 0.
  void verify();

  // Waits for the reference, and throws SoakFault if run 0 was wrong. Until then no run is known to be right.
  void finish_check();
  [[nodiscard]] bool is_checking() const;

  [[nodiscard]] uint64_t runs() const { return 1 + repeats_; }
  [[nodiscard]] double flops() const { return inputs_.workload().flops(); }  // Of one run.
  [[nodiscard]] uint64_t weight_bytes_read() const;
  [[nodiscard]] const std::string& kernel() const { return compiled_.plan().kernel; }

 private:
  struct ComparisonSlice {
    const CompiledPlan* compiled = nullptr;
    Slice slice;
    harness::Comparison arguments;
  };
  using Command = std::variant<uint64_t, ComparisonSlice>;  // The first is a repeat's number.

  void allocate_ring();
  void copy_weights();
  [[nodiscard]] const harness::DeviceBlock& weights() const {
    return harness_.inputs()[harness::Role::weights];
  }
  [[nodiscard]] uint64_t spare_bytes() const;
  void set_pace(double run_seconds);
  [[nodiscard]] uint64_t result_address(uint64_t repeat) const;
  [[nodiscard]] uint64_t marks_address(uint64_t repeat) const;
  [[nodiscard]] Operands operands_of(uint64_t repeat) const;
  const CompiledPlan& comparison_of(uint32_t count);
  void add_repeat();
  void add_comparisons();
  void add(const Command& command, double seconds);
  void record_batch(VkCommandBuffer commands, GpuTimer* timer);
  void submit_batch();
  [[nodiscard]] Mismatch mismatch_of(const harness::Findings& findings) const;
  [[nodiscard]] uint64_t run_numbered(uint32_t low_bits) const;

  Device& device_;
  harness::HostInputs inputs_;
  harness::Harness harness_;  // It holds the result of run 0.
  CompiledPlan compiled_;
  TrialOptions options_;
  double submission_seconds_;
  uint64_t result_bytes_;
  uint64_t slot_bytes_;
  uint64_t slots_ = 1;
  Buffer ring_;
  Buffer tally_;                                  // A Tally, and then a completion counter for each slot.
  std::map<uint32_t, CompiledPlan> comparisons_;  // By the number of results.

  // These two change only when no result awaits comparison.
  double run_seconds_ = 0;
  bool is_batched_ = false;
  uint64_t repeats_ = 0;
  uint64_t compared_ = 0;
  uint32_t comparing_workgroups_ = 0;
  std::vector<Command> batch_;
  double batch_seconds_ = 0;
  size_t most_in_batch_;
  std::future<CheckResult> check_;
};

}  // namespace anygemm::host::soak
