// A transformer's layers in the plugin: what is fused, and what is kept from one token to the next.
#include <anygemm.h>

#include <catch2/generators/catch_generators.hpp>

#include "host/core/element_type.h"
#include "host/core/text.h"
#include "tests/ggml/session.h"

namespace anygemm::test {
namespace {

constexpr int64_t kWidth = 256;
constexpr int64_t kHidden = 512;

struct FeedForward {
  explicit FeedForward(Session& session)
      : norm(session.weight(GGML_TYPE_F32, kWidth)),
        gate(session.weight(GGML_TYPE_Q8_0, kWidth, kHidden)),
        up(session.weight(GGML_TYPE_Q8_0, kWidth, kHidden)),
        down(session.weight(GGML_TYPE_Q8_0, kHidden, kWidth)) {}

  ggml_tensor* of(ggml_context* c, ggml_tensor* x) const {
    ggml_tensor* normed = ggml_mul(c, ggml_rms_norm(c, x, 1e-5F), norm);
    ggml_tensor* gated = ggml_swiglu_split(c, ggml_mul_mat(c, gate, normed), ggml_mul_mat(c, up, normed));
    return ggml_add(c, ggml_mul_mat(c, down, gated), x);
  }

  ggml_tensor *norm, *gate, *up, *down;
};

// ggml's CPU backend rounds the activations to 8 bits.
constexpr double kCpuTolerance = 1e-2;

TEST_CASE("A feed-forward layer is two dispatches for a token, and right for a prompt too") {
  const int64_t tokens = GENERATE(1, 20);
  uint64_t dispatches = 0;
  const auto run = [&](const char* device) {
    Session session(device);
    const FeedForward layer(session);
    ggml_tensor* input = session.state(GGML_TYPE_F32, kWidth, tokens);
    session.load();
    session.result(layer.of(session.nodes(), input));
    const uint64_t before = spy().dispatches;
    std::vector<float> result = session.result();
    dispatches = spy().dispatches - before;
    return result;
  };
  const std::vector<float> expected = run("CPU");
  CHECK(distance(run("anygemm0"), expected) < kCpuTolerance);
  // lavapipe's matrix units are so slow that its choice of kernels is not a GPU's.
  CHECK(distance(run("anygemm1"), expected) < kCpuTolerance);
  if (tokens == 1) CHECK(dispatches == 2);
}

TEST_CASE("A long graph is recorded once, and each replay reads the input of the moment") {
  constexpr int kLayers = 10;
  Session session;
  const FeedForward layer(session);
  ggml_tensor* input = session.state(GGML_TYPE_F32, kWidth);
  session.load();
  ggml_tensor* x = input;
  for (int count = 0; count < kLayers; ++count) x = layer.of(session.nodes(), x);
  const std::vector<float> original = read(input);
  const std::vector<float> first = session.result(x);
  // Once the device's speed is known, the whole graph fits one submission.
  for (int run = 0; run < 3; ++run) session.result();

  const uint64_t recorded = spy().dispatches;
  write(input, random_bytes(input, 77));
  CHECK(session.result() != first);
  write(input, original);
  CHECK(session.result() == first);
  CHECK(spy().dispatches == recorded);
}

TEST_CASE("A graph that is run without a scheduler is kept too, until it is edited") {
  Session session;
  ggml_tensor* input = session.state(GGML_TYPE_F32, kWidth);
  session.load();
  ggml_tensor* x = input;
  for (int count = 0; count < 20; ++count) x = ggml_scale(session.nodes(), x, -1);
  const ggml_backend_buffer_ptr memory(ggml_backend_alloc_ctx_tensors(session.nodes(), session.backend()));
  ggml_cgraph* graph = ggml_new_graph(session.nodes());
  ggml_build_forward_expand(graph, x);
  const auto run = [&] {
    REQUIRE(ggml_backend_graph_compute(session.backend(), graph) == GGML_STATUS_SUCCESS);
    return read(x);
  };
  for (int count = 0; count < 3; ++count) run();
  const uint64_t recorded = spy().dispatches;
  CHECK(run() == read(input));
  CHECK(spy().dispatches == recorded);
  x->op_params[0] = 0;
  CHECK(run() == std::vector<float>(kWidth));
}

TEST_CASE("After the largest batch, no smaller one compiles a pipeline, and the bits are the same",
          "[wide]") {
  const auto run = [](uint64_t& late_pipelines) {
    Session session;
    ggml_tensor* matrix = session.weight(GGML_TYPE_F32, kWidth, kWidth);
    std::vector<ggml_tensor*> inputs;
    for (const int64_t tokens : {16, 1, 2, 3, 7, 11})
      inputs.push_back(session.state(GGML_TYPE_F32, kWidth, tokens));
    session.load();
    std::vector<std::vector<float>> results;
    uint64_t after_largest = 0;
    for (ggml_tensor* input : inputs) {
      ggml_context* c = session.nodes();
      results.push_back(session.result(ggml_add(c, ggml_mul_mat(c, matrix, input), input)));
      if (input == inputs.front()) after_largest = spy().pipelines;
    }
    late_pipelines = spy().pipelines - after_largest;
    return results;
  };
  uint64_t late_pipelines = 0;
  reopen_devices();
  const std::vector<std::vector<float>> on_demand = run(late_pipelines);
  CHECK(late_pipelines > 0);
  const Environment precompile("ANYGEMM_PRECOMPILE", " 1 ");
  CHECK(run(late_pipelines) == on_demand);
  CHECK(late_pipelines == 0);
}

TEST_CASE("When only the context has grown, only attention is planned again") {
  constexpr int64_t kHead = 64;
  Session session;
  const FeedForward layer(session);
  ggml_tensor* input = session.state(GGML_TYPE_F32, kWidth);
  ggml_tensor* keys = session.state(GGML_TYPE_F16, kHead, 512);
  ggml_tensor* values = session.state(GGML_TYPE_F16, kHead, 512);
  session.load();
  ggml_context* c = session.nodes();
  ggml_tensor* queries = ggml_reshape_3d(c, layer.of(c, input), kHead, 1, kWidth / kHead);
  const std::array views{ggml_view_tensor(c, keys), ggml_view_tensor(c, values)};
  session.graph_of({ggml_flash_attn_ext(c, queries, views[0], views[1], nullptr, 1, 0, 0)});
  // llama.cpp builds each graph in the memory of the last, so its tensors seem to have been edited.
  const auto run = [&](int64_t length) {
    for (ggml_tensor* view : views) view->ne[1] = length;
    spy().debug_log.clear();
    return session.result();
  };
  const auto was_patched = [] { return spy().debug_log.find("only attention is new") != std::string::npos; };
  const std::vector<float> fresh = run(512);
  CHECK(!was_patched());
  CHECK(run(256) != fresh);
  CHECK(was_patched());
  CHECK(run(512) == fresh);
}

TEST_CASE("Each of ggml's types that the library has keeps its name and its blocks") {
  int known = 0;
  for (int32_t number = 0; number < GGML_TYPE_COUNT; ++number) {
    anygemm_type type = 0;
    if (anygemm_type_from_ggml(number, &type, nullptr) != ANYGEMM_OK) continue;
    ++known;
    const auto theirs = static_cast<ggml_type>(number);
    CHECK(host::ascii_lower_case(ggml_type_name(theirs)) == host::kTypes.at(type).name);
    CHECK(anygemm_block_bytes(type) == ggml_type_size(theirs));
    CHECK(anygemm_block_elements(type) == ggml_blck_size(theirs));
  }
  CHECK(known >= 14);
}

}  // namespace
}  // namespace anygemm::test
