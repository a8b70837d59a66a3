// The part of the ggml peer program that calls ggml: it runs cases on one backend, as protocol.h
// describes. It is compiled once and loaded beside any version of ggml, so it must use only what stays the
// same between versions: functions, the numbers of types and the layout of a tensor, but no number of an
// operation.

#include <ggml-cpp.h>
#include <unistd.h>

#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/method/stopwatch.h"
#include "bench/sides/ggml/operations.h"
#include "bench/sides/ggml/protocol.h"

namespace anygemm::bench::ggml {
namespace {

void check(ggml_status status) {
  if (status != GGML_STATUS_SUCCESS) throw std::runtime_error(ggml_status_to_string(status));
}

ggml_context_ptr new_context(size_t tensors, size_t more_bytes) {
  return ggml_context_ptr(ggml_init(
      {.mem_size = tensors * ggml_tensor_overhead() + more_bytes, .mem_buffer = nullptr, .no_alloc = true}));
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

// The copies of the weights, which are kept for the next case that has the same.
struct GgmlWeights {
  GgmlWeights(ggml_backend_t backend, const GgmlOperation& operation, const PeerWeights& source)
      : description(source), context(new_context(kMostWeightTensors * source.copies, 0)) {
    for (uint64_t copy = 0; copy < source.copies; ++copy) {
      copies.push_back(operation.new_weights(context.get()));
      // llama.cpp marks weights both by their names and by the usage of their buffer.
      if (source.is_packed != 0) ggml_set_name(copies.back().front(), "a.weight");
    }
    memory = allocate(context.get(), backend);
    if (source.is_packed != 0) ggml_backend_buffer_set_usage(memory.get(), GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
  }

  // Small weights have thousands of copies, so none is waited for alone.
  void receive(ggml_backend_t backend) {
    for (size_t part = 0; part < copies[0].size(); ++part) {
      receive_tensor(copies[0][part]);
      for (size_t copy = 1; copy < copies.size(); ++copy)
        ggml_backend_tensor_copy_async(backend, backend, copies[0][part], copies[copy][part]);
      ggml_backend_synchronize(backend);
    }
    is_filled = true;
  }

  PeerWeights description;
  ggml_context_ptr context;
  std::vector<Tensors> copies;
  ggml_backend_buffer_ptr memory;
  bool is_filled = false;
};

class LoadedCase {
 public:
  LoadedCase(ggml_backend_t backend, std::unique_ptr<GgmlOperation> operation, const GgmlWeights& weights)
      : backend_(backend),
        operation_(std::move(operation)),
        weights_(weights.copies),
        context_(new_context(operation_->input_count() + kMostTensorsOfRun, 0)),
        inputs_(operation_->new_inputs(context_.get())),
        result_(operation_->apply(context_.get(), weights_[0], operation_->inputs_of_run(inputs_, 0))) {
    if (!ggml_backend_supports_op(backend, result_))
      throw std::runtime_error("the backend does not support this case");
    memory_ = allocate(context_.get(), backend);
  }

  void receive() {
    for (ggml_tensor* input : inputs_) receive_tensor(input);
  }

  void compute(std::vector<std::byte>& result) {
    result.resize(ggml_nbytes(result_));
    ggml_backend_tensor_memset(result_, 0xff, 0, result.size());
    const Burst burst = build(weights_.size() - 1, 1);
    check(ggml_backend_graph_compute(backend_, burst.graph));
    ggml_backend_tensor_get(result_, result.data(), 0, result.size());
  }

  double time(uint32_t runs) {
    if (!bursts_.contains(runs)) bursts_.emplace(runs, build(0, runs));
    const Stopwatch stopwatch;
    check(ggml_backend_graph_compute(backend_, bursts_.at(runs).graph));
    return stopwatch.seconds();
  }

 private:
  struct Burst {
    ggml_context_ptr context;
    ggml_cgraph* graph = nullptr;
  };

  static ggml_tensor* placed_over(const ggml_tensor* owner, ggml_tensor* tensor) {
    check(ggml_backend_tensor_alloc(owner->buffer, tensor, owner->data));
    return tensor;
  }

  // Sharing one output makes ggml put a barrier between the runs. Each gets input tensors of its own over
  // the same bytes, or ggml would keep what it has derived from the last one's, such as a converted B.
  [[nodiscard]] Burst build(size_t first, size_t runs) const {
    const size_t capacity = kMostTensorsOfRun * runs;
    Burst burst{.context = new_context(capacity, ggml_graph_overhead_custom(capacity, false))};
    ggml_context* context = burst.context.get();
    burst.graph = ggml_new_graph_custom(context, capacity, false);
    for (size_t run = 0; run < runs; ++run) {
      Tensors inputs = operation_->inputs_of_run(inputs_, run);
      for (ggml_tensor*& input : inputs) input = placed_over(input, ggml_dup_tensor(context, input));
      ggml_tensor* result = operation_->apply(context, weights_[(first + run) % weights_.size()], inputs);
      ggml_build_forward_expand(burst.graph, placed_over(result_, result));
    }
    for (ggml_tensor* tensor = ggml_get_first_tensor(context); tensor != nullptr;
         tensor = ggml_get_next_tensor(context, tensor)) {
      if (tensor->view_src != nullptr) check(ggml_backend_view_init(tensor));
    }
    return burst;
  }

  ggml_backend_t backend_;
  std::unique_ptr<GgmlOperation> operation_;
  std::vector<Tensors> weights_;
  ggml_context_ptr context_;
  Tensors inputs_;
  ggml_tensor* result_;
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
  std::unique_ptr<LoadedCase> loaded;
  std::vector<std::byte> bytes;
  for (PeerRequest request; receive_all(STDIN_FILENO, std::as_writable_bytes(std::span(&request, 1)));) {
    try {
      PeerReply reply;
      if (request.command == PeerCommand::describe) {
        loaded.reset();
        if (weights && weights->description != request.weights) weights.reset();
        std::unique_ptr<GgmlOperation> operation = operation_of(request);
        if (!weights) weights = std::make_unique<GgmlWeights>(backend, *operation, request.weights);
        loaded = std::make_unique<LoadedCase>(backend, std::move(operation), *weights);
        reply.kept_weights = weights->is_filled ? 1 : 0;
      } else if (!loaded) {
        return;
      } else if (request.command == PeerCommand::upload) {
        if (!weights->is_filled) weights->receive(backend);
        loaded->receive();
      } else if (request.command == PeerCommand::compute) {
        loaded->compute(bytes);
      } else {
        reply.seconds = loaded->time(request.runs);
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
