// Attention through ggml's interface alone, against f64.
#include <algorithm>
#include <catch2/generators/catch_generators.hpp>
#include <map>
#include <utility>

#include "tests/ggml/session.h"

namespace anygemm::test {
namespace {

constexpr int64_t kHeadDim = 64, kKeyHeads = 2, kHeads = 4;
constexpr int64_t kTokenLength = kHeadDim * kHeads;
// Enough for matrix units, and with a tile that is not full.
constexpr int64_t kPromptTokens = 33;
constexpr int64_t kVisibleCells = 40;
// What rounding the queries, the weights and a quantized cache to f16 may cost.
constexpr double kTolerance = 2e-3;
// Flash attention may round them to bf16 beside a cache of that type, which has three bits fewer.
constexpr double kBf16Tolerance = 8 * kTolerance;

struct Shape {
  ggml_type cache = GGML_TYPE_F16;
  int64_t tokens = 1;
  bool is_flash = true;
  int64_t cells = 256;
  int64_t streams = 1;
  const char* device = "anygemm0";
  ggml_type query = GGML_TYPE_F32;
  ggml_type value_cache = cache;
};

// The nodes that llama.cpp builds with flash attention on or off. Each query sees the first cells.
class Attention : public Session {
 public:
  explicit Attention(const Shape& given) : Session(given.device), shape(given) {
    load();
    for (int64_t token = 0; token < shape.tokens; ++token)
      std::fill_n(&mask[token * shape.cells], kVisibleCells, 0);
    ggml_context* c = nodes();
    if (shape.is_flash) {
      graph_of({flash_node()});
    } else {
      ggml_tensor* probabilities = ggml_soft_max_ext(c, ggml_mul_mat(c, k_, q_), mask_, kScale, 0);
      graph_of({ggml_cont(c, ggml_permute(c, ggml_mul_mat(c, v_, probabilities), 0, 2, 1, 3))});
    }
  }

  ggml_tensor* flash_node() { return ggml_flash_attn_ext(nodes(), q_, k_, v_, mask_, kScale, 0, 0); }
  // All streams then read the first one's keys and values.
  void shrink_cache_to_one_stream() { k_->ne[3] = v_->ne[3] = 1; }

  float* query(int64_t token, int64_t head) { return &queries[(head * shape.tokens + token) * kHeadDim]; }
  // Key heads are counted through all streams.
  float* key(int64_t cell, int64_t head) { return &keys[(head * shape.cells + cell) * kHeadDim]; }
  float& value(int64_t cell, int64_t head, int64_t element) {
    return values[value_index(cell, head, element)];
  }

  std::vector<float> run() {
    write(q_, encoded(q_, queries));
    write(k_, stored(k_, keys));
    write(v_, stored(v_, values));
    write(mask_, encoded(mask_, mask));
    return result();
  }

  // Of the first stream.
  void check_each_token(const std::vector<float>& found) {
    const bool is_bf16 = shape.is_flash && shape.cache == GGML_TYPE_BF16;
    queries = decoded(q_, encoded(q_, queries));
    const std::vector<float> k = decoded(k_, stored(k_, keys));
    const std::vector<float> v = decoded(v_, stored(v_, values));
    for (int64_t token = 0; token < shape.tokens; ++token) {
      std::vector<float> expected;
      for (int64_t head = 0; head < kHeads; ++head) attend(token, head, k, v, expected);
      CAPTURE(token);
      CHECK(distance(row_of(found, token, kTokenLength), expected) < (is_bf16 ? kBf16Tolerance : kTolerance));
    }
  }

  const Shape shape;

 private:
  static constexpr float kScale = 0.125F;

  ggml_tensor* q_ = state(shape.query, kHeadDim, shape.tokens, kHeads, shape.streams);
  ggml_tensor* k_ = state(shape.cache, kHeadDim, shape.cells, kKeyHeads, shape.streams);
  ggml_tensor* v_ = shape.is_flash
                        ? state(shape.value_cache, kHeadDim, shape.cells, kKeyHeads, shape.streams)
                        : state(shape.value_cache, shape.cells, kHeadDim, kKeyHeads, shape.streams);
  ggml_tensor* mask_ = state(GGML_TYPE_F16, shape.cells, shape.tokens);

