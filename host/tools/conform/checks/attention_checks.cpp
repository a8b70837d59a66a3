// The checks of attention's results, for each size, type, layout, mask and range of values.
#include <algorithm>
#include <cmath>
#include <limits>

#include "host/ops/attention/planner.h"
#include "host/ops/attention/shape.h"
#include "host/tools/conform/checks/attention_problems.h"
#include "host/tools/conform/session.h"
#include "host/tools/conform/suite.h"
#include "host/tools/harness/attention_runs.h"
#include "host/tools/harness/far_apart.h"

namespace anygemm::host::conform {
namespace {

using namespace cases;
void add_size_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  add_on_families(suite, facts, "sizes", kQuick, sizes());
  add_on_families(suite, facts, "grouped-heads", kStandard, head_groups());
  for (const auto& [key_dim, value_dim, levels] : {std::tuple{45U, 19U, kStandard},
                                                   {576U, 512U, kStandard},
                                                   {1U, 1U, kFull},
                                                   {40U, 40U, kFull},
                                                   {80U, 80U, kFull},
                                                   {96U, 112U, kFull},
                                                   {192U, 128U, kFull},
                                                   {8U, 257U, kFull},
                                                   {1024U, 1024U, kFull}}) {
    add_on_families(
        suite, facts, "head-sizes/" + std::to_string(key_dim) + "x" + std::to_string(value_dim), levels,
        prompt_and_token(small_attention(key_dim > 128 ? 2 : kQueries, 152, Type::f16, key_dim, value_dim)));
  }
}

// The kernels that the planner gives a real model, on a problem of one tile and a bit.
void add_model_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  for (const Type cache : {Type::f16, Type::q8_0}) {
    for (const uint64_t dim : {64U, 128U, 256U}) {
      for (const uint64_t queries : {1U, 16U, 512U}) {
        const AttentionShape shape{.k_type = cache,
                                   .v_type = cache,
                                   .key_dim = dim,
                                   .value_dim = dim,
                                   .heads = 32,
                                   .key_heads = 8,
                                   .mask = MaskKind::given,
                                   .queries = queries,
                                   .keys = 16384};
        const AttentionKernel kernel = attention_choices(attention_of(shape), facts).at(0).choice.kernel;
        const Attention attention = small_attention((kernel.rows() / 3) + 1, kKeys, cache, dim, dim);
        const std::string name =
            std::string(info(cache).name) + "-" + std::to_string(dim) + "-" + std::to_string(queries);
        add_as_planned(suite, "planned/" + name, dim == 128 && queries != 16 ? Level::standard : Level::full,
                       {{.attention = attention, .planning = forcing(kernel, 2)}});
      }
    }
  }
}

struct Types {
  Type k = Type::f16;
  Type v = Type::f16;
  Type query = Type::f32;  // And the output.
  Type mask = Type::f16;

  bool operator==(const Types&) const = default;
};

void add_type_check(std::vector<Check>& suite, const DeviceFacts& facts, const Types& types, Level level) {
  Attention attention = usual(types.k);
  attention.v.type = types.v;
  attention.q.type = attention.output.type = types.query;
  attention.mask.type = types.mask;
  TestAttentions tests = prompt_and_token(attention);
  tests.back().data.is_misaligned = true;
  // Subnormal queries.
  if (types.query == Type::f16)
    tests.push_back({rescaled(attention, 0x1p18), 1, multiplying({Operand::a}, 0x1p-18)});

  std::string name = "types";
  for (const Type type : {types.k, types.v, types.query, types.mask})
    name.append(name == "types" ? "/" : "-").append(info(type).name);
  const auto suits_f16 = [](Type type) { return type == Type::f16 || is_quantized(type); };
  const bool suits_matrix_units =
      (suits_f16(types.k) && suits_f16(types.v)) || (types.k == Type::bf16 && types.v == Type::bf16);
  add_on_families(suite, facts, name, {level, suits_matrix_units ? std::optional(level) : std::nullopt},
                  tests);
}

