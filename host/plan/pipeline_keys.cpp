#include "host/plan/pipeline_keys.h"

#include <string>
#include <utility>

#include "host/plan/shader_interface.h"

namespace anygemm::host {
namespace {

class KeyBuilder {
 public:
  KeyBuilder(std::string module, uint64_t threads) {
    key_.module = std::move(module);
    key_.constants.assign(static_cast<size_t>(Constant::count), 0);
    set(Constant::threads, threads);
    for (const Constant size : {Constant::lanes, Constant::stages, Constant::buffers, Constant::drain_units})
      set(size, 1);
    for (const Constant first :
         {Constant::tile_m, Constant::workers_m, Constant::repeat_m, Constant::unit_m}) {
      set_extent(first, {});
    }
  }

  template <typename Value>
  void set(Constant constant, Value value) {
    key_.constants.at(static_cast<size_t>(constant)) = static_cast<uint32_t>(value);
  }

  void set_extent(Constant first, Extent extent) {
    const auto index = static_cast<size_t>(first);
    key_.constants.at(index) = extent.m;
    key_.constants.at(index + 1) = extent.n;
    key_.constants.at(index + 2) = extent.k;
  }

  void set_a(const Storage& a) {
    set(Constant::a_type, a.type);
    set(Constant::a_k_major, a.rows_are_lines);
  }

  void set_b(const Storage& b) {
    set(Constant::b_type, b.type);
    set(Constant::b_k_major, b.rows_are_lines);
  }

  void set_epilogue(const Product& product) {
    set(Constant::d_type, product.d.type);
    set(Constant::activation, product.activation);
    set(Constant::bias, product.bias);
    if (product.bias != Bias::none) set(Constant::bias_type, product.bias_type);
    if (!product.has_c) return;
    set(Constant::has_c, true);
    set(Constant::c_type, product.c.type);
    set(Constant::c_m_major, !product.c.rows_are_lines);
  }

  void set_tiles(const Tiling& tiling) {
    set_extent(Constant::tile_m, tiling.tile);
    set(Constant::d_m_major, !tiling.product.d.rows_are_lines);
    set(Constant::has_table, tiling.table_bytes != 0);
  }

  void use_subgroups(const Target& target) {
    set(Constant::lanes, target.matrix_lanes());
    key_.full_subgroups = true;
    if (target.facts.choose_subgroup_size) key_.required_subgroup_size = target.matrix_lanes();
  }

  PipelineKey take() { return std::move(key_); }

 private:
  PipelineKey key_;
};

std::string sum_suffix(const Product& product) { return product.is_f64() ? "_f64" : "_f32"; }
std::string unit_suffix(const Kernel& kernel) { return "_" + std::string(unit_type_name(kernel.unit_type)); }

}  // namespace

PipelineKey main_pipeline(const Tiling& tiling, bool resumable) {
  const Kernel& kernel = tiling.kernel;
  const Product& product = tiling.product;
  const bool is_matrix = kernel.family == Family::matrix;
  KeyBuilder key(
      std::string(family_name(kernel.family)) + (is_matrix ? unit_suffix(kernel) : sum_suffix(product)),
      tiling.footprint.threads);
  key.set_tiles(tiling);
  key.set_extent(Constant::workers_m, kernel.workers);
  key.set_extent(Constant::unit_m, kernel.unit);
  key.set_extent(Constant::repeat_m, kernel.repeat);
  key.set(Constant::stages, kernel.stages);
  key.set(Constant::buffers, kernel.buffers);
  key.set(Constant::drain_units, tiling.footprint.drain_units);
  key.set(Constant::a_packed, kernel.a_packed);
  key.set(Constant::b_packed, kernel.b_packed);
  key.set(Constant::split, tiling.parts > 1);
  key.set(Constant::resumable, resumable);
  if (!kernel.a_packed) key.set_a(product.a);
  if (!kernel.b_packed) key.set_b(product.b);
  if (tiling.parts == 1) key.set_epilogue(product);
  if (is_matrix) key.use_subgroups(tiling.target);
  return key.take();
}

PipelineKey reduce_pipeline(const Tiling& tiling) {
  KeyBuilder key("reduce" + sum_suffix(tiling.product), kPassThreads);
  key.set_tiles(tiling);
  key.set_epilogue(tiling.product);
  return key.take();
}

PipelineKey pack_pipeline(const Tiling& tiling, const Storage& input) {
  const bool is_a = &input == &tiling.product.a;
  KeyBuilder key((is_a ? "pack_a" : "pack_b") + unit_suffix(tiling.kernel), kPassThreads);
  key.set_extent(Constant::tile_m, {kPackRows, 1, kPackDepth});
  key.set_extent(Constant::unit_m, tiling.kernel.unit);
  if (is_a) {
    key.set_a(input);
  } else {
    key.set_b(input);
  }
  key.use_subgroups(tiling.target);
  return key.take();
}

PipelineKey table_pipeline() { return KeyBuilder("table", 1).take(); }

}  // namespace anygemm::host
