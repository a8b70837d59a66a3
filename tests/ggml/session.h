// What the plugin's tests share: tensors of random values, a scheduler, and settings for a scope.
#pragma once

#include <ggml-cpp.h>

#include <array>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "tests/ggml/spy.h"

namespace anygemm::test {

using Bytes = std::vector<uint8_t>;

inline ggml_backend_dev_t device_named(const char* name) {
  [[maybe_unused]] static const bool kLoaded = [] {
    ggml_log_set(
        [](ggml_log_level level, const char* text, void*) {
          if (level == GGML_LOG_LEVEL_ERROR) spy().errors += text;
          if (level == GGML_LOG_LEVEL_WARN) spy().warnings += text;
          if (level == GGML_LOG_LEVEL_DEBUG) spy().debug_log += text;
        },
        nullptr);
    ggml_backend_load_all();
    return true;
  }();
  ggml_backend_dev_t device = ggml_backend_dev_by_name(name);
  INFO(spy().errors);
  REQUIRE(device != nullptr);
  return device;
}

inline bool took_error(const std::string& words) {
  const std::string errors = std::exchange(spy().errors, {});
  UNSCOPED_INFO(errors);
  return errors.find(words) != std::string::npos;
}

inline std::vector<float> random_values(const ggml_tensor* tensor, uint32_t seed, float deviation) {
  std::mt19937 random(seed);
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(ggml_nelements(tensor));
  for (float& value : values) value = normal(random);
  return values;
}

inline Bytes encoded(const ggml_tensor* tensor, const std::vector<float>& values) {
  Bytes bytes(ggml_nbytes(tensor));
  const std::vector<float> importance(tensor->ne[0], 1);
  ggml_quantize_chunk(tensor->type, values.data(), bytes.data(), 0, ggml_nrows(tensor), tensor->ne[0],
                      ggml_quantize_requires_imatrix(tensor->type) ? importance.data() : nullptr);
  return bytes;
}

inline std::vector<float> decoded(const ggml_tensor* tensor, const Bytes& bytes) {
  std::vector<float> values(ggml_nelements(tensor));
  if (tensor->type == GGML_TYPE_F32) {
    std::memcpy(values.data(), bytes.data(), bytes.size());
  } else {
    ggml_get_type_traits(tensor->type)->to_float(bytes.data(), values.data(), ggml_nelements(tensor));
  }
  return values;
}

inline Bytes random_bytes(const ggml_tensor* tensor, uint32_t seed, float deviation = 0.1F) {
  return encoded(tensor, random_values(tensor, seed, deviation));
}

template <typename Element>
void write(ggml_tensor* tensor, const std::vector<Element>& elements) {
  ggml_backend_tensor_set(tensor, elements.data(), 0, elements.size() * sizeof(Element));
}

template <typename Element = float>
std::vector<Element> read(const ggml_tensor* tensor) {
  std::vector<Element> elements(ggml_nbytes(tensor) / sizeof(Element));
  ggml_backend_tensor_get(tensor, elements.data(), 0, ggml_nbytes(tensor));
  return elements;
}

// The root mean square of the differences, over that of `expected`. NaN if any value is.
inline double distance(const std::vector<float>& found, const std::vector<float>& expected) {
  REQUIRE(found.size() == expected.size());
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    error += std::pow(double{found[i]} - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

inline std::vector<float> row_of(const std::vector<float>& all, int64_t row, int64_t length) {
  return {all.begin() + row * length, all.begin() + (row + 1) * length};
}

// A backend with tensors of its own, used as llama.cpp uses one: through a scheduler, with the CPU behind it.
// A logged error that the test does not take fails it.
class Session {
 public:
  explicit Session(const char* device = "anygemm0")
      : backend_(ggml_backend_dev_init(device_named(device), nullptr)),
        cpu_(ggml_backend_dev_init(device_named("CPU"), nullptr)) {
    INFO(spy().errors);
    REQUIRE(backend_);
    std::array backends{backend_.get(), cpu_.get()};
    scheduler_.reset(
        ggml_backend_sched_new(backends.data(), nullptr, 2, GGML_DEFAULT_GRAPH_SIZE, false, true));
  }
  ~Session() { CHECK(spy().errors.empty()); }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ggml_tensor* weight(ggml_type type, int64_t columns, int64_t rows = 1, int64_t matrices = 1) {
    return ggml_set_name(ggml_new_tensor_3d(weights_.get(), type, columns, rows, matrices), "test.weight");
  }
  // Inputs and caches.
  ggml_tensor* state(ggml_type type, int64_t columns, int64_t rows = 1, int64_t matrices = 1,
                     int64_t batches = 1) {
    return ggml_new_tensor_4d(states_.get(), type, columns, rows, matrices, batches);
  }

  // Gives both their memory, and random values unless they are integers.
  void load() {
    uint32_t seed = 0;
    for (ggml_context* tensors : {weights_.get(), states_.get()}) {
      buffers_.emplace_back(ggml_backend_alloc_ctx_tensors(tensors, backend_.get()));
      if (tensors == weights_.get() && buffers_.back())
        ggml_backend_buffer_set_usage(buffers_.back().get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
      for (ggml_tensor* t = ggml_get_first_tensor(tensors); t != nullptr;
           t = ggml_get_next_tensor(tensors, t)) {
        if (t->type != GGML_TYPE_I32 && t->type != GGML_TYPE_I64) write(t, random_bytes(t, ++seed));
      }
    }
  }

  [[nodiscard]] ggml_context* nodes() const { return nodes_.get(); }
  [[nodiscard]] ggml_backend_t backend() const { return backend_.get(); }
  [[nodiscard]] int splits() const { return ggml_backend_sched_get_n_splits(scheduler_.get()); }

  ggml_cgraph* graph_of(const std::vector<ggml_tensor*>& roots) {
    graph_ = ggml_new_graph(nodes());
    for (ggml_tensor* root : roots) ggml_build_forward_expand(graph_, root);
    result_ = roots.back();
    ggml_set_output(result_);
    ggml_backend_sched_reset(scheduler_.get());
    return graph_;
  }
  // Gives the graph's inputs their memory, so that they can be written.
  void allocate() { REQUIRE(ggml_backend_sched_alloc_graph(scheduler_.get(), graph_)); }
  // The last graph, which keeps its identity from one call to the next.
  ggml_status compute() { return ggml_backend_sched_graph_compute(scheduler_.get(), graph_); }
  std::vector<float> result() {
    const ggml_status status = compute();
    INFO(spy().errors);
    REQUIRE(status == GGML_STATUS_SUCCESS);
    return read(result_);
  }
  std::vector<float> result(ggml_tensor* root) {
    graph_of({root});
    return result();
  }

 private:
  static ggml_context_ptr new_context() {
    return ggml_context_ptr(ggml_init({size_t{4} << 20U, nullptr, true}));
  }

  ggml_backend_ptr backend_, cpu_;
  ggml_context_ptr weights_ = new_context(), states_ = new_context(), nodes_ = new_context();
  std::vector<ggml_backend_buffer_ptr> buffers_;
  ggml_backend_sched_ptr scheduler_;
  ggml_cgraph* graph_ = nullptr;
  ggml_tensor* result_ = nullptr;
};

// The plugin reads its environment as it opens a device, which it does anew after a loss.
inline void reopen_devices() {
  for (const char* device : {"anygemm0", "anygemm1"}) {
    Session session(device);
    ggml_tensor* tensor = session.state(GGML_TYPE_F32, 1);
    session.load();
    spy().loses_device = true;
    read(tensor);
    spy() = {};
  }
}

// Sets a variable for the sessions in its scope.
class Environment {
 public:
  Environment(const char* name, const char* value) : name_(name) {
    reopen_devices();
    setenv(name, value, 1);
  }
  ~Environment() {
    unsetenv(name_);
    reopen_devices();
  }
  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;

 private:
  const char* name_;
};

}  // namespace anygemm::test
