#pragma once

#include <cstdint>
#include <vector>

#include "host/device/facts.h"
#include "host/ops/attention/kernel.h"
#include "host/plan/plan.h"

// Chooses attention's kernel and the chunks of its keys. The choice depends on neither the time budget, the
// load limit nor the workspace limit, so those change no bit. All are pure, and throw Error.
namespace anygemm::host {

// Of the options, the largest batch does not count.
Plan make_attention_plan(const Attention& attention, const DeviceFacts& facts,
                         const PlanOptions& options = {});
uint64_t least_workspace_bytes(const Attention& attention, const DeviceFacts& facts,
                               const PlanOptions& options = {});

struct EstimatedChoice {
  AttentionChoice choice;
  double seconds = 0;
  bool is_tuned = false;  // A tuning table proposed it, and has weighted its seconds.
};

// The cost model's estimate for a legal kernel: with its best split, or with the nearest to the one asked
// for.
EstimatedChoice with_best_split(const Attention& attention, const AttentionChoice& choice,
                                const Target& target);

// The part of that estimate which generation pays for fetching the kernels' code again in every layer. The
// choice must have a split.
double cold_code_seconds(const Attention& attention, const AttentionChoice& choice, const Target& target);

// Each kernel that the options allow, with its best split, from the fastest to the slowest by the cost model
// and the tuning table.
std::vector<EstimatedChoice> attention_choices(const Attention& attention, const DeviceFacts& facts,
                                               const PlanOptions& options = {});

}  // namespace anygemm::host
