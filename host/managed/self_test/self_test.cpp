#include "host/managed/self_test/self_test.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

#include "host/core/arithmetic.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/convolution_sample.h"
#include "host/cpu/reference/fusion_sample.h"
#include "host/cpu/reference/gemm.h"
#include "host/managed/self_test/attention_sample.h"
#include "host/ops/attention/self_test_problem.h"
#include "host/ops/fusion/self_test_problem.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/self_test_problem.h"
#include "host/plan/pipeline_variants.h"

namespace anygemm::host {
namespace {

constexpr uint64_t kOperandAlignment = 256;
// The allowed error, relative to the largest result. Rounding stays several times below it, and one wrong
// term exceeds it.
constexpr double kTolerance = 1.0 / 512;
constexpr double kNarrowTolerance = 1.0 / 32;

// Seeded operands, side by side in one range of bytes. Each group has a D of its own, and they come last.
class TestOperands {
 public:
  TestOperands(const Problem& problem, size_t groups, Data data)
      : problem_(problem),
        data_(data),
        d_bytes_(round_up(extent_bytes(problem, Operand::d), kOperandAlignment)) {
    for (const Operand operand : {Operand::a, Operand::b, Operand::c, Operand::bias, Operand::a_scales,
                                  Operand::a_zeros, Operand::b_scales, Operand::ids}) {
      append(operand);
    }
    first_d_ = bytes_.size();
    for (size_t group = 0; group < groups; ++group) append(Operand::d);
  }

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] uint64_t first_d() const { return first_d_; }

  [[nodiscard]] Operands operands_at(uint64_t address, size_t group) const {
    Operands operands = places_;
    operands[Operand::d].address = first_d_ + group * d_bytes_;
    for (Span& span : operands.spans) span.address = span.bytes != 0 ? address + span.address : 0;
    return operands;
  }

  // `results` are the bytes from first_d() on. The gaps in D are compared too.
  std::string fault_in(std::span<const std::byte> results) {
    reference_gemm(problem_, operands_at(host_span(bytes_).address, 0));
    const Type type = problem_.d.type;
    const uint64_t size = element_bytes(type);
    const uint64_t count = extent_bytes(problem_, Operand::d) / size;
    std::vector<double> expected(count);
    load_elements(type, &bytes_[first_d_], 1, count, expected.data(), 1);
    double largest = 0;
    for (const double value : expected) largest = std::max(largest, std::abs(value));

    const double tolerance = relative_tolerance() * largest;
    uint64_t wrong = 0;
    for (uint64_t first = 0; first < results.size(); first += d_bytes_) {
      for (uint64_t index = 0; index < count; ++index) {
        const double error = std::abs(load_element(type, &results[first + index * size]) - expected[index]);
        if (std::isnan(error) || error > tolerance) ++wrong;
      }
    }
    if (wrong == 0) return {};
    return std::to_string(wrong) + " results of a GEMM of " + std::to_string(problem_.m) + " x " +
           std::to_string(problem_.n) + " x " + std::to_string(problem_.k) + " were wrong";
  }

 private:
  void append(Operand operand) {
    const Span place{.address = bytes_.size(), .bytes = extent_bytes(problem_, operand)};
    places_[operand] = place;
    bytes_.resize(round_up(place.address + place.bytes, kOperandAlignment));
    fill_operand(problem_, operand, std::span(bytes_).subspan(place.address, place.bytes),
                 static_cast<uint64_t>(operand), data_);
  }

  [[nodiscard]] double relative_tolerance() const {
    if (problem_.d.type == Type::i32) return 0;
    const Narrowing& narrowing = problem_.narrowing;
    const bool is_narrow = narrowing.f16 || narrowing.bf16 || narrowing.int8 ||
                           is_quantized(problem_.a.type) || element_bytes(problem_.d.type) < sizeof(float);
    return is_narrow ? kNarrowTolerance : kTolerance;
  }

