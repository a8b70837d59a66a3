// Every kernel of the planner, in every type, format and layout, one element either side of its tile.
#include <array>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/families/family.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/order.h"
#include "host/ops/gemm/split_f16.h"
#include "host/tools/conform/checks/kernel_paths.h"
#include "host/tools/conform/suite.h"
#include "host/tools/harness/problems.h"

namespace anygemm::host::conform {
namespace {

using cases::Majors;

// The types that go into a kernel.
struct Input {
  std::string name;
  Type a = Type::f32;
  Type b = Type::f32;
  Type d = Type::f32;
  std::optional<MmaType> mma_type{};  // Empty unless it is meant for the matrix units.
  Narrowing narrowing{};
  bool is_packed = false;  // A, in the order of the matrix unit.
  Determinism determinism = Determinism::run;
  Level level = Level::standard;  // The least that wants it.
};

std::vector<Input> plain_inputs() {
  using enum Type;
  std::vector<Input> inputs{
      {"f32", f32, f32, f32},
      {"f16", f16, f16, f32, MmaType::f16},
      {"bf16", bf16, bf16, f32, MmaType::bf16},
      {"f64", f64, f64, f64},
      {"i8", i8, i8, i32, MmaType::int8},
      {"f16+f32", f16, f32, f16},
      {"bf16+f32", bf16, f32, bf16},
      {"f32-as-f16", f32, f32, f16, MmaType::f16, {.f16 = true}},
      {"f32-as-bf16", f32, f32, bf16, MmaType::bf16, {.bf16 = true}},
      {"f32-as-pairs", f32, f32, f32, MmaType::f16, {.f16_pairs = true}},
  };
  constexpr std::array kActivations{f32, f16, bf16};
  for (const TypeInfo& format : kTypes) {
    if (!is_quantized(format.type)) continue;
    const std::string name(format.name);
    const Type b = kActivations.at(static_cast<size_t>(format.type) % kActivations.size());
    inputs.push_back({name, format.type, b, f32});
    inputs.push_back({name, format.type, b, f32, {}, {.int8 = true}});
    inputs.push_back({name, format.type, f32, f32, MmaType::f16, {.f16 = true}});
  }
  return inputs;
}

std::vector<Input> all_inputs() {
  const std::vector<Input> plain = plain_inputs();
  std::vector<Input> inputs = plain;
  for (Input input : plain) {
    if (!input.mma_type || input.a == Type::f32) continue;
    input.name += "-packed";
    input.is_packed = true;
    // Packed dense weights get kernels that other checks already run, at most with another load path.
    if (!is_quantized(input.a)) input.level = Level::full;
    inputs.push_back(input);
  }
  for (Input input : std::vector(inputs)) {
    if (input.a == Type::i8 || input.narrowing.f16_pairs) continue;
    input.name += "-batch";
    input.determinism = Determinism::batch;
    input.level = Level::full;
    inputs.push_back(input);
  }
  return inputs;
}

Problem problem_of(const Input& input, Majors majors, uint64_t m, uint64_t n, uint64_t k) {
  Problem problem = cases::dense_problem(m, n, k, input.b, majors);
  problem.a.type = input.a;
  problem.c.type = problem.d.type = problem.bias_type = input.d;
  if (is_groupwise(input.a)) problem.groups = cases::quantized_problem(m, n, k, input.a).groups;
  problem.narrowing = input.narrowing;
  problem.determinism = input.determinism;
  return problem;
}

TestGemm gemm_of(const Input& input, const Problem& problem) {
  return {.problem = problem, .packed = input.is_packed ? std::vector{Operand::a} : std::vector<Operand>{}};
}

// A, B and D, each row-major (r) or column-major (c).
std::string layout_name(Majors majors) {
  return {majors.a_along_k ? 'r' : 'c', majors.b_along_k ? 'c' : 'r', majors.d_along_m ? 'c' : 'r'};
}

std::vector<Majors> layouts_of(const Input& input) {
  std::vector<Majors> layouts;
  // The order of summing has no bearing on how operands are read.
  const uint32_t count = input.determinism == Determinism::batch ? 1 : (is_quantized(input.a) ? 4 : 8);
  layouts.reserve(count);
  for (uint32_t bits = 0; bits < count; ++bits)
    layouts.push_back({(bits & 4) == 0, (bits & 2) == 0, (bits & 1) == 0});
  return layouts;
}

// The same memory, described as the transpose of a matrix in the other order.
void describe_as_transposed(MatrixDesc& desc) {
  desc.layout = desc.layout == Layout::row_major ? Layout::column_major : Layout::row_major;
  desc.transposed = true;
}

// The least K at which a GEMM takes the load path that is being checked.
uint64_t least_k(const Input& input) {
  if (input.determinism == Determinism::batch) return kLeastInterleavedK;
  return input.narrowing.f16_pairs ? kLeastSplitF16K : 0;
}

// The GEMMs of one check. They share a pipeline.
class EdgeGemms {
 public:
  EdgeGemms(const Kernel& kernel, const Input& input, Majors majors, const DeviceFacts& facts)
      : kernel_(kernel),
        input_(input),
        majors_(majors),
        facts_(facts),
        block_(info(input.a).length),
        n_(round_up(3, kernel.tile().n)),
        // Taller than wide, or the planner would transpose the GEMM and the edges would trade places.
        m_(round_up(n_ + 3, kernel.tile().m)),
        stage_(round_up(kernel.tile().k, block_)),
        k_(round_up(least_k(input) + block_, stage_)) {}

