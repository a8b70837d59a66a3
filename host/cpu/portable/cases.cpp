#include "host/cpu/portable/cases.h"

#include <bit>
#include <cstring>

#include "host/core/error.h"
#include "host/core/hash.h"
#include "host/cpu/portable/case_lines.h"
#include "host/cpu/reference/formats.h"
#include "host/cpu/reference/gemm.h"

namespace anygemm::host {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kCaseLines[] = {
#include "cases.inc"
};

const std::vector<CaseLine>& entries() {
  static const std::vector<CaseLine> all = read_case_lines(kCaseLines);
  return all;
}

const CaseLine& entry_named(std::string_view name) {
  for (const CaseLine& entry : entries()) {
    if (entry.name == name) return entry;
  }
  throw Error(Failure::invalid_argument, "there is no portable case '" + std::string(name) + "'");
}

Problem problem_of(const CaseLine& entry) {
  Problem problem{.m = entry.count("shape", 0), .n = entry.count("shape", 1), .k = entry.count("shape", 2)};
  problem.determinism = Determinism::portable;
  const auto matrix = [&](size_t index, uint64_t elements) {
    return MatrixDesc{
        .type = entry.type("types", index),
        .layout = entry.part("layouts", index) == "rows" ? Layout::row_major : Layout::column_major,
        .batch_stride = {entry.has("experts") ? elements : 0, 0}};
  };
  problem.a = matrix(0, problem.m * problem.k);
  problem.b = matrix(1, problem.k * problem.n);
  problem.c = problem.d = matrix(2, problem.m * problem.n);
  if (entry.has("alpha")) problem.alpha = entry.scalar("alpha");
  if (entry.has("beta")) problem.beta = entry.scalar("beta");
  if (entry.has("bias-per")) {
    problem.bias = entry.part("bias-per", 0) == "row" ? Bias::per_row : Bias::per_column;
    problem.bias_type = entry.type("bias-per", 1);
  }
  if (entry.has("relu")) problem.activation = Activation::relu;
  if (entry.has("activation"))
    problem.activation = entry.part("activation", 0) == "gelu" ? Activation::gelu : Activation::silu;
  problem.narrowing.int8 = entry.has("int8");
  if (entry.has("groups")) {
    problem.groups = {static_cast<uint32_t>(entry.count("groups", 0)), entry.type("groups", 1),
                      entry.has("a_zeros")};
    if (entry.has("group-rows")) problem.groups.rows = static_cast<uint32_t>(entry.count("group-rows", 0));
  }
  problem.has_a_scales = problem.a.type == Type::i8 && entry.has("a_scales");
  problem.has_b_scales = entry.has("b_scales");
  if (entry.has("experts")) {
    const uint64_t slots = entry.count("experts", 1);
    const uint64_t tokens = entry.count("experts", 2);
    problem.batch_count = {slots, tokens};
    problem.routing = {.experts = entry.count("experts", 0), .id_stride = {1, slots}};
    problem.b.batch_stride = {0, problem.k * problem.n};
    problem.c.batch_stride[1] = problem.d.batch_stride[1] = slots * problem.m * problem.n;
  }
  return problem;
}

class CaseBuilder {
 public:
  explicit CaseBuilder(const CaseLine& entry)
      : entry_(entry),
        built_{.name = entry.name, .problem = problem_of(entry), .expected_hash = entry.hash} {}

  PortableCase build() && {
    const Problem& problem = built_.problem;
    const uint64_t rows = matrices(Operand::a) * problem.m;
    if (is_quantized(problem.a.type)) {
      fill_blocks(rows);
    } else {
      fill_matrices(Operand::a);
    }
    fill_matrices(Operand::b);
    fill_matrices(Operand::c);
    fill_array(Operand::bias, problem.bias_type, problem.bias == Bias::per_row ? problem.m : problem.n, 1);
    const bool grouped = is_groupwise(problem.a.type);
    fill_array(Operand::a_scales, grouped ? problem.groups.scale_type : Type::f32,
               matrices(Operand::a) * problem.groups.array_rows(problem.m), group_count(problem));
    fill_array(Operand::a_zeros, Type::i8, rows, group_count(problem));
    fill_array(Operand::b_scales, Type::f32, matrices(Operand::b) * problem.n, 1);
    fill_array(Operand::ids, Type::i32, problem.batch_count[1], problem.batch_count[0]);
    allocate(Operand::d);
    return std::move(built_);
  }