  Problem problem_;
  Data data_;
  uint64_t d_bytes_;
  uint64_t first_d_ = 0;
  Operands places_;  // Their addresses are offsets.
  std::vector<std::byte> bytes_;
};

}  // namespace

bool has_kernel_to_test(const Request& request, const Plan& plan) {
  if (const auto* attention = std::get_if<Attention>(&request)) return flops_of(*attention) > 0;
  if (std::holds_alternative<Fusion>(request) || std::holds_alternative<Convolution>(request))
    return !plan.dispatches.empty();
  const auto reads_a = [](const OperandNeeds& needs) {
    return needs.bytes.at(static_cast<size_t>(Operand::a)) != 0;
  };
  return is_gemm(request) && (reads_a(plan.needs) || std::ranges::any_of(plan.later_groups, reads_a));
}

SelfTest::SelfTest(const Context& context, std::shared_ptr<Allocator> allocator, std::shared_ptr<Queue> queue,
                   Transfers& transfers)
    : context_(context), allocator_(std::move(allocator)), queue_(std::move(queue)), transfers_(transfers) {}

std::string SelfTest::run(const Request& request, const Plan& plan) const {
  if (const auto* attention = std::get_if<Attention>(&request)) return run_attention(*attention, plan);
  if (const auto* fusion = std::get_if<Fusion>(&request)) return run_fusion(*fusion, plan);
  if (const auto* convolution = std::get_if<Convolution>(&request))
    return run_convolution(*convolution, plan);
  std::string fault = run_on(Data::random, request, plan);
  const Kernel kernel = parse_kernel(plan.kernel).kernel;
  // Only tiny inputs reach the code that scales rows, and reveal hardware that flushes subnormals.
  if (fault.empty() && family_of(kernel.family).multiplies_halves && kernel.mma_type == MmaType::f16)
    fault = run_on(Data::tiny_a, request, plan);
  return fault;
}

std::string SelfTest::run_on(Data data, const Request& request, const Plan& plan) const {
  const DeviceFacts& facts = context_.facts();
  SelfTestProblem small = self_test_problem(request, plan, facts);
  small.problem.alpha *= restoring_alpha(small.problem, data);
  const bool is_grouped = !std::holds_alternative<Problem>(request);
  std::vector<Operands> groups(is_grouped ? 2 : 1);
  TestOperands sample(small.problem, groups.size(), data);
  const Buffer memory = uploaded(sample.bytes());
  for (size_t group = 0; group < groups.size(); ++group)
    groups[group] = sample.operands_at(memory.address(), group);

  Problem problem = small.problem;
  const Buffer packed_a = pack(problem, Operand::a, small.a_packing, groups.front());
  const Buffer packed_b = pack(problem, Operand::b, small.b_packing, groups.front());
  for (const Operand operand : {Operand::a, Operand::b}) groups.back()[operand] = groups.front()[operand];

  const Request small_request = is_grouped ? Request(std::vector(groups.size(), problem)) : Request(problem);
  run_with_pipelines_of(plan, small_request, small.options, groups);
  return sample.fault_in(downloaded(memory, sample.first_d()));
}

std::string SelfTest::run_fusion(const Fusion& fusion, const Plan& plan) const {
  SelfTestFusion small = self_test_fusion(fusion, plan);
  const FusionSample sample(small.fusion);
  const Buffer memory = uploaded(sample.bytes());
  std::vector<Operands> groups = sample.operands_at(memory.address());
  std::vector<Problem>& problems = small.fusion.problems;
  std::vector<Buffer> packed;
  packed.reserve(groups.size() + 1);
  for (size_t group = 0; group < groups.size(); ++group)
    packed.push_back(pack(problems[group], Operand::a, fusion.problems[group].a.packing, groups[group]));
  packed.push_back(pack(problems.front(), Operand::b, fusion.problems.front().b.packing, groups.front()));
  for (Problem& problem : problems) problem.b = problems.front().b;
  run_with_pipelines_of(plan, small.fusion, small.options, groups);
  // A gate multiplies two products, and so adds their errors.
  const double error = sample.error_of(downloaded(memory, sample.output_offset())).largest;
  return error <= 2 * kNarrowTolerance ? "" : "the results of a fusion were wrong";
}

