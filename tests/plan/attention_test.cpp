// Attention's planner, on saved devices.
#include "tests/support/attention.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>

#include "host/ops/attention/planner.h"
#include "host/ops/attention/shape.h"
#include "tests/device/saved_devices.h"
#include "tests/runtime/helpers.h"

namespace anygemm::test {
namespace {

using namespace host;

Attention llama(uint64_t queries, uint64_t keys, Type cache = Type::f16) {
  return attention_of({.k_type = cache,
                       .v_type = cache,
                       .key_dim = 128,
                       .value_dim = 128,
                       .heads = 32,
                       .key_heads = 8,
                       .mask = MaskKind::given,
                       .queries = queries,
                       .keys = keys});
}

bool do_the_same(const Plan& x_plan, const Dispatch& x, const Plan& y_plan, const Dispatch& y) {
  const auto same_patch = [](const AddressPatch& a, const AddressPatch& b) {
    return a.word == b.word && a.operand == b.operand && a.offset == b.offset;
  };
  return x_plan.pipelines.at(x.pipeline) == y_plan.pipelines.at(y.pipeline) && x.workgroups == y.workgroups &&
         x.push == y.push && std::ranges::equal(x.patches, y.patches, same_patch);
}

// Whether `rest` has exactly the dispatches of `whole` from the first on.
bool is_rest_of(const Plan& rest, const Plan& whole, size_t first) {
  return rest.workspace_bytes == whole.workspace_bytes &&
         std::ranges::equal(
             rest.dispatches, std::span(whole.dispatches).subspan(first),
             [&](const Dispatch& x, const Dispatch& y) { return do_the_same(rest, x, whole, y); });
}

// Why the planner's own kernel cannot run it, or an empty string.
std::string fault_of_choice(const Attention& attention, const DeviceFacts& facts) {
  const Plan plan = make_attention_plan(attention, facts);
  if (plan.dispatches.empty()) return "no dispatches";
  return why_illegal(parse_attention_kernel(plan.kernel).kernel, attention, Target(facts));
}

TEST_CASE("every head size and type of cache has a legal plan", "[plan][sweep]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (const Type type : kCacheTypes) {
      const uint64_t block = info(type).length;
      for (uint64_t dim = block; dim <= kMaxHeadDim; dim += block) {
        // Each size is met as a key's beside an equal, the opposite or the largest value's.
        const uint64_t other = type == Type::f32    ? kMaxHeadDim + 1 - dim
                               : type == Type::bf16 ? kMaxHeadDim
                                                    : dim;
        Attention attention = small_attention(dim / block % 2 == 0 ? 1 : 300, 1000, type, dim, other);
        if (dim % 5 == 0) attention.determinism = Determinism::batch;
        const std::string fault = fault_of_choice(attention, facts);
        if (!fault.empty()) FAIL(facts.name << ": " << fault << ": " << describe(attention));
      }
    }
    Attention largest = small_attention(300, 1000, Type::f32, kMaxHeadDim, kMaxHeadDim);
    for (const Type type : kCacheTypes) {
      largest.v.type = type;
      CAPTURE(facts.name, info(type).name);
      CHECK(fault_of_choice(largest, facts).empty());
    }
  }
}

TEST_CASE("the names of attention's kernels are read back", "[plan]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (const Type type : {Type::f16, Type::bf16}) {
      std::vector<AttentionKernel> kernels = attention_kernels(llama(512, 4096, type), Target(facts));
      if (kernels.front().uses_matrix_units) kernels.front().shares_weights = true;
      CAPTURE(facts.name);
      CHECK(std::ranges::all_of(kernels, [](const AttentionKernel& kernel) {
        const AttentionChoice read = parse_attention_kernel(name_of(AttentionChoice{kernel, 7}));
        return read.kernel == kernel && read.split == 7 && parse_attention_kernel(name_of(kernel)).split == 0;
      }));
    }
  }
  const std::string name = make_attention_plan(llama(1, 64), {}).kernel;
  for (const std::string& bad : {std::string("attention"), name + "x", name.substr(0, name.rfind('-')),
                                 "x" + name, name.substr(0, name.find('/')) + "/split0"}) {
    check_fails([&] { make_attention_plan(llama(1, 64), {}, {.forced_kernel = bad}); },
                Failure::invalid_argument, bad);
  }
}

