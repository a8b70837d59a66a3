#include "host/ops/gemm/pipeline_keys.h"

#include <string>

#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/mma.h"
#include "host/ops/gemv/launch.h"

namespace anygemm::host {
namespace {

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
  if (tiling.partials == 0) return;
  key.set(Constant::has_partials, true);
  key.set(Constant::interleave, tiling.order.interleave);
}

void set_tiles(KeyBuilder& key, const Tiling& tiling) {
  key.set_extent(Constant::tile_m, tiling.tile);
  key.set(Constant::d_m_major, !tiling.gemm.d.is_row_major);
  key.set(Constant::schedule, tiling.schedule);
  key.set(Constant::has_short_table, tiling.has_short_table);
}

void set_epilogue(KeyBuilder& key, const Tiling& tiling) {
  const Gemm& gemm = tiling.gemm;
  key.set(Constant::d_type, gemm.d.type);
  key.set(Constant::activation, gemm.activation);
  key.set(Constant::bias, gemm.bias);
  if (gemm.determinism == Determinism::batch) {
    key.set(Constant::canonical_results, true);
    key.set(Constant::rounds_to_nearest, tiling.target.facts.rounds_to_nearest);
  }
  if (gemm.bias != Bias::none) key.set(Constant::bias_type, gemm.bias_type);
  key.set(Constant::has_row_scales, gemm.is_int8() && gemm.first_array);
  key.set(Constant::has_column_scales, gemm.is_int8() && gemm.second_array);
  if (!gemm.has_c) return;
  key.set(Constant::has_c, true);
  key.set(Constant::c_type, gemm.c.type);
  key.set(Constant::c_m_major, !gemm.c.is_row_major);
}

}  // namespace

PipelineKey main_pipeline(const Tiling& tiling, bool resumable) {
  if (tiling.family.is_gemv) return gemv_pipeline(tiling);
  const Kernel& kernel = tiling.kernel;
  const Gemm& gemm = tiling.gemm;
  KeyBuilder key =
      key_for(tiling.family.module(kernel, gemm), tiling.footprint.threads, tiling.splits == 1, tiling);
  set_order(key, tiling);
  set_tiles(key, tiling);
  key.set_extent(Constant::grid_m, kernel.grid);
  key.set_extent(Constant::mma_m, kernel.mma_shape);
  key.set_extent(Constant::fragments_m, kernel.fragments);
  key.set(Constant::stages, kernel.stages);
  key.set(Constant::epilogue_fragments, tiling.footprint.epilogue_fragments);
  key.set(Constant::pipelined_at, kernel.pipelined_at);
  key.set(Constant::scheduling_barrier, kernel.scheduling_barrier);
  key.set(Constant::loads_in_step, tiling.target.quirks.has_scarce_registers);
  key.set(Constant::converts_bytes, tiling.target.quirks.converts_bytes);
  key.set(Constant::split_k, tiling.splits > 1);
  key.set(Constant::resumable, resumable);
  key.set_weight_groups(gemm.a.type, gemm.weight_groups);
  key.set(Constant::has_weight_group_arrays, is_groupwise(gemm.a.type) && gemm.first_array);
  if (!kernel.a_packed) key.set_a(gemm.a);
  if (!kernel.b_packed && !reads_quantized_activations(kernel, gemm)) key.set_b(gemm.b);
  if (tiling.splits == 1) set_epilogue(key, tiling);
  if (tiling.family.set_constants != nullptr) tiling.family.set_constants(key, tiling);
  return key.take();
}

PipelineKey fallback_pipeline(const Tiling& tiling, bool resumable) {
  PipelineKey key = main_pipeline(tiling, resumable);
  key.constants.at(static_cast<size_t>(Constant::split_f16_role)) =
      static_cast<uint32_t>(SplitF16Role::fallback);
  return key;
}

PipelineKey reduce_pipeline(const Tiling& tiling) {
  KeyBuilder key =
      key_for("reduce_" + std::string(info(tiling.gemm.accumulator_type()).name), kPassThreads, true, tiling);
  set_tiles(key, tiling);
  key.set(Constant::tile_k, 1);
  set_epilogue(key, tiling);
  return key.take();
}

PipelineKey route_pipeline(const Tiling& tiling) {
  KeyBuilder key("route", route_threads(tiling.target));
  key.set(Constant::tile_n, tiling.tile.n);
  return key.take();
}

PipelineKey table_pipeline() { return KeyBuilder(kTableModule, 1).take(); }

}  // namespace anygemm::host
