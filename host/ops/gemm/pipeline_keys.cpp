#include "host/ops/gemm/pipeline_keys.h"

#include <string>

#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/mma.h"

namespace anygemm::host {
namespace {

std::string sum_name(const Gemm& gemm) {
  if (gemm.is_int8()) return "i32";
  return gemm.is_f64() ? "f64" : "f32";
}

// Exact sums that go to an i32 D, or to the workspace, are portable in any module.
KeyBuilder key_for(const std::string& module, uint64_t threads, bool finishes, const Tiling& tiling) {
  const Gemm& gemm = tiling.gemm;
  const bool has_floats = !gemm.is_int8() || (finishes && gemm.d.type != Type::i32);
  if (gemm.determinism != Determinism::portable || !has_floats) return {module, threads};
  KeyBuilder key(module + "_portable", threads);
  key.set(Constant::rounds_to_nearest, tiling.target.facts.rounds_to_nearest);
  key.set(Constant::has_dot_product, tiling.target.facts.int8_dot_product);
  return key;
}

void set_order(KeyBuilder& key, const Tiling& tiling) {
  key.set(Constant::chunk_length, tiling.order.chunk_length);
  if (tiling.chains == 0) return;
  key.set(Constant::has_chains, true);
  key.set(Constant::strands, tiling.order.strands);
}

std::string main_module(const Kernel& kernel, const Gemm& gemm) {
  const std::string family = std::string(family_name(kernel.family)) + "_";
  if (is_quantized(gemm.a.type)) return family + std::string(info(gemm.a.type).name);
  return family +
         (kernel.family == Family::matrix ? std::string(mma_type_name(kernel.mma_type)) : sum_name(gemm));
}

void set_tiles(KeyBuilder& key, const Tiling& tiling) {
  key.set_extent(Constant::tile_m, tiling.tile);
  key.set(Constant::d_m_major, !tiling.gemm.d.rows_are_lines);
  key.set(Constant::schedule, tiling.schedule);
  key.set(Constant::has_short_table, tiling.has_short_table);
}

void set_epilogue(KeyBuilder& key, const Gemm& gemm) {
  key.set(Constant::d_type, gemm.d.type);
  key.set(Constant::activation, gemm.activation);
  key.set(Constant::bias, gemm.bias);
  key.set(Constant::settles_results, gemm.determinism == Determinism::batch);
  if (gemm.bias != Bias::none) key.set(Constant::bias_type, gemm.bias_type);
  key.set(Constant::has_row_scales, gemm.is_int8() && gemm.first_array);
  key.set(Constant::has_column_scales, gemm.is_int8() && gemm.second_array);
  if (!gemm.has_c) return;
  key.set(Constant::has_c, true);
  key.set(Constant::c_type, gemm.c.type);
  key.set(Constant::c_m_major, !gemm.c.rows_are_lines);
}

}  // namespace

PipelineKey main_pipeline(const Tiling& tiling, bool resumable) {
  const Kernel& kernel = tiling.kernel;
  const Gemm& gemm = tiling.gemm;
  KeyBuilder key = key_for(main_module(kernel, gemm), tiling.footprint.threads, tiling.parts == 1, tiling);
  set_order(key, tiling);
  set_tiles(key, tiling);
  key.set_extent(Constant::workers_m, kernel.grid);
  key.set_extent(Constant::unit_m, kernel.mma_shape);
  key.set_extent(Constant::repeat_m, kernel.fragments);
  key.set(Constant::stages, kernel.stages);
  key.set(Constant::drain_units, tiling.footprint.drain_units);
  key.set(Constant::a_packed, kernel.a_packed);
  key.set(Constant::b_packed, kernel.b_packed);
  key.set(Constant::b_copied, kernel.b_copied);
  key.set(Constant::overlap_units, kernel.pipelined_at);
  key.set(Constant::fence_quarters, kernel.scheduling_barrier);
  if (kernel.split_f16) key.set(Constant::pairs_role, PairsRole::pairs);
  key.set(Constant::split, tiling.parts > 1);
  key.set(Constant::resumable, resumable);
  key.set_groups(gemm.a.type, gemm.weight_groups);
  key.set(Constant::has_group_arrays, is_groupwise(gemm.a.type) && gemm.first_array);
  if (!kernel.a_packed) key.set_a(gemm.a);
  if (!kernel.b_packed && !reads_quantized_activations(kernel, gemm)) key.set_b(gemm.b);
  if (kernel.family == Family::matrix && kernel.mma_type == MmaType::f16) {
    // Of a packed input, all that counts is whether it was rounded.
    if (kernel.a_packed && gemm.a.type == Type::f16) key.set(Constant::a_type, Type::f16);
    if (kernel.b_packed && gemm.b.type == Type::f16) key.set(Constant::b_type, Type::f16);
  }
  if (tiling.parts == 1) set_epilogue(key, gemm);
  if (kernel.family == Family::matrix) key.use_matrix_unit(kernel.mma_shape, tiling.target);
  return key.take();
}

PipelineKey fallback_pipeline(const Tiling& tiling, bool resumable) {
  PipelineKey key = main_pipeline(tiling, resumable);
  key.constants.at(static_cast<size_t>(Constant::pairs_role)) = static_cast<uint32_t>(PairsRole::fallback);
  return key;
}

PipelineKey reduce_pipeline(const Tiling& tiling) {
  KeyBuilder key = key_for("reduce_" + sum_name(tiling.gemm), kPassThreads, true, tiling);
  set_tiles(key, tiling);
  key.set(Constant::tile_k, 1);
  set_epilogue(key, tiling.gemm);
  return key.take();
}

PipelineKey route_pipeline(const Tiling& tiling) {
  KeyBuilder key("route", route_threads(tiling.target));
  key.set(Constant::tile_n, tiling.tile.n);
  return key.take();
}

PipelineKey table_pipeline() { return KeyBuilder(kTableModule, 1).take(); }

}  // namespace anygemm::host
