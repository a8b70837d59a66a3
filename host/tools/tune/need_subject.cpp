// A program's need as the tuner's subject: only the kernels that the program would use, on a problem that is
// small enough to time often.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/tools/tune/subject.h"
#include "host/tools/tune/uneven_routing.h"

namespace anygemm::host::tune {
namespace {

// A race is some 50 runs, so it then takes a second.
constexpr double kLongestSeconds = 0.02;
// A stand-in must still fill the device. On an H200, two kernels differed twofold on a quarter of an output
// layer of 600 MB, and gave the model the same speed. An integrated GPU is small, and shares the host's
// memory.
constexpr uint64_t kMostDiscreteBytes = uint64_t{1} << 30U;
constexpr uint64_t kMostOtherBytes = uint64_t{256} << 20U;
// A device on which so few rows take that long is a small one, and they fill it.
constexpr uint64_t kLeastRows = 2048;
constexpr uint64_t kRowMultiple = 256;
constexpr uint64_t kLeastKeys = 1024;

// Half the memory or the work, in the same tiles. Each expert that has several tokens keeps their number.
std::optional<AnyShape> halved(GemmShape shape) {
  if (shape.experts / 2 >= std::max<uint64_t>(shape.batch_count[0], 2)) {
    shape.experts /= 2;
    auto& [used, tokens] = shape.batch_count;
    if (used * tokens > shape.experts / 2) tokens = divide_up(tokens, 2);
  } else if (shape.m / 2 >= std::max(kLeastRows, shape.n)) {
    shape.m = round_up(shape.m / 2, kRowMultiple);
  } else {
    return std::nullopt;
  }
  return shape;
}

std::optional<AnyShape> halved(AttentionShape shape) {
  shape.keys /= 2;
  return shape.keys >= std::max(kLeastKeys, 2 * shape.queries) ? std::optional<AnyShape>(shape)
                                                               : std::nullopt;
}

uint64_t bytes_of(const Subject& subject) {
  uint64_t bytes = 0;
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::mask, Operand::d})
    bytes = saturating_add(bytes, subject.workload->bytes(operand));
  return bytes;
}

double seconds_of(const Subject& subject, const DeviceFacts& facts) {
  return plan_request(subject.request, facts, {.listing = Listing::window}).seconds;
}

// Estimates stay those of the real shape, as the table's weights are relative to them.
class NeededSpace final : public SearchSpace {
 public:
  // `stand_in` is null where the real shape is timed.
  NeededSpace(std::shared_ptr<const SearchSpace> real, std::shared_ptr<const SearchSpace> stand_in,
              const Need& need)
      : real_(std::move(real)),
        stand_in_(std::move(stand_in)),
        takes_(need.takes),
        // A stand-in has another last wave.
        splits_(stand_in_ && need.splits == Splits::all ? Splits::without_tail : need.splits) {}

  [[nodiscard]] std::vector<Candidate> built_in() const override {
    std::vector<Candidate> candidates = screened(with_usable_splits(real_->built_in()));
    const auto is_usable = [](const Candidate& candidate) { return candidate.rejection.empty(); };
    if (std::ranges::none_of(candidates, is_usable)) {
      // A fusion takes a GEMV kernel that is expected to spill, if all of them are.
      std::vector<std::string> kernels;
      kernels.reserve(candidates.size());
      for (const Candidate& candidate : candidates) kernels.push_back(candidate.kernel);
      candidates = judge(kernels);
    }
    // The planner's order is kept, since the first is what the program runs untuned.
    std::ranges::stable_partition(candidates, is_usable);
    return candidates;
  }

  [[nodiscard]] std::vector<Candidate> judge(std::span<const std::string> kernels) const override {
    std::vector<Candidate> candidates = real_->judge(kernels);
    for (size_t i = 0; i < kernels.size(); ++i) {
      if (kernels[i].find('/') == std::string::npos) candidates[i] = with_usable_split(candidates[i]);
    }
    return screened(std::move(candidates));
  }

  [[nodiscard]] std::vector<Candidate> neighbours(const std::string& kernel) const override {
    return screened(with_usable_splits(real_->neighbours(kernel)));
  }

  [[nodiscard]] std::vector<Candidate> splits(const std::string& kernel) const override {
    return screened(real_->splits(kernel));
  }

  [[nodiscard]] double unseen_seconds(const std::string& kernel) const override {
    return real_->unseen_seconds(kernel);
  }

 private:
  [[nodiscard]] Candidate with_usable_split(const Candidate& candidate) const {
    std::string name = candidate.kernel.substr(0, candidate.kernel.find('/'));
    if (splits_ == Splits::without_tail && candidate.kernel.ends_with("-tail")) {
      name += "/split1";
    } else if (splits_ != Splits::none) {
      return candidate;
    }
    return real_->judge({&name, 1}).at(0);
  }

  [[nodiscard]] std::vector<Candidate> with_usable_splits(std::vector<Candidate> candidates) const {
    for (Candidate& candidate : candidates) {
      if (candidate.rejection.empty()) candidate = with_usable_split(candidate);
    }
    return candidates;
  }

  [[nodiscard]] bool is_wanted(const std::string& kernel) const {
    if (const auto known = verdicts_.find(kernel); known != verdicts_.end()) return known->second;
    return verdicts_[kernel] = with_usable_split({.kernel = kernel}).kernel == kernel &&
                               (!takes_ || takes_(kernel)) &&
                               (!stand_in_ || stand_in_->judge({&kernel, 1}).at(0).rejection.empty());
  }

  [[nodiscard]] std::vector<Candidate> screened(std::vector<Candidate> candidates) const {
    for (Candidate& candidate : candidates) {
      if (candidate.rejection.empty() && !is_wanted(candidate.kernel))
        candidate.rejection = "the program would not use it, or it cannot be timed";
    }
    return candidates;
  }

  std::shared_ptr<const SearchSpace> real_;
  std::shared_ptr<const SearchSpace> stand_in_;
  std::function<bool(const std::string&)> takes_;
  Splits splits_;
  mutable std::map<std::string, bool> verdicts_;
};

}  // namespace

Subject subject_for(const Need& need, const DeviceFacts& facts, uint64_t room_bytes, double slowness) {
  const Subject real = subject_for(need.shape, facts);
  const uint64_t most_bytes =
      std::min(room_bytes, facts.kind == DeviceKind::discrete ? kMostDiscreteBytes : kMostOtherBytes);
  Subject timed = real;
  while (bytes_of(timed) > most_bytes || slowness * seconds_of(timed, facts) > kLongestSeconds) {
    const std::optional<AnyShape> half = std::visit([](const auto& own) { return halved(own); }, timed.shape);
    if (!half) break;
    timed = subject_for(*half, facts);
  }
  if (const auto* gemm = std::get_if<GemmShape>(&timed.shape))
    timed.workload = with_uneven_routing(timed.workload, *gemm);
  const bool is_real = timed.shape == real.shape;
  return {.shape = real.shape,
          .request = timed.request,
          .workload = timed.workload,
          .space = std::make_shared<NeededSpace>(real.space, is_real ? nullptr : timed.space, need),
          .scale = is_real ? 1 : seconds_of(real, facts) / seconds_of(timed, facts),
          .incumbent = need.incumbent};
}

}  // namespace anygemm::host::tune