void add_type_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  // Between them these have every type of every tensor.
  constexpr std::array kChosen{Types{Type::f32, Type::f32},
                               Types{Type::bf16, Type::bf16},
                               Types{Type::q8_0, Type::q8_0},
                               Types{Type::q4_0, Type::q5_1},
                               Types{Type::q4_1, Type::iq4_nl, Type::bf16, Type::bf16},
                               Types{Type::f16, Type::q5_0, Type::f16, Type::f32}};
  for (const Types& types : kChosen) add_type_check(suite, facts, types, Level::standard);
  for (const Type k : kCacheTypes) {
    for (const Type v : kCacheTypes) {
      if (std::ranges::count(kChosen, Types{k, v}) == 0) add_type_check(suite, facts, {k, v}, Level::full);
    }
  }
  for (const Type cache : {Type::f16, Type::bf16}) {
    add_type_check(suite, facts, {cache, cache, Type::f16, Type::bf16}, Level::full);
    add_type_check(suite, facts, {cache, cache, Type::bf16, Type::f32}, Level::full);
  }
}

void check_far_apart(Session& session, const TestAttention& test, SplitAxis axis, uint64_t distance) {
  JudgedAttention one{test.make_case()};
  session.on_device([&] {
    const std::vector<Buffer> buffers = far_apart_buffers(session.device(), distance);
    if (buffers.empty())
      throw Skip("too little memory to put two buffers " + std::to_string(distance >> 30U) + " GiB apart");
    one.output = run_far_apart(session.device(), one.test_case, axis, buffers, test.planning);
  });
  judge(session, one);
}

void add_layout_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  const Attention batched = in_batches(small_attention(5, kKeys), 2, 2);
  Attention narrow = with_gaps(batched, 1);
  narrow.output.type = Type::f16;
  Attention shared_cache = batched;
  shared_cache.k.batch_stride = shared_cache.v.batch_stride = 0;
  add_on_families(suite, facts, "strides", kStandard,
                  {{with_gaps(batched, 8)},
                   {with_gaps(batched, 3), 2},
                   {narrow},
                   {shared_cache},
                   {.attention = batched, .data = {.is_misaligned = true}}});

  Attention sparse = batched;
  sparse.q.element_stride = sparse.mask.element_stride = 2;
  sparse.k.element_stride = sparse.output.element_stride = 3;
  sparse = with_gaps(sparse, 0);
  // The values are transposed.
  sparse.v = {Type::f16, kKeys, 1, kKeys * sparse.value_dim, kKeys * sparse.value_dim * sparse.key_heads};
  add_on_families(suite, facts, "element-strides", kStandard, {{sparse}, {sparse, 3}});

  constexpr uint64_t kDistance = uint64_t{4} << 30U;
  for (const auto& [name, axis, cache, levels] :
       {std::tuple{"batches", &TensorDesc::batch_stride, Type::f16, kStandard},
        {"heads", &TensorDesc::head_stride, Type::q8_0, kFull},
        {"rows", &TensorDesc::row_stride, Type::f16, kFull},
        {"elements", &TensorDesc::element_stride, Type::f16, kFull}}) {
    const Attention halves = in_halves(usual(cache), axis);
    // With so few keys, the stripes would leave the mask nothing to tell.
    const Fill fill = [](AttentionCase& test_case) {
      test_case.change(Operand::mask, [](const TensorRow& line, uint64_t key, double bias) {
        return key < 2 ? static_cast<double>(key * (1 + line.row % 2)) : bias;
      });
    };
    add_on_families(suite, facts, std::string("far-offsets/") + name, levels,
                    {{spread_apart(halves, axis, kDistance), 1, fill}},
                    [halves, split_axis = axis](Session& session, const TestAttentions& tests) {
                      TestAttention test = tests.at(0);
                      const Narrowing narrowing = test.attention.narrowing;
                      test.attention = halves;
                      test.attention.narrowing = narrowing;
                      check_far_apart(session, test, split_axis, kDistance);
                    });
  }
}

