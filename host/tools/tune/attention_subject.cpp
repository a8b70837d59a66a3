// An attention as the tuner's subject.
#include <algorithm>
#include <set>

#include "host/ops/attention/planner.h"
#include "host/tools/tune/subject.h"

namespace anygemm::host::tune {
namespace {

// Larger workgroups and steps than this are never faster.
constexpr uint32_t kLargestNumber = 256;

// Many are illegal. The built-in kernels have every tile and step of the matrix family, but
// only a guess at how many of the queries' fragments fit in registers.
std::set<AttentionKernel> neighbours_of(const AttentionKernel& kernel) {
  std::set<AttentionKernel> neighbours;
  const auto add = [&](uint32_t AttentionKernel::*field, uint32_t value) {
    AttentionKernel neighbour = kernel;
    neighbour.*field = value;
    if (neighbour != kernel && value <= kLargestNumber) neighbours.insert(neighbour);
  };
  if (kernel.uses_matrix_units) {
    const uint32_t resident = kernel.resident_fragments;
    for (const uint32_t change : {1U, 2U, 4U}) {
      add(&AttentionKernel::resident_fragments, resident + change);
      add(&AttentionKernel::resident_fragments, resident - std::min(change, resident));
    }
    return neighbours;
  }
  for (const auto field : {&AttentionKernel::step, &AttentionKernel::teams, &AttentionKernel::threads}) {
    add(field, kernel.*field * 2);
    add(field, kernel.*field / 2);
  }
  return neighbours;
}

class AttentionSpace final : public SearchSpace {
 public:
  AttentionSpace(const Attention& attention, const DeviceFacts& facts)
      : attention_(attention), target_(facts) {}

  [[nodiscard]] std::vector<Candidate> built_in() const override {
    std::vector<Candidate> candidates;
    for (const EstimatedChoice& one : attention_choices(attention_, target_.facts))
      candidates.push_back({.kernel = name_of(one.choice), .seconds = one.seconds});
    return candidates;
  }

  [[nodiscard]] std::vector<Candidate> judge(std::span<const std::string> kernels) const override {
    std::vector<Candidate> candidates;
    for (const std::string& kernel : kernels) candidates.push_back(judged(parse_attention_kernel(kernel)));
    return candidates;
  }

  [[nodiscard]] std::vector<Candidate> neighbours(const std::string& kernel) const override {
    const AttentionChoice leader = parse_attention_kernel(kernel);
    const uint32_t most = most_registers(leader.kernel);
    std::vector<Candidate> candidates;
    for (const AttentionKernel& neighbour : neighbours_of(leader.kernel)) {
      if (why_illegal(neighbour, attention_, target_).empty() && registers_of(neighbour) <= most)
        candidates.push_back(judged({neighbour, leader.split}));
    }
    return candidates;
  }

  [[nodiscard]] std::vector<Candidate> splits(const std::string& kernel) const override {
    const auto [leader, own] = parse_attention_kernel(kernel);
    std::vector<Candidate> candidates;
    for (const uint32_t split : std::set{1U, own / 2, own * 2 / 3, own * 3 / 4, own - 1, own + 1, own * 4 / 3,
                                         own * 3 / 2, own * 2, own * 3, own * 4})
      candidates.push_back(judged({leader, split}));
    return candidates;
  }

  [[nodiscard]] double unseen_seconds(const std::string& kernel) const override {
    return cold_code_seconds(attention_, parse_attention_kernel(kernel), target_);
  }

 private:
  [[nodiscard]] Candidate judged(const AttentionChoice& choice) const {
    const std::string fault = why_illegal(choice.kernel, attention_, target_);
    if (!fault.empty()) return {.kernel = name_of(choice), .rejection = fault};
    const EstimatedChoice estimated = with_best_split(attention_, choice, target_);
    return {.kernel = name_of(estimated.choice), .seconds = estimated.seconds};
  }

  [[nodiscard]] uint32_t registers_of(const AttentionKernel& kernel) const {
    return footprint_of(kernel, attention_, target_).registers;
  }

  // The count is a guess, so a little more than any built-in kernel takes is worth a try. Far more would
  // spill, and run many times as long as its slices allow for. A software driver can take minutes to compile
  // a larger kernel.
  [[nodiscard]] uint32_t most_registers(const AttentionKernel& leader) const {
    if (target_.facts.kind == DeviceKind::software) return registers_of(leader);
    uint32_t most = 0;
    for (const AttentionKernel& kernel : attention_kernels(attention_, target_))
      most = std::max(most, registers_of(kernel));
    return most + (most / 8);
  }

  Attention attention_;
  Target target_;
};

}  // namespace

Subject subject_for(const AttentionShape& shape, const DeviceFacts& facts) {
  const Attention attention = attention_of(shape);
  return {shape, attention, harness::attention_workload(attention),
          std::make_shared<AttentionSpace>(attention, facts)};
}

}  // namespace anygemm::host::tune
