// The ggml peer program: anygemm-bench starts it and drives it as ggml_protocol.h describes.

#include <ggml-cpp.h>
#include <strings.h>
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
    if (known != nullptr && strcasecmp(name.c_str(), known) == 0) return type;
  }
  throw std::runtime_error("ggml has no type " + name);
}

void check(ggml_status status) {
  if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
}

ggml_context_ptr new_context(size_t tensors, size_t more_bytes) {
  return ggml_context_ptr(ggml_init(
      {.mem_size = tensors * ggml_tensor_overhead() + more_bytes, .mem_buffer = nullptr, .no_alloc = true}));
}

ggml_tensor* new_tensor(ggml_context* context, ggml_type type, uint64_t inner, uint64_t middle,
                        uint64_t outer) {
  return ggml_new_tensor_3d(context, type, static_cast<int64_t>(inner), static_cast<int64_t>(middle),
                            static_cast<int64_t>(outer));
}

ggml_backend_buffer_ptr allocate(ggml_context* context, ggml_backend_t backend) {
  ggml_backend_buffer_ptr memory(ggml_backend_alloc_ctx_tensors(context, backend));
  if (!memory) throw std::runtime_error("ggml cannot allocate the operands");
  return memory;
}

void receive_tensor(ggml_tensor* tensor) {
  std::vector<std::byte> bytes(ggml_nbytes(tensor));
  if (!receive_all(STDIN_FILENO, bytes)) throw std::runtime_error("an operand was cut short");
  ggml_backend_tensor_set(tensor, bytes.data(), 0, bytes.size());
}

// The copies of A, which outlast a product.
struct LoadedWeights {
  LoadedWeights(ggml_backend_t backend, const Product& product)
      : serial(product.a_serial), context(new_context(product.a_copies, 0)) {
    const ggml_type type = type_named(product.a_type.data());
    const uint64_t matrices = product.experts != 0 ? product.experts : product.batch;
    for (uint64_t copy = 0; copy < product.a_copies; ++copy) {
      copies.push_back(new_tensor(context.get(), type, product.k, product.m, matrices));
    }
    memory = allocate(context.get(), backend);
  }

  // Small weights have thousands of copies, so none is waited for alone.
  void receive(ggml_backend_t backend) {
    receive_tensor(copies[0]);
    for (size_t copy = 1; copy < copies.size(); ++copy)
      ggml_backend_tensor_copy_async(backend, backend, copies[0], copies[copy]);
    ggml_backend_synchronize(backend);
    is_filled = true;
  }

  uint64_t serial;
  ggml_context_ptr context;
  std::vector<ggml_tensor*> copies;
  ggml_backend_buffer_ptr memory;
  bool is_filled = false;
};

class LoadedProduct {
 public:
  LoadedProduct(ggml_backend_t backend, const Product& product, const LoadedWeights& weights)
      : backend_(backend),
        product_(product),
        b_type_(type_named(product.b_type.data())),
        context_(new_context(product.id_sets + 2, 0)),
        a_(weights.copies) {
    for (uint64_t set = 0; set < product.id_sets; ++set) {
      ids_.push_back(new_tensor(context_.get(), GGML_TYPE_I32, product.used, product.n, 1));
    }
    b_ = new_b(context_.get());
    d_ = multiply(context_.get(), a_[0], b_, 0);
    if (!ggml_backend_supports_op(backend, d_)) throw std::runtime_error("ggml-vulkan refuses this product");
    memory_ = allocate(context_.get(), backend);
  }

  void receive() {
    receive_tensor(b_);
    for (ggml_tensor* ids : ids_) receive_tensor(ids);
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

  ggml_tensor* multiply(ggml_context* context, ggml_tensor* a, ggml_tensor* b, size_t index) const {
    ggml_tensor* d = ids_.empty() ? ggml_mul_mat(context, a, b)
                                  : ggml_mul_mat_id(context, a, b, ids_[index % ids_.size()]);
    if (!ggml_is_quantized(a->type) && !ggml_prec_set_acc(d, GGML_PREC_F32)) {
      throw std::runtime_error("ggml refuses f32 sums");
    }
    return d;
  }

  ggml_tensor* new_b(ggml_context* context) const {
    return ids_.empty() ? new_tensor(context, b_type_, product_.k, product_.n, product_.batch)
                        : new_tensor(context, b_type_, product_.k, 1, product_.n);
  }

  // Sharing one output makes ggml put a barrier between the products. Each gets a B tensor of its own over
  // the same bytes, or ggml would keep the last one's converted copy.
  [[nodiscard]] Burst build(size_t first, size_t products) const {
    const size_t capacity = 3 * products;
    Burst burst{.context = new_context(capacity, ggml_graph_overhead_custom(capacity, false))};
    burst.graph = ggml_new_graph_custom(burst.context.get(), capacity, false);
    for (size_t i = 0; i < products; ++i) {
      ggml_tensor* b = new_b(burst.context.get());
      check(ggml_backend_tensor_alloc(b_->buffer, b, b_->data));
      ggml_tensor* d = multiply(burst.context.get(), a_[(first + i) % a_.size()], b, i);
      check(ggml_backend_tensor_alloc(d_->buffer, d, d_->data));
      ggml_build_forward_expand(burst.graph, d);
    }
    return burst;
  }

  ggml_backend_t backend_;
  Product product_;
  ggml_type b_type_;
  ggml_context_ptr context_;
  std::vector<ggml_tensor*> a_;
  std::vector<ggml_tensor*> ids_;
  ggml_tensor* b_ = nullptr;
  ggml_tensor* d_ = nullptr;
  ggml_backend_buffer_ptr memory_;
  std::map<uint32_t, Burst> bursts_;
};

bool answer(Reply reply, const std::string& text) {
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
  std::unique_ptr<LoadedWeights> weights;
  std::unique_ptr<LoadedProduct> loaded;
  std::vector<std::byte> bytes;
  for (Request request; receive_all(STDIN_FILENO, std::as_writable_bytes(std::span(&request, 1)));) {
    try {
      Reply reply;
      if (request.command == Command::describe) {
        loaded.reset();
        if (weights && weights->serial != request.product.a_serial) weights.reset();
        if (!weights) weights = std::make_unique<LoadedWeights>(backend, request.product);
        loaded = std::make_unique<LoadedProduct>(backend, request.product, *weights);
        reply.kept_a = weights->is_filled ? 1 : 0;
      } else if (!loaded) {
        return;
      } else if (request.command == Command::upload) {
        if (!weights->is_filled) weights->receive(backend);
        loaded->receive();
      } else if (request.command == Command::compute) {
        loaded->compute(bytes);
      } else {
        reply.seconds = loaded->time(request.products);
      }
      if (!answer(reply, "")) return;
      if (request.command == Command::compute && !send_all(STDIN_FILENO, bytes)) return;
    } catch (const std::exception& error) {
      if (!answer({.failed = 1}, error.what())) return;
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
    if (peer::answer({}, ggml_version())) peer::serve(backend.get());
    return 0;
  } catch (const std::exception& error) {
    peer::answer({.failed = 1}, error.what());
    return 1;
  }
}
