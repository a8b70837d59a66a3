#include "host/ops/attention/kernel.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "host/core/arithmetic.h"
#include "host/ops/attention/fixed_point.h"
#include "host/ops/gemm/mma.h"

namespace anygemm::host {
namespace {

constexpr uint32_t kScalarThreads = 128;
constexpr uint32_t kUsualStep = 32;
constexpr uint32_t kMostStep = 64;
constexpr uint32_t kMostSubgroups = 8;
// The quads of values and the octets of keys that an invocation of the scalar kernel loads in a step.
constexpr uint32_t kMostValueLoads = 8;
constexpr uint32_t kMostKeyLoads = 4;
constexpr uint32_t kMostPrefetched = 48;
constexpr uint32_t kUsualRegisterLimit = 255;
constexpr uint32_t kMesaRegisterLimit = 208;

uint32_t parts(uint64_t total, uint32_t each) { return static_cast<uint32_t>(divide_up(total, each)); }

// Mesa's compilers, whose limits the table of quirks has, need more room than a footprint counts.
uint32_t register_limit(const Target& target) {
  const uint32_t known = target.quirks.register_limit;
  return known != 0 ? std::min(known, kMesaRegisterLimit) : kUsualRegisterLimit;
}

// The registers of one prefetched piece, and how many pieces a row has.
std::pair<uint32_t, uint32_t> pieces_of(Type type, uint32_t dim) {
  return is_quantized(type) ? std::pair{info(type).octet_bits == 40 ? 9U : 7U, parts(dim, 16)}
                            : std::pair{4U, parts(dim, 8)};
}

uint32_t operand_registers(const AttentionKernel& kernel, const Target& target) {
  const uint32_t words = parts(uint64_t{kernel.mma_m} * kernel.mma_k / 2, target.matrix_subgroup_size());
  return target.quirks.lanes_copy_operands ? 2 * words : words;
}

AttentionFootprint matrix_footprint(const AttentionKernel& kernel, const Attention& attention,
                                    const Target& target) {
  const uint32_t lanes = target.matrix_subgroup_size();
  const uint32_t subgroups = kernel.row_groups * kernel.value_groups;
  const uint32_t threads = subgroups * lanes;
  const uint32_t key_fragments = parts(attention.key_dim, kernel.mma_k);
  const uint32_t sum_fragments = parts(parts(attention.value_dim, kernel.mma_n), kernel.value_groups);
  const uint32_t score_fragments = kernel.step / kernel.mma_n;
  const uint32_t elements = parts(uint64_t{kernel.mma_m} * kernel.mma_n, lanes);
  const uint32_t key_dim = key_fragments * kernel.mma_k;
  const uint32_t value_dim = kernel.value_groups * sum_fragments * kernel.mma_n;

  const uint32_t staged = std::max(kernel.step * (((key_dim / 8) | 1U) + ((value_dim / 8) | 1U)),
                                   kernel.rows() * (kernel.mma_k / 8 + 1));
  const uint32_t scratch = subgroups * kernel.mma_m * ((std::max(kernel.mma_n, kernel.mma_k) / 4) | 1U);

  uint32_t loads = 0;
  uint32_t prefetched = 0;
  for (const auto& [registers, pieces] :
       {pieces_of(attention.k.type, key_dim), pieces_of(attention.v.type, value_dim)}) {
    loads += parts(uint64_t{kernel.step} * pieces, threads);
    prefetched += registers * parts(uint64_t{kernel.step} * pieces, threads);
  }
  // Mesa's compilers keep each load's address too.
  if (target.quirks.register_limit != 0) prefetched += 3 * loads;
  const uint32_t per_row_fragment = ((sum_fragments + score_fragments + 3) * elements) +
                                    (kernel.resident_fragments * operand_registers(kernel, target));
  const uint64_t fragment_iterations = (uint64_t{key_fragments} * (12 + 3 * score_fragments)) +
                                       (uint64_t{score_fragments} * (16 * elements + 8 * kernel.mma_n)) +
                                       (uint64_t{sum_fragments + 4} * (3 * score_fragments + elements));
  const uint32_t streamed = key_fragments - std::min(kernel.resident_fragments, key_fragments);
  return {
      .threads = threads,
      .shared_bytes = (16 * (staged + scratch)) + (4 * kernel.rows()) + (8 * kernel.step) + kSmallSharedBytes,
      .accumulators = kernel.row_fragments * sum_fragments * elements,
      .registers = (kernel.row_fragments * per_row_fragment) + prefetched + kOtherRegisters,
      .streamed_bytes = kernel.rows() * streamed * kernel.mma_k * 2,
      .state_bytes = subgroups * kernel.row_fragments * (sum_fragments + 2) * kernel.mma_m * kernel.mma_n * 4,
      .step_iterations = (kernel.row_fragments * fragment_iterations) + (300 * loads) + (4 * kernel.step),
      .item_iterations = (uint64_t{kernel.row_fragments} * 16 * (key_fragments + sum_fragments + 8)) +
                         (uint64_t{6} * key_dim * kernel.rows() / threads) + (200 * loads) + 1024};
}

AttentionFootprint scalar_footprint(const AttentionKernel& kernel, const Attention& attention) {
  const uint32_t threads = kernel.threads;
  const uint32_t rows = kernel.tile_rows;
  const uint32_t segments = threads / kernel.step;
  const uint32_t key_octets = parts(attention.key_dim, 8);
  const uint32_t own_quads = parts(parts(attention.value_dim, 4), threads / kernel.teams);
  const uint32_t own_rows = parts(rows, segments);
  const uint32_t key_loads = parts(key_octets, segments);
  const uint32_t value_loads = kernel.step / kernel.teams * own_quads;
  const uint32_t operand_bytes = kernel.uses_dot2 ? 2 : 4;
  const uint32_t finished_rows = std::min(rows, own_quads != 1 ? 1U : (kernel.uses_dot2 ? 2U : 4U));
  return {.threads = threads,
          .shared_bytes =
              (16 * std::max(rows * key_octets * operand_bytes / 2, threads * own_quads * finished_rows)) +
              (rows * (4 * threads + operand_bytes * kernel.step + (kernel.uses_dot2 ? 8 : 4))) +
              kSmallSharedBytes,
          .accumulators = 4 * rows * own_quads,
          .registers = (rows * (4 * own_quads + 1)) + (4 * own_rows) +
                       (key_loads * piece_registers(attention.k.type, 8)) +
                       (value_loads * piece_registers(attention.v.type, 4)) + kOtherRegisters,
          .state_bytes = 16 * threads * (rows * own_quads + own_rows),
          .step_iterations =
              (uint64_t{key_loads} * (100 + key_loads + 14 * rows)) +
              (uint64_t{value_loads} * (kernel.uses_dot2 ? 2 : 1) * (160 + value_loads + 3 * rows)) +
              (uint64_t{own_rows} * (segments + 2 * kernel.step + 16)) + (rows * (own_quads + 6)) + 32,
          .item_iterations =
              (uint64_t{rows} * (own_quads * (kernel.teams + 2 * kernel.step + 12) + 8)) +
              (uint64_t{kernel.uses_dot2 ? 32U : 16U} * parts(uint64_t{rows} * key_octets, threads)) + 1024};
}

// The type that both the keys and the values can be staged as, without a loss of range.
std::optional<MmaType> mma_type_for(const Attention& attention) {
  const auto suits_f16 = [](Type type) { return type == Type::f16 || is_quantized(type); };
  if (attention.narrowing.f16 && suits_f16(attention.k.type) && suits_f16(attention.v.type))
    return MmaType::f16;
  if (attention.narrowing.bf16 && attention.k.type == Type::bf16 && attention.v.type == Type::bf16)
    return MmaType::bf16;
  return std::nullopt;
}

std::string fault_of_matrix_tile(const AttentionKernel& kernel, const Attention& attention,
                                 const Target& target) {
  if (mma_type_for(attention) != kernel.mma_type)
    return "the cache's types and the permissions to narrow do not allow its matrix units";
  if (!device_has_mma(target.facts, kernel.mma_type, {kernel.mma_m, kernel.mma_n, kernel.mma_k}))
    return "the device has no matrix units of that type and shape";
  if (!all_powers_of_two({kernel.mma_m, kernel.mma_n, kernel.mma_k, kernel.row_groups, kernel.value_groups,
                          kernel.row_fragments, kernel.step})) {
    return "its numbers must be powers of two";
  }
  const uint32_t lanes = target.matrix_subgroup_size();
  if (std::min(kernel.mma_n, kernel.mma_k) < 8 ||
      kernel.mma_m * kernel.row_fragments > lanes * kernel.value_groups || kernel.mma_m > lanes) {
    return "its fragments are too narrow, or have more rows than there are lanes";
  }
  if (kernel.step < std::max(kernel.mma_n, kernel.mma_k) || kernel.step > kMostStep)
    return "its step must be whole fragments, and at most 64 keys";
  if (kernel.resident_fragments > parts(attention.key_dim, kernel.mma_k))
    return "a query has fewer fragments";
  const uint32_t subgroups = kernel.row_groups * kernel.value_groups;
  const bool requires_size = target.facts.choose_subgroup_size && target.facts.max_subgroups != 0;
  if (subgroups > 2 * kMostSubgroups || kernel.row_fragments > 4 ||
      (requires_size && subgroups > target.facts.max_subgroups)) {
    return "its tile is too large";
  }
  return {};
}

std::string fault_of_scalar_tile(const AttentionKernel& kernel, const Attention& attention,
                                 const Target& target) {
  if (!all_powers_of_two({kernel.threads, kernel.tile_rows, kernel.step, kernel.teams}))
    return "its numbers must be powers of two";
  if (kernel.step < kLeastStep || kernel.step > std::min(kMostStep, kernel.threads))
    return "its step must be from 8 to 64 keys, and at most its threads";
  if (kernel.teams > kernel.step || kernel.tile_rows > std::min(kMostScalarRows, kernel.threads))
    return "it has too many teams or rows";
  if (!kernel.uses_dot2) return {};
  if (!target.facts.f16_dot_product)
    return "the device has no f16 dot product (VK_VALVE_shader_mixed_float_dot_product)";
  if (mma_type_for(attention) != MmaType::f16)
    return "the cache's types and the permissions to narrow do not allow f16 dot products";
  return kernel.teams < kernel.step ? "" : "each of its teams must have at least two keys";
}

// The longest step whose loads an invocation can hold.
AttentionKernel scalar_kernel(const Attention& attention, uint32_t rows, const Target& target) {
  const bool is_wide =
      attention.value_dim > 2 * kScalarThreads && target.facts.max_invocations >= 2 * kScalarThreads;
  const uint32_t threads = is_wide ? 2 * kScalarThreads : kScalarThreads;
  const uint32_t team_size = std::clamp(std::bit_ceil(parts(attention.value_dim, 4)), 4U, threads);
  const uint32_t own_quads = parts(parts(attention.value_dim, 4), team_size);
  uint32_t step = kUsualStep;
  // Mesa's compilers spill a longer step on a device with few registers, and a quantized piece takes more.
  const bool is_tight = target.quirks.has_scarce_registers ||
                        (target.quirks.register_limit != 0 &&
                         target.quirks.max_accumulators <= (is_quantized(attention.v.type) ? 64U : 32U));
  const uint32_t shrink = is_tight ? 2 : 1;
  while (step > kLeastStep && (shrink * step * own_quads * team_size > kMostValueLoads * threads ||
                               shrink * step * parts(attention.key_dim, 8) > kMostKeyLoads * threads)) {
    step /= 2;
  }
  return {.step = step, .threads = threads, .tile_rows = rows, .teams = std::min(threads / team_size, step)};
}

// The same kernel with f16 dot products, where they are legal. A few rows take a workgroup of one subgroup,
// if that is half as large: RADV then needs 84 registers on Vega, and not 128.
AttentionKernel with_dot2(const AttentionKernel& plain, const Attention& attention, const Target& target) {
  AttentionKernel kernel = plain;
  kernel.uses_dot2 = true;
  if (kernel.tile_rows <= 4 && kernel.threads == 2 * target.facts.subgroup_size && kernel.teams > 1 &&
      kernel.step > kLeastStep) {
    for (uint32_t* number : {&kernel.threads, &kernel.step, &kernel.teams}) *number /= 2;
  }
  return why_illegal(kernel, attention, target).empty() ? kernel : plain;
}

// Half of the accumulators that a GEMM may have leaves room for the loads. Mesa's compilers also read all the
// queries of a step before they multiply.
bool has_room_for(const AttentionKernel& scalar, const Attention& attention, const Target& target) {
  constexpr uint32_t kMostWhereScarce = 16;
  uint32_t most = target.quirks.has_scarce_registers ? kMostWhereScarce : target.quirks.max_accumulators / 2;
  // Pairs of f16 leave room for all of them, but a SIMD whose subgroups are all 64 wide would then hold just
  // one.
  if (scalar.uses_dot2 && target.facts.min_subgroup_size < 64) most *= 2;
  const uint32_t query_loads = scalar.rows() *
                               parts(parts(attention.key_dim, 8), scalar.threads / scalar.step) *
                               (is_quantized(attention.k.type) ? 2 : 1) / (scalar.uses_dot2 ? 2 : 1);
  return why_illegal(scalar, attention, target).empty() &&
         footprint_of(scalar, attention, target).accumulators <= most &&
         (target.quirks.register_limit == 0 || query_loads <= std::max(most, 32U));
}

// With as many of the queries' fragments in registers as fit. Empty if even none do.
std::optional<AttentionKernel> with_resident_queries(AttentionKernel kernel, const Attention& attention,
                                                     const Target& target) {
  if (!why_illegal(kernel, attention, target).empty()) return std::nullopt;
  const uint32_t taken = footprint_of(kernel, attention, target).registers;
  if (taken > register_limit(target)) return std::nullopt;
  kernel.resident_fragments =
      std::min(parts(attention.key_dim, kernel.mma_k),
               (register_limit(target) - taken) / (kernel.row_fragments * operand_registers(kernel, target)));
  // A tile that holds fewer keys at a time is faster than one that streams its queries to make room for them.
  const uint64_t staged_words = kernel.step * (attention.key_dim + attention.value_dim) / 2;
  if (kernel.resident_fragments < parts(attention.key_dim, kernel.mma_k) && kernel.step > 2 * kLeastStep &&
      staged_words > uint64_t{kMostPrefetched} * kernel.row_groups * kernel.value_groups *
                         target.matrix_subgroup_size()) {
    return std::nullopt;
  }
  return kernel;
}

std::vector<AttentionKernel> matrix_kernels(const Attention& attention, const Target& target) {
  const std::optional<MmaType> type = mma_type_for(attention);
  const std::optional<Extent> shape = type ? main_mma_shape(target.facts, *type) : std::nullopt;
  if (!shape || target.quirks.avoid_matrix_units) return {};
  // Row groups, value groups and row fragments.
  constexpr std::array<std::array<uint32_t, 3>, 9> kTiles{
      {{1, 2, 1}, {1, 4, 1}, {1, 8, 1}, {2, 2, 1}, {2, 4, 1}, {4, 1, 1}, {4, 2, 1}, {8, 1, 1}, {4, 1, 2}}};
  std::vector<AttentionKernel> kernels;
  for (const auto& [row_groups, value_groups, row_fragments] : kTiles) {
    if (value_groups > 2 && value_groups > parts(attention.value_dim, shape->n)) continue;
    for (uint32_t step = 2 * kLeastStep; step <= (row_groups == 1 ? kUsualStep : kMostStep); step *= 2) {
      const std::optional<AttentionKernel> kernel = with_resident_queries({.uses_matrix_units = true,
                                                                           .step = step,
                                                                           .mma_type = *type,
                                                                           .mma_m = shape->m,
                                                                           .mma_n = shape->n,
                                                                           .mma_k = shape->k,
                                                                           .row_groups = row_groups,
                                                                           .value_groups = value_groups,
                                                                           .row_fragments = row_fragments},
                                                                          attention, target);
      if (kernel) kernels.push_back(*kernel);
    }
  }
  return kernels;
}

// One row of the scalar kernel stays, even if it spills.
std::vector<AttentionKernel> fixed_point_kernels(const Attention& attention, const Target& target) {
  std::vector<AttentionKernel> kernels;
  for (const AttentionKernel& kernel : fixed_point_candidates(attention, target)) {
    if (!why_illegal(kernel, attention, target).empty()) continue;
    // The footprint is generous: NVIDIA's compiler fits one of 88 registers in the 64 that the largest
    // workgroup leaves.
    const uint32_t share = target.quirks.room.registers / kernel.threads;
    const uint32_t room = std::min(register_limit(target), share == 64 ? 96 : share);
    if (kernels.empty() || footprint_of(kernel, attention, target).registers <= room)
      kernels.push_back(kernel);
  }
  return kernels;
}

}  // namespace

bool all_powers_of_two(std::initializer_list<uint32_t> numbers) {
  return std::ranges::all_of(numbers, [](uint32_t number) { return std::has_single_bit(number); });
}

uint32_t piece_registers(Type type, uint32_t elements) {
  return is_quantized(type) ? (elements / 4) + (info(type).octet_bits == 40 ? 5 : 3)
                            : elements * element_bytes(type) / 4;
}

AttentionFootprint footprint_of(const AttentionKernel& kernel, const Attention& attention,
                                const Target& target) {
  if (kernel.is_fixed_point) return fixed_point_footprint(kernel, attention, target);
  return kernel.uses_matrix_units ? matrix_footprint(kernel, attention, target)
                                  : scalar_footprint(kernel, attention);
}

std::string why_illegal(const AttentionKernel& kernel, const Attention& attention, const Target& target) {
  if (kernel.is_fixed_point != (attention.determinism != Determinism::run))
    return "the levels batch and portable take the fixed-point kernels, and run takes the others";
  std::string fault = kernel.is_fixed_point      ? fault_of_fixed_point_tile(kernel, attention, target)
                      : kernel.uses_matrix_units ? fault_of_matrix_tile(kernel, attention, target)
                                                 : fault_of_scalar_tile(kernel, attention, target);
  if (!fault.empty()) return fault;
  const AttentionFootprint footprint = footprint_of(kernel, attention, target);
  if (footprint.threads > target.facts.max_invocations)
    return "it has more invocations than the device allows";
  if (footprint.shared_bytes > target.facts.shared_memory_bytes)
    return "it needs more shared memory than the device has";
  if (footprint.accumulators > target.quirks.max_accumulators) return "it has too many accumulators";
  if (footprint.step_iterations + footprint.item_iterations >= target.quirks.max_loop_iterations)
    return "one step would pass the driver's limit on loops";
  return {};
}

std::vector<AttentionKernel> attention_kernels(const Attention& attention, const Target& target) {
  if (attention.determinism != Determinism::run) return fixed_point_kernels(attention, target);
  std::vector<AttentionKernel> kernels = matrix_kernels(attention, target);
  for (uint32_t rows = 1; rows <= kMostScalarRows; rows *= 2) {
    const AttentionKernel kernel = with_dot2(scalar_kernel(attention, rows, target), attention, target);
    if (rows > 1 && !has_room_for(kernel, attention, target)) break;
    kernels.push_back(kernel);
  }
  // Twice the invocations take a short context in so few steps that it needs no split, and so no merge.
  AttentionKernel wide = scalar_kernel(attention, 1, target);
  for (uint32_t* number : {&wide.threads, &wide.step, &wide.teams}) *number *= 2;
  if (wide.threads == 2 * kScalarThreads && why_illegal(wide, attention, target).empty())
    kernels.push_back(wide);
  return kernels;
}

}  // namespace anygemm::host
