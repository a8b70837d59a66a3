#include "host/cpu/reference/attention_data.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "host/cpu/reference/fill.h"
#include "host/cpu/reference/formats.h"
#include "host/cpu/reference/random.h"

namespace anygemm::host {
namespace {

constexpr double kQueryDeviation = 3;

void multiply(Type type, std::byte* element, double factor) {
  store_element(type, factor * load_element(type, element), element);
}

// As weights, with their scales raised to a deviation of 1.
void fill_blocks(Type type, std::span<std::byte> bytes, uint64_t seed) {
  fill_operand(Problem{.m = 1, .n = 1, .k = kSubBlockLength, .a = {.type = type}}, Operand::a, bytes, seed);
  const WeightFormat& format = weight_format(type);
  fill_in_chunks(bytes, info(type).bytes, seed, [&](std::span<std::byte> chunk, Random& /*random*/) {
    for (size_t at = 0; at < chunk.size(); at += info(type).bytes) {
      for (const auto& factor : {format.scale_factor, format.offset_factor}) {
        if (factor) multiply(Type::f16, &chunk[at + factor->at], 1 / kWeightDeviation);
      }
    }
  });
}

void fill_mask(const Attention& attention, std::span<std::byte> bytes) {
  const TensorDesc& mask = attention.mask;
  const size_t size = element_bytes(mask.type);
  std::array<std::byte, sizeof(float)> hidden{};
  store_element(mask.type, -std::numeric_limits<double>::infinity(), hidden.data());
  std::ranges::fill(bytes, std::byte{0});
  for (uint64_t plane = 0; plane < attention.mask_batches * attention.mask_heads; ++plane) {
    for (uint64_t query = 0; query < attention.queries; ++query) {
      const uint64_t line = (plane / attention.mask_heads * mask.batch_stride) +
                            (plane % attention.mask_heads * mask.head_stride) + (query * mask.row_stride);
      const int64_t position = attention.first_position + static_cast<int64_t>(query);
      for (auto key = static_cast<uint64_t>(std::max<int64_t>(position + 1, 0)); key < attention.keys; ++key)
        std::memcpy(&bytes[(line + key * mask.element_stride) * size], hidden.data(), size);
    }
  }
}

}  // namespace

void fill_operand(const Attention& attention, Operand operand, std::span<std::byte> bytes, uint64_t seed) {
  if (bytes.empty()) return;
  const Type type = operand == Operand::sinks ? Type::f32 : tensor_of(attention, operand).type;
  if (operand == Operand::mask) {
    fill_mask(attention, bytes);
  } else if (is_quantized(type)) {
    fill_blocks(type, bytes, seed);
  } else {
    fill_normal(type, bytes, seed);
  }
  if (operand != Operand::a) return;
  fill_in_chunks(bytes, element_bytes(type), seed, [&](std::span<std::byte> chunk, Random& /*random*/) {
    for (size_t at = 0; at < chunk.size(); at += element_bytes(type))
      multiply(type, &chunk[at], kQueryDeviation);
  });
}

}  // namespace anygemm::host
