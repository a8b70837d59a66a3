// Draws random problems and options for test cases.
#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "host/core/arithmetic.h"
#include "host/cpu/reference/random.h"
#include "host/tools/harness/case.h"

namespace anygemm::host::cases {
namespace {

template <typename T>
T pick(Random& random, std::initializer_list<T> choices) {
  return std::data(choices)[random.below(choices.size())];
}

// Faults gather at zero, at one and round multiples of a tile.
uint64_t random_dimension(Random& random, uint64_t most) {
  if (random.one_in(30)) return 0;
  switch (random.below(6)) {
    case 0:
      return std::min(most, 1 + random.below(4));
    case 1:
    case 2: {
      const auto tile = pick<uint64_t>(random, {8, 16, 32, 64, 128});
      const uint64_t multiple = tile * (1 + random.below(std::max<uint64_t>(most / tile, 1)));
      return std::min(most, multiple - 1 + random.below(3));
    }
    case 3:
      return static_cast<uint64_t>(std::pow(static_cast<double>(most), random.uniform()));
    default:
      return 1 + random.below(most);
  }
}

void choose_shape(Random& random, const ProblemLimits& limits, Problem& problem) {
  std::array<uint64_t, 5> sizes{};
  for (size_t axis = 0; axis < 3; ++axis) sizes.at(axis) = random_dimension(random, limits.max_dimension);
  for (size_t axis = 3; axis < 5; ++axis) {
    sizes.at(axis) = random.one_in(3) ? 2 + random.below(5) : 1;
    if (limits.routed) sizes.at(axis) = 1 + random.below(axis == 3 ? 4 : 24);
    if (random.one_in(100)) sizes.at(axis) = 0;
  }
  if (limits.routed && !random.one_in(4)) sizes[1] = 1;  // One token a batch, as in a model.
  const auto multiplications = [&] {
    uint64_t count = 1;
    for (const uint64_t size : sizes) count = saturating_multiply(count, std::max<uint64_t>(size, 1));
    return count;
  };
  while (multiplications() > std::max<uint64_t>(limits.max_multiplications, 1)) {
    uint64_t& size = sizes.at(random.below(sizes.size()));
    size = divide_up(size, 2);
  }
  problem.m = sizes[0];
  problem.n = sizes[1];
  problem.k = sizes[2];
  problem.batch_count = {sizes[3], sizes[4]};
}

uint64_t with_gap(Random& random, uint64_t tight) {
  switch (random.below(4)) {
    case 0:
      return tight + 1 + random.below(9);
    case 1:
      return round_up(tight, 8);
    default:
      return tight;
  }
}

MatrixDesc random_matrix(Random& random, const Problem& problem, Type type, std::array<uint64_t, 2> shape,
                         bool may_broadcast) {
  MatrixDesc desc;
  desc.type = type;
  desc.layout = pick(random, {Layout::row_major, Layout::column_major});
  desc.transposed = random.one_in(2);
  const bool rows_are_contiguous = (desc.layout == Layout::row_major) != desc.transposed;
  const uint64_t line = std::max<uint64_t>(shape.at(rows_are_contiguous ? 1 : 0), 1);
  const uint64_t lines = std::max<uint64_t>(shape.at(rows_are_contiguous ? 0 : 1), 1);

  // Rows or columns and the two batch axes nest in any order. Batches are mostly outermost, but attention
  // heads are not.
  constexpr size_t kLines = 2;
  std::array<size_t, 3> order{kLines, 0, 1};
  if (random.one_in(4)) std::swap(order[1], order[2]);
  if (random.one_in(5)) std::swap(order[0], order.at(1 + random.below(2)));
  uint64_t covered = line;
  for (const size_t axis : order) {
    const uint64_t stride = with_gap(random, covered);
    if (axis == kLines) {
      desc.leading_dimension = stride == line && random.one_in(2) ? 0 : stride;
      covered = stride * lines;
      continue;
    }
    if (may_broadcast && random.one_in(5)) continue;  // A stride of zero.
    if (may_broadcast && random.one_in(4)) desc.batch_divisor.at(axis) = 2 + random.below(3);
    desc.batch_stride.at(axis) = stride;
    const uint64_t count = std::max<uint64_t>(problem.batch_count.at(axis), 1);
    covered = stride * divide_up(count, desc.batch_divisor.at(axis));
  }
  return desc;
}

// Blocks lie along k, and every stride is a whole number of them.
void quantize_a(Random& random, Problem& problem) {
  // Reports name a case by its seed, so formats that came after the first release are not drawn.
  constexpr size_t kDrawnTypes = static_cast<size_t>(Type::w8) + 1;
  Type type = Type::f32;
  while (!is_quantized(type)) type = kTypes.at(random.below(kDrawnTypes)).type;
  const uint64_t length = info(type).length;
  if (is_groupwise(type)) {
    problem.groups = {.size = pick<uint32_t>(random, {0, 32, 64, 128}),
                      .scale_type = pick(random, {Type::f16, Type::bf16}),
                      .has_zeros = random.one_in(2)};
  }
  problem.k = round_up(problem.k, std::max<uint64_t>(length, problem.groups.size));
  problem.b = random_matrix(random, problem, problem.b.type, {problem.k, problem.n}, true);
  problem.narrowing = {.f16 = random.one_in(2), .bf16 = random.one_in(6), .int8 = random.one_in(3)};
  problem.a.type = type;
}

void make_int8(Random& random, Problem& problem) {
  problem.a.type = problem.b.type = Type::i8;
  if (random.one_in(2)) {
    problem.c.type = problem.d.type = problem.bias_type = Type::i32;
    if (problem.alpha != 0) problem.alpha = pick(random, {1.0, 1.0, -3.0, 1000003.0});
    if (problem.beta != 0) problem.beta = pick(random, {1.0, -2.0, 1000003.0});
    if (problem.activation != Activation::none) problem.activation = Activation::relu;
    return;
  }
  if (random.one_in(3)) problem.d.type = Type::i8;
  if (random.one_in(4)) problem.c.type = Type::i8;
  problem.has_a_scales = !random.one_in(4);
  problem.has_b_scales = !random.one_in(4);
}

void route(Random& random, Problem& problem) {
  Routing& routing = problem.routing;
  const std::array<uint64_t, 2>& count = problem.batch_count;
  routing.experts = 1 + random.below(6);
  routing.id_stride = {1, with_gap(random, count[0])};
  if (random.one_in(4)) routing.id_stride = {with_gap(random, count[1]), 1};
  if (random.one_in(2)) routing.b_period = 1 + random.below(std::max<uint64_t>(count[0], 1));
}

// For a routed or a quantized A, whose type is already chosen.
MatrixDesc random_weights(Random& random, Problem problem) {
  const Type type = problem.a.type;
  const uint64_t length = info(type).length;
  if (problem.routing.experts != 0) problem.batch_count = {problem.routing.experts, 1};
  const auto fits = [&](const MatrixDesc& desc) {
    return length == 1 || (desc.layout == Layout::row_major) != desc.transposed;
  };
  MatrixDesc desc;
  do {
    desc =
        random_matrix(random, problem, type, {problem.m, problem.k / length}, problem.routing.experts == 0);
  } while (!fits(desc));
  desc.leading_dimension *= length;
  for (uint64_t& stride : desc.batch_stride) stride *= length;
  return desc;
}

}  // namespace

Problem random_problem(uint64_t seed, const ProblemLimits& limits) {
  Random random(seed);
  Problem problem;
  choose_shape(random, limits, problem);

  const bool is_f64 = random.one_in(8) && limits.f64 && !limits.quantized && !limits.int8;
  const auto any_type = [&] { return is_f64 ? Type::f64 : pick(random, {Type::f32, Type::f16, Type::bf16}); };
  const Type a_type = any_type();
  const Type b_type = random.one_in(2) ? a_type : any_type();
  const Type d_type = any_type();
  const Type c_type = random.one_in(2) ? d_type : any_type();
  problem.a = random_matrix(random, problem, a_type, {problem.m, problem.k}, true);
  problem.b = random_matrix(random, problem, b_type, {problem.k, problem.n}, true);
  problem.c = random_matrix(random, problem, c_type, {problem.m, problem.n}, true);
  problem.d = random_matrix(random, problem, d_type, {problem.m, problem.n}, false);

  problem.alpha = random.one_in(25) ? 0 : pick(random, {1.0, 1.0, 1.0, -1.0, 0.5, -2.0, 0.3});
  problem.beta = pick(random, {0.0, 0.0, 0.0, 1.0, -0.5, 1.7});
  problem.bias_type = any_type();
  if (random.one_in(3)) problem.bias = pick(random, {Bias::per_row, Bias::per_column});
  if (random.one_in(3)) {
    problem.activation = pick(random, {Activation::relu, Activation::gelu, Activation::silu});
  }
  problem.narrowing = {.f16 = random.one_in(4), .bf16 = random.one_in(6)};

  if (limits.quantized && (!limits.int8 || !random.one_in(4))) {
    quantize_a(random, problem);
  } else if (limits.int8) {
    make_int8(random, problem);
  }
  if (limits.routed) route(random, problem);
  if (limits.routed || is_quantized(problem.a.type)) problem.a = random_weights(random, problem);
  return problem;
}

CaseOptions random_case_options(uint64_t seed) {
  Random random(seed, 1);
  CaseOptions options{
      .seed = seed, .data = pick(random, {Data::random, Data::exact}), .d_is_c = random.one_in(4)};
  for (uint64_t& offset : options.offset_elements) offset = random.one_in(2) ? random.below(9) : 0;
  options.stray_ids = random.one_in(2);
  return options;
}

}  // namespace anygemm::host::cases
