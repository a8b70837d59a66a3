#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include "host/device/target.h"
#include "host/ops/gemm/kernel.h"
#include "host/ops/gemm/shader_interface.h"
#include "host/ops/gemm/storage.h"
#include "host/plan/plan_builder.h"

namespace anygemm::host {

// Sets the specialization constants of one pipeline. Those that it does not read keep fixed values, so that
// GEMMs which differ only there share it.
class KeyBuilder {
 public:
  KeyBuilder(std::string module, uint64_t threads) {
    key_.module = std::move(module);
    key_.constants.assign(static_cast<size_t>(Constant::count), 0);
    key_.one_item_constant = static_cast<uint32_t>(Constant::one_item);
    key_.resumable_constant = static_cast<uint32_t>(Constant::resumable);
    set(Constant::threads, threads);
    for (auto size = static_cast<size_t>(Constant::tile_m);
         size <= static_cast<size_t>(Constant::epilogue_fragments); ++size) {
      key_.constants.at(size) = 1;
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
    if (!is_quantized(a.type)) set(Constant::a_type, a.type);
    set(Constant::a_k_major, a.is_row_major);
  }

  void set_b(const Storage& b) {
    set(Constant::b_type, b.type);
    set(Constant::b_k_major, b.is_row_major);
  }

  void set_weight_groups(Type type, const Groups& groups) {
    if (!is_groupwise(type)) return;
    set(Constant::weight_group_sub_blocks, groups.size / kSubBlockLength);
    set(Constant::weight_scale_type, groups.scale_type);
    set(Constant::has_zero_points, groups.has_zeros);
    set(Constant::weight_group_rows, groups.rows);
  }

  void use_matrix_units(Extent mma_shape, const Target& target) {
    set_extent(Constant::mma_m, mma_shape);
    set(Constant::lanes, target.matrix_subgroup_size());
    set(Constant::lane_order, !target.quirks.lanes_copy_operands);
    set(Constant::swap_middle_words, target.quirks.swap_middle_words);
    set(Constant::fragment_row_lanes, std::max(target.quirks.fragment_row_lanes, 1U));
    require_matrix_subgroups(key_, target);
  }

  PipelineKey take() {
    key_.drops_rounding_mode = key_.constants.at(static_cast<size_t>(Constant::rounds_to_nearest)) == 0;
    return std::move(key_);
  }

 private:
  PipelineKey key_;
};

}  // namespace anygemm::host
