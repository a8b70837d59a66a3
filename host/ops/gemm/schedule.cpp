#include "host/ops/gemm/schedule.h"

#include <algorithm>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/ops/gemm/arguments.h"
#include "host/ops/gemm/cost_model.h"
#include "host/ops/gemm/pipeline_keys.h"
#include "host/plan/plan_builder.h"

namespace anygemm::host {
namespace {

// The tiles that a batch of `max_batch` would have, or all of them.
uint64_t tiles_of_batch(const Tiling& tiling, uint64_t max_batch) {
  const Gemm& gemm = tiling.gemm;
  const bool is_routed = gemm.routing.experts != 0;
  // The caller's columns are the rows of a GEMM that was transposed.
  const uint64_t columns = gemm.a.operand == Operand::a ? gemm.n : gemm.m;
  const uint64_t batch = is_routed ? saturating_multiply(columns, gemm.batch_count[1]) : columns;
  if (max_batch == 0 || (is_routed ? batch : std::min(gemm.m, gemm.n)) <= max_batch) return tiling.tiles;
  return std::max<uint64_t>(saturating_multiply(tiling.tiles, max_batch) / batch, 1);
}

// The dispatches of consecutive tiles with the same split-K: all of a GEMM's, or its full waves, or its tail.
class TileSpan {
 public:
  TileSpan(const Tiling& tiling, Range tiles, PlanBuilder& builder, uint64_t max_batch,
           uint64_t workspace_limit)
      : tiling_(tiling),
        tiles_(tiles),
        builder_(builder),
        batch_tiles_(tiles_of_batch(tiling, max_batch)),
        workgroups_(builder_.workgroup_cap(resident_workgroups(tiling))),
        round_steps_(choose_round_steps(workspace_limit)),
        range_tiles_(choose_range_tiles(workspace_limit)) {}

  [[nodiscard]] bool exceeds_max_batch() const { return batch_tiles_ < tiling_.tiles; }
  [[nodiscard]] uint64_t partial_sums_bytes() const {
    return range_tiles_ * tiling_.bytes_per_tile(is_resumable());
  }

  // `waits` says whether the first tiles depend on earlier dispatches.
  void add(const KernelInputs& inputs, uint64_t tiles_done, bool waits) {
    const uint64_t end = tiles_.first + tiles_.count;
    const uint64_t start = std::clamp(tiles_done, tiles_.first, end);
    builder_.for_each_part(end - start, range_tiles_, [&](uint64_t offset, uint64_t count) {
      // Ranges are independent unless they take turns with the workspace.
      const bool follows =
          (start + offset == tiles_.first ? waits : partial_sums_bytes() != 0) || exceeds_max_batch();
      add_range(inputs, {start + offset, count}, follows);
    });
  }

 private:
  [[nodiscard]] bool is_resumable() const { return round_steps_ < tiling_.split_steps; }
  [[nodiscard]] bool reduces() const { return tiling_.splits > 1 || tiling_.steps == 0; }

  [[nodiscard]] uint64_t item_iterations(uint64_t steps) const {
    return tiling_.footprint.item_iterations + steps * tiling_.footprint.step_iterations;
  }

  // A split is cut into rounds when even one wave of workgroups would take too long over it.
  [[nodiscard]] uint64_t choose_round_steps(uint64_t workspace_limit) const {
    const uint64_t most = std::min(tiling_.split_steps, tiling_.loop_steps);
    if (most == 0 || tiling_.family.is_gemv || tiling_.tiles_within(workspace_limit, true) == 0) return most;
    const uint64_t wave = std::min(resident_workgroups(tiling_), workgroups_);
    const uint64_t tiles = std::clamp<uint64_t>(wave / tiling_.splits, 1, batch_tiles_);
    const uint64_t least = tiling_.footprint.least_steps;
    const uint64_t rounds = most_that_fit(divide_up(most, least), [&](uint64_t count) {
      return builder_.fits_slice(main_seconds(tiling_, tiles, count * least, workgroups_));
    });
    return std::min(rounds * least, most);
  }