TEST_CASE("forcing the name of an attention's plan gives that plan again", "[plan][sweep]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (uint64_t seed = 0; seed < 40; ++seed) {
      const Attention attention = random_attention(seed, 600, 50'000);
      const Plan plan = make_attention_plan(attention, facts);
      const Plan forced = make_attention_plan(attention, facts, {.forced_kernel = plan.kernel});
      CAPTURE(facts.name, seed);
      CHECK(forced.kernel == plan.kernel);
      CHECK(is_rest_of(forced, plan, 0));
    }
  }
}

TEST_CASE("a kernel of attention that is avoided or does not suit is not used", "[plan]") {
  const DeviceFacts facts = saved_device("nvidia-h100");
  const Attention attention = llama(512, 4096);
  const auto kernel_under = [&](const PlanOptions& options) {
    return parse_attention_kernel(make_attention_plan(attention, facts, options).kernel).kernel;
  };
  const AttentionKernel best = kernel_under({});
  CHECK(best.uses_matrix_units);
  CHECK(kernel_under({.avoided_kernels = {name_of(best)}}) != best);
  CHECK(!kernel_under({.avoided_kernels = {"matrix"}}).uses_matrix_units);
  check_fails(
      [&] {
        kernel_under({.avoided_kernels = {"matrix", "scalar"}});
      },
      Failure::unsupported, "avoided_kernels");

  Attention exact = attention;
  exact.narrowing = {};
  check_fails([&] { make_attention_plan(exact, facts, {.forced_kernel = name_of(best)}); },
              Failure::unsupported, "narrow");
}

TEST_CASE("attention's slices keep to the budget at a long context", "[plan][sweep]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (const Type type : {Type::f16, Type::q8_0}) {
      const Attention attention = llama(512, 131'072, type);
      const double seconds = make_attention_plan(attention, facts, {.listing = Listing::window}).seconds;
      // The second is shorter than one tile's walk over its keys.
      for (const double budget : {0.05, std::max(seconds / 2000, 1e-4)}) {
        const Plan plan =
            make_attention_plan(attention, facts, {.slice_seconds = budget, .listing = Listing::window});
        CAPTURE(facts.name, plan.kernel, budget);
        CHECK(std::ranges::max(plan.slices, {}, &Slice::seconds).seconds <= budget);
        CHECK(plan.seconds >= 0.99 * seconds);
      }
    }
  }
}

TEST_CASE("attention's workspace is bounded as the queries and keys grow", "[plan][sweep]") {
  constexpr uint64_t kMost = uint64_t{128} << 20U;
  for (const DeviceFacts& facts : saved_devices()) {
    for (const Determinism level : {Determinism::run, Determinism::batch}) {
      for (const auto& [queries, keys] :
           {std::pair{1U, 4096U}, {1U, 1U << 24U}, {512U, 131'072U}, {1U << 18U, 256U}, {8192U, 65'536U}}) {
        Attention attention = llama(queries, keys);
        attention.determinism = level;
        CAPTURE(facts.name, queries, keys, level);
        CHECK(make_attention_plan(attention, facts, {.listing = Listing::window}).workspace_bytes <= kMost);
        // Fixed point on matrix units needs a chunk of the cache, rounded.
        CHECK(least_workspace_bytes(attention, facts) <= kMost / (level == Determinism::run ? 32 : 2));
      }
    }
  }
}

TEST_CASE("no limit changes attention's kernel or its split", "[plan][sweep]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (uint64_t seed = 0; seed < 20; ++seed) {
      const Attention attention = random_attention(seed, 100, 20'000);
      const Plan plan = make_attention_plan(attention, facts);
      const uint64_t least = least_workspace_bytes(attention, facts);
      CAPTURE(facts.name, seed);
      for (const PlanOptions& options : {PlanOptions{.slice_seconds = plan.seconds / 50},
                                         {.slice_seconds = plan.seconds, .slowness = 16},
                                         {.load_percent = 5},
                                         {.workspace_limit = least},
                                         {.workspace_limit = 3 * least}}) {
        const Plan limited = make_attention_plan(attention, facts, options);
        CHECK((limited.kernel == plan.kernel && limited.split == plan.split));
        CHECK(limited.workspace_bytes <= options.workspace_limit);
      }
      check_fails([&] { make_attention_plan(attention, facts, {.workspace_limit = least - 1}); },
                  Failure::invalid_argument, "needs at least " + std::to_string(least));
    }
  }
}

