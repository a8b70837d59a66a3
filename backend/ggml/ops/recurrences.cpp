// The linear recurrences: the gated delta net, Mamba's scan, gated linear attention and RWKV. A node's result
// is every token's output, and then the state after the last token. With snapshots, the states after earlier
// tokens follow.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "backend/ggml/kernels/interfaces/recurrence.h"
#include "backend/ggml/ops/map.h"
#include "backend/ggml/ops/operations.h"

namespace anygemm::plugin {
namespace {

using Kind = RecurrenceKernel;

constexpr uint64_t kMostStateWidth = 1024;
// A command cannot stop within its tokens, so this bounds the time of an item.
constexpr uint64_t kMostCommandTokens = 1024;
constexpr uint64_t kMostChunk = 8;
// The share of the device's arithmetic that the kernels reach on an H200.
constexpr double kArithmeticEfficiency = 0.15;
// The SCALE that clears a new sequence's state, and a delta net's other inputs, lie between its GET_ROWS and
// itself.
constexpr size_t kStateReach = 48;
// From ggml 1 on, a delta net may first replay tokens that are still pending. These are its sources for that,
// and the parameter by which its result has the state after the replay in place of the last.
constexpr size_t kPendingKeys = 6, kPendingValues = 7, kPendingGates = 8, kPendingCounts = 9;
constexpr int kKeepsReplayedState = 2;
constexpr int64_t kMostPendingTokens = 32;

// A node's sources, under the names of kernels/interfaces/recurrence.h. Those of a token are by element,
// head, token and sequence.
struct Recurrence {
  explicit Recurrence(const ggml_tensor* node) : kind(operation_of(node)->variant) {
    const auto source = [&](int index) { return View(node->src[index]); };
    if (kind == Kind::DELTA || kind == Kind::MAMBA) {
      const bool is_delta = kind == Kind::DELTA;
      queries = source(is_delta ? 0 : 5);
      keys = source(is_delta ? 1 : 4);
      values = source(is_delta ? 2 : 1);
      gates = source(is_delta ? 3 : 2);
      first_extra = source(is_delta ? 4 : 3);
      states = source(is_delta ? 5 : 0);
      if (!is_delta) ids = source(6);
      decays_by_column = (is_delta ? gates : first_extra).extent[0] != 1;
      snapshots = std::max(node->op_params[0], 1);
      if (is_delta) scale = 1 / std::sqrt(static_cast<float>(values.extent[0]));
      return;
    }
    // These have the tokens of all sequences along one axis.
    states = source(static_cast<int>(operation_of(node)->sources) - 1);
    const auto by_sequence = [&](int index) {
      const auto [width, heads, tokens, one] = source(index).extent;
      return View(GGML_TYPE_F32, {width, heads, tokens / states.extent[1], states.extent[1]},
                  source(index).address);
    };
    const bool is_seventh = kind == Kind::RWKV7;
    queries = by_sequence(is_seventh ? 0 : 2);
    keys = by_sequence(is_seventh ? 2 : 0);
    values = by_sequence(is_seventh ? 3 : 1);
    gates = by_sequence(is_seventh ? 1 : static_cast<int>(operation_of(node)->sources) - 2);
    if (kind == Kind::GLA) scale = float_parameter(node, 0);
    if (kind == Kind::RWKV6) first_extra = source(3);
    if (is_seventh) {
      first_extra = by_sequence(4);
      second_extra = by_sequence(5);
    }
  }

  [[nodiscard]] uint64_t width() const { return keys.extent[0]; }
  [[nodiscard]] uint64_t heads() const { return values.extent[1]; }
  [[nodiscard]] uint64_t tokens() const { return values.extent[2]; }
  [[nodiscard]] uint64_t sequences() const { return values.extent[3]; }
  [[nodiscard]] uint64_t state_bytes() const { return values.extent[0] * heads() * width() * sizeof(float); }
  [[nodiscard]] uint64_t snapshot_bytes() const { return sequences() * state_bytes(); }
  [[nodiscard]] uint64_t output_bytes() const { return values.elements() * sizeof(float); }

