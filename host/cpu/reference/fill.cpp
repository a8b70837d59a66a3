#include "host/cpu/reference/fill.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_set>
#include <vector>

#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/formats.h"
#include "host/cpu/reference/random.h"

namespace anygemm::host {
namespace {

// Exact weights are multiples of kExactSpacing, up to kLargestExactWeight times it.
constexpr double kExactSpacing = 0x1p-4;
constexpr uint64_t kLargestExactWeight = 512;
// For Data::random_bytes: a quarter of f16's range, so that no step towards a weight overflows.
constexpr double kLargestArbitraryWeight = 0x1p14;

using Form = BlockFactor::Form;

void fill_bytes(std::span<std::byte> bytes, Random& random) {
  size_t done = 0;
  for (; done + sizeof(uint64_t) <= bytes.size(); done += sizeof(uint64_t)) {
    const uint64_t bits = random.bits();
    std::memcpy(&bytes[done], &bits, sizeof(bits));
  }
  for (; done < bytes.size(); ++done) bytes[done] = static_cast<std::byte>(random.bits());
}

void store_factor(const BlockFactor& factor, double value, std::byte* block) {
  uint32_t bits = 0;
  if (factor.form == Form::exponent) {
    bits = static_cast<uint32_t>(128 + std::ilogb(value * 1.5));
  } else if (factor.form == Form::e4m3_scales) {
    // The top bits of an f16 that is 2^-8 of the E4M3 number. Room is left to double it.
    bits = std::clamp<uint32_t>((f16_bits(std::abs(value) / 128) + 0x40U) >> 7U, 1, 0x76);
  } else {
    bits = f16_bits(value);
  }
  factor.store(bits, block);
}

// Turns random bytes into finite fp8 numbers. Ordinary ones fill the top eight octaves, as a quantizer's do.
void make_fp8(Type type, std::span<std::byte> bytes, Data data) {
  const bool is_e4m3 = type == Type::fp8_e4m3;
  const uint32_t fraction_bits = is_e4m3 ? 3 : 2;
  const uint32_t largest = is_e4m3 ? 0x7e : 0x7b;
  for (std::byte& byte : bytes) {
    uint32_t magnitude = std::to_integer<uint32_t>(byte) & 0x7fU;
    if (data == Data::random_bytes) {
      magnitude = magnitude > largest ? 0 : magnitude;
    } else if (data == Data::exact) {
      // Integers from 8 to 60.
      magnitude = ((is_e4m3 ? 10U : 18U) << fraction_bits) + magnitude % (3U << fraction_bits);
    } else {
      magnitude = largest - magnitude % (8U << fraction_bits);
    }
    byte = (byte & std::byte{0x80}) | static_cast<std::byte>(magnitude);
  }
}

// What a format makes of random codes and sub-scales, under factors of 1.
struct Response {
  double deviation = 0;     // The weights' standard deviation, once their mean is zero.
  double offset_ratio = 0;  // The offset factor that makes it so.
  double largest_scaled = 0;
  double largest_offset = 0;
};

Response response_of(const WeightFormat& format) {
  constexpr size_t kSubBlocks = 256;
  const size_t sub_blocks_per_block = info(format.type).length / kSubBlockLength;
  Random random(0);
  std::vector<std::byte> block(info(format.type).bytes);
  std::vector<SubBlock> sub_blocks;
  Response response;
  double scaled_sum = 0;
  double offset_sum = 0;
  while (sub_blocks.size() < kSubBlocks) {
    fill_bytes(block, random);
    if (is_fp8(format.type)) make_fp8(format.type, block, Data::random);
    for (const auto& factor : {format.scale_factor, format.offset_factor}) {
      if (factor) store_factor(*factor, 1, block.data());
    }
    SubBlock& sub_block = sub_blocks.emplace_back(format.dequantize(
        reinterpret_cast<const uint8_t*>(block.data()), sub_blocks.size() % sub_blocks_per_block));
    if (is_groupwise(format.type)) sub_block.offsets.fill(-centre_of(format.type));
    for (size_t i = 0; i < kSubBlockLength; ++i) {
      const double scaled = sub_block.weight(i) - sub_block.offset(i);
      response.largest_scaled = std::max(response.largest_scaled, std::abs(scaled));
      response.largest_offset = std::max(response.largest_offset, std::abs(sub_block.offset(i)));
      scaled_sum += scaled;
      offset_sum += sub_block.offset(i);
    }
  }
  const bool is_adjustable = offset_sum != 0 && !has_codebook(format.type);
  response.offset_ratio = is_adjustable ? -scaled_sum / offset_sum : 0;
  double squares = 0;
  for (SubBlock& sub_block : sub_blocks) {
    for (double& offset : sub_block.offsets) offset *= response.offset_ratio;
    for (size_t i = 0; i < kSubBlockLength; ++i) squares += sub_block.weight(i) * sub_block.weight(i);
  }
  response.deviation = std::sqrt(squares / (kSubBlocks * kSubBlockLength));
  return response;
}

double with_any_sign(double size, Random& random) { return random.one_in(2) ? size : -size; }

// Mostly within a few octaves of the greatest, so that many blocks count in one sum.
double arbitrary_factor(double largest_multiple, Random& random) {
  const auto octaves = static_cast<int>(random.below(random.one_in(4) ? 40 : 4));
  return with_any_sign(
      std::ldexp(kLargestArbitraryWeight / largest_multiple, -octaves) * (1 + random.uniform()) / 4, random);
}

double exact_factor(Random& random) {
  return with_any_sign(random.one_in(2) ? kExactSpacing : 2 * kExactSpacing, random);
}

bool is_extreme(Data data) { return data == Data::tiny_a || data == Data::huge_a; }

// The exponent of the factors in the weights' blocks, or of their weight groups' scales.
int factor_exponent(const Problem& problem, Data data) {
  const std::optional<BlockFactor>& factor = weight_format(problem.a.type).scale_factor;
  if (factor && factor->form == Form::e4m3_scales) return data == Data::tiny_a ? -10 : 6;
  const bool is_f16 = factor ? factor->form != Form::exponent : problem.groups.scale_type == Type::f16;
  if (data == Data::tiny_a) return is_f16 ? -22 : -40;
  return is_f16 ? 11 : 40;
}

double scale_factor(const Problem& problem, const Response& response, Data data, Random& random) {
  if (is_extreme(data)) return std::ldexp(0.75 + random.uniform() / 2, factor_exponent(problem, data));
  if (data == Data::exact) return exact_factor(random);
  if (data == Data::random_bytes) return arbitrary_factor(response.largest_scaled, random);
  return kWeightDeviation / response.deviation * (0.75 + random.uniform() / 2);
}

void fill_blocks(const Problem& problem, std::span<std::byte> bytes, uint64_t seed, Data data) {
  const Type type = problem.a.type;
  const WeightFormat& format = weight_format(type);
  const Response response = response_of(format);
  const size_t size = info(type).bytes;
  fill_in_chunks(bytes, size, seed, [&](std::span<std::byte> chunk, Random& random) {
    fill_bytes(chunk, random);
    if (is_fp8(type)) make_fp8(type, chunk, data);
    // Any byte is a finite E4M3 scale.
    if (!format.scale_factor ||
        (format.scale_factor->form == Form::e4m3_scales && data == Data::random_bytes))
      return;
    for (size_t at = 0; at < chunk.size(); at += size) {
      std::byte* block = &chunk[at];
      if (data == Data::exact && format.shrink_sub_scales != nullptr) {
        format.shrink_sub_scales(reinterpret_cast<uint8_t*>(block));
      }
      const double scale = scale_factor(problem, response, data, random) /
                           (data == Data::exact ? format.scale_factor->least_multiple : 1);
      // A quantizer gives a scale the sign of the largest weight, unless an offset does that job.
      store_factor(*format.scale_factor, format.offset_factor ? scale : with_any_sign(scale, random), block);
      if (!format.offset_factor) continue;
      double offset = scale * response.offset_ratio;
      if (data == Data::exact) offset = exact_factor(random);
      if (data == Data::random_bytes) offset = arbitrary_factor(response.largest_offset, random);
      store_factor(*format.offset_factor, offset, block);
    }
  });
}

void fill_group_scales(const Problem& problem, std::span<std::byte> bytes, uint64_t seed, Data data) {
  Response response = response_of(weight_format(problem.a.type));
  if (!is_fp8(problem.a.type)) response.largest_scaled = 255;  // An arbitrary zero point is any byte.
  fill_drawn(problem.groups.scale_type, bytes, seed,
             [&](Random& random) { return scale_factor(problem, response, data, random); });
}

void fill_zero_points(Type type, std::span<std::byte> bytes, uint64_t seed, Data data) {
  const auto centre = static_cast<uint64_t>(centre_of(type));
  const uint64_t reach = data == Data::exact ? centre : centre / 4;
  fill_in_chunks(bytes, 1, seed, [&](std::span<std::byte> chunk, Random& random) {
    for (std::byte& zero : chunk) {
      zero = static_cast<std::byte>(data == Data::random_bytes ? random.bits()
                                                               : centre - reach + random.below(2 * reach));
    }
  });
}

// Together they bring a sum to about 50 if D is i8, so that a few results saturate, and otherwise to about 1.
void fill_line_scales(const Problem& problem, std::span<std::byte> bytes, uint64_t seed, Data data) {
  const double usual_term = data == Data::exact ? 7.5 : 256.0 * 256 / 12;
  const double usual_sum = usual_term * std::sqrt(static_cast<double>(std::max<uint64_t>(problem.k, 1)));
  const double both = (problem.d.type == Type::i8 ? 50 : 1) / usual_sum;
  const double usual = problem.has_a_scales && problem.has_b_scales ? std::sqrt(both) : both;
  fill_drawn(Type::f32, bytes, seed, [&](Random& random) {
    const double scale = usual * (0.5 + random.uniform());
    return data == Data::exact ? std::ldexp(1.0, std::ilogb(scale)) : scale;
  });
}

void fill_elements(const Problem& problem, Type type, std::span<std::byte> bytes, uint64_t seed, Data data) {
  if (data != Data::exact) {
    fill_normal(type, bytes, seed);
  } else if (!is_quantized(problem.a.type)) {
    fill_exact(type, bytes, seed, problem.k);
  } else {
    // The weights take most of f32's bits. Beyond k = 32768, sums stay exact because signs cancel.
    fill_exact(type, bytes, seed, std::min(problem.k * kLargestExactWeight, kMaxExactK));
  }
}

// About the power of two by which this data moves A or B.
int exponent_of(const Problem& problem, Operand operand, Data data) {
  if (!is_extreme(data) || (operand != Operand::a && operand != Operand::b)) return 0;
  const Type type = view_of(problem, operand).type;
  if (is_quantized(type))
    return factor_exponent(problem, data) + std::ilogb(response_of(weight_format(type)).deviation);
  if (!is_float(type)) return 0;
  if ((operand == Operand::a) == (data == Data::tiny_a)) return type == Type::f16 ? -17 : -30;
  return type == Type::f16 ? 12 : 30;
}

}  // namespace

double restoring_alpha(const Problem& problem, Data data) {
  return std::ldexp(1.0, -exponent_of(problem, Operand::a, data) - exponent_of(problem, Operand::b, data));
}

void fill_operand(const Problem& problem, Operand operand, std::span<std::byte> bytes, uint64_t seed,
                  Data data) {
  if (bytes.empty()) return;
  const Type a_type = problem.a.type;
  if (operand == Operand::a && is_quantized(a_type)) {
    fill_blocks(problem, bytes, seed, data);
  } else if (operand == Operand::a_scales && is_groupwise(a_type)) {
    fill_group_scales(problem, bytes, seed, data);
  } else if (operand == Operand::a_scales || operand == Operand::b_scales) {
    fill_line_scales(problem, bytes, seed, data);
  } else if (operand == Operand::a_zeros) {
    fill_zero_points(a_type, bytes, seed, data);
  } else if (operand == Operand::ids) {
    const uint64_t per_token = problem.routing.id_stride[0] == 0 ? 1 : problem.batch_count[0];
    fill_ids(bytes, {.experts = problem.routing.experts, .per_token = per_token}, seed);
  } else {
    const Type type = operand == Operand::bias ? problem.bias_type : view_of(problem, operand).type;
    fill_elements(problem, type, bytes, seed, data);
    const int exponent = exponent_of(problem, operand, data);
    for (size_t at = 0; exponent != 0 && at < bytes.size(); at += element_bytes(type))
      store_element(type, std::ldexp(load_element(type, &bytes[at]), exponent), &bytes[at]);
  }
}

void fill_ids(std::span<std::byte> bytes, const IdChoice& choice, uint64_t seed) {
  Random random(seed);
  const uint64_t experts = std::max<uint64_t>(choice.experts, 1);
  std::unordered_set<uint64_t> taken;
  for (size_t i = 0; i < bytes.size() / sizeof(int32_t); ++i) {
    if (i % std::max<uint64_t>(choice.per_token, 1) == 0 || taken.size() == experts) taken.clear();
    uint64_t id = random.below(experts);
    while (choice.distinct && !taken.insert(id).second) id = random.below(experts);
    store_element(Type::i32, static_cast<double>(id), &bytes[i * sizeof(int32_t)]);
  }
}

}  // namespace anygemm::host
