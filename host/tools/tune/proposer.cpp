#include "host/tools/tune/proposer.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

namespace anygemm::host::tune {
namespace {

// This many of the fastest kernels get all their splits and their neighbours tried.
constexpr size_t kLeaders = 2;
// Over the best time: a prediction beyond this is not followed up. The cost model alone is trusted less.
constexpr double kHopeless = 1.2;
constexpr double kHopelessUnseen = 1.5;
// In doublings: what another type of A or of the cache counts for, and how far a winner is carried to other
// shapes.
constexpr double kOtherTypeDistance = 2;
constexpr double kWinnersReach = 6;

std::string stem_of(const std::string& kernel) { return kernel.substr(0, kernel.find('/')); }

double loose_distance(const GemmShape& shape, GemmShape other) {
  const bool is_other_type = other.a.type != shape.a.type;
  if (is_quantized(other.a.type) && is_quantized(shape.a.type)) other.a.type = shape.a.type;
  return distance_between(shape, other) + (is_other_type ? kOtherTypeDistance : 0);
}

double loose_distance(const AttentionShape& shape, AttentionShape other) {
  const bool is_other_type = other.k_type != shape.k_type || other.v_type != shape.v_type;
  if (is_quantized(other.k_type) && is_quantized(shape.k_type)) other.k_type = shape.k_type;
  if (is_quantized(other.v_type) && is_quantized(shape.v_type)) other.v_type = shape.v_type;
  return distance_between(shape, other) + (is_other_type ? kOtherTypeDistance : 0);
}

double loose_distance(const AnyShape& shape, const AnyShape& other) {
  if (shape.index() != other.index()) return std::numeric_limits<double>::infinity();
  return std::visit(
      [&]<typename Shape>(const Shape& own) { return loose_distance(own, std::get<Shape>(other)); }, shape);
}

void sort_by_seconds(std::vector<Candidate>& candidates) {
  std::ranges::stable_sort(candidates, {}, &Candidate::seconds);
}

}  // namespace

Proposer::Proposer(const Journal& journal, const TuningTable& incumbents)
    : journal_(journal), incumbents_(incumbents.named_entries()) {
  for (const auto& [shape, entry] : incumbents_) winners_.emplace(shape, stem_of(entry.choice));
}

std::string Proposer::untimed_incumbent(const Subject& subject) const {
  const auto entry = incumbents_.find(subject.shape);
  const std::string& kernel =
      subject.incumbent.empty() && entry != incumbents_.end() ? entry->second.choice : subject.incumbent;
  if (kernel.empty()) return {};
  const Candidate judged = subject.space->judge({&kernel, 1}).at(0);
  const bool is_wanted = judged.rejection.empty() &&
                         !journal_.times_of(subject.shape).contains(judged.kernel) &&
                         !journal_.is_banned(candidate_key(subject.shape, judged.kernel));
  return is_wanted ? judged.kernel : "";
}

std::string Proposer::untuned(const Subject& subject) const {
  for (const Candidate& candidate : subject.space->built_in()) {
    if (candidate.rejection.empty() && !journal_.is_banned(candidate_key(subject.shape, candidate.kernel)))
      return candidate.kernel;
  }
  return {};
}

double Proposer::estimate(const Subject& subject, const std::string& kernel) {
  const Candidate judged = subject.space->judge({&kernel, 1}).at(0);
  return judged.rejection.empty() ? judged.seconds : 0;
}

std::vector<Candidate> Proposer::standings(const Subject& subject) const {
  std::vector<std::string> kernels;
  std::vector<double> seconds;
  for (const auto& [kernel, time] : journal_.times_of(subject.shape)) {
    if (journal_.is_banned(candidate_key(subject.shape, kernel))) continue;
    kernels.push_back(kernel);
    seconds.push_back(time);
  }
  std::vector<Candidate> timed = subject.space->judge(kernels);
  for (size_t i = 0; i < timed.size(); ++i) timed[i].seconds = seconds[i];
  std::erase_if(timed, [](const Candidate& candidate) { return !candidate.rejection.empty(); });
  sort_by_seconds(timed);
  return timed;
}

void Proposer::learn(const Subject& subject) {
  const std::vector<Candidate> timed = standings(subject);
  if (timed.empty()) return;
  winners_.insert_or_assign(subject.shape, stem_of(timed[0].kernel));
  std::set<std::string> seen;
  for (const Candidate& candidate : timed) {
    const std::string stem = stem_of(candidate.kernel);
    if (seen.insert(stem).second)
      corrections_[stem][subject.shape] = candidate.seconds / estimate(subject, candidate.kernel);
  }
}

double Proposer::correction(const AnyShape& shape, const std::string& stem) const {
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

std::vector<Candidate> Proposer::candidates_for(const Subject& subject,
                                                const std::vector<Candidate>& timed) const {
  const SearchSpace& space = *subject.space;
  std::vector<Candidate> candidates = space.built_in();
  const auto add = [&](const std::vector<Candidate>& more) {
    candidates.insert(candidates.end(), more.begin(), more.end());
  };
  std::vector<std::string> winners;
  for (const auto& [shape, stem] : winners_) {
    if (loose_distance(subject.shape, shape) < kWinnersReach && std::ranges::count(winners, stem) == 0)
      winners.push_back(stem);
  }
  add(space.judge(winners));
  std::vector<std::string> leaders;
  for (const Candidate& candidate : timed) {
    if (leaders.size() < kLeaders && std::ranges::count(leaders, stem_of(candidate.kernel), stem_of) == 0)
      leaders.push_back(candidate.kernel);
  }
  for (const std::string& leader : leaders) add(space.neighbours(leader));
  for (const std::string& leader : leaders) add(space.splits(leader));
  return candidates;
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
  for (Candidate& candidate : candidates_for(subject, timed)) {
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
