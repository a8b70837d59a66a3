// The ggml peer program: anygemm-bench starts it and drives it as ggml_protocol.h describes.

#include <ggml-cpp.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/peers/channel.h"
#include "bench/peers/ggml_protocol.h"

namespace anygemm::bench::ggml {
namespace {

ggml_type type_named(const std::string& name) {
  for (int index = 0; index < GGML_TYPE_COUNT; ++index) {
    const auto type = static_cast<ggml_type>(index);
    const char* known = ggml_type_name(type);
    if (known != nullptr && name == known) return type;
  }
  throw std::runtime_error("ggml has no type " + name);
}

void check(ggml_status status) {
  if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
}

class LoadedProduct {
 public:
  LoadedProduct(ggml_backend_t backend, const Product& product)
      : backend_(backend),
        product_(product),
        a_type_(type_named(product.a_type.data())),
        b_type_(type_named(product.b_type.data())),
        context_(new_context(product.a_copies + 2, 0)) {
    for (uint64_t copy = 0; copy < product.a_copies; ++copy) {
      a_.push_back(new_matrix(context_.get(), a_type_, product.m));
    }
    b_ = new_matrix(context_.get(), b_type_, product.n);
    d_ = multiply(context_.get(), a_[0], b_);
    if (!ggml_backend_supports_op(backend, d_)) throw std::runtime_error("ggml-vulkan refuses this product");
    memory_.reset(ggml_backend_alloc_ctx_tensors(context_.get(), backend));
    if (!memory_) throw std::runtime_error("ggml cannot allocate the operands");
  }

  [[nodiscard]] size_t a_bytes() const { return ggml_nbytes(a_[0]); }
  [[nodiscard]] size_t b_bytes() const { return ggml_nbytes(b_); }

  void upload(std::span<const std::byte> a_then_b) {
    ggml_backend_tensor_set(a_[0], a_then_b.data(), 0, a_bytes());
    ggml_backend_tensor_set(b_, a_then_b.subspan(a_bytes()).data(), 0, b_bytes());
    for (size_t copy = 1; copy < a_.size(); ++copy) ggml_backend_tensor_copy(a_[0], a_[copy]);
  }

  void compute(std::vector<std::byte>& result) {
    result.resize(ggml_nbytes(d_));
    ggml_backend_tensor_memset(d_, 0xff, 0, result.size());
    const Burst burst = build(a_.size() - 1, 1);
    check(ggml_backend_graph_compute(backend_, burst.graph));
    ggml_backend_tensor_get(d_, result.data(), 0, result.size());
  }

