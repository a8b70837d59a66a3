#pragma once

#include <cstdint>

#include "host/ops/attention/layout.h"
#include "host/plan/plan.h"

// The pipelines of attention and the arguments of their dispatches.
namespace anygemm::host {

inline constexpr uint32_t kAttentionPassThreads = 128;

// A part of the problem. The dispatches see it as the whole.
struct Round {
  uint64_t first_batch = 0;
  uint64_t batches = 0;
  uint64_t first_query = 0;
  uint64_t queries = 0;
  uint64_t first_chunk = 0;
  uint64_t chunks = 0;
  bool is_classified = false;   // A pass has read the mask for the main kernel.
  bool adds_to_totals = false;  // The second visit of a fixed-point kernel, as a pass of its own.
};

struct Range {
  uint64_t first = 0;
  uint64_t count = 0;
};

struct AttentionLaunches {
  const Attention& attention;
  const AttentionKernel& kernel;
  const Chunks& chunks;
  const Rounds& rounds;
  const Target& target;

  [[nodiscard]] PipelineKey classify_pipeline() const;
  [[nodiscard]] PipelineKey main_pipeline() const;
  [[nodiscard]] PipelineKey pack_pipeline() const;
  [[nodiscard]] PipelineKey merge_pipeline() const;
  // The partial results that an invocation of the merge loads at a time.
  [[nodiscard]] uint32_t merged_at_once() const;
  [[nodiscard]] uint64_t merge_items(const Round& round) const;

  [[nodiscard]] Dispatch classify_arguments(const Round& round, Range items) const;
  [[nodiscard]] Dispatch main_arguments(const Round& round, Range items, Range steps) const;
  [[nodiscard]] uint64_t pack_items(const Round& round) const;
  [[nodiscard]] Dispatch pack_arguments(const Round& round, Range items) const;
  // Before the last chunks, the fixed-point kernels' merge clears the totals.
  [[nodiscard]] Dispatch merge_arguments(const Round& round, Range items, bool is_last) const;
};

}  // namespace anygemm::host
