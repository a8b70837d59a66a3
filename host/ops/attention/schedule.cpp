#include "host/ops/attention/schedule.h"

#include <algorithm>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/attention/cost_model.h"
#include "host/plan/plan_builder.h"

namespace anygemm::host {
namespace {

// An item reads up to this much of the mask itself. More is worth a pass, which reads it once for all heads.
constexpr uint64_t kMostScannedBytes = 48 << 10;
constexpr uint64_t kWordSteps = 32;

class Scheduler {
 public:
  Scheduler(const AttentionLaunches& launches, const PlanOptions& options, PlanBuilder& builder)
      : launches_(launches),
        attention_(launches.attention),
        options_(options),
        builder_(builder),
        footprint_(footprint_of(launches.kernel, attention_, launches.target)),
        costs_(launches.kernel, attention_, launches.target) {}

  // `rows` has its batches and its queries.
  void add_rows(const Round& rows) {
    const uint64_t all = launches_.chunks.count;
    const uint64_t each = launches_.rounds.chunks;
    const auto round_at = [&](uint64_t index) {
      Round round = rows;
      round.first_chunk = index * each;
      round.chunks = std::min(each, all - round.first_chunk);
      return round;
    };
    const uint64_t count = divide_up(all, each);
    const bool is_fixed_point = launches_.kernel.is_fixed_point;
    const bool merges = !writes_output(attention_, launches_.chunks);
    if (is_fixed_point && merges) add_merge(rows, false);
    Round round = rows;
    for (uint64_t index = 0; index < count; ++index) {
      round = prepared(round_at(index));
      add_main(round);
      if (!is_fixed_point && merges && index + 1 != count) add_merge(round, false);
    }
    // The second visit starts with the keys that are still packed.
    for (uint64_t index = count; is_fixed_point && merges && index-- > 0;) {
      if (index + 1 != count) round = prepared(round_at(index));
      round.adds_to_totals = true;
      add_main(round);
    }
    // With no key in reach, this stores the zeros.
    if (merges) add_merge(is_fixed_point ? rows : round, true);
  }

 private:
  [[nodiscard]] uint64_t main_items(const Round& round) const {
    return round.batches * round.chunks * attention_.key_heads *
           divide_up(round.queries * attention_.group(), launches_.kernel.rows());
  }

  // The lines of the mask that a tile reads, at most.
  [[nodiscard]] uint64_t mask_lines(const Round& round) const {
    const uint64_t rows = launches_.kernel.rows();
    if (attention_.mask_heads != 1) return std::min(rows, round.queries * attention_.group());
    return std::min(divide_up(rows - 1, attention_.group()) + 1, round.queries);
  }

  [[nodiscard]] double load_factor() const { return 100.0 / options_.load_percent; }

  // The items of all passes are numbered in one sequence, so that the rest can be planned from any of them.
  void add_items(const PipelineKey& pipeline, PlanBuilder::Items items) {
    items.follows = items.are_tiles = true;
    items.tiles_before = std::exchange(items_so_far_, items_so_far_ + items.count);
    builder_.add_items(pipeline, items);
  }

  Round prepared(Round round) {
    if (launches_.kernel.is_fixed_point && launches_.kernel.uses_matrix_units) {
      const uint64_t elements = launches_.kernel.step * (attention_.key_dim + attention_.value_dim + 64);
      add_items(launches_.pack_pipeline(),
                {.count = launches_.pack_items(round),
                 .workgroup_cap = builder_.pass_workgroup_cap(),
                 .item_iterations = 8 * elements / kAttentionPassThreads + 512,
                 .seconds =
                     [&](uint64_t count) {
                       return costs_.pack_seconds(static_cast<double>(count) * load_factor());
                     },
                 .arguments =
                     [&](uint64_t first, uint64_t count) {
                       return launches_.pack_arguments(round, {first, count});
                     }});
    }
    round.is_classified = add_classifying(round);
    return round;
  }

  bool add_classifying(const Round& round) {
    if (!attention_.has_mask) return false;
    const uint64_t steps = launches_.chunks.steps;
    const uint64_t step_elements = mask_lines(round) * launches_.kernel.step;
    const uint64_t step_bytes = step_elements * element_bytes(attention_.mask.type);
    const uint64_t items = main_items(round) / (attention_.mask_heads == 1 ? attention_.key_heads : 1) *
                           divide_up(steps, kWordSteps);
    if (steps * step_bytes <= kMostScannedBytes || items > kMaxRoundItems) return false;
    const uint64_t loads = divide_up(kWordSteps * step_elements, kAttentionPassThreads);
    add_items(launches_.classify_pipeline(),
              {.count = items,
               .workgroup_cap = builder_.pass_workgroup_cap(),
               .item_iterations = (2 * loads) + 16,
               .seconds =
                   [&](uint64_t count) {
                     const auto bytes = static_cast<double>(count * std::min(steps, kWordSteps) * step_bytes);
                     return costs_.pass_seconds(bytes * load_factor(), static_cast<double>(loads) / 128);
                   },
               .arguments =
                   [&](uint64_t first, uint64_t count) {
                     return launches_.classify_arguments(round, {first, count});
                   }});
    return true;
  }

