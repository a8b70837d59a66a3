// What the tuner makes of a model, on saved devices. tests/ggml/test_tuning.py compares it with the plugin.
#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <set>

#include "host/ops/tuning/table.h"
#include "host/tools/tune/models/model_needs.h"
#include "host/tools/tune/subject.h"
#include "host/tools/tune/time_shares.h"
#include "tests/device/saved_devices.h"

namespace anygemm::test {
namespace {

using namespace host;
using namespace host::tune;

constexpr uint64_t kMebibyte = uint64_t{1} << 20U;

// One layer of a model, with the widths of Qwen3-235B-A22B. It also has a dense feed-forward network.
Model large_model() {
  GgufHeader header{.architecture = "m",
                    .numbers = {{"m.block_count", {1}},
                                {"m.attention.head_count", {64}},
                                {"m.attention.head_count_kv", {4}},
                                {"m.attention.key_length", {128}},
                                {"m.attention.value_length", {128}},
                                {"m.attention.layer_norm_rms_epsilon", {1e-6}},
                                {"m.expert_used_count", {8}}}};
  const auto add = [&](const std::string& name, Type type, uint64_t k, uint64_t m, uint64_t matrices = 1) {
    header.tensors[name + ".weight"] = {{k, m, matrices, 1}, static_cast<uint32_t>(info(type).ggml_number)};
  };
  add("token_embd", Type::q6_k, 4096, 151936);
  add("blk.0.attn_norm", Type::f32, 4096, 1);
  add("blk.0.attn_q", Type::q4_k, 4096, 8192);
  add("blk.0.attn_k", Type::q4_k, 4096, 512);
  add("blk.0.attn_v", Type::q6_k, 4096, 512);
  add("blk.0.attn_output", Type::q4_k, 8192, 4096);
  add("blk.0.ffn_norm", Type::f32, 4096, 1);
  add("blk.0.ffn_gate", Type::q4_k, 4096, 12288);
  add("blk.0.ffn_up", Type::q4_k, 4096, 12288);
  add("blk.0.ffn_down", Type::q6_k, 12288, 4096);
  add("blk.0.ffn_gate_inp", Type::f32, 4096, 128);
  add("blk.0.ffn_gate_exps", Type::q4_k, 4096, 1536, 128);
  add("blk.0.ffn_up_exps", Type::q4_k, 4096, 1536, 128);
  add("blk.0.ffn_down_exps", Type::q6_k, 1536, 4096, 128);
  return model_of(header);
}

DeviceFacts untuned(const std::string& name) {
  DeviceFacts facts = saved_device(name);
  facts.tuning = std::make_shared<TuningTable>();
  return facts;
}

uint64_t operand_bytes(const Subject& subject) {
  uint64_t bytes = 0;
  for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::mask, Operand::d})
    bytes += subject.workload->bytes(operand);
  return bytes;
}

TEST_CASE("each need of a large model is timed under its own shape, in little memory", "[tuning]") {
  const std::string device = GENERATE("nvidia-h100", "amd-rdna2", "amd-rdna3", "intel-xe2");
  const Determinism level = GENERATE(Determinism::run, Determinism::batch, Determinism::portable);
  CAPTURE(device, level);
  const DeviceFacts facts = untuned(device);
  double shares = 0;
  double largest_scale = 1;
  for (const Need& need : needs_of(large_model(), {.tokens = {1, 512}, .determinism = level}, facts)) {
    CAPTURE(text_of(need.shape));
    const Subject subject = subject_for(need, facts, 256 * kMebibyte, 1);
    CHECK(subject.shape == need.shape);
    CHECK(operand_bytes(subject) <= 256 * kMebibyte);
    const Candidate first = subject.space->built_in().at(0);
    REQUIRE(first.rejection.empty());
    CHECK_NOTHROW(plan_request(subject.request, facts, {.forced_kernel = first.kernel}));
    shares += need.share;
    largest_scale = std::max(largest_scale, subject.scale);
  }
  CHECK(shares == Catch::Approx(1));
  CHECK(largest_scale > 2);
}

