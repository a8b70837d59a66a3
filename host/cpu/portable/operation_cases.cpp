#include "host/cpu/portable/operation_cases.h"

#include <cstring>

#include "host/cpu/reference/formats.h"

namespace anygemm::host {
namespace {

constexpr std::string_view kOperationLines[] = {
#include "operation_cases.inc"
};
constexpr std::string_view kTrainingLines[] = {
#include "training_cases.inc"
};

}  // namespace

const std::vector<CaseLine>& operation_cases() {
  static const std::vector<CaseLine> all = read_case_lines(kOperationLines);
  return all;
}

const std::vector<CaseLine>& training_cases() {
  static const std::vector<CaseLine> all = read_case_lines(kTrainingLines);
  return all;
}

std::vector<std::byte> drawn_bytes(const CaseLine& line, std::string_view key, Type type, uint64_t lines,
                                   uint64_t length) {
  const Type drawn_type = is_quantized(type) ? Type::i8 : type;
  const uint32_t size = element_bytes(drawn_type);
  std::vector<std::byte> bytes(lines * bytes_of(type, length));
  const std::vector<uint32_t> elements = line.draw(key, drawn_type, lines, bytes_of(type, length) / size);
  for (size_t i = 0; i < elements.size(); ++i) std::memcpy(&bytes[i * size], &elements[i], size);
  if (!is_quantized(type)) return bytes;
  const std::vector<uint32_t> factors = line.draw("d", Type::f16, lines, 2 * length / kSubBlockLength);
  const WeightFormat& format = weight_format(type);
  for (size_t i = 0; i < factors.size(); ++i) {
    const std::optional<BlockFactor>& factor = i % 2 == 0 ? format.scale_factor : format.offset_factor;
    if (factor) factor->store(factors[i], &bytes[i / 2 * info(type).bytes]);
  }
  return bytes;
}

Attention attention_of(const CaseLine& line) {
  const uint64_t queries = line.count("shape", 0);
  const uint64_t keys = line.count("shape", 1);
  return with_dense_strides({.queries = queries,
                             .keys = keys,
                             .heads = line.count("heads", 0),
                             .key_heads = line.count("heads", 1),
                             .key_dim = line.count("dims", 0),
                             .value_dim = line.count("dims", 1),
                             .q = {line.type("types", 0)},
                             .k = {line.type("types", 1)},
                             .v = {line.type("types", 2)},
                             .output = {line.type("types", 3)},
                             .mask = {Type::f16},
                             .has_mask = line.has("mask"),
                             .has_sinks = line.has("sinks"),
                             .first_position = static_cast<int64_t>(keys - queries),
                             .is_causal = line.has("causal"),
                             .window = line.has("window") ? line.count("window", 0) : 0,
                             .scale = line.scalar("scale"),
                             .soft_cap = line.scalar("cap"),
                             .max_bias = line.scalar("max-bias"),
                             .narrowing = {.f16 = true},
                             .determinism = Determinism::portable});
}

std::array<std::vector<std::byte>, kOperandCount> attention_operands_of(const CaseLine& line) {
  const Attention attention = attention_of(line);
  std::array<std::vector<std::byte>, kOperandCount> bytes;
  const auto of = [&](Operand operand) -> auto& { return bytes.at(static_cast<size_t>(operand)); };
  for (const auto& [key, operand] :
       {std::pair{"q", Operand::a}, {"k", Operand::b}, {"v", Operand::c}, {"mask", Operand::mask}}) {
    const TensorShape shape = shape_of(attention, operand);
    if (line.has(key))
      of(operand) = drawn_bytes(line, key, tensor_of(attention, operand).type, shape.rows * shape.heads,
                                shape.elements);
  }
  if (attention.has_sinks) of(Operand::sinks) = drawn_bytes(line, "sinks", Type::f32, 1, attention.heads);
  of(Operand::d).assign(extent_bytes(attention, Operand::d), std::byte{0x5a});
  return bytes;
}

}  // namespace anygemm::host