void add_mask_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  // The last has more queries than keys, so its first ones see nothing.
  add_on_families(suite, facts, "causal", kStandard,
                  joined(prompt_and_token(causal(unmasked(small_attention(45, 150)))),
                         {{causal(usual()), 2}, {causal(unmasked(small_attention(kQueries, 9)))}}));
  add_on_families(suite, facts, "window/causal", kStandard,
                  joined(prompt_and_token(causal(unmasked(usual()), 150)), {{causal(usual(), 150), 2}}));
  for (const uint64_t window : {1U, 70U}) {
    Attention both_ways = unmasked(usual());
    both_ways.window = window;
    both_ways.first_position = 120;
    add_on_families(suite, facts, "window/" + std::to_string(window) + "-both-ways", kFull,
                    prompt_and_token(both_ways));
  }

  const Attention few = small_attention(3, kKeys);
  add_on_families(suite, facts, "mask/batches", kStandard,
                  {{in_batches(few, 3, 1)}, {in_batches(few, 3, 3), 2}, {in_batches(few, 3, 2)}});
  add_on_families(suite, facts, "mask/long", kStandard, {long_mask()});
  for (const auto& [heads, batches, levels] : {std::tuple{6U, 2U, kStandard}, {2U, 1U, kFull}}) {
    Attention attention = small_attention(7, kKeys);
    attention.mask_heads = heads;
    add_on_families(suite, facts, "mask/" + std::to_string(heads) + "-heads", levels,
                    prompt_and_token(in_batches(attention, 2, batches)));
  }

  Attention with_sinks = usual();
  with_sinks.has_sinks = true;
  const Fill blind_rows = hiding([](const TensorRow& line, uint64_t /*key*/) { return line.row % 3 == 0; });
  add_on_families(suite, facts, "nothing-seen", kStandard,
                  {{usual(), 1, blind_rows},
                   {with_sinks, 3, blind_rows},
                   {small_attention(3, 0)},
                   {few, 1, hiding([](const TensorRow&, uint64_t) { return true; })}});
  const Fill extreme_sinks = [](AttentionCase& test_case) {
    test_case.change(Operand::sinks, [](const TensorRow& row, uint64_t, double sink) {
      return std::array{sink, -kInfinity, 1000.0, -1000.0}.at(row.head % 4);
    });
  };
  add_on_families(suite, facts, "sinks", kStandard,
                  joined(prompt_and_token(with_sinks), {{with_sinks, 2, extreme_sinks}}));

  // Scores are so far below the largest cap that it must leave them as they are.
  for (const auto& [name, max_bias, cap, levels] : {std::tuple{"alibi-and-soft-cap", 8.0, 5.0, kStandard},
                                                    {"alibi", 8, 0, kFull},
                                                    {"soft-cap", 0, 5, kFull},
                                                    {"large-soft-cap", 0, 1e6, kFull}}) {
    Attention attention = usual();
    attention.max_bias = max_bias;
    attention.soft_cap = cap;
    add_on_families(suite, facts, std::string("scores/") + name, levels,
                    joined(prompt_and_token(attention), prompt_and_token(unmasked(attention))));
  }
}

// A cache's unused cells may hold anything.
void add_non_finite_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  const auto is_unused = [](uint64_t key) { return key >= 64 && key % 11 == 3; };
  const Fill hide = hiding([=](const TensorRow& /*line*/, uint64_t key) { return is_unused(key); });
  const Fill spoil = [=](AttentionCase& test_case) {
    hide(test_case);
    for (const Operand operand : {Operand::b, Operand::c}) {
      test_case.change(operand, [=](const TensorRow& row, uint64_t /*element*/, double value) {
        constexpr std::array kSpoilt{std::numeric_limits<double>::quiet_NaN(), kInfinity, -kInfinity};
        return is_unused(row.row) ? kSpoilt.at(row.row % kSpoilt.size()) : value;
      });
    }
  };
  // The mask hides this key from some rows only.
  const Fill spoil_one = [](AttentionCase& test_case) {
    test_case.change(Operand::c, [](const TensorRow& row, uint64_t, double value) {
      return row.row == 150 ? kInfinity : value;
    });
  };
  for (const Type cache : {Type::f16, Type::q8_0, Type::bf16, Type::q4_1}) {
    const FamilyLevels levels = cache == Type::f16 || cache == Type::q8_0 ? kStandard : kFull;
    const std::string type(info(cache).name);
    add_on_families(suite, facts, "non-finite/hidden-" + type, levels,
                    {{usual(cache), 2, hide}, {usual(cache), 2, spoil}},
                    same_bits_despite("hidden keys and values that are not finite"));
    add_on_families(suite, facts, "non-finite/seen-" + type, levels, {{usual(cache), 1, spoil_one}});
  }
}

