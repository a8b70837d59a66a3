#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "host/plan/arithmetic.h"
#include "host/reference/random.h"
#include "tests/support/case.h"

namespace anygemm::test {
namespace {

using host::MatrixDesc;
using host::Problem;
using host::Random;
using host::Type;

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
    if (random.one_in(100)) sizes.at(axis) = 0;
  }
  const auto multiplications = [&] {
    uint64_t product = 1;
    for (const uint64_t size : sizes)
      product = host::saturating_product(product, std::max<uint64_t>(size, 1));
    return product;
  };
  while (multiplications() > std::max<uint64_t>(limits.max_multiplications, 1)) {
    uint64_t& size = sizes.at(random.below(sizes.size()));
    size = host::divide_up(size, 2);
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
      return host::round_up(tight, 8);
    default:
      return tight;
  }
}

MatrixDesc random_matrix(Random& random, const Problem& problem, Type type, std::array<uint64_t, 2> shape,
                         bool may_broadcast) {
  MatrixDesc desc;
  desc.type = type;
  desc.layout = pick(random, {host::Layout::row_major, host::Layout::column_major});
  desc.transposed = random.one_in(2);
  const bool rows_are_contiguous = (desc.layout == host::Layout::row_major) != desc.transposed;
  const uint64_t line = std::max<uint64_t>(shape.at(rows_are_contiguous ? 1 : 0), 1);
  const uint64_t lines = std::max<uint64_t>(shape.at(rows_are_contiguous ? 0 : 1), 1);

  // Lines and the two batch axes nest in any order. Mostly lines come first; attention heads do not.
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
    covered = stride * host::divide_up(count, desc.batch_divisor.at(axis));
  }
  return desc;
}

}  // namespace

Problem random_problem(uint64_t seed, const ProblemLimits& limits) {
  Random random(seed);
  Problem problem;
  choose_shape(random, limits, problem);

  const bool is_f64 = random.one_in(8) && limits.f64;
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
  if (random.one_in(3)) problem.bias = pick(random, {host::Bias::per_row, host::Bias::per_column});
  if (random.one_in(3)) {
    problem.activation =
        pick(random, {host::Activation::relu, host::Activation::gelu, host::Activation::silu});
  }
  problem.narrowing = {.f16 = random.one_in(4), .bf16 = random.one_in(6)};
  return problem;
}

CaseOptions random_case_options(uint64_t seed) {
  Random random(seed, 1);
  CaseOptions options{
      .seed = seed, .data = pick(random, {Data::random, Data::exact}), .d_is_c = random.one_in(4)};
  for (uint64_t& offset : options.offset_elements) offset = random.one_in(2) ? random.below(9) : 0;
  return options;
}

}  // namespace anygemm::test
