// Quantized weights, unpacked and prepacked. Formats times tiles is too many pipelines for CI, so it runs
// each tile on one format, and leaves each format on each family to `anygemm conform`. The rest is
// [exhaustive]. The formats come from kTypes, so a new one needs no edit here.
#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <map>
#include <utility>
#include <vector>

#include "host/core/arithmetic.h"
#include "host/device/quirks.h"
#include "host/ops/pack/packing.h"
#include "tests/kernels/kernel_choices.h"

namespace anygemm::test {
namespace {

using namespace host;

// Neither is whole panels or whole code tiles, but they are near enough for packing to stay within its 5%.
constexpr uint64_t kRows = 335;
constexpr uint64_t kLength = 1312;

Problem problem_for(Type format, Family family) {
  Problem problem = quantized_problem_for(family, kRows, 11, round_up(kLength, info(format).length), format);
  pad_strides(problem, 1, 1);
  return problem;
}

void check_format(Type format, Family family, bool packed) {
  const Problem problem = problem_for(format, family);
  if (!small_kernel(family, problem)) return;
  CAPTURE(info(format).name, family_name(family), packed);
  for (const Data data : {Data::random, Data::exact}) {
    const Case test_case(problem, {.data = data, .offset_elements = {1, 0, 0, 0, 0, 1, 1}});
    ResidentCase resident(test_case);
    if (packed) {
      const uint64_t plain = bytes_of(format, problem.m * problem.k) +
                             extent_bytes(problem, Operand::a_scales) +
                             extent_bytes(problem, Operand::a_zeros);
      CHECK(resident.pack(Operand::a) * 100 <= plain * 105);
      CHECK(resident.unpacks_to_same_bytes(Operand::a));
    }
    const std::optional<Kernel> kernel = small_kernel(family, resident.problem());
    REQUIRE(kernel.has_value());
    resident.check_run(forcing(kernel.value_or(Kernel{}), 2));
  }
}

void check_formats(Family family, bool packed) {
  for (const TypeInfo& format : kTypes) {
    if (is_quantized(format.type)) check_format(format.type, family, packed);
  }
}

TEST_CASE("every format in one scalar, one vector and one dot kernel", "[device][formats][exhaustive]") {
  const MaskedFacts masked(with_dot_product());
  REQUIRE(small_kernel(Family::dot, problem_for(Type::q4_0, Family::dot)).has_value());
  check_formats(Family::scalar, false);
  check_formats(Family::vector, true);  // Packed in plain order.
  check_formats(Family::dot, false);
}

TEST_CASE("each kind of scale on int8 matrix units", "[device][formats][wide]") {
  require(Feature::matrix_f16);
  const MaskedFacts masked(with_dot_product());
  // One scale, one with an offset, two scales, and two with offsets.
  for (const Type format : {Type::q8_0, Type::q4_k, Type::q6_k, Type::q2_k})
    check_format(format, Family::dot_matrix, false);
}

TEST_CASE("every format in one matrix kernel, unpacked and prepacked", "[device][formats][exhaustive]") {
  require(Feature::matrix_f16);
  for (const bool packed : {false, true}) check_formats(Family::matrix, packed);
}

TEST_CASE("weight groups of every size, in batches", "[device][formats][exhaustive]") {
  for (const Groups groups :
       {Groups{64, Type::bf16, true}, Groups{128, Type::f16, false}, Groups{0, Type::f16, true}}) {
    Problem problem = quantized_problem(48, 5, 640, groups.size == 64 ? Type::w8 : Type::w4);
    problem.groups = groups;
    problem.narrowing.f16 = true;
    problem.batch_count = {4, 1};
    problem.a.batch_stride[0] = problem.m * problem.k + 64;
    problem.a.batch_divisor[0] = 2;
    problem.b.batch_stride[0] = problem.n * problem.k;
    problem.d.batch_stride[0] = problem.m * problem.n;
    const Case test_case(problem, {.data = Data::exact});
    ResidentCase resident(test_case);
    resident.check_run(forcing(small_kernels(problem).back()));
    ResidentCase packed(test_case);
    packed.pack(Operand::a);
    CHECK(packed.unpacks_to_same_bytes(Operand::a));
    packed.check_run(forcing(small_kernels(packed.problem()).back()));
  }
}

TEST_CASE("fp8 has a scale for a tensor, a row or a block, in batches", "[device][formats][wide]") {
  for (const Groups groups :
       {Groups{0, Type::f16, false, 0}, Groups{0, Type::f32, false, 1}, Groups{128, Type::f32, false, 128}}) {
    CAPTURE(groups.size, groups.rows);
    Problem problem = quantized_problem(271, 5, 384, groups.rows == 1 ? Type::fp8_e5m2 : Type::fp8_e4m3);
    problem.groups = groups;
    problem.batch_count = {2, 1};
    problem.a.batch_stride[0] = problem.m * problem.k + 64;
    problem.b.batch_stride[0] = problem.n * problem.k;
    problem.d.batch_stride[0] = problem.m * problem.n;
    // Without narrowing it is packed in plain order.
    for (const bool narrows : {false, true}) {
      problem.narrowing.f16 = narrows;
      const Case test_case(problem, {.data = Data::exact});
      ResidentCase resident(test_case);
      resident.check_run(forcing(small_kernels(problem).back()));
      resident.pack(Operand::a);
      CHECK(resident.unpacks_to_same_bytes(Operand::a));
      resident.check_run(forcing(small_kernels(resident.problem()).back()));
    }
  }
}

TEST_CASE("random problems in the formats that no seed draws", "[device][formats][exhaustive]") {
  const MaskedFacts masked(with_dot_product());
  uint64_t seed = 0;
  for (const TypeInfo& format : kTypes) {
    if (format.type <= Type::w8) continue;
    for (int count = 0; count < 8;) {
      ++seed;
      Problem problem = random_problem(seed, {.quantized = true, .routed = seed % 3 == 0});
      // Its k and its strides must be whole blocks of this format too.
      if (is_groupwise(problem.a.type) || info(problem.a.type).length % format.length != 0) continue;
      problem.a.type = format.type;
      if (is_fp8(format.type)) problem.groups = {.scale_type = Type::f32, .rows = seed % 2 == 0 ? 0U : 128U};
      check_case(Case(problem, random_case_options(seed)));
      ++count;
    }
  }
}

TEST_CASE("dense weights pack, multiply and unpack", "[device][formats][exhaustive]") {
  for (const Type type : {Type::f16, Type::bf16, Type::i8}) {
    const Case test_case(dense_problem(kRows, 9, 4001, type, {type != Type::f16, true, true}),
                         {.data = Data::exact, .offset_elements = {1}});
    ResidentCase resident(test_case);
    CHECK(resident.pack(Operand::a) * 100 <= bytes_of(type, kRows * 4001) * 105);
    CHECK(resident.unpacks_to_same_bytes(Operand::a));
    resident.check_run();
  }
}

TEST_CASE("fragments in the plain order that RDNA3 gets", "[device][formats]") {
  require(Feature::matrix_f16);
  DeviceFacts facts = device().facts();
  facts.vendor_id = 0x1002;
  facts.device_id = 0x744c;  // Radeon RX 7900.
  REQUIRE(quirks_for(facts).lanes_copy_operands);
  const MaskedFacts masked(facts);

  const Case dense(dense_problem(kRows, 37, 1001, Type::f16, {false, true, true}), {.data = Data::exact});
  check_case(dense, forcing(one_of_each_load_path().back()));
  ResidentCase resident(dense);
  for (const Operand operand : {Operand::a, Operand::b}) {
    resident.pack(operand);
    CHECK(resident.unpacks_to_same_bytes(operand));
  }
  REQUIRE(resident.problem().a.packing == Packing::f16_fragments);
  resident.check_run(forcing(small_kernels(resident.problem()).back()));

  // Prepacked codes need the order of the lanes, so quantized weights keep their own.
  const Problem quantized = problem_for(Type::q4_0, Family::matrix);
  CHECK(make_packing_plan(quantized, Operand::a, Direction::pack, facts).packed.packing == Packing::plain);
  check_format(Type::q4_0, Family::matrix, true);
}

TEST_CASE("prepared activations serve weights of several formats", "[device][formats]") {
  for (const bool as_bytes : {false, true}) {
    const MaskedFacts masked(with_dot_product());
    Problem first = layer_problem(48, 21, 512, Type::q4_0, {.f16 = !as_bytes, .int8 = as_bytes});
    first.b.layout = as_bytes ? Layout::row_major : Layout::column_major;
    const auto activation = [](uint64_t row, uint64_t column) {
      return static_cast<double>((row * 7 + column * 3) % 5) - 2;
    };
    Case first_case(first);
    first_case.fill(Operand::b, activation);
    ResidentCase prepared(first_case);
    prepared.pack(Operand::b);
    if (as_bytes) CHECK(prepared.problem().b.packing == Packing::int8_activations);

    Problem second = first;
    second.m = 80;
    second.a.type = Type::q6_k;
    Case second_case(second);
    second_case.fill(Operand::b, activation);
    ResidentCase resident(second_case);
    resident.pack(Operand::a);
    Problem problem = resident.problem();
    problem.b = prepared.problem().b;
    Operands operands = resident.operands();
    operands[Operand::b] = prepared.operands()[Operand::b];
    device().run(device().prepare(problem), operands);
    resident.check_output();
    prepared.check_run();
  }
}

// One row, column and block either side of the tile.
void check_tile_edges(const Kernel& kernel, Type format, bool packed, uint64_t seed) {
  CAPTURE(name_of(kernel), info(format).name);
  const Extent tile = kernel.tile();
  const uint64_t block = info(format).length;
  for (uint64_t edge = 0; edge < 3; ++edge) {
    const uint64_t m = round_up(packed ? 2 * kRows : 2, tile.m) + edge - 1;
    const uint64_t n = std::max<uint64_t>(tile.n + 1 - edge, 1);
    const uint64_t k = round_up(std::max<uint64_t>(uint64_t{2} * tile.k, packed ? 2 * kLength : 0),
                                std::max<uint64_t>(block, tile.k)) +
                       block * ((edge + 1) % 3);
    const Case test_case(quantized_problem_for(kernel.family, m, n, k, format),
                         {.seed = seed, .data = Data::exact});
    ResidentCase resident(test_case);
    if (packed) resident.pack(Operand::a);
    resident.check_run(forcing(kernel));
  }
}

enum class Formats { one, all_others };

// The tiles take their one format from places spread evenly over kTypes, because neighbours there decode
// alike.
void check_tiles(Family family, bool packed, Formats formats) {
  std::map<std::string, std::vector<std::pair<Kernel, Type>>> tiles;
  for (const TypeInfo& format : kTypes) {
    if (!is_quantized(format.type) || (family == Family::dot && is_fp8(format.type))) continue;
    Problem problem = quantized_problem_for(family, 64, 64, 256, format.type);
    if (packed) problem.a = make_packing_plan(problem, Operand::a, Direction::pack, device().facts()).packed;
    for (const Kernel& kernel : legal_kernels(family, problem))
      tiles[name_of(kernel)].emplace_back(kernel, format.type);
  }
  size_t place = 0;
  uint64_t checked = 0;
  for (const auto& [name, pairs] : tiles) {
    const size_t chosen = place++ * pairs.size() / tiles.size();
    for (size_t i = 0; i < pairs.size(); ++i) {
      if ((i == chosen) == (formats == Formats::one))
        check_tile_edges(pairs[i].first, pairs[i].second, packed, ++checked);
    }
  }
  CHECK(checked > 0);
}

void check_tiles_without_matrix_units(Formats formats) {
  const MaskedFacts masked(with_dot_product());
  for (const Family family : {Family::scalar, Family::vector, Family::dot})
    check_tiles(family, false, formats);
}

TEST_CASE("every scalar, vector and dot tile on one format", "[device][edges][tiles][wide]") {
  check_tiles_without_matrix_units(Formats::one);
}

TEST_CASE("every matrix tile on one format, unpacked", "[device][edges][tiles][wide]") {
  require(Feature::matrix_f16);
  check_tiles(Family::matrix, false, Formats::one);
}

TEST_CASE("every matrix tile on one format, prepacked", "[device][edges][tiles][wide]") {
  require(Feature::matrix_f16);
  check_tiles(Family::matrix, true, Formats::one);
}

TEST_CASE("every scalar, vector and dot tile on the other formats", "[device][edges][tiles][exhaustive]") {
  check_tiles_without_matrix_units(Formats::all_others);
}

TEST_CASE("every matrix tile on the other formats", "[device][edges][tiles][exhaustive]") {
  require(Feature::matrix_f16);
  for (const bool packed : {false, true}) check_tiles(Family::matrix, packed, Formats::all_others);
}

}  // namespace
}  // namespace anygemm::test
