// Graphs that are edited between runs, and nodes that work in place.
#include <bit>

#include "tests/ggml/session.h"

namespace anygemm::test {
namespace {

constexpr int64_t kWidth = 256;

// `script` builds a graph and returns its root with the edit to make. The CPU backend keeps nothing between
// runs.
template <typename Script>
void check_edit(const Script& script, double tolerance = 1e-6) {
  const auto run = [&](const char* device) {
    Session session(device);
    const auto [root, edit] = script(session);
    const std::vector<float> before = session.result(root);
    edit();
    std::vector<float> after = session.result();
    REQUIRE(after != before);
    return after;
  };
  CHECK(distance(run("anygemm0"), run("CPU")) < tolerance);
}

TEST_CASE("A graph that is run again follows the edits to its tensors") {
  SECTION("a parameter") {
    check_edit([](Session& session) {
      ggml_tensor* input = session.state(GGML_TYPE_F32, kWidth);
      session.load();
      ggml_tensor* scaled = ggml_scale(session.nodes(), input, 2);
      return std::pair{scaled, [=] { scaled->op_params[0] = std::bit_cast<int32_t>(3.0F); }};
    });
  }
  SECTION("a shape") {
    check_edit(
        [](Session& session) {
          ggml_tensor* input = session.state(GGML_TYPE_F32, kWidth);
          session.load();
          return std::pair{ggml_sum_rows(session.nodes(), input), [=] { input->ne[0] = kWidth / 2; }};
        },
        1e-4);
  }
  SECTION("a view") {
    check_edit([](Session& session) {
      ggml_tensor* input = session.state(GGML_TYPE_F32, kWidth, 2);
      session.load();
      ggml_tensor* row = ggml_view_1d(session.nodes(), input, kWidth, 0);
      return std::pair{ggml_scale(session.nodes(), row, 2), [=] {
                         row->view_offs = input->nb[1];
                         row->data = static_cast<char*>(input->data) + row->view_offs;
                       }};
    });
  }
  SECTION("the shape of packed weights") {
    check_edit(
        [](Session& session) {
          ggml_tensor* matrix = session.weight(GGML_TYPE_F16, kWidth, kWidth);
          ggml_tensor* input = session.state(GGML_TYPE_F32, kWidth, 2);
          session.load();
          return std::pair{ggml_mul_mat(session.nodes(), matrix, input),
                           [=] { matrix->ne[0] = input->ne[0] = kWidth / 2; }};
        },
        1e-3);
  }
}

// The CPU backend is no judge of this: it goes on fusing the two nodes.
TEST_CASE("A source can be edited to be a node that was fused away") {
  Session session;
  ggml_tensor* input = session.state(GGML_TYPE_F32, kWidth);
  ggml_tensor* weights = session.state(GGML_TYPE_F32, kWidth);
  ggml_tensor* room = session.state(GGML_TYPE_F32, kWidth);
  session.load();
  ggml_context* c = session.nodes();
  ggml_tensor* normed = ggml_rms_norm(c, input, 0);
  REQUIRE(ggml_backend_tensor_alloc(room->buffer, normed, room->data) == GGML_STATUS_SUCCESS);
  ggml_tensor* sum = ggml_add(c, ggml_mul(c, normed, weights), input);
  session.result(sum);
  sum->src[1] = normed;
  const std::vector<float> edited = session.result();

  ggml_tensor* fresh = ggml_rms_norm(c, input, 0);
  CHECK(edited == session.result(ggml_add(c, ggml_mul(c, fresh, weights), fresh)));
}

TEST_CASE("A node that works in place runs where its tensor is") {
  const auto run = [](const char* device, int owner) {
    Session session(device);
    Session host("CPU");
    ggml_tensor* rows = session.weight(GGML_TYPE_F32, kWidth, 2);
    ggml_tensor* addend = session.weight(GGML_TYPE_F32, kWidth, 4);
    ggml_tensor* places = session.state(GGML_TYPE_I32, 2);
    ggml_tensor* table = host.weight(GGML_TYPE_F32, kWidth, 4);
    ggml_tensor* ids = host.state(GGML_TYPE_I32, 4);
    session.load();
    host.load();
    write(places, std::vector<int32_t>{3, 1});
    write(ids, std::vector<int32_t>{2, 0, 1, 3});

    ggml_context* c = session.nodes();
    ggml_tensor* input = ggml_new_tensor_2d(c, GGML_TYPE_F32, kWidth, 4);
    ggml_set_input(input);
    const std::array targets{ggml_fill(c, input, 0.5F), ggml_get_rows(c, table, ids), input};
    ggml_tensor* written = ggml_set_rows(c, targets.at(owner), ggml_scale(c, rows, 2), places);
    session.graph_of({ggml_add(c, ggml_reshape_2d(c, written, kWidth, 4), addend)});
    session.allocate();
    if (input->buffer != nullptr) write(input, random_bytes(input, 9));
    return session.result();
  };
  // The tensor is made by an operation that the plugin lacks, by one whose weights are on the CPU, or is an
  // input.
  for (const int owner : {0, 1, 2}) {
    CAPTURE(owner);
    CHECK(run("anygemm0", owner) == run("CPU", owner));
  }
}

}  // namespace
}  // namespace anygemm::test