  uint32_t kind;
  View queries, keys, values, gates, first_extra, second_extra, states, ids;
  View counts;  // Of each sequence's tokens, in a replay.
  bool decays_by_column = true;
  uint64_t snapshots = 1;
  float scale = 1;
};

// How a workgroup divides its rows and tokens. kernels/parts/recurrence.glsl has the same sizes.
struct Division {
  Division(const Recurrence& recurrence, uint64_t tokens, const anygemm_shader_facts& facts) {
    const uint64_t quads = recurrence.width() / 4;
    // One token is bound by memory, and more invocations hide its latency. A chunk is bound by shared memory,
    // whose sums grow with the parts.
    parts = std::min<uint64_t>(std::bit_ceil(divide_up(quads, tokens == 1 ? 2 : 8)), 32);
    if (tokens > 1) parts = std::max(parts, std::min<uint64_t>(std::bit_ceil(quads), 4));
    own = divide_up(quads, parts);
    const uint64_t vectors = recurrence.kind == Kind::RWKV7 ? 5 : 3;
    const uint64_t token_bytes =
        16 * (vectors * (own * parts + 1) + kThreads / parts) + 8 * (kThreads + kMostChunk);
    chunk = tokens == 1 ? 1 : std::bit_floor(std::min(facts.shared_memory_bytes / token_bytes, kMostChunk));
  }

  // Of one token, if the driver leaves every loop rolled.
  [[nodiscard]] uint64_t iterations() const {
    return (4 + chunk) * own * (1 + parts / chunk) + 3 * parts + 8 * chunk + 32;
  }

