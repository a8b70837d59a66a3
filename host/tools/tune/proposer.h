#pragma once

#include <map>
#include <string>
#include <vector>

#include "host/ops/tuning/table.h"
#include "host/tools/tune/journal.h"
#include "host/tools/tune/subject.h"

// The tuner's choice of candidates: which kernels are worth timing on a shape.
namespace anygemm::host::tune {

// Chooses what to time next, by the cost model's estimates, each corrected by how far the same kernel was off
// on the nearest shape where it has been timed. The subjects' device must have an empty tuning table.
class Proposer {
 public:
  // `incumbents` is what programs use today.
  explicit Proposer(const Journal& journal, const TuningTable& incumbents = {});

  // The cost model's own choice, if any kernel is left.
  [[nodiscard]] std::string untuned(const Subject& subject) const;
  // The incumbent for this very shape, if there is one that is allowed and has not been timed.
  [[nodiscard]] std::string untimed_incumbent(const Subject& subject) const;
  // Those that have been timed and are still allowed, fastest first, with their measured seconds.
  [[nodiscard]] std::vector<Candidate> standings(const Subject& subject) const;
  // Those that have not been timed and could win, most promising first, with their predicted seconds.
  [[nodiscard]] std::vector<Candidate> proposals(const Subject& subject) const;
  [[nodiscard]] static double estimate(const Subject& subject, const std::string& kernel);

  // To be called whenever a shape has new times.
  void learn(const Subject& subject);

 private:
  [[nodiscard]] std::vector<Candidate> candidates_for(const Subject& subject,
                                                      const std::vector<Candidate>& timed) const;
  // Measured over estimated time; zero if nothing is known.
  [[nodiscard]] double correction(const AnyShape& shape, const std::string& stem) const;

  const Journal& journal_;
  std::map<AnyShape, Tuned<std::string>> incumbents_;
  std::map<std::string, std::map<AnyShape, double>> corrections_;  // By a kernel's name without its split.
  std::map<AnyShape, std::string> winners_;                        // Without their splits.
};

}  // namespace anygemm::host::tune
