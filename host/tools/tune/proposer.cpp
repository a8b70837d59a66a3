#include "host/tools/tune/proposer.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "host/tools/tune/neighbours.h"

namespace anygemm::host::tune {
namespace {

// This many of the fastest kernels get all their splits and their neighbours tried.
constexpr size_t kLeaders = 2;
constexpr std::array<uint32_t, 14> kTriedSplits{1, 2, 3, 4, 5, 6, 7, 8, 12, 14, 16, 24, 32, 64};
constexpr std::array<uint32_t, 3> kTriedTailSplits{4, 8, 16};
// Over the best time: a prediction beyond this is not followed up. The cost model alone is trusted less.
constexpr double kHopeless = 1.2;
constexpr double kHopelessUnseen = 1.5;
// In doublings: what another type of A counts for, and how far a winner is carried to other shapes.
constexpr double kOtherTypeDistance = 2;
constexpr double kWinnersReach = 6;

std::string stem_of(const std::string& kernel) { return kernel.substr(0, kernel.find('/')); }

double loose_distance(const GemmShape& shape, GemmShape other) {
  const bool is_other_type = other.a.type != shape.a.type;
  if (is_quantized(other.a.type) && is_quantized(shape.a.type)) other.a.type = shape.a.type;
  return distance_between(shape, other) + (is_other_type ? kOtherTypeDistance : 0);
}

uint64_t unrolled_fragments(const Kernel& kernel) {
  return uint64_t{kernel.fragments.m} * kernel.fragments.n * kernel.fragments.k;
}

harness::SharedWorkload workload_of(const GemmShape& shape) {
  std::vector<Operand> packed;
  if (shape.a.form == InputForm::packed) packed.push_back(Operand::a);
  if (shape.b.form == InputForm::packed) packed.push_back(Operand::b);
  return harness::gemm_workload(plain_problem_of(shape), std::move(packed));
}

void sort_by_seconds(std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, {}, &Candidate::seconds);
}

}  // namespace

Subject subject_for(const GemmShape& shape, const DeviceFacts& facts) {
  const auto problem = std::get<Problem>(workload_of(shape)->request(facts));
  const GemmShape seen = parse_shape(make_plan(problem, facts).shape);
  // The device may leave an input as it lies, and a wide GEMM is transposed.
  const bool is_same_gemm = seen.a.form == shape.a.form && seen.b.form == shape.b.form && seen.m == shape.m;
  return is_same_gemm ? Subject{seen, problem, workload_of(seen)} : subject_for(seen, facts);
}

Proposer::Proposer(const DeviceFacts& facts, const Journal& journal, TuningTable incumbents)
    : facts_(facts), journal_(journal), incumbents_(std::move(incumbents)) {
  for (const auto& [shape, entry] : incumbents_.entries) winners_.emplace(shape, entry.choice.kernel);
}

std::string Proposer::untimed_incumbent(const Subject& subject) const {
  const auto entry = incumbents_.entries.find(subject.shape);
  if (entry == incumbents_.entries.end()) return {};
  const Candidate judged = judge_kernels(subject.problem, facts_, {&entry->second.choice, 1}).at(0);
  const bool is_wanted = judged.rejection.empty() &&
                         !journal_.times_of(subject.shape).contains(judged.kernel) &&
                         !journal_.is_banned(candidate_key(subject.shape, judged.kernel));
  return is_wanted ? judged.kernel : "";
}

std::string Proposer::untuned(const Subject& subject) const {
  for (const Candidate& candidate : rank_candidates(subject.problem, facts_)) {
    if (candidate.rejection.empty() && !journal_.is_banned(candidate_key(subject.shape, candidate.kernel)))
      return candidate.kernel;
  }
  return {};
}

double Proposer::estimate(const Subject& subject, const std::string& kernel) const {
  const KernelChoice choice = parse_kernel(kernel);
  const Candidate judged = judge_kernels(subject.problem, facts_, {&choice, 1}).at(0);
  return judged.rejection.empty() ? judged.seconds : 0;
}

