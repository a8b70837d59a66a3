// The matrix family, shaders/gemm/matrix.comp: matrix units (tensor cores), through
// VK_KHR_cooperative_matrix. Each input is either staged through shared memory, or packed in fragment order
// and read straight into registers.
#include "host/ops/gemm/amax.h"
#include "host/ops/gemm/families/common.h"
#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemm/name_codec.h"
#include "host/ops/gemm/split_f16.h"

namespace anygemm::host {
namespace {

using std::to_string;

// Which inputs are packed. `copied` is both, with B passing through shared memory.
enum class Packed { neither, a, b, both, copied };

// `columns`, if given, is the width of a tile that takes the device's narrowest MMA shape.
constexpr Kernel matrix(Extent grid, Extent fragments, uint32_t stages, Packed packed, uint32_t columns = 0) {
  return {.family = Family::matrix,
          .grid = grid,
          .fragments = fragments,
          .stages = stages,
          .a_packed = packed != Packed::neither && packed != Packed::b,
          .b_packed = packed != Packed::neither && packed != Packed::a,
          .narrow_n = columns,
          .b_copied = packed == Packed::copied};
}

// clang-format off
constexpr std::array kDense{
    matrix({8, 1, 1}, {2, 8, 4}, 2, Packed::a),
    pipelined(2, matrix({8, 1, 1}, {4, 4, 8}, 2, Packed::a)),
    matrix({2, 2, 1}, {4, 4, 2}, 1, Packed::both),
    matrix({2, 2, 1}, {4, 2, 4}, 2, Packed::both),
    matrix({2, 2, 2}, {2, 2, 4}, 2, Packed::both),
    matrix({2, 2, 1}, {4, 4, 4}, 1, Packed::neither),
    matrix({2, 2, 2}, {4, 2, 2}, 1, Packed::neither),
    matrix({2, 2, 1}, {4, 2, 4}, 1, Packed::neither),
    matrix({2, 2, 1}, {2, 2, 4}, 2, Packed::neither),
    matrix({2, 2, 1}, {2, 2, 2}, 1, Packed::neither),
    matrix({2, 1, 4}, {1, 2, 4}, 1, Packed::neither),
    matrix({4, 1, 2}, {1, 4, 4}, 1, Packed::neither),
    matrix({2, 1, 4}, {1, 2, 4}, 1, Packed::b),
    matrix({1, 1, 8}, {1, 1, 4}, 1, Packed::neither),
    matrix({1, 1, 8}, {1, 1, 4}, 1, Packed::neither, 8),
    matrix({2, 2, 1}, {1, 1, 4}, 1, Packed::neither),
};
// A large tile in few registers, for devices that keep to a least occupancy.
constexpr Kernel kLean = matrix({4, 2, 1}, {2, 4, 2}, 1, Packed::neither);
// Where registers are scarce, a tile grows by its subgroups.
constexpr std::array kScarce{
    matrix({8, 4, 1}, {4, 2, 1}, 1, Packed::neither),
    matrix({8, 4, 1}, {2, 2, 2}, 1, Packed::neither),
    matrix({8, 4, 1}, {2, 1, 2}, 1, Packed::neither),
    matrix({8, 4, 1}, {2, 1, 2}, 1, Packed::b),
    matrix({8, 4, 1}, {1, 1, 2}, 1, Packed::neither),
    matrix({8, 1, 1}, {1, 1, 2}, 1, Packed::neither),
    matrix({16, 1, 1}, {1, 1, 2}, 1, Packed::neither),
};
// Matrix units transpose bytes slowly, so a B that lies across K is better packed first.
constexpr Kernel kInt8Copied = pipelined(1, matrix({8, 1, 1}, {2, 8, 4}, 2, Packed::copied), 2);
constexpr std::array kSplitF16{
    pipelined(1, matrix({8, 1, 1}, {2, 4, 2}, 2, Packed::copied)),
    matrix({2, 2, 1}, {4, 2, 2}, 1, Packed::both),
    matrix({2, 2, 1}, {2, 2, 2}, 1, Packed::both),
};
constexpr std::array kQuantized{
    matrix({1, 1, 8}, {1, 1, 4}, 1, Packed::neither, 2),
    matrix({1, 1, 8}, {1, 1, 4}, 1, Packed::neither, 8),
    matrix({2, 1, 2}, {1, 1, 8}, 1, Packed::neither, 8),
    matrix({4, 1, 1}, {1, 1, 8}, 1, Packed::neither),
    matrix({4, 1, 1}, {1, 2, 8}, 1, Packed::neither),
    matrix({2, 1, 2}, {1, 2, 4}, 1, Packed::neither),
    matrix({4, 1, 1}, {2, 4, 4}, 1, Packed::neither),
    matrix({2, 2, 1}, {4, 4, 4}, 1, Packed::neither),
    matrix({2, 4, 1}, {4, 4, 4}, 2, Packed::b),
    matrix({2, 2, 1}, {2, 2, 4}, 1, Packed::neither),
};
constexpr std::array kPrepacked{
    matrix({1, 1, 8}, {1, 1, 16}, 1, Packed::a, 1),
    matrix({1, 1, 8}, {1, 1, 16}, 1, Packed::a, 2),
    matrix({1, 1, 4}, {1, 1, 16}, 1, Packed::a, 1),
    matrix({1, 1, 4}, {2, 1, 8}, 2, Packed::a, 2),
    matrix({1, 1, 8}, {1, 1, 8}, 1, Packed::a, 1),
    matrix({1, 1, 8}, {1, 1, 8}, 1, Packed::a, 4),
    matrix({1, 1, 8}, {2, 1, 8}, 1, Packed::a, 4),
    matrix({1, 1, 8}, {1, 1, 8}, 1, Packed::a, 8),
    matrix({1, 1, 8}, {2, 1, 8}, 1, Packed::a, 8),
    matrix({4, 1, 2}, {2, 1, 8}, 2, Packed::a, 8),
    matrix({2, 1, 2}, {2, 1, 8}, 2, Packed::a, 8),
    matrix({1, 1, 8}, {2, 1, 8}, 1, Packed::a),
    matrix({4, 1, 1}, {2, 1, 8}, 2, Packed::a),
    matrix({4, 1, 2}, {2, 1, 8}, 2, Packed::a),
    matrix({2, 1, 1}, {1, 1, 4}, 1, Packed::a),
    matrix({4, 1, 1}, {2, 2, 8}, 2, Packed::a),
    pipelined(1, matrix({4, 1, 2}, {2, 2, 8}, 2, Packed::a)),
    matrix({4, 1, 1}, {1, 2, 8}, 2, Packed::a),
    matrix({4, 1, 1}, {2, 4, 4}, 2, Packed::a),
    matrix({4, 1, 2}, {2, 4, 4}, 2, Packed::a),
    pipelined(1, matrix({8, 1, 1}, {2, 4, 8}, 2, Packed::a), 4),
    pipelined(1, matrix({8, 1, 1}, {2, 6, 4}, 2, Packed::a)),
    pipelined(1, matrix({8, 1, 1}, {2, 8, 4}, 2, Packed::a), 4),
    pipelined(1, matrix({8, 1, 1}, {2, 8, 4}, 2, Packed::copied), 3),
    matrix({4, 1, 1}, {2, 4, 4}, 1, Packed::both),
};
// clang-format on

constexpr std::array kCosts{KernelCosts{.name = "matrix",
                                        .arithmetic_factor = 0.28,
                                        .shared_ops_per_byte = 1.6,
                                        .staging_ops_per_value = 8.1,
                                        .dequantize_ops_per_weight = 18,
                                        .step_ops_per_invocation = 180,
                                        .load_wait_seconds = 3.1e-07,
                                        .tile_seconds = 4.1e-07,
                                        .output_factor = 0.26,
                                        .extra_registers = 67,
                                        .unaligned_factor = 3.1,
                                        .pipelined_factor = 0.82,
                                        .int8_staging_factor = 0.5,
                                        .int8_transposed_factor = 10,
                                        .packed_ops_per_value = 8.6,
                                        .copied_ops_per_byte = 2.6,
                                        .split_f16_factor = 8},
                            KernelCosts{.name = "matrix_prepacked",
                                        .arithmetic_factor = 0.28,
                                        .shared_ops_per_byte = 1.8,
                                        .staging_ops_per_value = 11,
                                        .dequantize_ops_per_weight = 5.5,
                                        .step_ops_per_invocation = 140,
                                        .load_wait_seconds = 3.4e-07,
                                        .tile_seconds = 1.1e-06,
                                        .output_factor = 0.037,
                                        .extra_registers = 38,
                                        .unaligned_factor = 2.5,
                                        .pipelined_factor = 1.1,
                                        .packed_ops_per_value = 7.9,
                                        .copied_ops_per_byte = 2.6,
                                        .prepacked_ops_per_scale = 14,
                                        .high_bits_ops_per_weight = 0.93,
                                        .dequantize_registers_per_fragment = 13}};

bool reads_prepacked(const Kernel& kernel, const Gemm& gemm) {
  return is_quantized(gemm.a.type) && kernel.a_packed;
}

void spell(NameCodec& name, Kernel& kernel) {
  kernel.mma_type =
      static_cast<MmaType>(name.one_of("-", kMmaTypeNames, static_cast<size_t>(kernel.mma_type)));
  name.tile(kernel);
  constexpr std::array<std::string_view, 3> kLoadPaths{"s", "p", "c"};
  kernel.a_packed = name.one_of("-", std::span(kLoadPaths).first(2), kernel.a_packed ? 1 : 0) == 1;
  const size_t b_path = name.one_of("", kLoadPaths, kernel.b_copied ? 2 : (kernel.b_packed ? 1 : 0));
  kernel.b_packed = b_path != 0;
  kernel.b_copied = b_path == 2;
  name.optional_number("-n", kernel.narrow_n);
  name.pipelining(kernel);
  name.flag("-pairs", kernel.split_f16);
}

void candidates(const Gemm& gemm, const Target& target, KernelLists& lists) {
  if (gemm.has_fixed_order_at(Determinism::portable)) return;
  const auto add = [&](const Kernel& listed, MmaType type) {
    if (const std::optional<Kernel> kernel = fitted_to_device(listed, type, gemm, target))
      lists.rest.push_back(*kernel);
  };
  const bool quantized = is_quantized(gemm.a.type);
  std::span<const Kernel> kernels = kDense;
  if (quantized) kernels = gemm.a.is_in_fragments() ? std::span<const Kernel>(kPrepacked) : kQuantized;
  const auto add_each = [&](std::span<const Kernel> listed) {
    for (Kernel kernel : listed) {
      // Packed int8 B lies as plain rows, which are slow to load from anywhere but shared memory.
      if (gemm.is_int8()) kernel.b_copied = kernel.b_packed;
      add(kernel, gemm.is_int8() ? MmaType::int8 : MmaType::f16);
      if (!quantized && !gemm.is_int8()) add(kernel, MmaType::bf16);
    }
  };
  add_each(kernels);
  if (gemm.is_int8()) add(kInt8Copied, MmaType::int8);
  if (target.quirks.least_occupancy != 0) add_each({&kLean, 1});
  if (target.quirks.has_scarce_registers) add_each(kScarce);
  if (!gemm.narrowing.f16_pairs || gemm.determinism != Determinism::run) return;
  for (Kernel kernel : kSplitF16) {
    kernel.split_f16 = true;
    add(kernel, MmaType::f16);
  }
}

void neighbours(const Kernel& kernel, KernelLists& lists) {
  // Only the driver's compiler knows the best place for a scheduling barrier, so all are tried.
  lists.first.emplace_back(kernel).scheduling_barrier =
      kernel.scheduling_barrier == 0 ? kMaxSchedulingBarrier : 0;
  for (uint32_t place = 0; place <= kMaxSchedulingBarrier; ++place)
    lists.first.emplace_back(pipelined(std::max(kernel.pipelined_at, 1U), kernel, place)).stages = 2;
  lists.rest.emplace_back(kernel).a_packed = !kernel.a_packed;
  for (const auto& [packed, copied] : {std::pair{false, false}, {true, false}, {true, true}}) {
    lists.rest.emplace_back(kernel).b_packed = packed;
    lists.rest.back().b_copied = copied;
  }
  lists.rest.emplace_back(kernel).narrow_n *= 2;
  lists.rest.emplace_back(kernel).narrow_n /= 2;
}

std::string load_path_fault(const Kernel& kernel, Side side, const Gemm& gemm, const Target& target) {
  const bool is_a = side == Side::a;
  const Storage& input = is_a ? gemm.a : gemm.b;
  if (!(is_a ? kernel.a_packed : kernel.b_packed)) return {};
  const bool is_direct = is_a || !kernel.b_copied;
  if (is_direct && (is_a ? kernel.fragments.m : kernel.fragments.n) * kernel.planes() > kMaxPackedFragments)
    return "a subgroup can read at most " + to_string(kMaxPackedFragments) + " packed fragments side by side";
  if (is_direct && !is_quantized(input.type) && kernel.fragments.k == 1)
    return "it prefetches packed fragments, so it needs at least 2 fragments (-r) along K";
  if (!input.is_in_fragments()) {
    return is_quantized(input.type) || !gemm.groups.empty()
               ? "it needs " + input.name() + " to be packed beforehand"
               : "";
  }
  const Extent stored = (is_a ? gemm.a_form : gemm.b_form).mma_shape;
  if (stored.k != kernel.mma_shape.k ||
      (is_a ? stored.m != kernel.mma_shape.m : stored.n != kernel.mma_shape.n))
    return input.name() + " is packed for another MMA shape";
  const uint32_t together =
      is_quantized(input.type) ? prepacked_fragments(kernel.mma_shape, target).value_or(1) : 1;
  if (kernel.fragments.k % together == 0) return {};
  return "with prepacked weights, its fragments (-r) along K must be a multiple of " + to_string(together);
}

std::string pipelining_fault(const Kernel& kernel, const Gemm& gemm) {
  // With a scheduling barrier, a whole step of packed A is reached by offsets that must stay well below 2^31.
  constexpr uint64_t kMaxStepBytes = uint64_t{1} << 30U;
  const bool has_dense_packed_a = kernel.a_packed && !is_quantized(gemm.a.type);
  if (kernel.pipelined_at >= kernel.fragments.k)
    return "the pipelining position (-o) must be less than the fragments (-r) along K";
  if (kernel.pipelined_at != 0 && has_dense_packed_a && kernel.b_packed && !kernel.b_copied)
    return "software pipelining (-o) needs an input that passes through shared memory";
  if (kernel.scheduling_barrier == 0) return {};
  if (kernel.split_f16) return "a split-f16 kernel (-pairs) cannot have a scheduling barrier (-f)";
  if (kernel.pipelined_at == 0 && kernel.scheduling_barrier != kMaxSchedulingBarrier)
    return "a scheduling barrier before the end of a step (-f1 to -f3) needs software pipelining (-o)";
  const uint64_t row_bytes =
      uint64_t{kernel.fragments.k} * kernel.mma_shape.k * mma_operand_bytes(kernel, gemm);
  if (!has_dense_packed_a || gemm.m <= kMaxStepBytes / row_bytes) return {};
  return "a has too many rows for a kernel with a scheduling barrier (-f)";
}

std::string fault(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  std::string fault = mma_device_fault(kernel, target);
  if (fault.empty())
    fault = kernel.split_f16 ? split_f16_fault(kernel, gemm, target) : mma_inputs_fault(kernel, gemm);
  if (fault.empty()) fault = load_path_fault(kernel, Side::a, gemm, target);
  if (fault.empty()) fault = load_path_fault(kernel, Side::b, gemm, target);
  if (fault.empty()) fault = pipelining_fault(kernel, gemm);
  if (!fault.empty()) return fault;
  if (kernel.narrow_n != 0 &&
      (kernel.narrow_n >= kernel.mma_shape.n || kernel.grid.n * kernel.fragments.n != 1 || kernel.b_packed)) {
    return "a narrow tile (-n) must be a part of a single fragment along N, with b staged through shared "
           "memory";
  }
  if (gemm.has_fixed_order_at(Determinism::batch) &&
      (kernel.mma_type != usable_mma_type(gemm, target) ||
       kernel.mma_shape != main_mma_shape(target.facts, kernel.mma_type))) {
    return "the batch level uses one MMA type and shape for every size, and this kernel has another";
  }
  return {};
}

// Returns the shared memory of the dequantized scales.
uint64_t add_prepacked_weights(Footprint& footprint, const Kernel& kernel, const Gemm& gemm,
                               const Target& target) {
  const TypeInfo& format = info(gemm.a.type);
  const Extent tile = kernel.tile();
  const uint64_t fragments = uint64_t{kernel.fragments.m} * kernel.fragments.k;
  const uint64_t headers = divide_up(uint64_t{tile.m} * tile.k / kSubBlockLength, footprint.threads);
  const uint64_t header_words = format.length == kSubBlockLength ? headers : 5 * divide_up(headers, 8);
  footprint.load_registers +=
      fragments / prepacked_fragments(kernel.mma_shape, target).value_or(1) *
          (has_codebook(format.type) ? 2 * divide_up(format.octet_bits, 4) + 2 : format.octet_bits / 4) +
      header_words;
  footprint.step_iterations += fragments * 28 + headers * kRunIterations;
  const bool has_offset = has_offsets(format.type, gemm.weight_groups);
  return uint64_t{tile.m} * tile.k / format.scale_length * (has_offset ? 4 : 2) * kernel.stages;
}

// Any input but prepacked weights.
void add_input(Footprint& footprint, const Kernel& kernel, Side side, const Gemm& gemm, uint64_t lanes) {
  const bool is_a = side == Side::a;
  const Storage& input = is_a ? gemm.a : gemm.b;
  const Extent tile = kernel.tile();
  const uint64_t rows = is_a ? tile.m : tile.n;
  const uint64_t shared_rows = is_a ? tile.m : std::max(tile.n, kernel.mma_shape.n);
  const uint64_t grid = is_a ? kernel.grid.m : kernel.grid.n;
  const uint64_t operand_bytes = mma_operand_bytes(kernel, gemm);
  if (!is_a && kernel.b_copied) {
    const uint64_t bytes = kernel.planes() * rows * tile.k * operand_bytes;
    const uint64_t runs = divide_up(bytes / 16, footprint.threads);
    footprint.shared_bytes += (gemm.is_int8() ? rows * ((tile.k / 16) | 1U) * 16 : bytes) * kernel.stages;
    footprint.load_registers += 4 * runs;
    footprint.step_iterations += 2 * runs + bytes / grid / kernel.grid.k / lanes * 2;
  } else if (is_a ? kernel.a_packed : kernel.b_packed) {
    const uint64_t words =
        kernel.planes() * divide_up(shared_rows / grid * tile.k / kernel.grid.k * operand_bytes / 4, lanes);
    const uint64_t in_flight = words / kernel.fragments.k * std::min(kernel.stages + 1, kernel.fragments.k);
    footprint.load_registers += in_flight;
    footprint.fragment_registers += in_flight;
    footprint.step_iterations += words * 6;
  } else {
    const uint64_t run = 16 / operand_bytes;
    add_reads(footprint, input,
              divide_up((input.is_row_major ? rows : round_up(rows, run)) * tile.k, footprint.threads), run);
    const uint64_t stride = (((input.is_row_major ? tile.k : shared_rows) / run) | 1U) * 16;
    footprint.shared_bytes += (input.is_row_major ? shared_rows : tile.k) * stride * kernel.stages;
  }
}

Footprint footprint_of(const Kernel& kernel, const Gemm& gemm, const Target& target) {
  constexpr uint64_t kRowFlagBytes = 16;
  const uint64_t lanes = target.matrix_subgroup_size();
  const uint64_t fragments = uint64_t{kernel.fragments.m} * kernel.fragments.n;
  Footprint footprint{.threads = kernel.grid_size() * lanes,
                      .accumulators = divide_up(fragments * kernel.mma_shape.m * kernel.mma_shape.n, lanes),
                      .amax_words = amax_words(kernel, gemm)};
  footprint.amax_registers = amax_registers(kernel, gemm, footprint.threads);
  uint64_t beside_epilogue = code_table_bytes(gemm);
  if (reads_prepacked(kernel, gemm)) {
    beside_epilogue += add_prepacked_weights(footprint, kernel, gemm, target);
  } else {
    add_input(footprint, kernel, Side::a, gemm, lanes);
    // The array of scales cannot be empty, and may be padded to 16 bytes.
    if (is_quantized(gemm.a.type)) beside_epilogue += 16;
  }
  add_input(footprint, kernel, Side::b, gemm, lanes);
  if (kernel.mma_type == MmaType::f16)
    beside_epilogue += footprint.amax_words * sizeof(float) + kRowFlagBytes;

  const bool m_major = !gemm.d.is_row_major;
  const uint64_t across = m_major ? kernel.mma_shape.n : kernel.mma_shape.m;
  const uint64_t along = m_major ? kernel.mma_shape.m : kernel.mma_shape.n;
  add_epilogue(footprint, target, beside_epilogue, m_major ? kernel.fragments.m : kernel.fragments.n,
               [&](uint64_t count) {
                 return kernel.grid_size() * across * (count * along + 4) * gemm.accumulator_bytes();
               });
  footprint.item_iterations = (footprint.accumulators / 4 + 4) * (quad_iterations(gemm) + kernel.grid.k) +
                              2 * fragments * fragments + footprint.step_iterations * 3;
  footprint.step_iterations += (3 * fragments + uint64_t{4} * kernel.fragments.n) * kernel.fragments.k;
  if (footprint.amax_words != 0) {
    footprint.item_iterations += divide_up(footprint.amax_words, footprint.threads) * kRunIterations +
                                 4 * footprint.amax_registers + 4 * fragments;
    // Each partial sum is scaled back.
    footprint.step_iterations += 2 * fragments;
  }
  if (footprint.amax_registers != 0) footprint.step_iterations *= 2;
  return footprint;
}

uint64_t other_registers(const Tiling& tiling) {
  const Kernel& kernel = tiling.kernel;
  const Footprint& footprint = tiling.footprint;
  const uint64_t copies = tiling.target.quirks.lanes_copy_operands ? 2 : 1;
  const uint64_t row_bytes = uint64_t{kernel.mma_shape.k} * mma_operand_bytes(kernel, tiling.gemm);
  const uint64_t rows = uint64_t{kernel.fragments.m} * kernel.mma_shape.m + kernel.mma_shape.n;
  const uint64_t operands = rows * row_bytes / 4 / tiling.target.matrix_subgroup_size();
  const uint64_t offsets = (footprint.load_registers - footprint.fragment_registers) * 5 / 12;
  return 16 + copies * operands + (copies - 1) * footprint.fragment_registers + offsets +
         footprint.amax_registers;
}

std::string module_of(const Kernel& kernel, const Gemm& gemm) {
  if (is_quantized(gemm.a.type)) return module_for_types(kernel, gemm);
  return "matrix_" + std::string(mma_type_name(kernel.mma_type));
}

void set_constants(KeyBuilder& key, const Tiling& tiling) {
  const Kernel& kernel = tiling.kernel;
  key.use_matrix_units(kernel.mma_shape, tiling.target);
  key.set(Constant::a_packed, kernel.a_packed);
  key.set(Constant::b_packed, kernel.b_packed);
  key.set(Constant::b_copied, kernel.b_copied);
  if (kernel.split_f16) key.set(Constant::split_f16_role, SplitF16Role::split);
  if (kernel.mma_type != MmaType::f16) return;
  // Of a packed input's type, the shader needs to know only whether it was rounded.
  if (kernel.a_packed && tiling.gemm.a.type == Type::f16) key.set(Constant::a_type, Type::f16);
  if (kernel.b_packed && tiling.gemm.b.type == Type::f16) key.set(Constant::b_type, Type::f16);
}

uint32_t batch_rank(const Gemm& gemm, const Target& target) { return usable_mma_type(gemm, target) ? 2 : 0; }

uint32_t interleave_k(const Kernel& kernel, const Gemm& gemm) {
  return kernel.mma_shape.k * (is_quantized(gemm.a.type) ? 8 : 4);
}

}  // namespace

extern const KernelFamily kMatrixFamily{.id = Family::matrix,
                                        .name = "matrix",
                                        .spell = spell,
                                        .uses_matrix_units = true,
                                        .multiplies_halves = true,
                                        .can_pipeline = true,
                                        .has_scheduling_barrier = true,
                                        .candidates = candidates,
                                        .neighbours = neighbours,
                                        .fault = fault,
                                        .footprint = footprint_of,
                                        .other_registers = other_registers,
                                        .costs = kCosts,
                                        .has_second_costs = reads_prepacked,
                                        .operand_bytes = mma_operand_bytes,
                                        .module = module_of,
                                        .set_constants = set_constants,
                                        .batch_rank = batch_rank,
                                        .interleave_k = interleave_k,
                                        .can_fold = true};

}  // namespace anygemm::host