Buffer SelfTest::pack(Problem& problem, Operand operand, Packing order, Operands& operands) const {
  if (order == Packing::none) return {};
  PackingPlan packing = make_packing_plan(problem, operand, Direction::pack, context_.facts());
  // The caller may have packed for another narrowing. The kernel's own first pass then does the packing.
  if (packing.packed.packing != order) return {};
  Buffer packed = allocate(packing.packed_bytes);
  std::array own{operands};
  own[0][Operand::d] = packed.span();
  submit(context_.prepare(PackingRequest{problem, operand}, {}, std::move(packing.plan)), own);
  (operand == Operand::a ? problem.a : problem.b) = packing.packed;
  operands[operand] = packed.span();
  return packed;
}

std::string SelfTest::run_attention(const Attention& attention, const Plan& plan) const {
  const SelfTestAttention small = self_test_attention(attention, plan, context_.facts());
  const AttentionSample sample(small.attention, small.step);
  const Buffer memory = uploaded(sample.bytes());
  std::array operands{sample.operands_at(memory.address())};
  run_with_pipelines_of(plan, small.attention, small.options, operands);
  return sample.fault_in(downloaded(memory, sample.output_offset()));
}

std::string SelfTest::run_convolution(const Convolution& convolution, const Plan& plan) const {
  const Convolution small = small_like(convolution);
  const ConvolutionSample sample(small);
  const Buffer memory = uploaded(sample.bytes());
  std::array operands{sample.operands_at(memory.address())};
  run_with_pipelines_of(plan, small, {.forced_kernel = plan.kernel}, operands);
  return sample.fault_in(downloaded(memory, sample.output_offset()));
}

void SelfTest::run_with_pipelines_of(const Plan& lender, const Request& request, const PlanOptions& options,
                                     std::span<Operands> groups) const {
  Plan plan = plan_request(request, context_.facts(), options);
  // This makes the test run the same pipelines as the real work, and compiles none of its own.
  borrow_pipelines(plan, lender);
  const Buffer workspace = allocate(plan.workspace_bytes);
  groups.front()[Operand::workspace] = workspace.span();
  submit(context_.prepare(request, options, std::move(plan)), groups);
}

Buffer SelfTest::uploaded(std::span<const std::byte> bytes) const {
  Buffer buffer = allocate(bytes.size());
  transfers_.upload(buffer, 0, bytes.size(), [&](uint64_t position, std::span<std::byte> part) {
    std::ranges::copy(bytes.subspan(position, part.size()), part.begin());
  });
  return buffer;
}

std::vector<std::byte> SelfTest::downloaded(const Buffer& buffer, uint64_t offset) const {
  std::vector<std::byte> bytes(buffer.bytes() - offset);
  transfers_.download(buffer, offset, bytes.size(), [&](uint64_t position, std::span<const std::byte> part) {
    std::ranges::copy(part, &bytes[position]);
  });
  return bytes;
}

Buffer SelfTest::allocate(uint64_t bytes) const {
  return {std::make_shared<Allocation>(allocator_, bytes, MemoryUse::bookkeeping), bytes, queue_};
}

// Its time is not given to the pacer: it is all overhead, and a software driver compiles within it.
void SelfTest::submit(const CompiledPlan& compiled, std::span<Operands> groups) const {
  const Plan& plan = compiled.plan();
  const auto record = [&](Recording& recording) {
    recording.add(compiled, 0, plan.dispatches.size(), groups);
  };
  const std::string name = "self-test of " + plan.kernel;
  queue_->submit(Queue::Lock(*queue_), {.name = name, .record = record, .estimated_seconds = plan.seconds});
}

}  // namespace anygemm::host