 private:
  [[nodiscard]] uint64_t matrices(Operand operand) const {
    const std::array<uint64_t, 2> counts = distinct_matrices(built_.problem, operand);
    return counts[0] * counts[1];
  }

  std::span<std::byte> allocate(Operand operand) {
    std::vector<std::byte>& bytes = built_.operand_bytes.at(static_cast<size_t>(operand));
    bytes.assign(extent_bytes(built_.problem, operand), std::byte{0x5a});
    return bytes;
  }

  void fill_array(Operand operand, Type type, uint64_t lines, uint64_t length) {
    const std::span<std::byte> bytes = allocate(operand);
    if (bytes.empty()) return;
    const std::vector<uint32_t> elements = entry_.draw(operand_name(operand), type, lines, length);
    for (size_t i = 0; i < elements.size(); ++i) {
      std::memcpy(&bytes[i * element_bytes(type)], &elements[i], element_bytes(type));
    }
  }

  void fill_matrices(Operand operand) {
    const std::span<std::byte> bytes = allocate(operand);
    if (bytes.empty()) return;
    MatrixView view = view_of(built_.problem, operand);
    if (operand == Operand::b) {
      std::swap(view.rows, view.columns);
      std::swap(view.row_stride, view.column_stride);
    }
    const uint64_t lines = matrices(operand) * view.rows;
    const std::vector<uint32_t> elements = entry_.draw(operand_name(operand), view.type, lines, view.columns);
    const uint32_t size = element_bytes(view.type);
    for (uint64_t line = 0; line < lines; ++line) {
      const uint64_t first = line / view.rows * view.rows * view.columns + line % view.rows * view.row_stride;
      for (uint64_t i = 0; i < view.columns; ++i) {
        std::memcpy(&bytes[(first + i * view.column_stride) * size], &elements[line * view.columns + i],
                    size);
      }
    }
  }

  void fill_blocks(uint64_t rows) {
    const TypeInfo& type = info(built_.problem.a.type);
    const uint64_t blocks = built_.problem.k / type.length;
    fill_array(Operand::a, Type::i8, rows, blocks * type.bytes);
    std::vector<std::byte>& bytes = built_.operand_bytes.at(static_cast<size_t>(Operand::a));
    const auto fill_factors = [&](std::string_view key, const std::optional<BlockFactor>& factor) {
      if (!factor || factor->form == BlockFactor::Form::e4m3_scales || bytes.empty()) return;
      const Type stored = factor->form == BlockFactor::Form::exponent ? Type::i8 : Type::f16;
      const std::vector<uint32_t> factors = entry_.draw(key, stored, rows, blocks);
      for (size_t i = 0; i < factors.size(); ++i) factor->store(factors[i], &bytes[i * type.bytes]);
    };
    fill_factors("d", weight_format(type.type).scale_factor);
    fill_factors("dmin", weight_format(type.type).offset_factor);
  }

  const CaseLine& entry_;
  PortableCase built_;
};

}  // namespace

Operands PortableCase::host_operands(std::span<std::byte> d_bytes) const {
  Operands operands;
  for (size_t i = 0; i < kOperandCount; ++i) {
    if (!operand_bytes.at(i).empty()) operands.spans.at(i) = host_span(operand_bytes.at(i));
  }
  operands[Operand::d] = host_span(d_bytes);
  return operands;
}

std::vector<std::string> portable_case_names() {
  std::vector<std::string> names;
  for (const CaseLine& entry : entries()) names.push_back(entry.name);
  return names;
}

Problem portable_problem(std::string_view name) { return problem_of(entry_named(name)); }

PortableCase portable_case(std::string_view name) { return CaseBuilder(entry_named(name)).build(); }

uint64_t output_hash(const Problem& problem, std::span<const std::byte> d_bytes) {
  if (d_bytes.size() < extent_bytes(problem, Operand::d))
    throw Error(Failure::invalid_argument, "d is too small");
  const MatrixView d = view_of(problem, Operand::d);
  const uint32_t size = element_bytes(d.type);
  uint64_t hash = kEmptyChecksum;
  for (uint64_t batch = 0; batch < problem.batch_count[0] * problem.batch_count[1]; ++batch) {
    const uint64_t first = d.batch_offset(batch % problem.batch_count[0], batch / problem.batch_count[0]);
    for (uint64_t i = 0; i < d.rows; ++i) {
      for (uint64_t j = 0; j < d.columns; ++j) {
        hash = checksum(d_bytes.subspan((first + i * d.row_stride + j * d.column_stride) * size, size), hash);
      }
    }
  }
  return hash;
}

}  // namespace anygemm::host
