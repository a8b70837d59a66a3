// Pinned host memory, and weights that are kept there and sent to the device for each prompt.
#include <algorithm>

#include "tests/ggml/session.h"

namespace anygemm::test {
namespace {

ggml_backend_buffer_type_t pinned_type() {
  return ggml_backend_dev_host_buffer_type(device_named("anygemm0"));
}

TEST_CASE("Tensors travel through pinned memory") {
  Session session;
  ggml_tensor* tensor = session.state(GGML_TYPE_F32, 20001);
  session.load();
  const size_t size = ggml_nbytes(tensor);
  ggml_backend_buffer_type_t type = pinned_type();
  const ggml_backend_buffer_ptr pinned(ggml_backend_buft_alloc_buffer(type, 2 * size + 3));
  REQUIRE(ggml_backend_buffer_get_type(pinned.get()) == type);
  auto* host = static_cast<uint8_t*>(ggml_backend_buffer_get_base(pinned.get()));

  const Bytes expected = random_bytes(tensor, 9);
  std::ranges::copy(expected, host + 3);
  ggml_backend_tensor_set(tensor, host + 3, 0, size);
  std::fill_n(host, size + 3, 0);
  ggml_backend_tensor_get(tensor, host + size + 3, 0, size);
  CHECK(Bytes(host + size + 3, host + 2 * size + 3) == expected);
}

TEST_CASE("Weights that exceed the device's largest allocation are all pinned") {
  const ggml_context_ptr context(ggml_init({8 * ggml_tensor_overhead(), nullptr, true}));
  // lavapipe's limit is 2 GiB. The pages are never touched.
  std::array<ggml_tensor*, 5> tensors{};
  for (ggml_tensor*& tensor : tensors)
    tensor = ggml_new_tensor_1d(context.get(), GGML_TYPE_F32, int64_t{120} << 20U);
  const ggml_backend_buffer_ptr memory(
      ggml_backend_alloc_ctx_tensors_from_buft(context.get(), pinned_type()));
  REQUIRE(memory);
  for (const ggml_tensor* tensor : tensors)
    CHECK(ggml_backend_buffer_get_type(tensor->buffer) == pinned_type());
  CHECK(spy().errors.empty());
}

TEST_CASE("Parts of a tensor are uploaded together, and their source is free after synchronizing") {
  constexpr size_t kPart = 100000;
  Session session;
  ggml_tensor* tensor = session.state(GGML_TYPE_F32, kPart);
  session.load();
  Bytes expected = read<uint8_t>(tensor);
  const ggml_backend_buffer_ptr pinned(ggml_backend_buft_alloc_buffer(pinned_type(), 4 * kPart));
  auto* host = static_cast<uint8_t*>(ggml_backend_buffer_get_base(pinned.get()));
  std::fill_n(host, 4 * kPart, 3);
  const uint64_t before = spy().submissions;
  for (const size_t offset : {size_t{0}, 2 * kPart}) {
    ggml_backend_tensor_set_async(session.backend(), tensor, host + offset, offset, kPart);
    std::fill_n(&expected.at(offset), kPart, 3);
  }
  ggml_backend_synchronize(session.backend());
  CHECK(spy().submissions - before == 1);
  std::fill_n(host, 4 * kPart, 9);
  CHECK(read<uint8_t>(tensor) == expected);
}

TEST_CASE("Weights on the host are fetched a tensor ahead, but never across the end of a graph") {
  constexpr int64_t kWidth = 512;
  const ggml_context_ptr context(ggml_init({8 * ggml_tensor_overhead(), nullptr, true}));
  std::array<ggml_tensor*, 3> weights{};
  for (ggml_tensor*& matrix : weights)
    matrix = ggml_new_tensor_2d(context.get(), GGML_TYPE_F32, kWidth, kWidth);
  const ggml_backend_buffer_ptr memory(
      ggml_backend_alloc_ctx_tensors_from_buft(context.get(), pinned_type()));
  ggml_backend_buffer_set_usage(memory.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);

  Session gpu;
  Session cpu("CPU");
  for (Session* session : {&gpu, &cpu}) {
    ggml_tensor* x = session->state(GGML_TYPE_F32, kWidth, 32);
    session->load();
    for (ggml_tensor* matrix : weights) x = ggml_mul_mat(session->nodes(), matrix, x);
    session->graph_of({x});
  }
  uint32_t seed = 0;
  for (const uint64_t prefetches : {0, 2, 2}) {
    // Behind the plugin's back, as training would.
    for (ggml_tensor* matrix : weights)
      std::ranges::copy(random_bytes(matrix, ++seed), static_cast<uint8_t*>(matrix->data));
    const uint64_t before = spy().transfer_submissions;
    CHECK(distance(gpu.result(), cpu.result()) < 1e-5);
    CHECK(spy().transfer_submissions - before == prefetches);
  }
}

}  // namespace
}  // namespace anygemm::test