TEST_CASE("a slower device gets a smaller stand-in", "[tuning]") {
  const DeviceFacts facts = untuned("amd-rdna2");
  const Need need{parse_shape("24576x512x4096 a=q4_k narrowing=f16,int8")};
  const auto rows = [&](double slowness) {
    return std::get<Problem>(subject_for(need, facts, 1024 * kMebibyte, slowness).request).m;
  };
  CHECK(rows(0.01) == 24576);
  CHECK(rows(1000) == 3072);
}

TEST_CASE("a large GPU times an output layer whole", "[tuning]") {
  const Need need{parse_shape("201088x1x2880 a=q8_0:packed narrowing=f16,int8")};
  const DeviceFacts facts = untuned("nvidia-h100");
  CHECK(subject_for(need, facts, 8192 * kMebibyte, 1).scale == 1);
}

TEST_CASE("a prompt's tokens are routed unevenly, and each to different experts", "[tuning]") {
  const Need need{parse_shape("256x1x256 a=q4_k narrowing=f16 batches=4x512 experts=32")};
  const DeviceFacts facts = untuned("amd-rdna2");
  const harness::SharedWorkload workload = subject_for(need, facts, 1024 * kMebibyte, 1).workload;
  std::vector<int32_t> ids(workload->bytes(Operand::ids) / sizeof(int32_t));
  REQUIRE(ids.size() == 4 * 512);
  workload->fill(Operand::ids, std::as_writable_bytes(std::span(ids)), 0, Data::exact);
  std::array<int, 32> tokens{};
  for (const int32_t id : ids) ++tokens.at(static_cast<size_t>(id));
  CHECK(std::ranges::max(tokens) > 100);
  CHECK(std::ranges::min(tokens) < 16);
  for (auto token = ids.begin(); token != ids.end(); token += 4)
    REQUIRE(std::set(token, token + 4).size() == 4);
}

TEST_CASE("a model follows an entry with any kernel that the search may choose for it", "[tuning]") {
  const std::string device = GENERATE("nvidia-h100", "amd-rdna2");
  const uint64_t tokens = GENERATE(1U, 512U);
  const DeviceFacts facts = untuned(device);
  const Model model = large_model();
  const Usage usage{.tokens = {tokens}};
  size_t followed = 0;
  for (const Need& need : needs_of(model, usage, facts)) {
    CAPTURE(device, text_of(need.shape));
    std::vector<Candidate> candidates = subject_for(need, facts, 1024 * kMebibyte, 1).space->built_in();
    std::erase_if(candidates, [](const Candidate& candidate) { return !candidate.rejection.empty(); });
    // The slowest is the one that the planner would never choose by itself.
    const std::string kernel = candidates.back().kernel;
    auto table = std::make_shared<TuningTable>();
    table->set(need.shape, kernel, 1e-3);
    DeviceFacts tuned = facts;
    tuned.tuning = table;
    const std::vector<Need> later = needs_of(model, usage, tuned);
    const auto same = std::ranges::find(later, need.shape, &Need::shape);
    REQUIRE(same != later.end());
    CHECK(kernel.starts_with(same->incumbent));
    if (same->incumbent != need.incumbent) ++followed;
  }
  CHECK(followed >= 8);
}

TEST_CASE("time is divided by the shares, whatever a turn costs", "[tuning]") {
  const std::array shares{0.6, 0.3, 0.0999, 0.0001, 0.0};
  const std::array costs{0.1, 2.0, 0.5, 0.1, 0.1};
  TimeShares time(0.25);
  for (size_t shape = 0; shape < shares.size(); ++shape) time.set_share(shape, shares.at(shape));
  std::array<double, shares.size()> spent{};
  for (double total = 0; total < 120;) {
    const size_t next = time.queue().at(0);
    time.charge(next, costs.at(next));
    spent.at(next) += costs.at(next);
    total += costs.at(next);
  }
  for (size_t shape = 0; shape < 3; ++shape)
    CHECK(spent.at(shape) == Catch::Approx(120 * shares.at(shape)).margin(2));
  CHECK(spent[3] == 0);
  CHECK(time.queue().size() == 4);
}

}  // namespace
}  // namespace anygemm::test
