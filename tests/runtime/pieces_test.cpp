// The cutting of host GEMMs, with the CPU's reference in the device's place.
#include "host/managed/streaming/pieces.h"

#include <catch2/catch_test_macros.hpp>
#include <cstring>
#include <vector>

#include "host/cpu/reference/gemm.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;

// The offset in the host's operand of each line of a block, in packed order.
std::vector<uint64_t> lines_of(const Block& block) {
  std::vector<uint64_t> lines;
  for (uint64_t outer = 0; outer < block.count[2]; ++outer) {
    for (uint64_t inner = 0; inner < block.count[1]; ++inner) {
      for (uint64_t line = 0; line < block.count[0] && block.line_bytes != 0; ++line) {
        lines.push_back(block.offset + outer * block.stride[2] + inner * block.stride[1] +
                        line * block.stride[0]);
      }
    }
  }
  return lines;
}

std::vector<std::byte> pack(const Block& block, std::span<const std::byte> operand) {
  std::vector<std::byte> packed;
  for (const uint64_t offset : lines_of(block)) {
    const auto line = operand.subspan(offset, block.line_bytes);
    packed.insert(packed.end(), line.begin(), line.end());
  }
  return packed;
}

// Returns the number of pieces.
uint64_t check_in_pieces(const Case& test_case, const MemoryLimits& limits) {
  const Problem& problem = test_case.problem();
  const Piece largest = largest_piece(problem, limits);
  std::vector<std::byte> output = test_case.bytes(Operand::d);
  std::vector<std::byte> partial_sums(partial_sum_bytes(problem, largest));
  uint64_t pieces = 0;
  bool all_fit = footprint_bytes(problem, largest) <= limits.total_bytes &&
                 partial_sums.size() <= limits.allocation_bytes;
  for_each_piece(problem, largest, [&](const Piece& piece) {
    ++pieces;
    std::array<std::vector<std::byte>, kOperandCount> packed;
    Operands operands;
    for (const Operand operand : kStagedOperands) {
      if (!is_used(problem, operand)) continue;
      std::vector<std::byte>& bytes = packed.at(static_cast<size_t>(operand));
      bytes = pack(block_of(problem, operand, piece),
                   std::span(test_case.bytes(operand)).subspan(test_case.offset(operand)));
      operands[operand] = host_span(bytes);
      all_fit = all_fit && bytes.size() <= limits.allocation_bytes &&
                bytes.size() <= block_of(problem, operand, largest).packed_bytes();
    }
    if (!starts_sum(piece)) operands[Operand::c] = host_span(partial_sums);
    if (!ends_sum(problem, piece)) operands[Operand::d] = host_span(partial_sums);
    reference_gemm(problem_of(problem, piece), operands);
    if (!ends_sum(problem, piece)) return;

    const Block block = block_of(problem, Operand::d, piece);
    const std::byte* from = packed.at(static_cast<size_t>(Operand::d)).data();
    for (const uint64_t offset : lines_of(block)) {
      std::memcpy(&output.at(test_case.offset(Operand::d) + offset), from, block.line_bytes);
      from += block.line_bytes;
    }
  });
  CAPTURE(limits.allocation_bytes, limits.total_bytes);
  check_passed(test_case.verdict(output));
  CHECK(all_fit);
  return pieces;
}

TEST_CASE("pieces fit the limits and add up to the GEMM", "[runtime]") {
  uint64_t cut_problems = 0;
  for (uint64_t seed = 1; seed <= 300; ++seed) {
    CAPTURE(seed);
    const Problem problem =
        random_problem(seed, {.max_dimension = 70, .max_multiplications = 60000, .f64 = true});
    if (is_empty(problem)) continue;

    const uint64_t bytes = uint64_t{256} << (seed % 5);
    const MemoryLimits limits =
        seed % 2 == 0 ? MemoryLimits{.allocation_bytes = bytes} : MemoryLimits{.total_bytes = 2 * bytes};
    // Each piece of k applies alpha and rounds, which only the general bound allows for.
    const bool k_is_cut = !ends_sum(problem, largest_piece(problem, limits));
    const Case test_case(problem, {.seed = seed, .data = k_is_cut ? Data::random : Data::exact});
    if (check_in_pieces(test_case, limits) > 1) ++cut_problems;
  }
  CHECK(cut_problems > 100);
}

