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
constexpr double kMeanSink = 6;
constexpr double kHidden = -std::numeric_limits<double>::infinity();

using Element = std::array<std::byte, sizeof(float)>;

Element element_of(Type type, double value) {
  Element element{};
  store_element(type, value, element.data());
  return element;
}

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
  const Element hidden = element_of(mask.type, kHidden);
  std::ranges::fill(bytes, std::byte{0});
  for_each_row(attention, Operand::mask, [&](const TensorRow& line, uint64_t offset) {
    const int64_t position = attention.first_position + static_cast<int64_t>(line.row);
    for (auto key = static_cast<uint64_t>(std::max<int64_t>(position + 1, 0)); key < attention.keys; ++key)
      std::memcpy(&bytes[offset + (key * mask.element_stride * size)], hidden.data(), size);
  });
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
  if (operand == Operand::sinks) {
    for (size_t at = 0; at < bytes.size(); at += sizeof(float))
      store_element(type, kMeanSink + load_element(type, &bytes[at]), &bytes[at]);
  }
  if (operand != Operand::a) return;
  fill_in_chunks(bytes, element_bytes(type), seed, [&](std::span<std::byte> chunk, Random& /*random*/) {
    for (size_t at = 0; at < chunk.size(); at += element_bytes(type))
      multiply(type, &chunk[at], kQueryDeviation);
  });
}

void fill_striped_mask(const Attention& attention, std::span<std::byte> bytes, Stripes stripes,
                       uint64_t seed) {
  constexpr uint64_t kShiftQueries = 64;
  constexpr double kRaise = 9;
  const TensorDesc& mask = attention.mask;
  const size_t size = element_bytes(mask.type);
  const Element hidden = element_of(mask.type, kHidden);
  for_each_row(attention, Operand::mask, [&](const TensorRow& line, uint64_t offset) {
    Random random(seed, offset);
    const uint64_t shift = line.batch + (line.head / attention.group()) + (line.row / kShiftQueries);
    for (uint64_t first = 0; first < attention.keys; first += stripes.keys) {
      const uint64_t stripe = first / stripes.keys;
      const uint64_t turn = stripe % stripes.spacing == 0 ? (stripe / stripes.spacing + shift) % 4 : 1;
      for (uint64_t key = first; key < std::min(first + stripes.keys, attention.keys); ++key) {
        Element element = turn == 0 ? Element{} : hidden;
        if (turn >= 2 && !random.one_in(3))
          element = element_of(mask.type, (3 * random.uniform()) - 2 + (line.row % 4 == 1 ? kRaise : 0));
        std::memcpy(&bytes[offset + (key * mask.element_stride * size)], element.data(), size);
      }
    }
  });
}

uint64_t offset_of(const TensorDesc& tensor, const TensorRow& row) {
  return bytes_of(tensor.type, (row.row * tensor.row_stride) + (row.head * tensor.head_stride) +
                                   (row.batch * tensor.batch_stride));
}

void for_each_row(const Attention& attention, Operand operand,
                  const std::function<void(const TensorRow&, uint64_t)>& visit) {
  if (extent_bytes(attention, operand) == 0) return;
  const TensorShape shape = shape_of(attention, operand);
  for (TensorRow at; at.batch < shape.batches; ++at.batch) {
    for (at.head = 0; at.head < shape.heads; ++at.head) {
      for (at.row = 0; at.row < shape.rows; ++at.row) visit(at, offset_of(tensor_of(attention, operand), at));
    }
  }
}

}  // namespace anygemm::host
