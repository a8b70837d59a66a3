// The checks that attention's bits depend on no route, limit or neighbouring row.
#include "host/tools/conform/checks/attention_problems.h"
#include "host/tools/conform/session.h"
#include "host/tools/conform/suite.h"
#include "host/tools/harness/attention_runs.h"

namespace anygemm::host::conform {
namespace {

using namespace cases;

// Routes of the matrix kernel that a device may otherwise take only for rare shapes, or never.
void add_route_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  const auto add = [&](const std::string& name, void (*vary)(AttentionKernel&)) {
    TestAttention varied{usual()};
    varied.pick = [vary](std::span<const AttentionKernel> kernels) {
      AttentionKernel kernel = small_kernel(kernels);
      vary(kernel);
      return kernel;
    };
    add_on_families(suite, facts, name, {.scalar = std::nullopt}, {{usual()}, varied},
                    same_bits_despite("another route"));
  };
  add("shared-weights", [](AttentionKernel& kernel) { kernel.shares_weights = true; });
  add("streamed-queries", [](AttentionKernel& kernel) { kernel.resident_fragments /= 3; });
}

// A row of the first result must have the same bits in every other one that has its position.
void check_rows_agree(Session& session, const TestAttentions& tests) {
  const std::vector<JudgedAttention> all = run_attentions(session, tests);
  const JudgedAttention& prompt = all.front();
  for (const JudgedAttention& one : all) {
    const Attention& attention = one.test_case.attention();
    const auto shift =
        static_cast<uint64_t>(attention.first_position - prompt.test_case.attention().first_position);
    uint64_t differing = 0;
    for_each_row(attention, Operand::d, [&](const TensorRow& row, uint64_t /*offset*/) {
      if (row.batch != 0) return;
      if (one.test_case.row_of(one.output, row) !=
          prompt.test_case.row_of(prompt.output, {0, row.head, row.row + shift}))
        ++differing;
    });
    session.require(differing == 0, std::to_string(differing) +
                                        " rows have other bits than in a prompt, with " +
                                        prompt.output.kernel + ", when " + one.output.kernel + " computes " +
                                        describe(attention));
  }
}

TestAttentions batch_level(Type cache) {
  const auto part = [&](uint64_t position, uint64_t queries, uint64_t keys) {
    Attention attention = small_attention(queries, keys, cache);
    attention.first_position = static_cast<int64_t>(position);
    attention.determinism = Determinism::batch;
    return attention;
  };
  const Fill causal_mask = [](AttentionCase& test_case) {
    const auto first = static_cast<uint64_t>(test_case.attention().first_position);
    test_case.change(Operand::mask, [&](const TensorRow& line, uint64_t key, double /*bias*/) {
      return key > first + line.row ? -kInfinity : 0;
    });
  };
  // The prompt's rows end on both sides of a step's end.
  TestAttentions tests{{causal(unmasked(part(506, kQueries, 519)))},
                       {causal(unmasked(part(507, 1, 508)))},
                       {unmasked(part(518, 1, 519))},
                       {part(509, 5, 2600), 5, causal_mask},
                       {in_batches(part(512, 1, 768), 2, 1), 1, causal_mask},
                       {part(506, kQueries, 768), 1, causal_mask}};
  tests[2].pick = [](std::span<const AttentionKernel> kernels) { return kernels.front(); };
  tests[5].pick = [](std::span<const AttentionKernel> kernels) { return kernels.back(); };
  return tests;
}

void add_fixed_point_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  const auto add = [&](const std::string& name, TestAttentions tests) {
    for (TestAttention& test : tests) test.attention.determinism = Determinism::batch;
    add_on_families(suite, facts, "fixed-point/" + name, kStandard, tests);
  };
  TestAttention split_mask = long_mask();
  split_mask.split = 2;
  Attention with_sinks = in_batches(small_attention(3, kKeys), 3, 2);
  with_sinks.has_sinks = true;
  const Fill blind_rows = hiding([](const TensorRow& line, uint64_t /*key*/) { return line.row % 3 == 0; });
  add("sizes", joined(sizes(), head_groups()));
  add("masks", {long_mask(),
                split_mask,
                {usual(), 1, blind_rows},
                {with_sinks, 3, blind_rows},
                {small_attention(3, 0)},
                {with_gaps(with_sinks, 3), 2}});
}

void add_order_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  Attention attention = in_batches(small_attention(7, kKeys), 2, 2);
  attention.has_sinks = true;
  // No step fits that budget, so each dispatch takes one step of one tile.
  add_on_families(suite, facts, "slices", kStandard,
                  {{attention, 3},
                   {.attention = attention, .split = 3, .planning = {.slice_seconds = 1e-9}},
                   {.attention = attention, .split = 3, .planning = {.load_percent = 1}},
                   {.attention = attention, .split = 3, .planning = {.workspace_limit = 0}}},
                  same_bits_despite("a time budget, a load limit or a workspace limit"));
  for (const auto& [cache, levels] :
       {std::pair{Type::f16, kStandard}, {Type::q8_0, kFull}, {Type::bf16, kFull}})
    add_on_families(suite, facts, "batch-bits/" + std::string(info(cache).name), levels, batch_level(cache),
                    check_rows_agree);
}

}  // namespace

void add_attention_order_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  add_route_checks(suite, facts);
  add_fixed_point_checks(suite, facts);
  add_order_checks(suite, facts);
}

}  // namespace anygemm::host::conform
