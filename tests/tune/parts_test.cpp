// The tuner's timer, journal and proposer, without a device.
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <set>

#include "host/core/error.h"
#include "host/ops/tuning/table.h"
#include "host/tools/tune/journal.h"
#include "host/tools/tune/neighbours.h"
#include "host/tools/tune/proposer.h"
#include "host/tools/tune/suites.h"
#include "host/tools/tune/timer.h"
#include "tests/device/saved_devices.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;
using namespace host::tune;

// Its clock sinks when told to, and comes back after 0.6 s of work.
class SinkingGpu {
 public:
  Burst work(double seconds) {
    return [this, seconds] {
      if (bursts_until_sinking_-- == 0) cold_for_ = kWarmingSeconds;
      const double taken = seconds * (cold_for_ > 0 ? kSunkSlowness : slowness_);
      cold_for_ -= taken;
      busy_seconds += taken;
      return taken;
    };
  }
  void sink_after(int bursts) { bursts_until_sinking_ = bursts; }
  void throttle(double slowness) { slowness_ = slowness; }

  double busy_seconds = 0;

 private:
  static constexpr double kWarmingSeconds = 0.6;
  static constexpr double kSunkSlowness = 4.5;
  double cold_for_ = kWarmingSeconds;
  double slowness_ = 1;
  int bursts_until_sinking_ = -1;
};

TEST_CASE("a race is timed at the full clock, whenever that sinks", "[tuning]") {
  SinkingGpu gpu;
  Timer track(gpu.work(1e-3));
  const std::vector runners{gpu.work(2e-3), gpu.work(1.9e-3), gpu.work(2.1e-3)};
  for (const int bursts : {-1, 0, 2, 5, -1}) {
    CAPTURE(bursts);
    gpu.sink_after(bursts);
    CHECK(track.race(runners, 3) == std::vector{2e-3, 1.9e-3, 2.1e-3});
  }
  gpu.busy_seconds = 0;
  track.race(runners, 3);
  CHECK(gpu.busy_seconds < 0.03);
}

TEST_CASE("a clock that stays down is waited for only once", "[tuning]") {
  SinkingGpu gpu;
  Timer track(gpu.work(1e-3));
  const std::vector runners{gpu.work(2e-3), gpu.work(1e-3)};
  track.race(runners, 3);
  gpu.throttle(1.5);
  track.race(runners, 3);
  gpu.busy_seconds = 0;
  const std::vector<double> seconds = track.race(runners, 3);
  CHECK(seconds[0] / seconds[1] == Catch::Approx(2));
  CHECK(gpu.busy_seconds < 0.03);
}

struct JournalFixture {
  JournalFixture() { facts.tuning = std::make_shared<TuningTable>(); }

  [[nodiscard]] Journal open(bool forgets_times = false) const { return {path, facts, forgets_times, {}}; }

  ScratchFolder folder;
  std::filesystem::path path = folder.path() / "journal";
  DeviceFacts facts = saved_device("nvidia-h100");
  GemmShape shape = parse_shape("2048x512x4096 a=f16");
  Times times{{"scalar-u4x4x4-w8x8x1-r1x1x4-b1/split2", 0.25}};
};

TEST_CASE_METHOD(JournalFixture, "a journal keeps its times, and bans what never came back", "[tuning]") {
  const std::vector<std::string> keys{"survivor", "culprit"};
  {
    Journal journal = open();
    journal.add(shape, times);
    journal.begin(keys);
    journal.end({keys.data(), 1});
    CHECK_THROWS_AS(open(), Error);
  }
  std::ofstream(path, std::ios::app)
      << "no such line\ntime | 2048x512x4096 a=f16 | scalar-u4x4x4-w8x8x1-r1x1x4-b1/split2 | 0.1";
  for (int run = 0; run < 2; ++run) {
    const Journal journal = open();
    CHECK(journal.times_of(shape) == times);
    CHECK(journal.is_banned("culprit"));
    CHECK_FALSE(journal.is_banned("survivor"));
  }
  SECTION("a new driver outdates the times") { ++facts.driver_version; }
  SECTION("so does a restart") { std::ignore = open(true); }
  const Journal journal = open();
  CHECK(journal.times_of(shape).empty());
  CHECK(journal.is_banned("culprit"));
}

TEST_CASE_METHOD(JournalFixture, "a file that is not the device's journal is left alone", "[tuning]") {
  open().add(shape, times);
  const uintmax_t size = std::filesystem::file_size(path);
  ++facts.device_id;
  CHECK_THROWS_AS(open(), Error);
  CHECK(std::filesystem::file_size(path) == size);
}

TEST_CASE_METHOD(JournalFixture, "the search climbs to a kernel that the catalogue lacks", "[tuning]") {
  Journal journal = open();
  Proposer proposer(journal);
  const Subject subject = subject_for(shape, facts);
  const std::string untuned = proposer.untuned(subject);
  // On this device a tile whose K is 48 or 96 is twice as fast as the cost model thinks.
  const auto is_favoured = [](const std::string& kernel) {
    return parse_kernel(kernel).kernel.tile().k % 3 == 0;
  };
  std::set<std::string> tried;
  for (int pass = 0; pass < 10; ++pass) {
    std::vector<Candidate> proposals = proposer.proposals(subject);
    proposals.resize(std::min<size_t>(proposals.size(), 8));
    for (const Candidate& proposal : proposals) {
      CHECK(tried.insert(proposal.kernel).second);
      const double seconds = Proposer::estimate(subject, proposal.kernel);
      journal.add(shape, {{proposal.kernel, is_favoured(proposal.kernel) ? seconds / 2 : seconds}});
    }
    proposer.learn(subject);
  }
  const std::string winner = proposer.standings(subject).at(0).kernel;
  CHECK(tried.contains(untuned));
  CHECK(is_favoured(winner));

  for (const std::string& kernel : {winner, untuned}) journal.ban(candidate_key(shape, kernel), "it crashed");
  CHECK(proposer.standings(subject).at(0).kernel != winner);
  CHECK(proposer.untuned(subject) != untuned);
}

TEST_CASE("every suite can be planned, and its kernels' neighbours have names", "[tuning]") {
  for (const char* name : {"nvidia-h100", "baseline", "amd-rdna3"}) {
    const DeviceFacts facts = saved_device(name);
    std::set<std::string> kernels;
    for (const auto& [suite, shapes] : suites()) {
      for (const AnyShape& shape : shapes) {
        const Subject subject = subject_for(shape, facts);
        const Plan plan = plan_request(subject.request, facts, {});
        CHECK(plan.shape == text_of(subject.shape));
        if (is_gemm(subject.request)) kernels.insert(plan.kernel);
      }
    }
    for (const std::string& kernel : kernels) {
      const std::vector<Kernel> neighbours = neighbours_of(parse_kernel(kernel).kernel);
      CHECK(neighbours.size() > 5);
      for (const Kernel& neighbour : neighbours)
        CHECK((parse_kernel(name_of(neighbour)).kernel == neighbour));
    }
  }
}

}  // namespace
}  // namespace anygemm::test