  double time(uint32_t products) {
    if (!bursts_.contains(products)) bursts_.emplace(products, build(0, products));
    const auto start = std::chrono::steady_clock::now();
    check(ggml_backend_graph_compute(backend_, bursts_.at(products).graph));
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  struct Burst {
    ggml_context_ptr context;
    ggml_cgraph* graph = nullptr;
  };

  static ggml_context_ptr new_context(size_t tensors, size_t more_bytes) {
    return ggml_context_ptr(ggml_init({.mem_size = tensors * ggml_tensor_overhead() + more_bytes,
                                       .mem_buffer = nullptr,
                                       .no_alloc = true}));
  }

  static ggml_tensor* multiply(ggml_context* context, ggml_tensor* a, ggml_tensor* b) {
    ggml_tensor* d = ggml_mul_mat(context, a, b);
    if (!ggml_prec_set_acc(d, GGML_PREC_F32)) throw std::runtime_error("ggml refuses f32 sums");
    return d;
  }

  ggml_tensor* new_matrix(ggml_context* context, ggml_type type, uint64_t rows) const {
    return ggml_new_tensor_3d(context, type, static_cast<int64_t>(product_.k), static_cast<int64_t>(rows),
                              static_cast<int64_t>(product_.batch));
  }

  // Sharing one output makes ggml put a barrier between the products. Each gets a B tensor of its own over
  // the same bytes, or ggml would keep the last one's converted copy.
  [[nodiscard]] Burst build(size_t first, size_t products) const {
    const size_t capacity = 2 * products;
    Burst burst{.context = new_context(capacity, ggml_graph_overhead_custom(capacity, false))};
    burst.graph = ggml_new_graph_custom(burst.context.get(), capacity, false);
    for (size_t i = 0; i < products; ++i) {
      ggml_tensor* b = new_matrix(burst.context.get(), b_type_, product_.n);
      check(ggml_backend_tensor_alloc(b_->buffer, b, b_->data));
      ggml_tensor* d = multiply(burst.context.get(), a_[(first + i) % a_.size()], b);
      check(ggml_backend_tensor_alloc(d_->buffer, d, d_->data));
      ggml_build_forward_expand(burst.graph, d);
    }
    return burst;
  }

  ggml_backend_t backend_;
  Product product_;
  ggml_type a_type_;
  ggml_type b_type_;
  ggml_context_ptr context_;
  std::vector<ggml_tensor*> a_;
  ggml_tensor* b_ = nullptr;
  ggml_tensor* d_ = nullptr;
  ggml_backend_buffer_ptr memory_;
  std::map<uint32_t, Burst> bursts_;
};

bool answer(bool failed, double seconds, const std::string& text) {
  Reply reply{.failed = failed ? 1U : 0U, .seconds = seconds};
  text.copy(reply.text.data(), reply.text.size() - 1);
  return send_all(STDIN_FILENO, std::as_bytes(std::span(&reply, 1)));
}

ggml_backend_ptr open_backend(const char* library, const char* vulkan_index, const std::string& device_name) {
  setenv("GGML_VK_VISIBLE_DEVICES", vulkan_index, 0);
  ggml_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_ERROR) std::cerr << text;
      },
      nullptr);
  ggml_backend_reg_t vulkan = ggml_backend_load(library);
  if (vulkan == nullptr) throw std::runtime_error(std::string("ggml cannot load ") + library);
  for (size_t index = 0; index < ggml_backend_reg_dev_count(vulkan); ++index) {
    ggml_backend_dev_t device = ggml_backend_reg_dev_get(vulkan, index);
    if (device_name != ggml_backend_dev_description(device)) continue;
    if (ggml_backend_ptr backend{ggml_backend_dev_init(device, nullptr)}) return backend;
  }
  throw std::runtime_error("ggml-vulkan cannot open " + device_name);
}

void serve(ggml_backend_t backend) {
  std::unique_ptr<LoadedProduct> loaded;
  std::vector<std::byte> bytes;
  for (Request request; receive_all(STDIN_FILENO, std::as_writable_bytes(std::span(&request, 1)));) {
    try {
      double seconds = 0;
      if (request.command == Command::describe) {
        loaded.reset();
        loaded = std::make_unique<LoadedProduct>(backend, request.product);
      } else if (!loaded) {
        return;
      } else if (request.command == Command::upload) {
        bytes.resize(loaded->a_bytes() + loaded->b_bytes());
        if (!receive_all(STDIN_FILENO, bytes)) return;
        loaded->upload(bytes);
      } else if (request.command == Command::compute) {
        loaded->compute(bytes);
      } else {
        seconds = loaded->time(request.products);
      }
      if (!answer(false, seconds, "")) return;
      if (request.command == Command::compute && !send_all(STDIN_FILENO, bytes)) return;
    } catch (const std::exception& error) {
      if (!answer(true, 0, error.what())) return;
    }
  }
}

}  // namespace
}  // namespace anygemm::bench::ggml

int main(int argc, char** argv) {
  namespace peer = anygemm::bench::ggml;
  const std::span<char*> arguments(argv, static_cast<size_t>(argc));
  if (arguments.size() != 4) {
    std::cerr << "anygemm-bench starts this program, with: BACKEND_LIBRARY VULKAN_INDEX DEVICE_NAME\n";
    return 2;
  }
  try {
    const ggml_backend_ptr backend = peer::open_backend(arguments[1], arguments[2], arguments[3]);
    if (peer::answer(false, 0, ggml_version())) peer::serve(backend.get());
    return 0;
  } catch (const std::exception& error) {
    peer::answer(true, 0, error.what());
    return 1;
  }
}