  TestGemms take() && {
    if (input_.is_packed) grow_until_packed();
    // Each side falls short of its tile, meets it and passes it, on 16-byte words and off them.
    for (uint64_t turn = 0; turn < (input_.is_packed ? 3 : 6); ++turn) {
      const uint64_t k = k_ + (turn + 2 * (turn / 3) + 2) % 3 * block_ - block_;
      add(m_ + turn % 3 - 1, n_ + (turn + turn / 3 + 1) % 3 - 1, k != 0 ? k : 2 * block_, turn % 2 == 0);
    }
    if (kernel_.tile().n <= 8 && majors_.b_along_k && majors_.d_along_m) add(m_ + 1, 1, k_ + block_, true);
    if (input_.a != Type::i8 && input_.a != Type::f64) {
      add_far_from_one(Data::tiny_a);
      add_far_from_one(Data::huge_a);
    }
    if (input_.is_packed) return std::move(gemms_);
    // A pipelined loop must not read past its last stage.
    for (uint64_t more = 1; more <= 3; ++more)
      add(m_ + 8, n_, k_ + more * stage_ - (more == 2 ? block_ : 0), true);
    if (is_float(input_.a) && input_.d == Type::f32) add_wide_sums();
    return std::move(gemms_);
  }

 private:
  // Weights that padding would enlarge by 5% keep their own order.
  void grow_until_packed() {
    const auto is_packed = [&](uint64_t m, uint64_t k) {
      const TestGemm gemm = gemm_of(input_, problem_of(input_, majors_, m, n_, k));
      return k != 0 && mma_type_of(gemm.as_run(facts_).a.packing).has_value();
    };
    constexpr uint64_t kMostRows = 8192;
    while (m_ < kMostRows && !(is_packed(m_ - 1, k_ + block_) && is_packed(m_, k_ - block_) &&
                               is_packed(m_ + 1, k_) && is_packed(m_ + 1, k_ + block_))) {
      if (4 * m_ <= k_) {
        m_ += round_up(32, kernel_.tile().m);
      } else {
        k_ += round_up(256, stage_);
      }
    }
  }

  TestGemm& add(uint64_t m, uint64_t n, uint64_t k, bool is_aligned) {
    Problem problem = problem_of(input_, majors_, m, n, k);
    cases::pad_strides(problem, is_quantized(input_.a) ? 8 : 16, is_aligned ? 0 : 1);
    if (!is_aligned) {
      for (MatrixDesc* desc : {&problem.a, &problem.b}) describe_as_transposed(*desc);
    }
    TestGemm& gemm = gemms_.emplace_back(gemm_of(input_, problem));
    constexpr std::array kData{Data::exact, Data::random, Data::exact, Data::random_bytes};
    gemm.data = {.seed = gemms_.size(), .data = kData.at((gemms_.size() - 1) % kData.size())};
    if (!is_aligned) gemm.data.offset_elements = {1, 3, 0, 1, 0, 1, 1};
    gemm.planning = forcing_least_split(kernel_, gemm.as_run(facts_), facts_);
    return gemm;
  }