  [[nodiscard]] uint64_t choose_range_tiles(uint64_t workspace_limit) const {
    uint64_t most = std::min(
        std::min({tiles_.count, batch_tiles_, tiling_.tiles_within(workspace_limit, is_resumable())}),
        builder_.items_within_loop_limit(workgroups_, item_iterations(round_steps_)) / tiling_.splits);
    if (reduces()) {
      const uint64_t quads =
          builder_.items_within_loop_limit(builder_.pass_workgroup_cap(), kPassItemIterations) * kPassThreads;
      most = std::min(most, std::min(quads, kMaxIndex) / tiling_.tile_quads());
    }
    return most_that_fit(std::max<uint64_t>(most, 1), [&](uint64_t tiles) {
      return (tiling_.steps == 0 ||
              builder_.fits_slice(main_seconds(tiling_, tiles, round_steps_, workgroups_))) &&
             (!reduces() || builder_.fits_slice(reduce_seconds(tiling_, tiles)));
    });
  }

  void add_range(const KernelInputs& inputs, Range tiles, bool follows) {
    const double seconds =
        (tiling_.steps != 0 ? main_seconds(tiling_, tiles.count, tiling_.split_steps, workgroups_) : 0) +
        (reduces() ? reduce_seconds(tiling_, tiles.count) : 0);
    builder_.begin_range(tiles.first, seconds, tiles.first != 0 && exceeds_max_batch());
    const bool takes_two_attempts = tiling_.takes_two_attempts(is_resumable());
    add_attempt(inputs, tiles, takes_two_attempts ? Attempt::first : Attempt::only, follows);
    if (takes_two_attempts) add_attempt(inputs, tiles, Attempt::second, true);
    if (!reduces()) return;
    builder_.add(reduce_pipeline(tiling_), gemm_arguments(tiling_, inputs, tiles, {}),
                 {divide_up(tiles.count * tiling_.tile_quads(), kPassThreads), builder_.pass_workgroup_cap(),
                  kPassItemIterations, reduce_seconds(tiling_, tiles.count), follows || tiling_.steps != 0});
  }

  void add_attempt(const KernelInputs& inputs, Range tiles, Attempt attempt, bool follows) {
    builder_.for_each_part(tiling_.split_steps, round_steps_, [&](uint64_t first, uint64_t count) {
      const Range steps{first, count};
      Dispatch dispatch = gemm_arguments(tiling_, inputs, tiles, steps);
      dispatch.push.at(static_cast<size_t>(GemmWord::first_step)) |= static_cast<uint32_t>(attempt)
                                                                     << kAttemptShift;
      builder_.add(main_pipeline(tiling_, is_resumable()), std::move(dispatch),
                   {tiles.count * tiling_.splits, workgroups_, item_iterations(steps.count),
                    main_seconds(tiling_, tiles.count, steps.count, workgroups_), follows || first != 0,
                    attempt == Attempt::second});
      if (tiling_.fallback) add_fallback(inputs, tiles, steps);
    });
  }

  // Each tile is one kernel's or the other's, so they need no barrier. The plan's headroom covers its time.
  void add_fallback(const KernelInputs& inputs, Range tiles, Range steps) {
    const Tiling other = tiling_.of_fallback();
    const uint64_t finer = tiling_.tile.k / other.tile.k;
    Dispatch dispatch = gemm_arguments(other, inputs, tiles, {steps.first * finer, steps.count * finer});
    dispatch.push.at(static_cast<size_t>(GemmWord::partials_offset)) =
        static_cast<uint32_t>(tiling_.partial_sums_offset());
    builder_.add(fallback_pipeline(other, is_resumable()), std::move(dispatch),
                 {tiles.count * tiling_.splits, builder_.workgroup_cap(resident_workgroups(other)),
                  item_iterations(steps.count)});
  }