  // A quantizer takes only finite values. Any other goes to its block's scale, as an overflow would.
  static Bytes stored(const ggml_tensor* tensor, const std::vector<float>& elements) {
    if (!ggml_is_quantized(tensor->type)) return encoded(tensor, elements);
    std::vector<float> finite = elements;
    std::ranges::replace_if(
        finite, [](float x) { return !std::isfinite(x); }, 0);
    Bytes bytes = encoded(tensor, finite);
    for (size_t i = 0; i < elements.size(); ++i) {
      if (std::isfinite(elements[i])) continue;
      const ggml_fp16_t scale = ggml_fp32_to_fp16(elements[i]);
      std::memcpy(&bytes[i / ggml_blck_size(tensor->type) * ggml_type_size(tensor->type)], &scale,
                  sizeof scale);
    }
    return bytes;
  }

  [[nodiscard]] int64_t value_index(int64_t cell, int64_t head, int64_t element) const {
    return head * shape.cells * kHeadDim +
           (shape.is_flash ? cell * kHeadDim + element : element * shape.cells + cell);
  }

  void attend(int64_t token, int64_t head, const std::vector<float>& k, const std::vector<float>& v,
              std::vector<float>& results) {
    const int64_t key_head = head / (kHeads / kKeyHeads);
    std::vector<double> scores(&mask[token * shape.cells], &mask[token * shape.cells] + shape.cells);
    for (int64_t cell = 0; cell < shape.cells; ++cell) {
      for (int64_t i = 0; i < kHeadDim && std::isfinite(scores[cell]); ++i)
        scores[cell] +=
            double{kScale} * query(token, head)[i] * k[(key_head * shape.cells + cell) * kHeadDim + i];
    }
    const double peak = std::ranges::max(scores);
    double total = 0;
    std::array<double, kHeadDim> sums{};
    for (int64_t cell = 0; cell < shape.cells; ++cell) {
      if (std::isinf(scores[cell])) continue;
      const double weight = std::exp(scores[cell] - peak);
      total += weight;
      for (int64_t i = 0; i < kHeadDim; ++i) sums.at(i) += weight * v[value_index(cell, key_head, i)];
    }
    for (const double sum : sums) results.push_back(static_cast<float>(sum / total));
  }