  // Inputs at the ends of f16's range, or past them. Alpha brings the results back.
  void add_far_from_one(Data data) {
    TestGemm& gemm = add(m_ + 1, n_ + 1, k_ + block_, true);
    gemm.data.data = data;
    gemm.problem.alpha = restoring_alpha(gemm.problem, data);
  }

  // The sums would overflow f16, and an f32 B holds more bits than f16 or bf16 would keep.
  void add_wide_sums() {
    const bool is_f32 = input_.b == Type::f32;
    TestGemm& gemm = add(m_, n_, kLeastInterleavedK, true);
    gemm.data.data = Data::exact;
    gemm.fill = [is_f32](cases::Case& test_case) {
      test_case.fill(Operand::a, [=](uint64_t, uint64_t) { return is_f32 ? 1.0 : 16.0; });
      test_case.fill(Operand::b, [=](uint64_t, uint64_t) { return is_f32 ? 4097.0 * 32 : 16.0; });
    };
  }

  const Kernel& kernel_;
  const Input& input_;
  Majors majors_;
  const DeviceFacts& facts_;
  uint64_t block_;
  uint64_t n_;
  uint64_t m_;
  uint64_t stage_;
  uint64_t k_;
  TestGemms gemms_;
};

Check check_of(const Kernel& kernel, const Input& input, Majors majors) {
  const std::string name = name_of(kernel);
  const std::string family = family_and_type(kernel);
  const std::string layout = layout_name(majors);
  const std::string weights = is_quantized(input.a) ? " quantized" : " dense";
  Check check{
      .id = "kernel/" + name + "/" + input.name + "/" + layout,
      .group = "kernel/" + family,
      .gemms = [=](const DeviceFacts& facts) { return EdgeGemms(kernel, input, majors, facts).take(); },
      .cost = cost_of(kernel)};
  if (input.level == Level::full) return check;
  check.standard_traits = {name + weights, family + " " + input.name, family + " " + layout};
  check.quick_traits = {std::string(info(input.a).name),
                        family + weights + (input.is_packed ? " packed" : ""), layout};
  return check;
}

// By the features in the table of families, so that a new family is checked too. A kernel that makes no use
// of an input's narrowing or packing would only repeat the check of the plain input.
bool is_meant_for(const Input& input, const Kernel& kernel) {
  const KernelFamily& family = family_of(kernel.family);
  if (kernel.split_f16 != input.narrowing.f16_pairs) return false;
  if (family.quantizes_activations) return !input.is_packed && (input.a == Type::i8 || input.narrowing.int8);
  if (family.multiplies_halves) return kernel.mma_type == input.mma_type;
  return !input.is_packed && input.narrowing == Narrowing();
}

void add_checks_of(std::vector<Check>& suite, const Input& input, Majors majors, const DeviceFacts& facts) {
  const Problem problem = gemm_of(input, problem_of(input, majors, 1024, 64, 4096)).as_run(facts);
  // On this device packing leaves such weights in their own order, which operation/pack checks.
  if (input.is_packed && !mma_type_of(problem.a.packing)) return;
  for (const Kernel& kernel : choosable_kernels(problem, facts)) {
    if (!is_meant_for(input, kernel)) continue;
    suite.push_back(check_of(kernel, input, majors));
    suite.back().skip = why_ineligible(kernel, problem, facts);
  }
}

}  // namespace

void add_kernel_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  for (const Input& input : all_inputs()) {
    for (const Majors majors : layouts_of(input)) add_checks_of(suite, input, majors, facts);
  }
  // The catalogue has no kernels for an MMA type that the device lacks.
  for (const MmaType type : {MmaType::f16, MmaType::bf16, MmaType::int8}) {
    if (main_mma_shape(facts, type)) continue;
    const Kernel kernel{.family = Family::matrix, .mma_type = type};
    const std::string id = "kernel/" + family_and_type(kernel);
    suite.push_back(
        {.id = id,
         .group = id,
         .level = Level::quick,
         .skip = why_ineligible(kernel, cases::dense_problem(64, 64, 64, element_type(type)), facts)});
  }
}

}  // namespace anygemm::host::conform
