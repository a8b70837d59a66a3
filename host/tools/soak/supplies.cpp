#include "host/tools/soak/supplies.h"

#include <algorithm>
#include <string>
#include <utility>

#include "host/cpu/reference/fill.h"
#include "host/ops/gemm/planner.h"

namespace anygemm::host::stress {
namespace {

std::shared_ptr<Input> random_input(const Shape& shape, Operand operand, uint64_t seed) {
  const Problem problem = problem_of(shape);
  auto input = std::make_shared<Input>();
  input->bytes.resize(extent_bytes(problem, operand));
  fill_operand(problem, operand, input->bytes, seed);
  return input;
}

// lavapipe takes 3 to 7 seconds over a kernel with large tiles, and would spend a short test compiling. This
// is a small one that depends on the types alone.
std::string quickly_compiled_kernel(Problem problem, const DeviceFacts& facts) {
  problem.m = 4096;
  problem.n = 2;
  problem.k = 256;
  return make_plan(problem, facts, {.forced_kernel = "vector"}).kernel;
}

}  // namespace

Problem problem_of(const Shape& shape) {
  return {.m = shape.m,
          .n = shape.n,
          .k = shape.k,
          .a = {.type = shape.weights},
          .b = {.layout = Layout::column_major},
          .d = {.layout = Layout::column_major},
          .narrowing = {.f16 = shape.weights == Type::f16 || is_quantized(shape.weights),
                        .bf16 = shape.weights == Type::bf16}};
}

std::vector<ReadyShape> Supplies::prepare(const Step& step) {
  if (std::exchange(pattern_, step.pattern) != step.pattern) {
    weights_.clear();
    activations_.reset();
  }
  const Shape widest =
      std::ranges::max(step.shapes, {}, [](const Shape& shape) { return shape.n * shape.k; });
  if (!activations_ || activations_->bytes.size() < extent_bytes(problem_of(widest), Operand::b)) {
    activations_.reset();
    activations_ = random_input(widest, Operand::b, ++seed_);
  }
  std::vector<ReadyShape> ready;
  ready.reserve(step.shapes.size());
  for (const Shape& shape : step.shapes) ready.push_back(prepare(shape));
  return ready;
}

ReadyShape Supplies::prepare(const Shape& shape) {
  std::shared_ptr<Input>& weights = weights_[{shape.weights, shape.m, shape.k}];
  if (!weights) weights = random_input(shape, Operand::a, ++seed_);
  Problem problem = problem_of(shape);
  // Device::prepare will find these pipelines compiled. It may submit a self-test, so it belongs to the step.
  const Context& context = device_.context();
  PlanOptions options{.load_percent = device_.limits().load_percent};
  if (is_quantized(shape.weights)) {
    problem.a = context.prepare_packing(problem, Operand::a, Direction::pack, options).packed;
  }
  if (device_.facts().kind == DeviceKind::software)
    options.forced_kernel = quickly_compiled_kernel(problem, device_.facts());
  std::ignore = context.prepare(problem, options);
  return {.shape = shape,
          .weights = weights,
          .activations = activations_,
          .problem = problem,
          .options = options,
          .result = std::vector<std::byte>(extent_bytes(problem, Operand::d))};
}

}  // namespace anygemm::host::stress