std::vector<Candidate> Proposer::standings(const Subject& subject) const {
  std::vector<KernelChoice> choices;
  std::vector<double> seconds;
  for (const auto& [kernel, time] : journal_.times_of(subject.shape)) {
    if (journal_.is_banned(candidate_key(subject.shape, kernel))) continue;
    choices.push_back(parse_kernel(kernel));
    seconds.push_back(time);
  }
  std::vector<Candidate> timed = judge_kernels(subject.problem, facts_, choices);
  for (size_t i = 0; i < timed.size(); ++i) timed[i].seconds = seconds[i];
  std::erase_if(timed, [](const Candidate& candidate) { return !candidate.rejection.empty(); });
  sort_by_seconds(timed);
  return timed;
}

void Proposer::learn(const Subject& subject) {
  const std::vector<Candidate> timed = standings(subject);
  if (timed.empty()) return;
  winners_.insert_or_assign(subject.shape, parse_kernel(timed[0].kernel).kernel);
  std::set<std::string> seen;
  for (const Candidate& candidate : timed) {
    const std::string stem = stem_of(candidate.kernel);
    if (seen.insert(stem).second)
      corrections_[stem][subject.shape] = candidate.seconds / estimate(subject, candidate.kernel);
  }
}

double Proposer::correction(const GemmShape& shape, const std::string& stem) const {
  const auto known = corrections_.find(stem);
  if (known == corrections_.end()) return 0;
  double nearest = kWinnersReach;
  double result = 0;
  for (const auto& [other, ratio] : known->second) {
    const double distance = loose_distance(shape, other);
    if (distance >= nearest) continue;
    nearest = distance;
    result = ratio;
  }
  return result;
}

std::vector<KernelChoice> Proposer::choices_for(const Subject& subject,
                                                const std::vector<Candidate>& timed) const {
  std::vector<KernelChoice> choices;
  const auto add = [&](const Kernel& kernel) {
    if (std::ranges::find(choices, kernel, &KernelChoice::kernel) == choices.end())
      choices.push_back({kernel});
  };
  for (const Candidate& candidate : rank_candidates(subject.problem, facts_)) {
    if (candidate.rejection.empty()) add(parse_kernel(candidate.kernel).kernel);
  }
  for (const auto& [shape, kernel] : winners_) {
    if (loose_distance(subject.shape, shape) < kWinnersReach) add(kernel);
  }
  std::vector<Kernel> leaders;
  for (const Candidate& candidate : timed) {
    const Kernel kernel = parse_kernel(candidate.kernel).kernel;
    if (leaders.size() < kLeaders && std::ranges::find(leaders, kernel) == leaders.end())
      leaders.push_back(kernel);
  }
  for (const Kernel& leader : leaders) {
    for (const Kernel& neighbour : neighbours_of(leader)) {
      // A software driver can take many minutes to compile a larger one, and cannot be stopped.
      if (facts_.kind != DeviceKind::software || unrolled_fragments(neighbour) <= unrolled_fragments(leader))
        add(neighbour);
    }
  }
  for (const Kernel& leader : leaders) {
    for (const uint32_t split : kTriedSplits) choices.push_back({leader, split});
    for (const uint32_t split : kTriedTailSplits) choices.push_back({leader, split, true});
  }
  return choices;
}

std::vector<Candidate> Proposer::proposals(const Subject& subject) const {
  const std::vector<Candidate> timed = standings(subject);
  const std::string leader = timed.empty() ? untuned(subject) : timed[0].kernel;
  if (leader.empty()) return {};
  const double leaders_estimate = estimate(subject, leader);
  double usual =
      timed.empty() ? correction(subject.shape, stem_of(leader)) : timed[0].seconds / leaders_estimate;
  if (usual == 0) usual = 1;
  const double best = usual * leaders_estimate;
  std::set<std::string> seen;
  for (const auto& [kernel, seconds] : journal_.times_of(subject.shape)) seen.insert(kernel);

  std::vector<Candidate> hopefuls;
  for (Candidate& candidate : judge_kernels(subject.problem, facts_, choices_for(subject, timed))) {
    if (!candidate.rejection.empty() || !seen.insert(candidate.kernel).second) continue;
    const double known = correction(subject.shape, stem_of(candidate.kernel));
    candidate.seconds *= known != 0 ? known : usual;
    if (candidate.seconds <= best * (known != 0 ? kHopeless : kHopelessUnseen) &&
        !journal_.is_banned(candidate_key(subject.shape, candidate.kernel))) {
      hopefuls.push_back(candidate);
    }
  }
  sort_by_seconds(hopefuls);
  return hopefuls;
}

}  // namespace anygemm::host::tune