void add_range_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  add_on_families(suite, facts, "range/queries", kStandard,
                  {{rescaled(usual(), 1e-30), 1, multiplying({Operand::a}, 1e30)},
                   {rescaled(usual(), 1e30), 1, multiplying({Operand::a}, 1e-30)}});

  // Dot products of whole numbers are exact, so a row is the average of its best keys' values, at any scale.
  const Fill whole_numbers = [](AttentionCase& test_case) {
    for (const Operand operand : {Operand::a, Operand::b})
      test_case.change(operand, [](const TensorRow&, uint64_t, double value) { return std::round(value); });
  };
  // Each step outweighs all before it, or is outweighed.
  const Fill ramps = [](AttentionCase& test_case) {
    test_case.change(Operand::mask, [](const TensorRow& line, uint64_t key, double /*bias*/) {
      return (line.row % 2 == 0 ? 0.5 : -0.5) * (static_cast<double>(key) - (line.row % 2 == 0 ? kKeys : 0));
    });
  };
  add_on_families(suite, facts, "range/scores", kStandard,
                  {{rescaled(unmasked(usual()), 1e4), 1, whole_numbers},
                   {rescaled(unmasked(usual()), -1e30), 3, whole_numbers},
                   {usual(), 1, ramps},
                   {usual(), 5, ramps}});

  const Fill largest_scales = [](AttentionCase& test_case) {
    for (const Operand operand : {Operand::b, Operand::c}) {
      test_case.change(operand, [](const TensorRow& row, uint64_t /*element*/, double scale) {
        return row.row % 5 == 4 ? scale
                                : std::copysign(65504 - (4096 * static_cast<double>(row.row % 5)), scale);
      });
    }
  };
  for (const auto& [cache, levels] :
       {std::pair{Type::q8_0, kStandard}, {Type::q4_1, kFull}, {Type::iq4_nl, kFull}}) {
    const double deviation = 65504 * (cache == Type::q4_1 ? 8 : 74);
    add_on_families(suite, facts, "range/scales-" + std::string(info(cache).name), levels,
                    prompt_and_token(rescaled(usual(cache), 1 / deviation), largest_scales));
  }

  // Subnormal results have fewer bits.
  Attention narrow = usual();
  narrow.output.type = Type::f16;
  const Fill subnormal = multiplying({Operand::b, Operand::c}, 0x1p-16);
  add_on_families(suite, facts, "subnormals/f16", kStandard,
                  {{rescaled(usual(), 0x1p16), 1, subnormal},
                   {rescaled(narrow, 0x1p16), 2, subnormal, {.rms_factor = 8}}});
  add_on_families(suite, facts, "subnormals/q8_0", kStandard,
                  {{rescaled(usual(Type::q8_0), 0x1p12), 1, multiplying({Operand::b, Operand::c}, 0x1p-12)}});
}

}  // namespace

void add_attention_checks(std::vector<Check>& suite, const DeviceFacts& facts) {
  add_size_checks(suite, facts);
  add_model_checks(suite, facts);
  add_type_checks(suite, facts);
  add_layout_checks(suite, facts);
  add_mask_checks(suite, facts);
  add_non_finite_checks(suite, facts);
  add_range_checks(suite, facts);
}

}  // namespace anygemm::host::conform