  [[nodiscard]] uint64_t iterations(const Round& round, uint64_t steps) const {
    // The scan of the mask takes whole words of steps, and rounds a line up to a power of two.
    const uint64_t scanned = attention_.has_mask && !round.is_classified
                                 ? 2 * std::min(launches_.chunks.steps, steps + 2 * kWordSteps) *
                                       launches_.kernel.step * mask_lines(round)
                                 : 0;
    return footprint_.item_iterations + (steps * footprint_.step_iterations) + (scanned / footprint_.threads);
  }

  void add_main(const Round& round) {
    const uint64_t items = main_items(round);
    const uint64_t steps = launches_.chunks.steps;
    const uint64_t cap = builder_.workgroup_cap(costs_.resident());
    const auto fits = [&](uint64_t count, uint64_t part) {
      return builder_.fits_slice(costs_.main_seconds(count, part, cap)) &&
             iterations(round, part) < launches_.target.quirks.max_loop_iterations;
    };
    // Fewer items than compute units would leave some idle, so from there on the keys are cut instead.
    const bool is_whole = launches_.kernel.is_fixed_point && writes_output(attention_, launches_.chunks);
    if (steps == 1 || is_whole ||
        fits(std::min({items, cap, uint64_t{launches_.target.compute_units()}}), steps)) {
      add_items(launches_.main_pipeline(),
                {.count = items,
                 .workgroup_cap = cap,
                 .item_iterations = iterations(round, steps),
                 .seconds = [&](uint64_t count) { return costs_.main_seconds(count, steps, cap); },
                 .arguments =
                     [&](uint64_t first, uint64_t count) {
                       return launches_.main_arguments(round, {first, count}, {0, steps});
                     }});
      return;
    }

    const uint64_t before = std::exchange(items_so_far_, items_so_far_ + items);
    const uint64_t done = std::clamp(options_.tiles_done.value_or(0), before, before + items) - before;
    const uint64_t together =
        most_that_fit(std::min(launches_.rounds.states, cap), [&](uint64_t count) { return fits(count, 1); });
    const uint64_t part = most_that_fit(steps, [&](uint64_t count) { return fits(together, count); });
    const PipelineKey pipeline = launches_.main_pipeline();
    builder_.for_each_part(items - done, together, [&](uint64_t offset, uint64_t count) {
      builder_.begin_range(before + done + offset, costs_.main_seconds(count, steps, cap), false);
      builder_.for_each_part(steps, part, [&](uint64_t first_step, uint64_t step_count) {
        builder_.add(pipeline,
                     launches_.main_arguments(round, {done + offset, count}, {first_step, step_count}),
                     {.items = count,
                      .workgroup_cap = cap,
                      .item_iterations = iterations(round, step_count),
                      .seconds = costs_.main_seconds(count, step_count, cap),
                      .follows = true});
      });
    });
  }

  void add_merge(const Round& round, bool is_last) {
    const uint64_t waits = divide_up(round.chunks, launches_.merged_at_once());
    const auto item_bytes = static_cast<double>(uint64_t{launches_.rounds.merges_by_rows ? 1U : 16U} *
                                                kAttentionPassThreads * (round.chunks + 2));
    add_items(launches_.merge_pipeline(),
              {.count = launches_.merge_items(round),
               .workgroup_cap = builder_.pass_workgroup_cap(),
               .item_iterations = (waits * (3 * launches_.merged_at_once() + 5)) + 48,
               .seconds =
                   [&](uint64_t count) {
                     return costs_.pass_seconds(static_cast<double>(count) * item_bytes * load_factor(),
                                                static_cast<double>(waits));
                   },
               .arguments =
                   [&](uint64_t first, uint64_t count) {
                     return launches_.merge_arguments(round, {first, count}, is_last);
                   }});
  }

  const AttentionLaunches& launches_;
  const Attention& attention_;
  const PlanOptions& options_;
  PlanBuilder& builder_;
  AttentionFootprint footprint_;
  AttentionCosts costs_;
  uint64_t items_so_far_ = 0;
};

}  // namespace

Plan schedule(const AttentionLaunches& launches, const PlanOptions& options) {
  const Attention& attention = launches.attention;
  const Rounds& rounds = launches.rounds;
  const uint64_t chunks = launches.chunks.count;
  const uint64_t round_count = saturating_multiply(
      divide_up(attention.batches, rounds.batches) * divide_up(attention.queries, rounds.queries),
      std::max<uint64_t>(divide_up(chunks, rounds.chunks), 1));
  if (round_count > kMaxDispatches) {
    throw Error(Failure::unsupported, "attention would take " + std::to_string(round_count) +
                                          " rounds of its workspace, and the most is " +
                                          std::to_string(kMaxDispatches) +
                                          "; divide the work, or raise the workspace limit");
  }
  return PlanBuilder::build(launches.target, options, 0, [&](PlanBuilder& builder) {
    Scheduler scheduler(launches, options, builder);
    for (uint64_t batch = 0; batch < attention.batches; batch += rounds.batches) {
      for (uint64_t query = 0; query < attention.queries; query += rounds.queries) {
        scheduler.add_rows({batch, std::min(rounds.batches, attention.batches - batch), query,
                            std::min(rounds.queries, attention.queries - query)});
      }
    }
  });
}

}  // namespace anygemm::host
