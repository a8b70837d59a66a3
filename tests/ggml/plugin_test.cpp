// The plugin as a ggml backend: weights, fusions, limits, traces, failures and buffers.
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>
#include <string>
#include <thread>
#include <utility>

#include "tests/ggml/session.h"

namespace anygemm::test {
namespace {

// Every test multiplies matrices of this size, so that they share their pipelines.
constexpr int64_t kWidth = 256;
constexpr int64_t kTokens = 2;
// The CPU backend rounds activations to 8 bits.
constexpr double kQuantizedTolerance = 0.02;

struct Linear : Session {
  explicit Linear(ggml_type type = GGML_TYPE_Q4_K, const char* device = "anygemm0", int64_t tokens = kTokens)
      : Session(device), matrix(weight(type, kWidth, kWidth)), input(state(GGML_TYPE_F32, kWidth, tokens)) {
    load();
  }
  [[nodiscard]] ggml_tensor* gemm() const { return ggml_mul_mat(nodes(), matrix, input); }

  ggml_tensor* matrix;
  ggml_tensor* input;
};

struct Routing {
  ggml_tensor* ids;
  ggml_tensor* shares;
};

Routing route(ggml_context* c, ggml_tensor* logits, int64_t used) {
  const int64_t tokens = logits->ne[1];
  ggml_tensor* shares = ggml_soft_max(c, logits);
  ggml_tensor* ids = ggml_argsort_top_k(c, shares, static_cast<int>(used));
  shares = ggml_get_rows(c, ggml_reshape_3d(c, shares, 1, logits->ne[0], tokens), ids);
  shares = ggml_reshape_2d(c, shares, used, tokens);
  return {ids, ggml_div(c, shares, ggml_clamp(c, ggml_sum_rows(c, shares), 1e-4F, INFINITY))};
}

// A layer of Qwen3-MoE, node for node as llama.cpp builds it.
struct Layer : Session {
  static constexpr int64_t kHead = 64, kHeads = kWidth / kHead, kCached = 96, kExperts = 8, kUsed = 4;

  explicit Layer(const char* device = "anygemm0") : Session(device) {
    load();
    write(positions, std::vector<int32_t>{70, 71});
    write(places, std::vector<int64_t>{70, 71});
    std::vector<ggml_fp16_t> hidden(kCached * kTokens, ggml_fp32_to_fp16(-INFINITY));
    for (int64_t token = 0; token < kTokens; ++token) std::fill_n(&hidden[token * kCached], 71 + token, 0);
    write(mask, hidden);

    ggml_context* c = nodes();
    ggml_tensor* normed = ggml_mul(c, ggml_rms_norm(c, input, 1e-6F), norm);
    const auto turned = [&](ggml_tensor* matrix) {
      ggml_tensor* heads = ggml_reshape_3d(c, ggml_mul_mat(c, matrix, normed), kHead, kHeads, kTokens);
      return ggml_rope(c, ggml_mul(c, ggml_rms_norm(c, heads, 1e-6F), head_norm), positions, kHead,
                       GGML_ROPE_TYPE_NEOX);
    };
    const auto by_heads = [&](ggml_tensor* rows) {
      return ggml_permute(c, ggml_reshape_3d(c, rows, kHead, kHeads, ggml_nelements(rows) / kWidth), 0, 2, 1,
                          3);
    };
    ggml_tensor* q = turned(query);
    ggml_tensor* v = ggml_mul_mat(c, value, normed);
    ggml_tensor* k = turned(key);
    ggml_tensor* heads = ggml_flash_attn_ext(c, by_heads(q), by_heads(keys), by_heads(values), mask, 1, 0, 0);
    ggml_tensor* attended =
        ggml_add(c, ggml_mul_mat(c, output, ggml_reshape_2d(c, heads, kWidth, kTokens)), input);

    auto [ids, shares] = route(c, logits, kUsed);
    shares = ggml_reshape_3d(c, shares, 1, kUsed, kTokens);
    ggml_tensor* each = ggml_mul_mat_id(c, experts, ggml_reshape_3d(c, attended, kWidth, 1, kTokens), ids);
    each = ggml_mul(c, each, shares);
    ggml_tensor* sum = nullptr;
    for (int64_t slot = 0; slot < kUsed; ++slot) {
      ggml_tensor* one = ggml_view_2d(c, each, kWidth, kTokens, each->nb[2], slot * each->nb[1]);
      sum = sum != nullptr ? ggml_add(c, sum, one) : one;
    }
    graph = graph_of({q, v, ggml_set_rows(c, keys, ggml_view_2d(c, k, kWidth, kTokens, k->nb[2], 0), places),
                      ggml_set_rows(c, values, v, places), attended, shares, ggml_add(c, sum, attended)});
  }

