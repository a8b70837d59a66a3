#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "host/tools/soak/records.h"

// Which steps a soak test takes, with what shapes and for how long.
namespace anygemm::host::soak {

struct Capacity {
  double flops = 0;               // Per second, as measured.
  uint64_t memory_bytes = 0;      // What the test may use.
  uint64_t allocation_bytes = 0;  // Of one buffer.
};

struct Schedule {
  std::vector<SoakStep> steps;     // Their planned seconds add up to the test's.
  std::vector<std::string> notes;  // What had to be made smaller, or left out.
};

// Throws Error for a setting that is out of range.
void validate(const SoakSettings& settings);

// For people, as in "ladder: q4_k 14336 x 4096, batch 512".
std::string describe(const SoakStep& step);

// The ladder's batch sizes, from 1 up to `max_batch` itself.
std::vector<uint64_t> rungs_up_to(uint64_t max_batch);

// A pure function. The shapes are those of real models, unless the device is too slow or too small for them.
Schedule make_schedule(const SoakSettings& settings, const Capacity& capacity,
                       bool ladder_has_attention = true);

// Which of a lap's steps have passed under a history's latest schedule, in any lap. It is worked out from the
// steps themselves, so a line that the journal lost can only lower it.
class StepCoverage {
 public:
  explicit StepCoverage(const History& history);  // Which has a run.

  [[nodiscard]] bool lacks(const SoakStep& step) const;
  [[nodiscard]] size_t steps() const { return steps_; }
  [[nodiscard]] size_t steps_lacking() const { return lacking_.size(); }
  // The ladder's top, which the device's memory may have lowered. Zero without a ladder.
  [[nodiscard]] uint64_t top_batch() const { return top_batch_; }
  [[nodiscard]] bool has_shrunk_layers() const { return has_shrunk_layers_; }
  [[nodiscard]] bool has_shrunk_attention() const { return has_shrunk_attention_; }

 private:
  // With the ladder's batch and weights and whether it is an attention, or with the hertz.
  using Key = std::tuple<Pattern, uint64_t, Type, bool, double>;
  static Key key_of(const SoakStep& step);

  std::set<Key> lacking_;
  size_t steps_ = 0;
  uint64_t top_batch_ = 0;
  bool has_shrunk_layers_ = false;
  bool has_shrunk_attention_ = false;
};

}  // namespace anygemm::host::soak
