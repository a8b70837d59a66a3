#include "host/tools/soak/input_cache.h"

#include <algorithm>
#include <utility>

#include "host/ops/attention/shape.h"
#include "host/tools/harness/comparison.h"

namespace anygemm::host::soak {
namespace {

using harness::Role;

// The layouts, the mask, the narrowing and the packing are those of llama.cpp.
harness::SharedWorkload workload_of(const Shape& shape) {
  if (shape.attention) {
    return harness::attention_workload(attention_of({.k_type = shape.weights,
                                                     .v_type = shape.weights,
                                                     .key_dim = shape.k,
                                                     .value_dim = shape.k,
                                                     .heads = shape.attention->heads,
                                                     .key_heads = shape.attention->key_heads,
                                                     .mask = MaskKind::given,
                                                     .queries = shape.n,
                                                     .keys = shape.m}));
  }
  const bool quantized = is_quantized(shape.weights);
  const Problem problem{
      .m = shape.m,
      .n = shape.n,
      .k = shape.k,
      .a = {.type = shape.weights},
      .b = {.layout = Layout::column_major},
      .d = {.layout = Layout::column_major},
      .narrowing = {.f16 = shape.weights == Type::f16 || quantized, .bf16 = shape.weights == Type::bf16}};
  return harness::gemm_workload(problem, quantized ? std::vector{Operand::a} : std::vector<Operand>());
}

// lavapipe takes 3 to 7 seconds over a GEMM kernel with large tiles, and would spend a short test compiling.
// This is a small one that depends on the types alone.
std::string quickly_compiled_kernel(Problem problem, const DeviceFacts& facts) {
  problem.m = 4096;
  problem.n = 2;
  problem.k = 256;
  return plan_request(problem, facts, {.forced_kernel = "vector"}).kernel;
}

}  // namespace

InputCache::Entry InputCache::make_entry(const harness::Workload& workload, Role role) {
  seed_ += kOperandCount;  // Each operand adds its number to the seed.
  return {std::make_shared<harness::HostBlock>(workload, role, harness::InputOptions{.seed = seed_}),
          std::make_shared<harness::DeviceBlock>()};
}

std::vector<PreparedWorkload> InputCache::prepare(const SoakStep& step) {
  if (std::exchange(pattern_, step.pattern) != step.pattern) {
    weights_.clear();
    activations_ = {};
  }
  std::vector<PreparedWorkload> prepared;
  // No other step reads an attention's inputs, and the rungs above need the memory.
  if (step.is_attention()) {
    const harness::SharedWorkload workload = workload_of(step.shapes.front());
    const Entry cache = make_entry(*workload, Role::weights);
    prepared.push_back(prepare(workload, cache, make_entry(*workload, Role::activations)));
    return prepared;
  }
  const harness::SharedWorkload widest =
      workload_of(std::ranges::max(step.shapes, {}, [](const Shape& shape) { return shape.n * shape.k; }));
  if (!activations_.on_host || activations_.on_host->bytes.size() < widest->bytes(Operand::b)) {
    activations_ = {};
    activations_ = make_entry(*widest, Role::activations);
  }
  prepared.reserve(step.shapes.size());
  for (const Shape& shape : step.shapes) {
    const harness::SharedWorkload workload = workload_of(shape);
    Entry& weights = weights_[workload->weights_key()];
    if (!weights.on_host) weights = make_entry(*workload, Role::weights);
    prepared.push_back(prepare(workload, weights, activations_));
  }
  return prepared;
}

PreparedWorkload InputCache::prepare(const harness::SharedWorkload& workload, const Entry& weights,
                                     const Entry& activations) {
  // Device::prepare will find these pipelines compiled. It may submit a self-test, so it belongs to the step.
  const Context& context = device_.context();
  PlanOptions options{.load_percent = device_.limits().load_percent};
  std::ignore = context.prepare(harness::comparison_kernel(device_, 1, 1), options);
  if (const auto packing = workload->packing(Role::weights)) std::ignore = context.prepare(*packing, options);
  const Request request = workload->request(device_.facts());
  if (const auto* gemm = std::get_if<Problem>(&request); gemm && device_.facts().kind == DeviceKind::software)
    options.forced_kernel = quickly_compiled_kernel(*gemm, device_.facts());
  std::ignore = context.prepare(request, options);
  return {.inputs = {workload, {}, weights.on_host, activations.on_host},
          .weights = weights.on_device,
          .activations = activations.on_device,
          .request = request,
          .options = options,
          .result = std::vector<std::byte>(workload->bytes(Operand::d))};
}

}  // namespace anygemm::host::soak