  ggml_tensor* matrix() { return weight(GGML_TYPE_Q4_K, kWidth, kWidth); }

  ggml_tensor *query = matrix(), *key = matrix(), *value = matrix(), *output = matrix();
  ggml_tensor* experts = weight(GGML_TYPE_Q4_K, kWidth, kWidth, kExperts);
  ggml_tensor *norm = weight(GGML_TYPE_F32, kWidth), *head_norm = weight(GGML_TYPE_F32, kHead);
  ggml_tensor *input = state(GGML_TYPE_F32, kWidth, kTokens),
              *logits = state(GGML_TYPE_F32, kExperts, kTokens);
  ggml_tensor *keys = state(GGML_TYPE_F16, kWidth, kCached), *values = state(GGML_TYPE_F16, kWidth, kCached);
  ggml_tensor *positions = state(GGML_TYPE_I32, kTokens), *places = state(GGML_TYPE_I64, kTokens);
  ggml_tensor* mask = state(GGML_TYPE_F16, kCached, kTokens);
  ggml_cgraph* graph = nullptr;
};

// What the device was asked to do for one more run of a session's graph.
Spy watched_run(Session& session) {
  spy() = {};
  REQUIRE(session.compute() == GGML_STATUS_SUCCESS);
  return spy();
}

TEST_CASE("Another version of ggml is refused, with the way to rebuild") {
  device_named("anygemm0");
  spy().ggml_version = "0.0.1";
  ggml_backend_reg_t loaded = ggml_backend_load(std::getenv("GGML_BACKEND_PATH"));
  spy().ggml_version = nullptr;
  CHECK(loaded == nullptr);
  CHECK(took_error("the program has ggml 0.0.1. Run `anygemm-plugin PROGRAM`"));
}

TEST_CASE("Weights are packed as they load, and still read as they were written") {
  for (const ggml_type type : {GGML_TYPE_Q4_K, GGML_TYPE_Q5_1, GGML_TYPE_F16}) {
    CAPTURE(ggml_type_name(type));
    spy() = {};
    Linear linear(type);
    REQUIRE(spy().dispatches > 0);
    Bytes expected = random_bytes(linear.matrix, 1);
    CHECK(read<uint8_t>(linear.matrix) == expected);

    const size_t row = linear.matrix->nb[1];
    ggml_tensor* view = ggml_view_2d(linear.nodes(), linear.matrix, kWidth, 3, row, 17 * row);
    ggml_backend_view_init(view);
    CHECK(read<uint8_t>(view) == Bytes(&expected[17 * row], &expected[20 * row]));

    const Bytes patch = random_bytes(view, 99);
    write(view, patch);
    std::ranges::copy(patch, &expected[17 * row]);
    ggml_backend_tensor_memset(linear.matrix, 0, 1, 6);
    std::fill_n(&expected[1], 6, 0);
    CHECK(read<uint8_t>(linear.matrix) == expected);
  }
}

TEST_CASE("Weights that arrive in pieces are packed by their first GEMM") {
  Linear linear;
  const std::vector<float> whole = linear.result(linear.gemm());
  Linear cpu(GGML_TYPE_Q4_K, "CPU");
  CHECK(distance(whole, cpu.result(cpu.gemm())) < kQuantizedTolerance);

  const Bytes bytes = read<uint8_t>(linear.matrix);
  ggml_backend_buffer_clear(linear.matrix->buffer, 0);
  CHECK(linear.result() == std::vector<float>(whole.size()));
  ggml_backend_tensor_set(linear.matrix, bytes.data(), 0, 1000);
  ggml_backend_tensor_set(linear.matrix, &bytes[1000], 1000, bytes.size() - 1000);
  const uint64_t with_packing = watched_run(linear).dispatches;
  CHECK(with_packing > watched_run(linear).dispatches);
  CHECK(linear.result() == whole);
}

TEST_CASE("A graph that reads packed weights in another way gets the plain ones") {
  const auto some_rows = [](const char* device) {
    Linear linear(GGML_TYPE_F16, device);
    ggml_tensor* rows =
        ggml_view_2d(linear.nodes(), linear.matrix, kWidth, 4, linear.matrix->nb[1], linear.matrix->nb[1]);
    return linear.result(ggml_cast(linear.nodes(), rows, GGML_TYPE_F32));
  };
  CHECK(some_rows("anygemm0") == some_rows("CPU"));
}

TEST_CASE("Activations that ggml wants kept in f32 are not narrowed") {
  Linear linear;
  const std::vector<float> weights = decoded(linear.matrix, read<uint8_t>(linear.matrix));
  const std::vector<float> input = read(linear.input);
  std::vector<float> exact;
  for (int64_t token = 0; token < kTokens; ++token) {
    for (int64_t row = 0; row < kWidth; ++row) {
      const float* first = &weights[row * kWidth];
      exact.push_back(
          static_cast<float>(std::inner_product(first, first + kWidth, &input[token * kWidth], 0.0)));
    }
  }
  CHECK(distance(linear.result(linear.gemm()), exact) > 1e-5);
  ggml_tensor* precise = linear.gemm();
  ggml_prec_set_src(precise, GGML_PREC_F32, 1);
  CHECK(distance(linear.result(precise), exact) < 1e-5);
}

TEST_CASE("A layer is fused, run with few barriers and replayed", "[bounds]") {
  Layer layer;
  Layer cpu("CPU");
  const std::vector<float> first = layer.result();
  CHECK(distance(first, cpu.result()) < kQuantizedTolerance);
  CHECK(layer.splits() == 1);
  // Q, V and K have been brought together, after the norm and its weights.
  for (const int node : {2, 3, 4}) CHECK(ggml_graph_node(layer.graph, node)->op == GGML_OP_MUL_MAT);

  Layer unfused;
  for (int node = 0; node < ggml_graph_n_nodes(unfused.graph); ++node)
    ggml_set_output(ggml_graph_node(unfused.graph, node));
  CHECK(distance(unfused.result(), first) < 1e-3);

  for (Layer* each : {&layer, &cpu}) write(each->input, random_bytes(each->input, 77));
  const Spy fused = watched_run(layer);
  CHECK(fused.submissions == 1);
  CHECK(fused.barriers + 4 < fused.dispatches);
  // The norm saves 1, Q's rope 2 and K's 3, the residual 1, the router 5 and the experts' sum 4,
  // or 3 where ggml gives it the memory of its weights.
  CHECK(watched_run(unfused).dispatches >= fused.dispatches + 15);
  CHECK(distance(layer.result(), cpu.result()) < kQuantizedTolerance);
  CHECK(distance(layer.result(), first) > 0.5);
}

TEST_CASE("The router is fused even where its weights take the memory of its logits") {
  for (const int64_t tokens : {1, 300}) {
    const auto shares_on = [&](Session& session) {
      ggml_tensor* logits = session.state(GGML_TYPE_F32, 160, tokens);
      session.load();
      ggml_tensor* shares = route(session.nodes(), logits, 6).shares;
      REQUIRE(ggml_backend_tensor_alloc(logits->buffer, shares, logits->data) == GGML_STATUS_SUCCESS);
      return session.result(shares);
    };
    Session session;
    Session cpu("CPU");
    CHECK(distance(shares_on(session), shares_on(cpu)) < 1e-5);
    CHECK(watched_run(session).dispatches == (tokens == 1 ? 1 : 2));
  }
}

TEST_CASE("The time budget and the load limit cut a whole graph, and change no bit") {
  const auto run = [] {
    Layer layer;
    const std::vector<float> result = layer.result();
    return std::pair{result, watched_run(layer)};
  };
  const auto [expected, free] = run();
  const Environment load("ANYGEMM_LOAD_LIMIT", "10");
  const Environment budget("ANYGEMM_TIME_BUDGET_MS", "0.5");
  const auto [found, limited] = run();
  CHECK(found == expected);
  CHECK(limited.submissions > 10);
  CHECK(limited.dispatches > free.dispatches);
  CHECK(limited.most_workgroups * 2 < free.most_workgroups);
  CHECK(limited.barriers + limited.submissions >= limited.dispatches);
}

TEST_CASE("ANYGEMM_TRACE labels every dispatch with its nodes, in a file for each device") {
  const std::string stem =
      std::filesystem::temp_directory_path() / ("anygemm-trace-" + std::to_string(getpid()));
  const auto take_labels = [](const std::string& file) {
    const nlohmann::json trace = nlohmann::json::parse(std::ifstream(file));
    std::filesystem::remove(file);
    std::map<std::string, int> labels;
    double unlabelled_microseconds = 0;
    for (const nlohmann::json& event : trace.at("traceEvents")) {
      const std::string category = event.value("cat", "");
      if (category == "label") ++labels[event.at("name")];
      if (category == "label") unlabelled_microseconds -= event.at("dur").get<double>();
      if (category == "kernel") unlabelled_microseconds += event.at("dur").get<double>();
    }
    CHECK(std::abs(unlabelled_microseconds) < 0.001);
    return labels;
  };
  {
    const Environment trace("ANYGEMM_TRACE", (stem + ".json").c_str());
    // Weights in f32 are not packed, so all dispatches belong to the graph.
    Linear first(GGML_TYPE_F32);
    Linear second(GGML_TYPE_F32, "anygemm1");
    ggml_context* c = first.nodes();
    ggml_tensor* sum = ggml_set_name(ggml_add(c, ggml_set_name(first.gemm(), "up"), first.input), "sum");
    first.result(ggml_set_name(ggml_silu(c, sum), "\"gate\""));
    first.result();
    second.result(ggml_set_name(ggml_rms_norm(second.nodes(), second.input, 0), "norm"));
  }
  using Labels = std::map<std::string, int>;
  CHECK(take_labels(stem + ".json") == Labels{{"MUL_MAT+ADD: up, sum", 2}, {"SILU: \"gate\"", 2}});
  CHECK(take_labels(stem + ".2.json") == Labels{{"RMS_NORM: norm", 1}});

  setenv("ANYGEMM_TRACE", (stem + "/no/such/folder").c_str(), 1);
  CHECK(ggml_backend_dev_init(device_named("anygemm0"), nullptr) == nullptr);
  unsetenv("ANYGEMM_TRACE");
  CHECK(took_error("cannot be written"));
}

TEST_CASE("ANYGEMM_DETERMINISM chooses the level of the GEMMs") {
  // A token's result in a batch of one, and as the first of many.
  const auto first_token = [](const char* device, int64_t tokens) {
    Linear linear(GGML_TYPE_Q4_K, device, tokens);
    std::vector<float> all = linear.result(linear.gemm());
    all.resize(kWidth);
    return all;
  };
  CHECK(first_token("anygemm0", kTokens) != first_token("anygemm1", kTokens));
  {
    const Environment level("ANYGEMM_DETERMINISM", " Portable");
    const std::vector<float> expected = first_token("anygemm0", kTokens);
    CHECK(distance(expected, first_token("CPU", kTokens)) < kQuantizedTolerance);
    CHECK(first_token("anygemm0", 40) == expected);
    CHECK(first_token("anygemm1", kTokens) == expected);
  }
  reopen_devices();
  setenv("ANYGEMM_DETERMINISM", "always", 1);
  CHECK(ggml_backend_dev_init(device_named("anygemm0"), nullptr) == nullptr);
  unsetenv("ANYGEMM_DETERMINISM");
  CHECK(took_error("ANYGEMM_DETERMINISM is always; it must be run, batch or portable"));
}

TEST_CASE("What the plugin lacks goes to the CPU, and is a status if it is forced on the plugin") {
  const auto run = [](Linear& linear) {
    return linear.result(
        ggml_scale(linear.nodes(), ggml_silu_back(linear.nodes(), linear.gemm(), linear.gemm()), 2));
  };
  Linear linear;
  Linear cpu(GGML_TYPE_Q4_K, "CPU");
  CHECK(distance(run(linear), run(cpu)) < kQuantizedTolerance);
  CHECK(linear.splits() > 1);

  ggml_cgraph* graph = linear.graph_of({ggml_silu_back(linear.nodes(), linear.input, linear.input)});
  CHECK(ggml_backend_graph_compute(linear.backend(), graph) == GGML_STATUS_FAILED);
  CHECK(took_error("SILU_BACK"));
  CHECK(distance(run(linear), run(cpu)) < kQuantizedTolerance);
}

TEST_CASE("A lost device and dropped work are statuses, and the device opens again") {
  for (bool Spy::*fault : {&Spy::loses_device, &Spy::drops_next_dispatch}) {
    std::vector<float> expected;
    {
      Linear linear;
      expected = linear.result(ggml_rms_norm(linear.nodes(), linear.input, 0));
      spy().*fault = true;
      CHECK(linear.compute() == GGML_STATUS_FAILED);
      CHECK(took_error("device lost"));
      spy().*fault = false;
      CHECK(std::isnan(read(linear.input)[0]));
      CHECK(linear.compute() == GGML_STATUS_FAILED);
      CHECK(took_error("load it again"));
    }
    Linear linear;
    CHECK(linear.result(ggml_rms_norm(linear.nodes(), linear.input, 0)) == expected);
  }
}

TEST_CASE("Saving or loading a state on a failed device is an error in the log") {
  Linear linear;
  linear.graph_of({ggml_rms_norm(linear.nodes(), linear.input, 0)});
  ggml_set_name(linear.input, "cache");
  spy().loses_device = true;
  CHECK(linear.compute() == GGML_STATUS_FAILED);
  spy() = {};

  const std::vector<float> state = read(linear.input);
  CHECK(took_error("the device has failed, so the tensor 'cache' reads as NaN"));
  write(linear.input, state);
  CHECK(took_error("the device has failed, so the tensor 'cache' was not written"));
  ggml_backend_buffer_clear(linear.input->buffer, 0);
  CHECK(took_error("the device has failed, so its memory was not cleared"));
}

TEST_CASE("A buffer that is too large is refused, and the device goes on") {
  Linear linear;
  CHECK(ggml_backend_alloc_buffer(linear.backend(), size_t{1} << 50U) == nullptr);
  CHECK(took_error("out of memory"));
  linear.graph_of({linear.gemm()});
  CHECK(linear.compute() == GGML_STATUS_SUCCESS);
}

TEST_CASE("A write is kept while other threads free their buffers") {
  Session session;
  ggml_tensor* tensor = session.state(GGML_TYPE_I32, 1);
  session.load();
  ggml_backend_buffer_type_t type = ggml_backend_dev_buffer_type(device_named("anygemm0"));
  std::array<std::jthread, 6> others;
  for (std::jthread& other : others) {
    other = std::jthread([type](const std::stop_token& stop) {
      while (!stop.stop_requested()) ggml_backend_buffer_free(ggml_backend_buft_alloc_buffer(type, 256));
    });
  }
  int lost = 0;
  for (int32_t value = 1; value <= 400; ++value) {
    write(tensor, std::vector{value});
    std::this_thread::yield();
    if (read<int32_t>(tensor).at(0) != value) ++lost;
  }
  CHECK(lost == 0);
}

}  // namespace
}  // namespace anygemm::test
