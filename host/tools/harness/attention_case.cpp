#include "host/tools/harness/attention_case.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>
#include <tuple>

#include "host/core/error.h"
#include "host/core/text.h"
#include "host/cpu/reference/attention.h"
#include "host/cpu/reference/formats.h"
#include "host/cpu/reference/gemm.h"
#include "host/cpu/reference/random.h"
#include "host/tools/harness/guards.h"

namespace anygemm::host::cases {
namespace {

// Rows start at so many places in one pool of drawn elements, a block apart.
constexpr uint64_t kRowPlaces = 1024;
// The RMS error of fewer elements is too much a matter of chance.
constexpr uint64_t kLeastRmsElements = 64;

size_t index_of(Operand operand) { return static_cast<size_t>(operand); }

// Calls visit(element, its offset in the row) for each element or block of a row.
template <typename Visit>
void for_each_element(const Attention& attention, Operand operand, Visit visit) {
  const TensorDesc& tensor = tensor_of(attention, operand);
  const uint64_t elements = shape_of(attention, operand).elements;
  for (uint64_t element = 0; element < elements; element += info(tensor.type).length)
    visit(element, bytes_of(tensor.type, element * tensor.element_stride));
}

}  // namespace

AttentionCase::AttentionCase(const Attention& attention, const AttentionCaseOptions& options)
    : attention_(attention), options_(options) {
  validate(attention);
  for (const Operand operand : kAttentionOperands) {
    bytes_.at(index_of(operand)) =
        repeated(operand == Operand::d ? kOutputGuard : kInputPoison,
                 offset(operand) + extent_bytes(attention, operand) + Case::kGuardBytes);
  }
  for (const Operand operand : {Operand::a, Operand::b, Operand::c}) draw_rows(operand);
  fill_striped_mask(attention, {first_of(Operand::mask), extent_bytes(attention, Operand::mask)}, {},
                    options.seed);
  fill_operand(attention, Operand::sinks, {first_of(Operand::sinks), extent_bytes(attention, Operand::sinks)},
               options.seed);
}

void AttentionCase::draw_rows(Operand operand) {
  const Type type = tensor_of(attention_, operand).type;
  const uint64_t seed = Random(options_.seed, index_of(operand)).bits();
  std::vector<std::byte> pool(bytes_of(type, (kRowPlaces * kSubBlockLength) + kMaxHeadDim));
  fill_operand(attention_, operand, pool, seed);
  const auto first_row = static_cast<uint64_t>(operand == Operand::a ? attention_.first_position : 0);
  std::byte* first = first_of(operand);
  for_each_row(attention_, operand, [&](const TensorRow& row, uint64_t at) {
    Random random(Random(seed + row.batch, row.head).bits(), first_row + row.row);
    const uint64_t start = random.below(kRowPlaces) * kSubBlockLength;
    for_each_element(attention_, operand, [&](uint64_t element, uint64_t within) {
      std::memcpy(first + at + within, &pool[bytes_of(type, start + element)], info(type).bytes);
    });
  });
}

const std::vector<std::byte>& AttentionCase::bytes(Operand operand) const {
  return bytes_.at(index_of(operand));
}

std::byte* AttentionCase::first_of(Operand operand) {
  return &bytes_.at(index_of(operand)).at(offset(operand));
}

uint64_t AttentionCase::offset(Operand operand) const {
  if (!options_.is_misaligned) return Case::kGuardBytes;
  return Case::kGuardBytes + operand_needs(attention_).alignment.at(index_of(operand));
}

Operands AttentionCase::operands_at(const std::function<uint64_t(Operand)>& address_of) const {
  Operands operands;
  for (const Operand operand : kAttentionOperands) {
    if (const uint64_t extent = extent_bytes(attention_, operand); extent != 0)
      operands[operand] = {address_of(operand) + offset(operand), extent};
  }
  return operands;
}

void AttentionCase::change(Operand operand, const Change& change) {
  std::byte* first = first_of(operand);
  const auto change_at = [&](Type type, const TensorRow& row, uint64_t element, uint64_t at) {
    store_element(type, change(row, element, load_element(type, first + at)), first + at);
  };
  if (operand == Operand::sinks) {
    for (uint64_t at = 0; at < extent_bytes(attention_, operand); at += sizeof(float))
      change_at(Type::f32, {.head = at / sizeof(float)}, 0, at);
    return;
  }
  const Type type = tensor_of(attention_, operand).type;
  for_each_row(attention_, operand, [&](const TensorRow& row, uint64_t at) {
    for_each_element(attention_, operand, [&](uint64_t element, uint64_t within) {
      if (!is_quantized(type)) {
        change_at(type, row, element, at + within);
        return;
      }
      for (const auto& factor : {weight_format(type).scale_factor, weight_format(type).offset_factor}) {
        if (factor) change_at(Type::f16, row, element, at + within + factor->at);
      }
    });
  });
}

std::vector<std::byte> AttentionCase::row_of(const Output& output, const TensorRow& row) const {
  const size_t size = element_bytes(attention_.output.type);
  const std::byte* first = &output.bytes.at(offset(Operand::d) + offset_of(attention_.output, row));
  std::vector<std::byte> elements(attention_.value_dim * size);
  for_each_element(attention_, Operand::d, [&](uint64_t element, uint64_t within) {
    std::memcpy(&elements[element * size], first + within, size);
  });
  return elements;
}

Verdict AttentionCase::verdict(const Output& output) const {
  const std::vector<std::byte>& before = bytes(Operand::d);
  if (output.bytes.size() != before.size())
    throw Error(Failure::invalid_argument, "a verdict needs all of the output's bytes, guards included");
  const Operands operands = operands_at([&](Operand operand) {
    return host_span(operand == Operand::d ? output.bytes : bytes(operand)).address;
  });
  const CheckResult check = check_attention(attention_, operands, {.coverage = Coverage::full});
  Verdict verdict{.passed = check.passed(),
                  .message = output.kernel + ": " + describe(attention_) + "\n  data from seed " +
                             std::to_string(options_.seed) +
                             (options_.is_misaligned ? ", misaligned\n" : "\n") + host::describe(check),
                  .check = check};
  const auto fail = [&](const std::string& fault) {
    verdict.passed = false;
    verdict.message += "\nFAILED: " + fault;
  };

  const double limit = options_.rms_factor * usual_rms_limit(attention_);
  if (check.compared >= kLeastRmsElements && check.relative_rms_error > limit)
    fail("the relative RMS error is above " + number_text(limit, 2));

  std::vector<std::byte> restored = output.bytes;
  const uint64_t start = offset(Operand::d);
  for_each_row(attention_, Operand::d, [&](const TensorRow& /*row*/, uint64_t at) {
    for_each_element(attention_, Operand::d, [&](uint64_t /*element*/, uint64_t within) {
      std::memcpy(&restored[start + at + within], &before[start + at + within],
                  element_bytes(attention_.output.type));
    });
  });
  if (restored != before) {
    const auto changed = std::ranges::mismatch(restored, before).in1 - restored.begin();
    fail("byte " + std::to_string(changed - static_cast<std::ptrdiff_t>(start)) +
         " from the output's start belongs to no element, and was written");
  }
  if (!output.stray_write.empty()) fail("bytes outside " + output.stray_write + " were written");
  return verdict;
}

std::string describe(const Attention& attention) {
  std::ostringstream text;
  text << attention.queries << " queries from position " << attention.first_position << ", " << attention.keys
       << " keys, " << attention.heads << " heads over " << attention.key_heads << ", dims "
       << attention.key_dim << " and " << attention.value_dim << ", batches " << attention.batches
       << ", scale " << attention.scale << (attention.is_causal ? ", causal" : "")
       << (attention.has_sinks ? ", sinks" : "") << (attention.narrowing.f16 ? ", may narrow to f16" : "")
       << (attention.narrowing.bf16 ? ", may narrow to bf16" : "")
       << (attention.determinism != Determinism::run ? ", in fixed point" : "");
  if (attention.window != 0) text << ", window " << attention.window;
  if (attention.soft_cap != 0) text << ", soft cap " << attention.soft_cap;
  if (attention.max_bias != 0) text << ", ALiBi " << attention.max_bias;
  constexpr std::array kNames{"Q", "K", "V", "output", "mask"};
  for (size_t i = 0; i < kNames.size() - (attention.has_mask ? 0 : 1); ++i) {
    const TensorDesc& tensor = tensor_of(attention, kAttentionTensors.at(i));
    text << "\n  " << kNames.at(i) << ": " << info(tensor.type).name << ", strides " << tensor.element_stride
         << ", " << tensor.row_stride << ", " << tensor.head_stride << " and " << tensor.batch_stride;
  }
  if (attention.has_mask)
    text << ", heads " << attention.mask_heads << ", batches " << attention.mask_batches;
  return text.str();
}

std::array<std::pair<TensorDesc*, Operand>, 5> tensors_of(Attention& attention) {
  return {{{&attention.q, Operand::a},
           {&attention.k, Operand::b},
           {&attention.v, Operand::c},
           {&attention.output, Operand::d},
           {&attention.mask, Operand::mask}}};
}

Attention small_attention(uint64_t queries, uint64_t keys, Type cache, uint64_t key_dim, uint64_t value_dim) {
  return with_dense_strides({.queries = queries,
                             .keys = keys,
                             .heads = 6,
                             .key_heads = 2,
                             .key_dim = key_dim,
                             .value_dim = value_dim,
                             .k = {cache},
                             .v = {cache},
                             .mask = {Type::f16},
                             .has_mask = true,
                             .first_position = static_cast<int64_t>(keys) - static_cast<int64_t>(queries),
                             .scale = 1 / std::sqrt(static_cast<double>(key_dim)),
                             .narrowing = {.f16 = true, .bf16 = true}});
}

std::vector<AttentionKernel> kernels_of_family(bool uses_matrix_units, const Attention& attention,
                                               const DeviceFacts& facts) {
  std::vector<AttentionKernel> kernels = attention_kernels(attention, Target(facts));
  std::erase_if(kernels,
                [&](const AttentionKernel& kernel) { return kernel.uses_matrix_units != uses_matrix_units; });
  std::ranges::stable_sort(kernels, {}, &AttentionKernel::rows);
  return kernels;
}

AttentionKernel small_kernel(std::span<const AttentionKernel> kernels) {
  return std::ranges::min(kernels, {}, [](const AttentionKernel& kernel) {
    const auto distance = [](uint32_t x, uint32_t y) { return std::max(x, y) - std::min(x, y); };
    const uint32_t rows = kernel.uses_matrix_units ? 2 * kernel.mma_m : 4;
    return std::tuple{distance(kernel.rows(), rows), distance(kernel.step, 32)};
  });
}

PlanOptions forcing(const AttentionKernel& kernel, uint32_t split) {
  return {.forced_kernel = name_of(AttentionChoice{kernel, split})};
}

}  // namespace anygemm::host::cases