TEST_CASE("the continuation of an attention lists exactly the rest", "[plan][sweep]") {
  for (const DeviceFacts& facts : saved_devices()) {
    for (const Attention& attention : {llama(512, 8192), llama(1, 65'536), llama(40, 2048, Type::q8_0)}) {
      const Plan uncut = make_attention_plan(attention, facts);
      PlanOptions options{
          .workspace_limit = std::max(uncut.workspace_bytes / 2, least_workspace_bytes(attention, facts)),
          .slice_seconds = uncut.seconds / 30};
      const Plan whole = make_attention_plan(attention, facts, options);
      options.forced_kernel = whole.kernel;
      options.workspace_limit = whole.workspace_bytes;
      std::vector<Slice> boundaries = whole.slices;
      std::erase_if(boundaries, [](const Slice& slice) { return slice.tiles_before.value_or(0) == 0; });
      CAPTURE(facts.name, whole.kernel);
      REQUIRE(!boundaries.empty());
      for (size_t i = 0; i < boundaries.size(); i += 1 + boundaries.size() / 5) {
        options.tiles_done = boundaries[i].tiles_before;
        CHECK(
            is_rest_of(make_attention_plan(attention, facts, options), whole, boundaries[i].first_dispatch));
      }
    }
  }
}

TEST_CASE("attention's operations are counted for the keys within reach", "[plan]") {
  for (uint64_t seed = 0; seed < 400; ++seed) {
    Attention attention = random_attention(seed, 60, 90);
    attention.first_position += static_cast<int64_t>(seed % 5 * 40) - 80;
    uint64_t pairs = 0;
    for (uint64_t query = 0; query < attention.queries; ++query) {
      for (uint64_t key = 0; key < attention.keys; ++key) {
        const int64_t behind = attention.first_position + static_cast<int64_t>(query - key);
        const bool is_near =
            attention.window == 0 || std::abs(behind) < static_cast<int64_t>(attention.window);
        if (is_near && (behind >= 0 || !attention.is_causal)) ++pairs;
      }
    }
    CAPTURE(seed);
    CHECK(flops_of(attention) == static_cast<double>(2 * pairs * attention.batches * attention.heads *
                                                     (attention.key_dim + attention.value_dim)));
  }
}

TEST_CASE("the text of an attention's shape is read back", "[plan]") {
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const AttentionShape shape = shape_of(random_attention(seed));
    const std::string text = text_of(shape);
    CAPTURE(text);
    CHECK(is_attention_shape(text));
    CHECK(parse_attention_shape(text) == shape);
    CHECK(shape_of(attention_of(shape)) == shape);
  }
  CHECK(parse_attention_shape("  Attention 512x16384  mask=given heads=32/8 dims=128x128 V=Q8_0 k=q8_0") ==
        shape_of(llama(512, 16384, Type::q8_0)));
  CHECK(!is_attention_shape("512x512x512 a=f16"));
}

TEST_CASE("a bad shape of attention is refused, and the word at fault is named", "[plan]") {
  const std::string good = "attention 4x64 heads=4/2 dims=32x32";
  for (const auto& [text, part] : std::vector<std::pair<std::string, std::string>>{
           {"", "does not start"},
           {"attentions 4x64 heads=4/2 dims=32x32", "'attentions'"},
           {"attention", "lacks"},
           {"attention 4x64 heads=4/2", "lacks"},
           {"attention 4x64x2 heads=4/2 dims=32x32", "'4x64x2'"},
           {"attention 0x64 heads=4/2 dims=32x32", "'0x64'"},
           {"attention 4x99999999999999999999 heads=4/2 dims=32x32", "'4x9999"},
           {"attention 4x64 heads=4/3 dims=32x32", "key_heads"},
           {"attention 4x64 heads=4/2 dims=2048x32", "key_dim"},
           {"attention 4x64 heads=4/2 dims=32x40 v=q8_0", "value_dim"},
           {good + " k=q4_k", "k.type"},
           {good + " k=f17", "'k=f17'"},
           {good + " mask=some", "'mask=some'"},
           {good + " level=portable", "'level=portable'"},
           {good + " batches=-1", "'batches=-1'"},
           {good + " colour=red", "'colour=red'"},
           {good + " heads=4/2", "repeats"}}) {
    CAPTURE(text);
    const std::string& bad = text;
    check_fails([&] { parse_attention_shape(bad); }, Failure::invalid_argument, part);
  }
}

}  // namespace
}  // namespace anygemm::test
