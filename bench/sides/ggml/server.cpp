// The part of the ggml peer program that calls ggml: it runs GEMMs on one backend, as protocol.h
// describes. It is compiled once and loaded beside any version of ggml, so it must use only what stays the
// same between versions: functions, the numbers of types and the layout of a tensor, but no number of an
// operation.

#include <ggml-cpp.h>
#include <strings.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/method/stopwatch.h"
#include "bench/sides/ggml/protocol.h"

namespace anygemm::bench::ggml {
namespace {

// ggml aborts for a type beyond its own last one, so the search ends at the last that anygemm has.
ggml_type type_named(const std::string& name) {
  for (int index = 0; index <= GGML_TYPE_MXFP4; ++index) {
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

// The copies of A, which are kept for the next GEMM that has the same weights.
struct GgmlWeights {
  GgmlWeights(ggml_backend_t backend, const PeerGemm& gemm)
      : key(gemm.a_key), is_packed(gemm.a_is_packed), context(new_context(gemm.a_copies, 0)) {
    const ggml_type type = type_named(gemm.a_type.data());
    const uint64_t matrices = gemm.experts != 0 ? gemm.experts : gemm.batch;
    for (uint64_t copy = 0; copy < gemm.a_copies; ++copy) {
      copies.push_back(new_tensor(context.get(), type, gemm.k, gemm.m, matrices));
      // llama.cpp marks weights both by their names and by the usage of their buffer.
      if (is_packed != 0) ggml_set_name(copies.back(), "a.weight");
    }
    memory = allocate(context.get(), backend);
    if (is_packed != 0) ggml_backend_buffer_set_usage(memory.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  }

  // Small weights have thousands of copies, so none is waited for alone.
  void receive(ggml_backend_t backend) {
    receive_tensor(copies[0]);
    for (size_t copy = 1; copy < copies.size(); ++copy)
      ggml_backend_tensor_copy_async(backend, backend, copies[0], copies[copy]);
    ggml_backend_synchronize(backend);
    is_filled = true;
  }

  uint64_t key;
  uint64_t is_packed;
  ggml_context_ptr context;
  std::vector<ggml_tensor*> copies;
  ggml_backend_buffer_ptr memory;
  bool is_filled = false;
};

class GgmlGemm {
 public:
  GgmlGemm(ggml_backend_t backend, const PeerGemm& gemm, const GgmlWeights& weights)
      : backend_(backend),
        gemm_(gemm),
        b_type_(type_named(gemm.b_type.data())),
        context_(new_context(gemm.id_sets + 2, 0)),
        a_(weights.copies) {
    for (uint64_t set = 0; set < gemm.id_sets; ++set) {
      ids_.push_back(new_tensor(context_.get(), GGML_TYPE_I32, gemm.used, gemm.n, 1));
    }
    b_ = new_b(context_.get());
    d_ = multiply(context_.get(), a_[0], b_, 0);
    if (!ggml_backend_supports_op(backend, d_))
      throw std::runtime_error("the backend does not support this GEMM");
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

  double time(uint32_t gemms) {
    if (!bursts_.contains(gemms)) bursts_.emplace(gemms, build(0, gemms));
    const Stopwatch stopwatch;
    check(ggml_backend_graph_compute(backend_, bursts_.at(gemms).graph));
    return stopwatch.seconds();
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
      throw std::runtime_error("ggml refuses f32 accumulators");
    }
    return d;
  }

  ggml_tensor* new_b(ggml_context* context) const {
    return ids_.empty() ? new_tensor(context, b_type_, gemm_.k, gemm_.n, gemm_.batch)
                        : new_tensor(context, b_type_, gemm_.k, 1, gemm_.n);
  }

  // Sharing one output makes ggml put a barrier between the GEMMs. Each gets a B tensor of its own over
  // the same bytes, or ggml would keep the last one's converted copy.
  [[nodiscard]] Burst build(size_t first, size_t gemms) const {
    const size_t capacity = 3 * gemms;
    Burst burst{.context = new_context(capacity, ggml_graph_overhead_custom(capacity, false))};
    burst.graph = ggml_new_graph_custom(burst.context.get(), capacity, false);
    for (size_t i = 0; i < gemms; ++i) {
      ggml_tensor* b = new_b(burst.context.get());
      check(ggml_backend_tensor_alloc(b_->buffer, b, b_->data));
      ggml_tensor* d = multiply(burst.context.get(), a_[(first + i) % a_.size()], b, i);
      check(ggml_backend_tensor_alloc(d_->buffer, d, d_->data));
      ggml_build_forward_expand(burst.graph, d);
    }
    return burst;
  }

  ggml_backend_t backend_;
  PeerGemm gemm_;
  ggml_type b_type_;
  ggml_context_ptr context_;
  std::vector<ggml_tensor*> a_;
  std::vector<ggml_tensor*> ids_;
  ggml_tensor* b_ = nullptr;
  ggml_tensor* d_ = nullptr;
  ggml_backend_buffer_ptr memory_;
  std::map<uint32_t, Burst> bursts_;
};

ggml_backend_dev_t find_device(ggml_backend_reg_t registry, const std::string& name, bool takes_only_device) {
  if (registry == nullptr)
    throw std::runtime_error(std::string("the backend refused to start with ggml ") + ggml_version() +
                             "; if it was built for another version, name that by --ggml-base");
  const size_t count = ggml_backend_reg_dev_count(registry);
  for (size_t index = 0; index < count; ++index) {
    ggml_backend_dev_t device = ggml_backend_reg_dev_get(registry, index);
    if (name == ggml_backend_dev_description(device) || (takes_only_device && count == 1)) return device;
  }
  throw std::runtime_error("none of the backend's " + std::to_string(count) + " devices is " + name);
}

void serve(ggml_backend_t backend) {
  std::unique_ptr<GgmlWeights> weights;
  std::unique_ptr<GgmlGemm> loaded;
  std::vector<std::byte> bytes;
  for (PeerRequest request; receive_all(STDIN_FILENO, std::as_writable_bytes(std::span(&request, 1)));) {
    try {
      PeerReply reply;
      if (request.command == PeerCommand::describe) {
        loaded.reset();
        if (weights && (weights->key != request.gemm.a_key || weights->is_packed != request.gemm.a_is_packed))
          weights.reset();
        if (!weights) weights = std::make_unique<GgmlWeights>(backend, request.gemm);
        loaded = std::make_unique<GgmlGemm>(backend, request.gemm, *weights);
        reply.kept_a = weights->is_filled ? 1 : 0;
      } else if (!loaded) {
        return;
      } else if (request.command == PeerCommand::upload) {
        if (!weights->is_filled) weights->receive(backend);
        loaded->receive();
      } else if (request.command == PeerCommand::compute) {
        loaded->compute(bytes);
      } else {
        reply.seconds = loaded->time(request.gemms);
      }
      if (!answer(reply, "")) return;
      if (request.command == PeerCommand::compute && !send_all(STDIN_FILENO, bytes)) return;
    } catch (const std::exception& error) {
      if (!answer({.failed = 1}, error.what())) return;
    }
  }
}

}  // namespace
}  // namespace anygemm::bench::ggml

void anygemm_serve_ggml(void* backend_init, const char* device_name, bool takes_only_device) {
  namespace peer = anygemm::bench::ggml;
  ggml_log_set(
      [](ggml_log_level level, const char* text, void*) {
        if (level == GGML_LOG_LEVEL_ERROR) std::cerr << text;
      },
      nullptr);
  ggml_backend_reg_t registry = reinterpret_cast<ggml_backend_reg_t (*)()>(backend_init)();
  ggml_backend_dev_t device = peer::find_device(registry, device_name, takes_only_device);
  const std::string description = ggml_backend_dev_description(device);
  const ggml_backend_ptr backend(ggml_backend_dev_init(device, nullptr));
  if (!backend) throw std::runtime_error("the backend cannot open " + description);
  // Another API may have another name for the same GPU, and only the reader can tell whether it is the same.
  if (peer::answer({}, ggml_version() + (description == device_name ? "" : " on " + description)))
    peer::serve(backend.get());
}