TEST_CASE("pieces keep to blocks, groups, side arrays and experts", "[runtime]") {
  uint64_t cut_problems = 0;
  uint64_t cuts_along_k = 0;
  for (uint64_t seed = 1; seed <= 300; ++seed) {
    CAPTURE(seed);
    const Problem problem = random_problem(seed, {.max_dimension = seed % 4 == 0 ? 600U : 70U,
                                                  .max_multiplications = 60000,
                                                  .quantized = seed % 7 != 0,
                                                  .int8 = seed % 7 != 0,
                                                  .routed = seed % 3 == 0});
    if (is_empty(problem)) continue;

    // The smallest piece holds one block of each expert.
    const MemoryLimits limits{.allocation_bytes =
                                  std::max(uint64_t{1024} << (seed % 2), 256 * problem.routing.experts)};
    const bool k_is_cut = !ends_sum(problem, largest_piece(problem, limits));
    const Case test_case(problem,
                         {.seed = seed, .data = k_is_cut ? Data::random : Data::exact, .stray_ids = true});
    if (check_in_pieces(test_case, limits) > 1) ++cut_problems;
    if (k_is_cut && is_quantized(problem.a.type)) ++cuts_along_k;
  }
  CHECK(cut_problems > 80);
  CHECK(cuts_along_k > 10);
}

TEST_CASE("pieces keep to the rows that share a scale of fp8", "[runtime]") {
  for (const uint32_t rows : {0U, 128U}) {
    for (const uint64_t bytes : {1500U, 9000U, 30000U, 60000U}) {
      CAPTURE(rows, bytes);
      Problem problem = quantized_problem(700, 2, 256, Type::fp8_e4m3);
      problem.groups = {.size = 128, .scale_type = Type::f32, .rows = rows};
      problem.batch_count = {2, 1};
      problem.a.batch_stride[0] = problem.m * problem.k;
      problem.d.batch_stride[0] = problem.m * problem.n;
      CHECK(check_in_pieces(Case(problem), {.allocation_bytes = bytes}) > 2);
    }
  }
}

TEST_CASE("pieces follow a routed B round its period", "[runtime]") {
  Problem problem = plain_problem(16, 4, 4);
  problem.batch_count = {23, 3};
  problem.routing = {.experts = 2, .id_stride = {3, 1}, .b_period = 5};
  problem.a.batch_stride = {64, 0};
  problem.b.batch_stride = {16, 16 * 5};
  problem.b.batch_divisor = {2, 1};
  problem.d.batch_stride = {64, 64 * 23};
  for (const uint64_t batches : {2, 3, 6, 12, 23, 46}) {
    CHECK(check_in_pieces(Case(problem, {.data = Data::exact}), {.allocation_bytes = 256 * batches}) > 1);
  }
}

TEST_CASE("pieces follow batches that operands share at different rates", "[runtime]") {
  Problem problem = plain_problem(4, 4, 4);
  problem.batch_count = {31, 7};
  problem.beta = 1;
  problem.a.batch_stride = problem.b.batch_stride = problem.c.batch_stride =
      problem.d.batch_stride = {16, 16 * 31};
  problem.a.batch_divisor = {3, 2};
  problem.b.batch_divisor = {5, 1};
  problem.c.batch_divisor = {2, 3};
  for (const uint64_t batches : {1, 2, 4, 9, 16, 31, 70, 130}) {
    CHECK(check_in_pieces(Case(problem, {.data = Data::exact}), {.allocation_bytes = 64 * batches}) > 1);
  }
}

TEST_CASE("k is cut only where rows and columns would get too thin", "[runtime]") {
  const MemoryLimits limits{.allocation_bytes = uint64_t{1} << 30};
  const Piece square = largest_piece(plain_problem(50000, 50000, 50000), limits);
  CHECK(square.k.count == 50000);
  CHECK(square.m.count % 128 == 0);
  CHECK(square.m.count > 2048);

  const Piece deep = largest_piece(plain_problem(16, 16, uint64_t{1} << 30), limits);
  CHECK(deep.m.count == 16);
  CHECK(deep.n.count == 16);
  CHECK(deep.k.count == uint64_t{1} << 24);
}

}  // namespace
}  // namespace anygemm::test
