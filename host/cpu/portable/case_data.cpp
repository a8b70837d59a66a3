#include "host/cpu/portable/case_data.h"

#include <algorithm>
#include <string>

#include "host/core/error.h"
#include "host/core/hash.h"
#include "host/core/text.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/random.h"

namespace anygemm::host {
namespace {

[[noreturn]] void refuse(std::string_view text) {
  throw Error(Failure::invalid_argument, "a portable case has the unknown word '" + std::string(text) + "'");
}

template <typename Integer>
Integer parse(std::string_view text, int base) {
  const std::optional<Integer> value = number_in<Integer>(text, base);
  if (!value) refuse(text);
  return *value;
}

// Output `index` of SplitMix64.
uint64_t draw(uint64_t seed, uint64_t index) { return Random(seed + index * Random::kIncrement).bits(); }

enum class Kind { exponents, integers, patterns, copy, nudge };

struct Layer {
  Kind kind = Kind::nudge;
  std::vector<int64_t> numbers;
  bool positive = false;
  bool negated = false;
  int64_t kept_bits = 23;
  int64_t slope = 0;
  std::vector<int64_t> lines{0, INT64_MAX};
  std::vector<int64_t> length{0, INT64_MAX};
  std::vector<int64_t> every{1, 0};
  int64_t one_in = 1;
};

Layer parse_layer(std::string_view text) {
  Layer layer;
  for (const std::string_view word : parts_of(text, ",")) {
    const std::vector<std::string_view> parts = parts_of(word, ":");
    const std::string_view name = parts.at(0);
    std::vector<int64_t> numbers;
    for (const std::string_view part : std::span(parts).subspan(1)) {
      numbers.push_back(parse<int64_t>(part, name == "hex" ? 16 : 10));
    }
    const auto is = [&](std::string_view wanted, size_t count) {
      return name == wanted && numbers.size() == count;
    };
    if (is("exp", 2))
      layer = {Kind::exponents, numbers};
    else if (is("int", 2))
      layer = {Kind::integers, numbers};
    else if (name == "hex" && !numbers.empty())
      layer = {Kind::patterns, numbers};
    else if (is("copy", 1))
      layer = {Kind::copy, numbers};
    else if (is("nudge", 0))
      layer = {Kind::nudge, numbers};
    else if (is("pos", 0))
      layer.positive = true;
    else if (is("neg", 0))
      layer.negated = true;
    else if (is("keep", 1))
      layer.kept_bits = numbers[0];
    else if (is("slope", 1))
      layer.slope = numbers[0];
    else if (is("lines", 2))
      layer.lines = numbers;
    else if (is("depth", 2))
      layer.length = numbers;
    else if (is("every", 2))
      layer.every = numbers;
    else if (is("one-in", 1))
      layer.one_in = numbers[0];
    else
      refuse(word);
  }
  return layer;
}

uint32_t float_bits(FloatFormat format, int64_t exponent, uint64_t random, int64_t kept_bits) {
  const int fraction_bits = format.precision - 1;
  const int64_t cleared = std::max<int64_t>(fraction_bits - kept_bits, 0);
  const uint32_t one = 1U << fraction_bits;
  const uint32_t fraction = (static_cast<uint32_t>(random) & (one - 1)) >> cleared << cleared;
  const int64_t field = std::min<int64_t>(exponent, format.max_exponent) + format.max_exponent;
  if (field > 0) return static_cast<uint32_t>(field) << fraction_bits | fraction;
  return (one | fraction) >> std::min<int64_t>(1 - field, 31);
}

void paint(const Layer& layer, uint64_t seed, Type type, int64_t length, std::span<uint32_t> elements) {
  const uint32_t sign = 1U << (8 * element_bytes(type) - 1);
  const FloatFormat format = format_of(type);
  const std::vector<int64_t>& numbers = layer.numbers;
  for (int64_t line = layer.lines[0]; line < std::min(layer.lines[1], std::ssize(elements) / length);
       ++line) {
    for (int64_t i = layer.length[0]; i < std::min(layer.length[1], length); ++i) {
      if (layer.every[0] != 1 && i % layer.every[0] != layer.every[1]) continue;
      const auto index = static_cast<size_t>(line * length + i);
      if (layer.one_in != 1 && draw(~seed, index) % static_cast<uint64_t>(layer.one_in) != 0) continue;
      const uint64_t random = draw(seed, index);
      const auto below = [&](int64_t count) {
        return static_cast<int64_t>(random >> 24U & 0xffffffffU) % count;
      };
      uint32_t bits = elements[index];
      switch (layer.kind) {
        case Kind::exponents:
          bits = float_bits(format, numbers[0] + below(numbers[1] - numbers[0] + 1) + line * layer.slope,
                            random, layer.kept_bits);
          if (random >> 63U != 0) bits |= sign;
          break;
        case Kind::integers:
          bits = static_cast<uint32_t>(numbers[0] + below(numbers[1] - numbers[0] + 1));
          break;
        case Kind::patterns:
          bits = static_cast<uint32_t>(numbers[static_cast<size_t>(below(std::ssize(numbers)))]);
          break;
        case Kind::copy:
          if (i >= numbers[0]) bits = elements[index - static_cast<size_t>(numbers[0])];
          break;
        case Kind::nudge:
          bits += static_cast<uint32_t>(below(3) - 1);
          break;
      }
      if (layer.positive) bits &= ~sign;
      if (layer.negated) bits ^= sign;
      elements[index] = bits & (sign | (sign - 1));
    }
  }
}

}  // namespace

int64_t parse_integer(std::string_view text) { return parse<int64_t>(text, 10); }
uint64_t parse_hexadecimal(std::string_view text) { return parse<uint64_t>(text, 16); }

std::vector<uint32_t> draw_elements(std::string_view recipe, std::string_view label, Type type,
                                    uint64_t lines, uint64_t length) {
  std::vector<uint32_t> elements(lines * length);
  uint64_t seed = checksum(std::as_bytes(std::span(label)));
  for (const std::string_view layer : parts_of(recipe, "+")) {
    paint(parse_layer(layer), seed++, type, static_cast<int64_t>(length), elements);
  }
  return elements;
}

}  // namespace anygemm::host
