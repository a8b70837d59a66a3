#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "host/ops/gemm/planner.h"
#include "host/ops/tuning/any_shape.h"
#include "host/tools/harness/workload.h"
#include "host/tools/tune/need.h"

// What the tuner needs to know of an operation. The search itself knows kernels only by their names.
namespace anygemm::host::tune {

// The kernels that one problem could use on one device, each with the cost model's estimate or its rejection.
class SearchSpace {
 public:
  virtual ~SearchSpace() = default;

  // The planner's own. Those that can run come first, fastest first.
  [[nodiscard]] virtual std::vector<Candidate> built_in() const = 0;
  // These, in their order. A name without a split gets its best.
  [[nodiscard]] virtual std::vector<Candidate> judge(std::span<const std::string> kernels) const = 0;
  // The kernels that are one change away from one that can run, and that kernel with other splits.
  [[nodiscard]] virtual std::vector<Candidate> neighbours(const std::string& kernel) const = 0;
  [[nodiscard]] virtual std::vector<Candidate> splits(const std::string& kernel) const = 0;
  // What a program pays for a kernel with this split, and a loop that repeats the kernel does not.
  [[nodiscard]] virtual double unseen_seconds(const std::string& /*kernel*/) const { return 0; }
};

// One entry of a tuning table, and what to run for it.
struct Subject {
  AnyShape shape;   // As the device sees it.
  Request request;  // With its inputs packed.
  harness::SharedWorkload workload;
  std::shared_ptr<const SearchSpace> space;
  // The request may be a smaller stand-in for the shape, which takes this many times as long.
  double scale = 1;
  std::string incumbent{};  // What programs get today, where that is known.
};

// They throw Error if the device cannot take such a shape. `facts` must outlive the subject's space.
Subject subject_for(const GemmShape& shape, const DeviceFacts& facts);
Subject subject_for(const AttentionShape& shape, const DeviceFacts& facts);
// As far as halving its rows, experts or keys can achieve it, the request's operands fit in `room_bytes`, and
// it is short on a device that takes `slowness` times the estimates.
Subject subject_for(const Need& need, const DeviceFacts& facts, uint64_t room_bytes, double slowness);

inline Subject subject_for(const AnyShape& shape, const DeviceFacts& facts) {
  return std::visit([&](const auto& own) { return subject_for(own, facts); }, shape);
}

}  // namespace anygemm::host::tune