  uint64_t parts, own, chunk;
};

// Above the level `run`, a prompt's tokens go one by one through the pipeline of a generated token.
Division division_for(const Recurrence& recurrence, uint64_t tokens, const Builder& builder) {
  return {recurrence, builder.is_pinned() ? 1 : tokens, builder.facts()};
}

// Takes `count` tokens from `first` on, and leaves the states at `next_states`.
void add_tokens(Builder& builder, const Recurrence& recurrence, uint64_t first, uint64_t count,
                uint64_t target, const Range& next_states) {
  const Division division = division_for(recurrence, count, builder);
  const auto& [kind, queries, keys, values, gates, first_extra, second_extra, states, ids, counts, by_column,
               snapshots, scale] = recurrence;
  const auto from_first = [&](const View& view) { return view.part(2, first, count); };
  const bool is_mamba = recurrence.kind == Kind::MAMBA;
  const bool is_replay = counts.elements() != 0;
  const bool has_ids = ids.elements() != 0;
  const uint64_t groups = is_mamba ? keys.extent[1] : recurrence.heads();
  const uint64_t rows = values.extent[0] * recurrence.heads();
  const uint64_t items =
      recurrence.sequences() * groups * divide_up(rows / groups, kThreads / division.parts);
  const double operations = 6.0 * static_cast<double>(count * recurrence.snapshot_bytes()) / sizeof(float);
  Launch launch = builder.memory_bound(items, 2 * recurrence.snapshot_bytes(),
                                       (count + division.chunk) * division.iterations());
  launch.seconds += operations / (kArithmeticEfficiency * builder.facts().scalar_flops);
  const uint64_t second = has_ids ? ids.address : from_first(second_extra).address;
  builder.add(
      kind == Kind::DELTA ? "delta_net" : "scan",
      Kind{.KIND = kind,
           .QUADS = recurrence.width() / 4,
           .PARTS = division.parts,
           .CHUNK = division.chunk,
           .DECAYS_BY_COLUMN = by_column,
           .HAS_IDS = has_ids,
           .SCALE = std::bit_cast<uint32_t>(scale),
           .IS_REPLAY = is_replay},
      {.queries = from_first(queries).address,
       .keys = from_first(keys).address,
       .gates = is_mamba ? gates.part(1, first, count).address : from_first(gates).address,
       .first_extra = is_mamba || kind == Kind::RWKV6 ? first_extra.address : from_first(first_extra).address,
       .second_extra = second,
       .states = states.address,
       .next_states = next_states.begin,
       .target = is_replay ? counts.address : target + first * rows * sizeof(float),
       .values = from_first(values),
       .head_stride = keys.stride[1],
       .token_stride = keys.stride[2],
       .sequence_stride = keys.stride[3],
       .all_tokens = recurrence.tokens(),
       .tokens_and_sharers = halves(count, recurrence.sequences() / keys.extent[3]),
       .heads_and_key_heads = halves(recurrence.heads(), keys.extent[1]),
       .rows_and_states = halves(values.extent[0], has_ids ? states.bytes() / recurrence.state_bytes() : 0)},
      launch,
      {queries.range(), keys.range(), values.range(), gates.range(), first_extra.range(),
       second_extra.range(), states.range(), ids.range(), counts.range()},
      {is_replay ? Range() : Range{target, target + recurrence.output_bytes()}, next_states});
}

bool has_replay(const ggml_tensor* node) {
  return operation_of(node)->variant == Kind::DELTA && node->src[kPendingKeys] != nullptr;
}

void add_replay(Builder& builder, const ggml_tensor* node, Recurrence recurrence, const Range& next_states) {
  recurrence.keys = recurrence.queries =
      copy_of(builder, View(node->src[kPendingKeys]), ScratchUse::first_copy);
  recurrence.values = View(node->src[kPendingValues]);
  recurrence.counts = View(node->src[kPendingCounts]);
  // The gates of all the tokens come first, and then their betas.
  const uint64_t tokens = recurrence.tokens();
  const View gates = View(node->src[kPendingGates]).part(2, 0, tokens);
  const View betas = View(node->src[kPendingGates]).part(2, tokens, tokens).part(0, 0, 1);
  const uint64_t copies =
      builder.scratch(ScratchUse::second_copy, (gates.elements() + betas.elements()) * sizeof(float)).begin;
  recurrence.gates = View(gates.type, gates.extent, copies);
  recurrence.first_extra = View(betas.type, betas.extent, recurrence.gates.range().end);
  add_copy(builder, gates, recurrence.gates);
  add_copy(builder, betas, recurrence.first_extra);
  add_tokens(builder, recurrence, 0, tokens, 0, next_states);
}

// The CPY after the node at `index`, if it saves the one last state, and the kernel can write there by
// itself. With several sequences, one's new state may lie where another's old one does.
const ggml_tensor* saving_of_state(const Graph& graph, size_t index, const Recurrence& recurrence) {
  const ggml_tensor* node = graph.nodes()[index];
  const ggml_tensor* copy = graph.at(index + 1, GGML_OP_CPY);
  if (copy == nullptr || recurrence.snapshots != 1 || copy->src[0]->src[0] != node ||
      !graph.is_private(copy->src[0]))
    return nullptr;
  const View state(copy->src[0]);
  const View saved(copy);
  const Range last{View(node).address + recurrence.output_bytes(), View(node).range().end};
  // The node's other reader must be a view of the outputs.
  const auto reads_outputs = [&](const ggml_tensor* reader) {
    return is_view(reader) && !View(reader).range().overlaps(last);
  };
  if (state.range() != last || !state.is_contiguous() || saved.type != GGML_TYPE_F32 ||
      !saved.is_contiguous() || saved.address % 16 != 0 || !graph.is_private(node, 2) ||
      std::ranges::count_if(graph.readers_of(node), reads_outputs) != 1) {
    return nullptr;
  }
  const auto collides = [&](const View& view) { return view.range().overlaps(saved.range()); };
  const bool takes_own_place = recurrence.sequences() == 1 &&
                               (saved.address - recurrence.states.address) % recurrence.state_bytes() == 0;
  const bool is_apart = std::ranges::none_of(
      std::array{recurrence.queries, recurrence.keys, recurrence.values, recurrence.gates,
                 recurrence.first_extra, recurrence.second_extra, recurrence.ids, View(node)},
      collides);
  return is_apart && (takes_own_place || !collides(recurrence.states)) ? copy : nullptr;
}

}  // namespace

bool supports_recurrence(const ggml_tensor* node, const anygemm_shader_facts& facts) {
  const uint32_t kind = operation_of(node)->variant;
  if (has_replay(node) &&
      (ggml_is_empty(node->src[kPendingKeys]) || node->src[kPendingKeys]->ne[2] > kMostPendingTokens))
    return false;
  for (size_t index = 0; index < (kind == Kind::DELTA ? kPendingKeys : operation_of(node)->sources);
       ++index) {
    const ggml_tensor* source = node->src[index];
    const bool is_ids = kind == Kind::MAMBA && index == 6;
    const bool may_have_gaps = (kind == Kind::DELTA && index < 3) ||
                               (kind == Kind::MAMBA && (index == 1 || index == 4 || index == 5));
    if (source == nullptr || ggml_is_empty(source) ||
        source->type != (is_ids ? GGML_TYPE_I32 : GGML_TYPE_F32) ||
        !(may_have_gaps ? View(source).has_rows() : ggml_is_contiguous(source))) {
      return false;
    }
  }
  const Recurrence recurrence(node);
  const View& keys = recurrence.keys;
  const View result(node);
  const bool has_quads =
      recurrence.width() % 4 == 0 && recurrence.width() <= kMostStateWidth &&
      (recurrence.states.address | (result.address + recurrence.output_bytes())) % 16 == 0 &&
      (!recurrence.decays_by_column ||
       ((kind == Kind::MAMBA ? 0 : recurrence.gates.address) |
        (kind == Kind::DELTA ? 0 : recurrence.first_extra.address) | recurrence.second_extra.address) %
               16 ==
           0);
  return has_quads && result.is_contiguous() && keys.extent == recurrence.queries.extent &&
         recurrence.tokens() != 0 &&
         (kind == Kind::MAMBA || recurrence.values.extent[0] == recurrence.width()) &&
         result.bytes() == recurrence.output_bytes() + recurrence.snapshots * recurrence.snapshot_bytes() &&
         std::max({recurrence.heads(), keys.extent[1], recurrence.sequences(), recurrence.values.extent[0],
                   recurrence.states.bytes() / recurrence.state_bytes()}) <= kMostHalf &&
         Division(recurrence, 2, facts).chunk != 0;
}

// The GET_ROWS that fetches one sequence's state from a cache gets no command, and the delta net reads the
// cache itself.
size_t leave_state_to_recurrence(Lowering& lowering, size_t index) {
  const Graph& graph = lowering.graph;
  const ggml_tensor* gather = graph.nodes()[index];
  const View cache(gather->src[0]);
  const View ids(gather->src[1]);
  if (lowering.builder.is_pinned() || ids.elements() != 1 || ids.type != GGML_TYPE_I32 ||
      cache.type != GGML_TYPE_F32 || !cache.is_contiguous() || !cache.has_quads() ||
      cache.rows() != cache.extent[1] || cache.rows() > kMostHalf) {
    return 0;
  }
  for (size_t later = index + 1; later < std::min(graph.nodes().size(), index + kStateReach); ++later) {
    const ggml_tensor* node = graph.nodes()[later];
    const Range written = View(node).range();
    if (written.overlaps(cache.range()) || written.overlaps(ids.range())) return 0;
    if (operation_of(node)->name != "GATED_DELTA_NET") continue;
    if (!graph.feeds_but_for_empty_views(gather, node->src[5]) || node->src[2]->ne[3] != 1) return 0;
    lowering.gathers.emplace(node, gather);
    return 1;
  }
  return 0;
}

size_t lower_recurrence(Lowering& lowering, size_t index) {
  Builder& builder = lowering.builder;
  const ggml_tensor* node = lowering.graph.nodes()[index];
  Recurrence recurrence(node);
  if (const auto gather = lowering.gathers.find(node); gather != lowering.gathers.end()) {
    recurrence.states = View(gather->second->src[0]);
    recurrence.ids = View(gather->second->src[1]);
  }
  const ggml_tensor* saving = saving_of_state(lowering.graph, index, recurrence);
  const uint64_t target = View(node).address;
  uint64_t states = saving != nullptr ? View(saving).address : target + recurrence.output_bytes();
  const auto advance_to = [&](uint64_t address) {
    recurrence.states = View(GGML_TYPE_F32, {recurrence.snapshot_bytes() / sizeof(float), 1, 1, 1}, address);
    recurrence.ids = {};
  };
  if (has_replay(node)) {
    add_replay(builder, node, recurrence, {states, states + recurrence.snapshot_bytes()});
    advance_to(states);
    if (node->op_params[kKeepsReplayedState] != 0)
      states = builder.scratch(ScratchUse::intermediate, recurrence.snapshot_bytes()).begin;
  }
  if (!recurrence.queries.has_quads() || !recurrence.keys.has_quads() ||
      recurrence.queries.stride != recurrence.keys.stride) {
    recurrence.queries = copy_of(builder, recurrence.queries, ScratchUse::first_copy);
    recurrence.keys = copy_of(builder, recurrence.keys, ScratchUse::second_copy);
  }

  const uint64_t tokens = recurrence.tokens();
  const Division division = division_for(recurrence, tokens, builder);
  const uint64_t most = std::min(
      std::bit_floor(builder.facts().max_loop_iterations / 2 / division.iterations()), kMostCommandTokens);
  // Snapshot s is the state s tokens before the last. The oldest also carries the state through a long
  // prompt.
  uint64_t snapshot = std::min(recurrence.snapshots, tokens) - 1;
  for (uint64_t first = 0; first < tokens;) {
    if (first + snapshot == tokens) --snapshot;
    const uint64_t count = std::min(tokens - snapshot - first, most);
    const uint64_t next = states + snapshot * recurrence.snapshot_bytes();
    add_tokens(builder, recurrence, first, count, target, {next, next + recurrence.snapshot_bytes()});
    advance_to(next);
    first += count;
  }
  return saving != nullptr ? 2 : 1;
}

}  // namespace anygemm::plugin