 public:
  std::vector<float> queries = random_values(q_, 1, 1);
  std::vector<float> keys = random_values(k_, 2, 1);
  std::vector<float> values = random_values(v_, 3, 1);
  std::vector<float> mask = std::vector<float>(shape.tokens * shape.cells, -INFINITY);
};

void multiply(float* first, int64_t count, float factor) {
  for (int64_t i = 0; i < count; ++i) first[i] *= factor;
}

void multiply(std::vector<float>& all, float factor) { multiply(all.data(), std::ssize(all), factor); }

// Spoils the last key head's cells: one among the visible ones, one next to them and one far off. Only the
// last token of a prompt sees them.
void check_masked_cells(const Shape& shape) {
  constexpr std::array<int64_t, 3> kCells{7, kVisibleCells, 201};
  Attention attention(shape);
  const int64_t seer = shape.tokens > 1 ? shape.tokens - 1 : -1;
  for (int64_t token = 0; token < shape.tokens; ++token) {
    for (const int64_t cell : kCells)
      attention.mask[token * shape.cells + cell] = token == seer ? 0 : -INFINITY;
  }
  const std::vector<float> clean = attention.run();
  attention.check_each_token(clean);

  const int64_t key_head = kKeyHeads * shape.streams - 1;
  const std::vector<float> keys = attention.keys;
  const std::vector<float> values = attention.values;
  for (const bool is_key : {false, true}) {
    for (const float poison : {INFINITY, -INFINITY, NAN, 6e4F}) {
      CAPTURE(is_key, poison);
      attention.keys = keys;
      attention.values = values;
      for (const int64_t cell : kCells) {
        const int64_t element = cell % kHeadDim;
        (is_key ? attention.key(cell, key_head)[element] : attention.value(cell, key_head, element)) = poison;
      }
      const std::vector<float> found = attention.run();
      int64_t changed = 0;
      for (int64_t row = 0; row < shape.streams * shape.tokens * kHeads; ++row) {
        const std::vector<float> own = row_of(found, row, kHeadDim);
        const bool sees =
            seer >= 0 && row >= (shape.streams * shape.tokens - 1) * kHeads + kHeads / kKeyHeads;
        if (!sees && own != row_of(clean, row, kHeadDim)) ++changed;
        // An infinite key may score minus infinity, which is a weight of zero.
        if (sees && (is_key ? std::isnan(poison) : !std::isfinite(poison)))
          CHECK_FALSE(std::ranges::all_of(own, [](float x) { return std::isfinite(x); }));
      }
      CHECK(changed == 0);
    }
  }
}

TEST_CASE("A masked cell changes no bit of flash attention, whoever else can see it") {
  const ggml_type cache = GENERATE(GGML_TYPE_F16, GGML_TYPE_Q8_0);
  const int64_t tokens = GENERATE(int64_t{1}, kPromptTokens);
  CAPTURE(ggml_type_name(cache), tokens);
  check_masked_cells({.cache = cache, .tokens = tokens});
}

TEST_CASE("A masked cell changes no bit in the other types of cache", "[wide]") {
  const ggml_type cache = GENERATE(GGML_TYPE_F32, GGML_TYPE_BF16, GGML_TYPE_Q4_0, GGML_TYPE_Q4_1,
                                   GGML_TYPE_Q5_0, GGML_TYPE_Q5_1, GGML_TYPE_IQ4_NL);
  const int64_t tokens = GENERATE(int64_t{1}, kPromptTokens);
  CAPTURE(ggml_type_name(cache), tokens);
  check_masked_cells({.cache = cache, .tokens = tokens});
}

TEST_CASE("A masked cell changes no bit on a device without matrix units") {
  check_masked_cells({.tokens = kPromptTokens, .device = "anygemm1"});
}

TEST_CASE("A masked cell changes no bit with flash attention off") {
  check_masked_cells({.is_flash = false});
  check_masked_cells({.tokens = kPromptTokens, .is_flash = false, .streams = 2});
  check_masked_cells({.cache = GGML_TYPE_F32, .tokens = 2, .is_flash = false, .cells = 203});
  check_masked_cells({.cache = GGML_TYPE_BF16, .tokens = 3, .is_flash = false, .cells = 1028, .streams = 2});
}

TEST_CASE("A masked cell changes no bit at the level batch, with flash attention off") {
  const Environment level("ANYGEMM_DETERMINISM", "batch");
  check_masked_cells({.is_flash = false});
}

TEST_CASE("Attention keeps the range of its inputs", "[subnormals]") {
  const ggml_type cache = GENERATE(GGML_TYPE_F16, GGML_TYPE_Q8_0);
  const int64_t tokens = GENERATE(int64_t{1}, kPromptTokens);
  CAPTURE(ggml_type_name(cache), tokens);
  Attention attention({.cache = cache, .tokens = tokens});

  SECTION("large queries beside ordinary ones, and keys that are subnormal") {
    for (int64_t head = 0; head < kHeads; ++head) {
      for (int64_t token = 0; token < tokens; token += 2)
        multiply(attention.query(token, head), kHeadDim, 5e4F);
    }
    multiply(attention.keys, 2e-5F);
  }
  SECTION("tiny queries, and large keys") {
    multiply(attention.queries, cache == GGML_TYPE_F16 ? 1e-5F : 1e-6F);
    multiply(attention.keys, cache == GGML_TYPE_F16 ? 1e4F : 1e6F);
  }
  SECTION("values that are subnormal") { multiply(attention.values, 2e-5F); }
  SECTION("a large value with a tiny weight") {
    multiply(attention.values, 1e-4F);
    for (int64_t token = 0; token < tokens; ++token) attention.mask[token * attention.shape.cells + 5] = -16;
    for (int64_t i = 0; i < kKeyHeads * kHeadDim; ++i)
      attention.value(5, i / kHeadDim, i % kHeadDim) = cache == GGML_TYPE_F16 ? 6e4F : 5e6F;
  }
  attention.check_each_token(attention.run());
}

TEST_CASE("Keys and values that are subnormal count with flash attention off", "[subnormals]") {
  const int64_t tokens = GENERATE(int64_t{1}, kPromptTokens);
  CAPTURE(tokens);
  Attention attention({.tokens = tokens, .is_flash = false});
  multiply(attention.queries, 5e4F);
  multiply(attention.keys, 2e-5F);
  multiply(attention.values, 2e-5F);
  attention.check_each_token(attention.run());
}

TEST_CASE("The time budget changes no bit of attention at a long context") {
  const auto run = [] {
    std::vector<std::vector<float>> results;
    for (const int64_t tokens : {int64_t{8}, kPromptTokens}) {
      Attention attention({.tokens = tokens, .cells = 4096, .streams = 2});
      for (size_t cell = 0; cell < attention.mask.size(); cell += 512) attention.mask[cell] = 0;
      results.push_back(attention.run());
    }
    return results;
  };
  const std::vector<std::vector<float>> expected = run();
  const Environment budget("ANYGEMM_TIME_BUDGET_MS", "0.5");
  const bool is_same = run() == expected;
  CHECK(is_same);
}

TEST_CASE("Queries may be f16 or bf16, and keys and values may differ in type", "[wide]") {
  for (const Shape& shape :
       {Shape{.query = GGML_TYPE_F16, .value_cache = GGML_TYPE_Q5_1},
        Shape{.cache = GGML_TYPE_Q8_0, .query = GGML_TYPE_BF16, .value_cache = GGML_TYPE_F32}}) {
    CAPTURE(ggml_type_name(shape.query));
    Attention attention(shape);
    spy() = {};
    attention.check_each_token(attention.run());
    CHECK(spy().dispatches > 0);
  }
}

TEST_CASE("The keys and values of one stream may serve all") {
  Attention attention({.streams = 2});
  for (std::vector<float>* cache : {&attention.keys, &attention.values})
    std::copy_n(cache->begin(), cache->size() / 2, cache->begin() + std::ssize(*cache) / 2);
  const std::vector<float> expected = attention.run();
  attention.value(0, kKeyHeads, 0) += 1;
  REQUIRE(attention.run() != expected);
  attention.shrink_cache_to_one_stream();
  CHECK(attention.result() == expected);
}

TEST_CASE(
    "Above the level run, a token's attention does not depend on its batch or on masked cells after it") {
  const Environment level("ANYGEMM_DETERMINISM", GENERATE("batch", "portable"));
  constexpr int64_t kSeen = 1200;
  Attention alone({.cells = 1280});
  Attention among({.tokens = kPromptTokens, .cells = 2048});
  constexpr int64_t kToken = kPromptTokens - 2;
  for (int64_t head = 0; head < kHeads; ++head)
    std::copy_n(alone.query(0, head), kHeadDim, among.query(kToken, head));
  for (int64_t head = 0; head < kKeyHeads; ++head) {
    std::copy_n(alone.key(0, head), kSeen * kHeadDim, among.key(0, head));
    std::copy_n(&alone.value(0, head, 0), kSeen * kHeadDim, &among.value(0, head, 0));
  }
  std::fill_n(alone.mask.begin(), kSeen, 0);
  std::fill_n(&among.mask[kToken * among.shape.cells], kSeen, 0);
  const std::vector<float> expected = alone.run();
  alone.check_each_token(expected);
  CHECK(row_of(among.run(), kToken, kTokenLength) == expected);
}

TEST_CASE("All layers share one plan of attention, and take turns with a workspace") {
  // This level does not split so few keys, so no barrier within a plan hides one that is missing between two.
  const Environment level("ANYGEMM_DETERMINISM", "batch");
  Attention attention({});
  const std::vector<float> expected = attention.run();
  const uint64_t plans = spy().attention_plans;
  CHECK(plans == 2);  // Its own, and that of the size at which its kernel is chosen.

  // These do not depend on each other, so only their workspaces order them.
  std::vector<ggml_tensor*> layers(8);
  for (ggml_tensor*& layer : layers) ggml_set_output(layer = attention.flash_node());
  attention.graph_of(layers);
  spy().workspace_uses.clear();
  attention.result();
  CHECK(spy().attention_plans == plans);
  for (const ggml_tensor* layer : layers) CHECK(read(layer) == expected);

  std::map<uint64_t, WorkspaceUse> last_uses;
  int handovers = 0;
  for (const WorkspaceUse& use : spy().workspace_uses) {
    const WorkspaceUse last = std::exchange(last_uses.try_emplace(use.workspace, use).first->second, use);
    if (last.output == use.output) continue;
    ++handovers;
    CHECK(use.fences_before > last.fences_after);
  }
  CHECK(handovers > 0);
}

TEST_CASE("Attention that a mask made fast does not lengthen the submissions of later attention") {
  constexpr double kBudgetSeconds = 2e-3;
  constexpr double kDeviceSlowness = 4;
  const Environment budget("ANYGEMM_TIME_BUDGET_MS", "2");
  Attention attention({.cells = 4096, .streams = 2});
  Clock& clock = spy().clock;

  // The plugin sees the device's true pace, and then attention of which the mask hides 99%.
  Session other;
  ggml_tensor* row = other.state(GGML_TYPE_F32, kTokenLength);
  other.load();
  clock.slowness = kDeviceSlowness;
  other.result(ggml_scale(other.nodes(), row, 2));

  clock.slowness = kDeviceSlowness / 100;
  attention.run();

  std::ranges::fill(attention.mask, 0.0F);
  clock = {.slowness = kDeviceSlowness, .learnt = clock.learnt};
  attention.run();
  CHECK(clock.total_seconds > 4 * kBudgetSeconds);
  CHECK(clock.longest_seconds <= kBudgetSeconds);
}

}  // namespace
}  // namespace anygemm::test
