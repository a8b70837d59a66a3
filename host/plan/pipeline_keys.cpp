#include "host/plan/pipeline_keys.h"

#include <string>

#include "host/plan/key_builder.h"
#include "host/plan/units.h"

namespace anygemm::host {
namespace {

std::string sum_name(const Product& product) {
  if (product.is_int8()) return "i32";
  return product.is_f64() ? "f64" : "f32";
}

// Exact sums that go to an i32 D, or to the workspace, are portable in any module.
KeyBuilder key_for(const std::string& module, uint64_t threads, bool finishes, const Tiling& tiling) {
  const Product& product = tiling.product;
  const bool has_floats = !product.is_int8() || (finishes && product.d.type != Type::i32);
  if (product.determinism != Determinism::portable || !has_floats) return {module, threads};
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

std::string main_module(const Kernel& kernel, const Product& product) {
  const std::string family = std::string(family_name(kernel.family)) + "_";
  if (is_quantized(product.a.type)) return family + std::string(info(product.a.type).name);
  return family + (kernel.family == Family::matrix ? std::string(unit_type_name(kernel.unit_type))
                                                   : sum_name(product));
}

void set_tiles(KeyBuilder& key, const Tiling& tiling) {
  key.set_extent(Constant::tile_m, tiling.tile);
  key.set(Constant::d_m_major, !tiling.product.d.rows_are_lines);
  key.set(Constant::schedule, tiling.schedule);
  key.set(Constant::has_short_table, tiling.has_short_table);
}

void set_epilogue(KeyBuilder& key, const Product& product) {
  key.set(Constant::d_type, product.d.type);
  key.set(Constant::activation, product.activation);
  key.set(Constant::bias, product.bias);
  key.set(Constant::settles_results, product.determinism == Determinism::batch);
  if (product.bias != Bias::none) key.set(Constant::bias_type, product.bias_type);
  key.set(Constant::has_row_scales, product.is_int8() && product.first_array);
  key.set(Constant::has_column_scales, product.is_int8() && product.second_array);
  if (!product.has_c) return;
  key.set(Constant::has_c, true);
  key.set(Constant::c_type, product.c.type);
  key.set(Constant::c_m_major, !product.c.rows_are_lines);
}

}  // namespace

PipelineKey main_pipeline(const Tiling& tiling, bool resumable) {
  const Kernel& kernel = tiling.kernel;
  const Product& product = tiling.product;
  KeyBuilder key = key_for(main_module(kernel, product), tiling.footprint.threads, tiling.parts == 1, tiling);
  set_order(key, tiling);
  set_tiles(key, tiling);
  key.set_extent(Constant::workers_m, kernel.workers);
  key.set_extent(Constant::unit_m, kernel.unit);
  key.set_extent(Constant::repeat_m, kernel.repeat);
  key.set(Constant::buffers, kernel.buffers);
  key.set(Constant::drain_units, tiling.footprint.drain_units);
  key.set(Constant::a_packed, kernel.a_packed);
  key.set(Constant::b_packed, kernel.b_packed);
  key.set(Constant::b_copied, kernel.b_copied);
  key.set(Constant::overlap_units, kernel.overlap);
  key.set(Constant::fence_quarters, kernel.fence);
  if (kernel.in_pairs) key.set(Constant::pairs_role, PairsRole::pairs);
  key.set(Constant::split, tiling.parts > 1);
  key.set(Constant::resumable, resumable);
  key.set_groups(product.a.type, product.weight_groups);
  key.set(Constant::has_group_arrays, is_groupwise(product.a.type) && product.first_array);
  if (!kernel.a_packed) key.set_a(product.a);
  if (!kernel.b_packed && !reads_records(kernel, product)) key.set_b(product.b);
  if (kernel.family == Family::matrix && kernel.unit_type == UnitType::f16) {
    // Of a packed input, all that counts is whether it was rounded.
    if (kernel.a_packed && product.a.type == Type::f16) key.set(Constant::a_type, Type::f16);
    if (kernel.b_packed && product.b.type == Type::f16) key.set(Constant::b_type, Type::f16);
  }
  if (tiling.parts == 1) set_epilogue(key, product);
  if (kernel.family == Family::matrix) key.use_matrix_unit(kernel.unit, tiling.target);
  return key.take();
}

PipelineKey fallback_pipeline(const Tiling& tiling, bool resumable) {
  PipelineKey key = main_pipeline(tiling, resumable);
  key.constants.at(static_cast<size_t>(Constant::pairs_role)) = static_cast<uint32_t>(PairsRole::fallback);
  return key;
}

PipelineKey reduce_pipeline(const Tiling& tiling) {
  KeyBuilder key = key_for("reduce_" + sum_name(tiling.product), kPassThreads, true, tiling);
  set_tiles(key, tiling);
  key.set(Constant::tile_k, 1);
  set_epilogue(key, tiling.product);
  return key.take();
}

PipelineKey route_pipeline(const Tiling& tiling) {
  KeyBuilder key("route", route_threads(tiling.target));
  key.set(Constant::tile_n, tiling.tile.n);
  return key.take();
}

PipelineKey table_pipeline() { return KeyBuilder(kTableModule, 1).take(); }

}  // namespace anygemm::host
