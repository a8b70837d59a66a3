// The tuner's candidates for an attention, and its check of their results, without a device.
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <limits>
#include <set>

#include "host/cpu/reference/attention.h"
#include "host/ops/attention/planner.h"
#include "host/tools/harness/host_inputs.h"
#include "host/tools/tune/attention_check.h"
#include "host/tools/tune/proposer.h"
#include "tests/device/saved_devices.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;
using namespace host::tune;
using Catch::Matchers::StartsWith;

TEST_CASE("the search for an attention leaves the built-in kernels and splits, and resumes", "[tuning]") {
  DeviceFacts facts = saved_device("nvidia-h100");
  facts.tuning = std::make_shared<TuningTable>();
  const ScratchFolder folder;
  const Subject subject =
      subject_for(parse_any_shape("attention 512x16384 heads=32/8 dims=128 mask=given"), facts);
  std::set<std::string> built_in;
  for (const Candidate& candidate : subject.space->built_in()) built_in.insert(candidate.kernel);
  const AttentionChoice untuned = parse_attention_kernel(subject.space->built_in().at(0).kernel);
  REQUIRE(untuned.kernel.resident_fragments != 0);
  // On this device the cost model's kernel is best with one fragment fewer in registers, and twice the split.
  AttentionChoice best{untuned.kernel, 2 * untuned.split};
  --best.kernel.resident_fragments;
  const auto gain_of = [&](const std::string& kernel) {
    const AttentionChoice choice = parse_attention_kernel(kernel);
    if (choice.kernel != best.kernel) return 1.0;
    return choice.split == best.split ? 4.0 : 2.0;
  };

  std::set<std::string> tried;
  std::string leader;
  for (bool has_proposals = true; has_proposals;) {
    Journal journal(folder.path() / "journal", facts, false, {});
    Proposer proposer(journal);
    proposer.learn(subject);
    Times times;
    for (const Candidate& proposal : proposer.proposals(subject)) {
      REQUIRE(tried.insert(proposal.kernel).second);
      CHECK(plan_request(subject.request, facts, {.forced_kernel = proposal.kernel}).kernel ==
            proposal.kernel);
      times[proposal.kernel] = Proposer::estimate(subject, proposal.kernel) / gain_of(proposal.kernel);
    }
    journal.add(subject.shape, times);
    leader = proposer.standings(subject).at(0).kernel;
    has_proposals = !times.empty();
  }
  CHECK(leader == name_of(best));
  CHECK_FALSE(built_in.contains(leader));
}

TEST_CASE("a generated token's attention is charged for its cold code, and more for a merge", "[tuning]") {
  const DeviceFacts facts = saved_device("nvidia-h100");
  const auto unseen = [&](const std::string& sizes, const std::string& split) {
    const Need need{.shape = parse_any_shape("attention " + sizes + " heads=32/4 dims=128 mask=given")};
    return subject_for(need, facts, uint64_t{1} << 30U, 1)
        .space->unseen_seconds("attention-scalar-t128-r2-k32-v4/split" + split);
  };
  CHECK(unseen("1x256", "1") > 0);
  CHECK(unseen("1x256", "8") > unseen("1x256", "1"));
  CHECK(unseen("64x256", "8") == 0);
}

TEST_CASE("every kernel that the search for an attention can reach has a name that can be forced",
          "[tuning]") {
  for (const char* device : {"nvidia-h100", "lavapipe"}) {
    const DeviceFacts facts = saved_device(device);
    const Subject subject = subject_for(parse_any_shape("attention 1x500 heads=2 dims=32"), facts);
    std::vector<Candidate> reached = subject.space->built_in();
    const size_t built_in = reached.size();
    std::set<std::string> seen;
    for (size_t next = 0; next < reached.size(); ++next) {
      const std::string kernel = reached[next].kernel;
      CHECK(plan_request(subject.request, facts, {.forced_kernel = kernel}).kernel == kernel);
      for (const Candidate& neighbour : subject.space->neighbours(kernel)) {
        if (seen.insert(neighbour.kernel).second) reached.push_back(neighbour);
      }
    }
    CHECK(reached.size() > built_in);
  }
}

TEST_CASE("a ban on an attention's kernel holds for all sizes of its kind", "[tuning]") {
  const auto key = [](const char* shape) { return candidate_key(parse_any_shape(shape), "kernel/split2"); };
  CHECK(key("attention 1x99 heads=8/2 dims=64 k=q8_0 batches=3") == "kernel on attention dims=64x64 k=q8_0");
  CHECK(key("attention 7x8 heads=1 dims=64 mask=causal") == "kernel on attention dims=64x64 mask=causal");
}

TEST_CASE("one wrong element anywhere in a candidate's attention is found", "[tuning]") {
  const Attention attention =
      attention_of(parse_attention_shape("attention 9x40 heads=4/2 dims=16x8 mask=given batches=2"));
  const harness::HostInputs inputs(harness::attention_workload(attention), {});
  const Operands operands = inputs.operands({});
  std::vector<float> earlier;
  std::vector<float> right;  // In other bits.
  for (uint64_t row = 0; row < attention.batches * attention.queries * attention.heads; ++row) {
    const ExactRow exact =
        exact_attention_row(attention, operands, {.batch = row / 36, .head = row % 4, .query = row / 4 % 9});
    for (size_t c = 0; c < exact.values.size(); ++c) {
      earlier.push_back(static_cast<float>(exact.values[c]));
      right.push_back(static_cast<float>(exact.values[c] + (exact.bounds[c] / 16)));
    }
  }
  CHECK(fault_in_unlike_rows(attention, operands, right, earlier).empty());
  for (const float error :
       {0.5F, std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
    for (size_t index = 0; index < right.size(); index += 23) {
      std::vector<float> wrong = right;
      wrong[index] += error;
      CHECK_THAT(
          fault_in_unlike_rows(attention, operands, wrong, earlier),
          StartsWith("element " + std::to_string(index % 8) + " of query " + std::to_string(index / 32 % 9) +
                     ", head " + std::to_string(index / 8 % 4) + ", batch " + std::to_string(index / 288)));
    }
  }
}

}  // namespace
}  // namespace anygemm::test
