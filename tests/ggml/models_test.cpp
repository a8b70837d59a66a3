// The layers of hybrid, gpt-oss and image models, built as llama.cpp and whisper.cpp build them, beside the
// CPU.
#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <iterator>

#include "tests/ggml/session.h"

namespace anygemm::test {
namespace {

struct Run {
  std::vector<float> values;
  int commands = 0;
};

// Computes a graph `times` over, and appends the states that it changes to its last result.
Run run_of(Session& session, const std::vector<ggml_tensor*>& roots,
           const std::vector<ggml_tensor*>& states = {}, int times = 1) {
  session.graph_of(roots);
  spy().debug_log.clear();
  Run run{session.result()};
  constexpr std::string_view kWords = " nodes became ";
  if (const size_t place = spy().debug_log.find(kWords); place != std::string::npos)
    run.commands = std::stoi(spy().debug_log.substr(place + kWords.size()));
  for (int time = 1; time < times; ++time) run.values = session.result();
  for (const ggml_tensor* state : states) std::ranges::copy(read(state), std::back_inserter(run.values));
  CHECK(session.splits() == 1);
  return run;
}

// The sequences' states are fetched from the last cells of a cache, and saved to the first.
Run delta_net_layer(const char* device, int64_t tokens, int64_t sequences) {
  constexpr int64_t kWidth = 16;
  constexpr int64_t kHeads = 2;
  constexpr int64_t kChannels = 3 * kWidth * kHeads;
  constexpr int64_t kCells = 3;
  Session session(device);
  ggml_tensor* taps = session.weight(GGML_TYPE_F32, 4, kChannels);
  ggml_tensor* input = session.state(GGML_TYPE_F32, kChannels, tokens, sequences);
  ggml_tensor* gates = session.state(GGML_TYPE_F32, 1, kHeads, tokens, sequences);
  ggml_tensor* histories = session.state(GGML_TYPE_F32, 3 * kChannels, kCells);
  ggml_tensor* states = session.state(GGML_TYPE_F32, kWidth * kWidth * kHeads, kCells);
  ggml_tensor* ids = session.state(GGML_TYPE_I32, sequences);
  session.load();
  write(ids, sequences == 1 ? std::vector<int32_t>{0} : std::vector<int32_t>{2, 0});

  ggml_context* c = session.nodes();
  const auto first_cells = [&](ggml_tensor* cache) {
    return ggml_view_2d(c, cache, cache->ne[0], sequences, cache->nb[1], 0);
  };
  ggml_tensor* timeline =
      ggml_concat(c, ggml_reshape_3d(c, ggml_get_rows(c, histories, ids), 3, kChannels, sequences),
                  ggml_transpose(c, input), 0);
  ggml_tensor* saved_history = ggml_cpy(c,
                                        ggml_view_3d(c, timeline, 3, kChannels, sequences, timeline->nb[1],
                                                     timeline->nb[2], tokens * sizeof(float)),
                                        first_cells(histories));
  ggml_tensor* state = ggml_reshape_4d(c, ggml_get_rows(c, states, ids), kWidth, kWidth, kHeads, sequences);
  ggml_tensor* mixed = ggml_silu(c, ggml_ssm_conv(c, timeline, taps));
  const auto third = [&](size_t index) {
    return ggml_view_4d(c, mixed, kWidth, kHeads, tokens, sequences, kWidth * sizeof(float), mixed->nb[1],
                        mixed->nb[2], index * mixed->nb[1] / 3);
  };
  ggml_tensor* all =
      ggml_gated_delta_net(c, ggml_l2_norm(c, third(0), 1e-6F), ggml_l2_norm(c, third(1), 1e-6F), third(2),
                           ggml_neg(c, ggml_abs(c, gates)), ggml_sigmoid(c, gates), state, 1);
  const int64_t outputs = kWidth * kHeads * tokens * sequences;
  ggml_tensor* saved_state =
      ggml_cpy(c, ggml_view_1d(c, all, ggml_nelements(state), outputs * sizeof(float)), first_cells(states));
  return run_of(session,
                {saved_history, state, saved_state, ggml_scale(c, ggml_view_1d(c, all, outputs, 0), 100)},
                {histories, states}, 2);
}

TEST_CASE(
    "A delta net carries its states from call to call, for a token and for a prompt of several commands") {
  const auto [tokens, sequences] = GENERATE(table<int64_t, int64_t>({{1, 1}, {2, 2}, {1101, 1}}));
  CAPTURE(tokens, sequences);
  const Run run = delta_net_layer("anygemm0", tokens, sequences);
  CHECK(distance(run.values, delta_net_layer("CPU", tokens, sequences).values) < 1e-5);
  // The history is fetched, and saved in two parts. The rest are the convolution, five small inputs, the net
  // and the scale.
  if (tokens == 1) CHECK(run.commands == 11);
}

Run gpt_oss_experts(const char* device, int64_t tokens) {
  constexpr int64_t kWidth = 64;
  constexpr int64_t kExperts = 4;
  constexpr int kUsed = 2;
  Session session(device);
  std::array<ggml_tensor*, 3> matrices{};
  std::array<ggml_tensor*, 3> biases{};
  for (size_t index = 0; index < matrices.size(); ++index) {
    matrices.at(index) = session.weight(GGML_TYPE_F32, kWidth, kWidth, kExperts);
    biases.at(index) = session.weight(GGML_TYPE_F32, kWidth, kExperts);
  }
  ggml_tensor* input = session.state(GGML_TYPE_F32, kWidth, 1, tokens);
  ggml_tensor* logits = session.state(GGML_TYPE_F32, kExperts, tokens);
  session.load();

  ggml_context* c = session.nodes();
  ggml_tensor* ids = ggml_argsort_top_k(c, logits, kUsed);
  ggml_tensor* chosen = ggml_reshape_2d(
      c, ggml_get_rows(c, ggml_reshape_3d(c, logits, 1, kExperts, tokens), ids), kUsed, tokens);
  ggml_tensor* shares = ggml_reshape_3d(c, ggml_soft_max(c, chosen), 1, kUsed, tokens);
  const auto linear = [&](size_t index, ggml_tensor* x) {
    return ggml_add_id(c, ggml_mul_mat_id(c, matrices.at(index), x, ids), biases.at(index), ids);
  };
  // A limit that many values reach.
  ggml_tensor* weighted =
      ggml_mul(c, linear(2, ggml_swiglu_oai(c, linear(0, input), linear(1, input), 1.702F, 0.1F)), shares);
  const auto expert = [&](size_t index) {
    return ggml_view_2d(c, weighted, kWidth, tokens, weighted->nb[2], index * weighted->nb[1]);
  };
  return run_of(session, {shares, ggml_add(c, expert(0), expert(1))});
}

TEST_CASE("gpt-oss's experts take their biases, gate and mix into their products") {
  const int64_t tokens = GENERATE(1, 19);
  const Run run = gpt_oss_experts("anygemm1", tokens);
  CHECK(distance(run.values, gpt_oss_experts("CPU", tokens).values) < 1e-5);
  if (tokens == 1) CHECK(run.commands == 3);
}

Run convolution_layer(const char* device, int64_t height, int64_t batches) {
  constexpr int64_t kChannels = 9;
  Session session(device);
  const bool is_image = height > 1;
  ggml_tensor* weights = is_image ? session.state(GGML_TYPE_F16, 3, 2, kChannels, kChannels)
                                  : session.state(GGML_TYPE_F16, 3, kChannels, kChannels);
  ggml_tensor* input = is_image ? session.state(GGML_TYPE_F32, 14, height, kChannels, batches)
                                : session.state(GGML_TYPE_F32, 14, kChannels, batches);
  ggml_tensor* bias =
      is_image ? session.state(GGML_TYPE_F32, 1, 1, kChannels) : session.state(GGML_TYPE_F32, 1, kChannels);
  session.load();
  ggml_context* c = session.nodes();
  return run_of(session, {ggml_add(c,
                                   is_image ? ggml_conv_2d(c, weights, input, 2, 1, 1, 0, 1, 2)
                                            : ggml_conv_1d(c, weights, input, 2, 1, 1),
                                   bias)});
}

TEST_CASE("An IM2COL, its product and its bias become one convolution") {
  const auto [height, batches] = GENERATE(table<int64_t, int64_t>({{1, 1}, {1, 3}, {7, 1}, {7, 2}}));
  CAPTURE(height, batches);
  const std::vector<float> expected = convolution_layer("CPU", height, batches).values;
  // The CPU rounds the input to f16.
  CHECK(distance(convolution_layer("anygemm0", height, batches).values, expected) < 1e-3);
  const Run run = convolution_layer("anygemm1", height, batches);
  CHECK(distance(run.values, expected) < 1e-3);
  CHECK(run.commands == 1);
}

TEST_CASE("A convolution with a window of one pixel takes its bias, and keeps its range") {
  constexpr int64_t kInputs = 40;
  constexpr int64_t kOutputs = 19;
  const int64_t width = GENERATE(1, 37);
  const float magnitude = GENERATE(1.0F, 1e12F);
  CAPTURE(width, magnitude);
  const auto run = [&](const char* device, ggml_type type, auto convolve) {
    Session session(device);
    ggml_tensor* weights = session.state(type, 1, 1, kInputs, kOutputs);
    ggml_tensor* input = session.state(GGML_TYPE_F32, width, width, kInputs, 2);
    ggml_tensor* bias = session.state(GGML_TYPE_F32, 1, 1, kOutputs);
    session.load();
    write(weights, encoded(weights, random_values(weights, 1, 1)));
    write(input, random_values(input, 2, magnitude));
    ggml_context* c = session.nodes();
    return run_of(session, {ggml_add(c, convolve(c, weights, input, 1, 1, 0, 0, 1, 1), bias)});
  };
  const std::vector<float> expected = run("CPU", GGML_TYPE_F32, ggml_conv_2d_direct).values;
  CHECK(distance(run("anygemm0", GGML_TYPE_F16, ggml_conv_2d_direct).values, expected) < 1e-3);
  const Run exact = run("anygemm1", GGML_TYPE_F32, ggml_conv_2d);
  CHECK(distance(exact.values, expected) < 1e-6);
  CHECK(exact.commands == 1);
}

TEST_CASE("Groups that are too long for one workgroup are standardised whatever their mean") {
  const auto run = [](const char* device) {
    Session session(device);
    ggml_tensor* input = session.state(GGML_TYPE_F32, 101, 70, 5, 2);
    session.load();
    return run_of(session, {ggml_group_norm(session.nodes(), ggml_scale_bias(session.nodes(), input, 1, 30),
                                            2, 1e-6F)})
        .values;
  };
  CHECK(distance(run("anygemm0"), run("CPU")) < 1e-4);
}

TEST_CASE("A masked key's score is hidden even if its cell holds NaN") {
  Session session;
  ggml_tensor* queries = session.state(GGML_TYPE_F32, 16, 2, 1);
  ggml_tensor* keys = session.state(GGML_TYPE_F32, 16, 1, 2);
  ggml_tensor* weights = session.state(GGML_TYPE_F32, 2);
  ggml_tensor* mask = session.state(GGML_TYPE_F16, 2);
  session.load();
  std::vector<float> cells = read(keys);
  cells.back() = NAN;
  write(keys, cells);
  write(mask, encoded(mask, {0, -INFINITY}));
  const std::vector<float> scores =
      session.result(ggml_lightning_indexer(session.nodes(), queries, keys, weights, mask));
  CHECK(std::isfinite(scores.at(0)));
  CHECK(scores.at(1) == -INFINITY);
}

}  // namespace
}  // namespace anygemm::test
