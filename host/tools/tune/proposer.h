#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/ops/gemm/planner.h"
#include "host/ops/gemm/tuning.h"
#include "host/tools/harness/workload.h"
#include "host/tools/tune/journal.h"

// The tuner's choice of candidates: which GEMM kernels are worth timing on a shape.
namespace anygemm::host::tune {

// One entry of a tuning table, and what to run for it.
struct Subject {
  GemmShape shape;  // As the device sees it.
  Problem problem;  // With its inputs packed.
  harness::SharedWorkload workload;
};

// Throws Error if the device cannot take such a GEMM.
Subject subject_for(const GemmShape& shape, const DeviceFacts& facts);

// Chooses what to time next, by the cost model's estimates, each corrected by how far the same kernel was off
// on the nearest shape where it has been timed. `facts` must have an empty tuning table.
class Proposer {
 public:
  // `incumbents` is what programs use today.
  Proposer(const DeviceFacts& facts, const Journal& journal, TuningTable incumbents = {});

  // The cost model's own choice, if any kernel is left.
  [[nodiscard]] std::string untuned(const Subject& subject) const;
  // The incumbent for this very shape, if there is one that is allowed and has not been timed.
  [[nodiscard]] std::string untimed_incumbent(const Subject& subject) const;
  // Those that have been timed and are still allowed, fastest first, with their measured seconds.
  [[nodiscard]] std::vector<Candidate> standings(const Subject& subject) const;
  // Those that have not been timed and could win, most promising first, with their predicted seconds.
  [[nodiscard]] std::vector<Candidate> proposals(const Subject& subject) const;
  [[nodiscard]] double estimate(const Subject& subject, const std::string& kernel) const;

  // To be called whenever a shape has new times.
  void learn(const Subject& subject);

 private:
  [[nodiscard]] std::vector<KernelChoice> choices_for(const Subject& subject,
                                                      const std::vector<Candidate>& timed) const;
  // Measured over estimated time; zero if nothing is known.
  [[nodiscard]] double correction(const GemmShape& shape, const std::string& stem) const;

  const DeviceFacts& facts_;
  const Journal& journal_;
  TuningTable incumbents_;
  std::map<std::string, std::map<GemmShape, double>> corrections_;  // By a kernel's name without its split.
  std::map<GemmShape, Kernel> winners_;
};

}  // namespace anygemm::host::tune