  const Tiling& tiling_;
  Range tiles_;
  PlanBuilder& builder_;
  uint64_t batch_tiles_;
  uint64_t workgroups_;
  uint64_t round_steps_;
  uint64_t range_tiles_;
};

void add_first_passes(PlanBuilder& builder, const Tiling& tiling, const KernelInputs& inputs,
                      const std::optional<PackJob>& a_job, const std::optional<PackJob>& b_job) {
  const PipelineKey table = tiling.table_entries() != 0 ? table_pipeline() : PipelineKey{};
  for (Dispatch& entry : table_arguments(tiling, inputs))
    builder.add(table, std::move(entry), {.seconds = table_seconds(tiling, 1)});
  if (tiling.routes != 0)
    builder.add(route_pipeline(tiling), route_arguments(tiling), {.seconds = route_seconds(tiling)});
  for (const PackPass& pass :
       pack_passes(a_job, b_job, Direction::pack, tiling.gemm.weight_groups, tiling.target))
    add_pass(builder, pass);
}

// What a plan says beside its dispatches.
struct Outline {
  uint64_t workspace_bytes = 0;
  bool exceeds_max_batch = false;
};

Outline add_gemm(PlanBuilder& builder, const Tiling& tiling, const PlanOptions& options,
                 uint64_t workspace_limit) {
  const Gemm& gemm = tiling.gemm;
  const Tiling unsplit = tiling.of_head();
  std::optional<TileSpan> head;
  if (tiling.head_tiles != 0)
    head.emplace(unsplit, Range{0, tiling.head_tiles}, builder, options.max_batch, workspace_limit);
  TileSpan rest(tiling, {tiling.head_tiles, tiling.tiles - tiling.head_tiles}, builder, options.max_batch,
                workspace_limit);
  const uint64_t head_bytes = head ? head->partial_sums_bytes() : 0;

  // The rest of a GEMM finds the packed inputs where its beginning left them.
  const uint64_t partial_sums_end =
      options.tiles_done ? workspace_limit - tiling.packed_bytes()
                         : tiling.partial_sums_offset() + std::max(head_bytes, rest.partial_sums_bytes());
  std::optional<PackJob> a_job = tiling.a_job;
  std::optional<PackJob> b_job = tiling.b_job;
  if (a_job) a_job->offset += partial_sums_end;
  if (b_job) b_job->offset += partial_sums_end;
  KernelInputs inputs{a_job ? a_job->packed() : gemm.a, b_job ? b_job->packed() : gemm.b, gemm.first_array,
                      gemm.second_array};
  if (tiling.fallback) inputs = {gemm.a, gemm.b, inputs.a, inputs.b};

  if (!options.tiles_done) add_first_passes(builder, tiling, inputs, a_job, b_job);
  if (head) head->add(inputs, options.tiles_done.value_or(0), true);
  // With no barrier before them, the tail's splits take the places of the head's tiles as those end.
  rest.add(inputs, options.tiles_done.value_or(0), !head || head_bytes != 0);
  return {partial_sums_end + tiling.packed_bytes(), rest.exceeds_max_batch()};
}

}  // namespace

Plan schedule(const Tiling& tiling, const PlanOptions& options, uint64_t workspace_limit) {
  PlanOptions cautious = options;
  cautious.slice_seconds /= headroom_of(tiling);
  Outline outline;
  Plan plan = PlanBuilder::build(
      tiling.target, cautious, tiling.gemm.groups.size(),
      [&](PlanBuilder& builder) { outline = add_gemm(builder, tiling, cautious, workspace_limit); });
  plan.workspace_bytes = outline.workspace_bytes;
  plan.exceeds_max_batch = outline.exceeds_max_batch;
  plan.headroom = headroom_of(tiling);
  return plan;
}

}  // namespace anygemm::host
