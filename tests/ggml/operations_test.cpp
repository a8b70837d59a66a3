// The plugin's small kernels, at the ends of their range.
#include <algorithm>
#include <bit>
#include <catch2/generators/catch_generators.hpp>
#include <numeric>

#include "tests/ggml/session.h"

namespace anygemm::test {
namespace {

TEST_CASE("RoPE is as exact at a far position as at a near one") {
  constexpr int64_t kHead = 128;
  constexpr int32_t kStep = 3;
  const char* device = GENERATE("anygemm0", "anygemm1");
  const int mode = GENERATE(GGML_ROPE_TYPE_NORMAL, GGML_ROPE_TYPE_NEOX);
  const float frequency_scale = GENERATE(1.0F, 0.3F);
  CAPTURE(device, mode, frequency_scale);
  const std::vector<int32_t> far{5, 131'071, 1'048'575, 10'000'000, -1'048'575, INT32_MAX - kStep};
  const int64_t tokens = std::ssize(far);

  Session session(device);
  ggml_tensor* input = session.state(GGML_TYPE_F32, kHead, 1, tokens);
  std::array<ggml_tensor*, 3> positions{};
  for (ggml_tensor*& each : positions) each = session.state(GGML_TYPE_I32, tokens);
  session.load();
  std::vector<int32_t> further = far;
  for (int32_t& position : further) position += kStep;
  write(positions[0], far);
  write(positions[1], further);
  write(positions[2], std::vector<int32_t>(tokens, kStep));
  const auto rope = [&](ggml_tensor* heads, ggml_tensor* at) {
    return ggml_rope_ext(session.nodes(), heads, at, nullptr, kHead, mode, 0, 5e5F, frequency_scale, 0, 1, 0,
                         0);
  };

  const std::vector<float> x = read(input);
  const std::vector<float> turned = session.result(rope(input, positions[0]));
  const int64_t partner = mode == GGML_ROPE_TYPE_NEOX ? kHead / 2 : 1;
  for (int64_t token = 0; token < tokens; ++token) {
    const double angle = double{frequency_scale} * far[token];
    const int64_t first = token * kHead;
    const std::vector expected{
        static_cast<float>(x[first] * std::cos(angle) - x[first + partner] * std::sin(angle)),
        static_cast<float>(x[first] * std::sin(angle) + x[first + partner] * std::cos(angle))};
    CAPTURE(far[token]);
    CHECK(distance({turned[first], turned[first + partner]}, expected) < 1e-5);
  }
  // Attention sees only the difference of two positions, and that must hold for every pair.
  const std::vector<float> in_two_steps = session.result(rope(rope(input, positions[0]), positions[2]));
  CHECK(distance(session.result(rope(input, positions[1])), in_two_steps) < 1e-5);
}

TEST_CASE("A product by a Hadamard matrix becomes a transform where the kernel and the level allow") {
  // Whether the matrix went unread, after a check of the result.
  const auto transforms = [](const char* device, ggml_type type, int64_t length) {
    CAPTURE(device, ggml_type_name(type), length);
    Session session(device);
    ggml_tensor* matrix = session.state(GGML_TYPE_F32, length, length);
    ggml_tensor* rows = session.state(type, length, 3, 3);
    session.load();
    const float scale = 1 / std::sqrt(static_cast<float>(length));
    std::vector<float> signs(length * length);
    for (uint64_t i = 0; i < signs.size(); ++i)
      signs[i] = std::popcount((i / length) & (i % length)) % 2 == 0 ? scale : -scale;
    write(matrix, signs);
    const std::vector<float> x = decoded(rows, read<uint8_t>(rows));
    std::vector<float> expected(x.size());
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const auto row = x.begin() + (i - i % length);
      expected[i] = std::inner_product(row, row + length, signs.begin() + (i % length * length), 0.0F);
    }
    ggml_tensor* product = ggml_mul_mat(session.nodes(), matrix, rows);
    ggml_mul_mat_set_hint(product, GGML_HINT_SRC0_IS_HADAMARD);
    const std::vector<float> found = session.result(product);
    CHECK(session.splits() == 1);
    CHECK(distance(found, expected) < 2e-6);
    write(matrix, std::vector<float>(signs.size()));
    return session.result() == found;
  };
  for (const int64_t length : {4, 64, 128, 512}) CHECK(transforms("anygemm0", GGML_TYPE_F32, length));
  CHECK(transforms("anygemm1", GGML_TYPE_F16, 128));
  CHECK_FALSE(transforms("anygemm0", GGML_TYPE_F32, 1024));
  const Environment level("ANYGEMM_DETERMINISM", "portable");
  CHECK_FALSE(transforms("anygemm0", GGML_TYPE_F32, 64));
}

TEST_CASE("Scaling by zero clears a recurrent state that another sequence has spoilt") {
  Session session;
  ggml_tensor* state = session.state(GGML_TYPE_F32, 4);
  session.load();
  write(state, std::vector<float>{NAN, INFINITY, -INFINITY, 1});
  CHECK(session.result(ggml_scale_inplace(session.nodes(), state, 0)) == std::vector<float>(4, 0));
}

TEST_CASE("Every f16 is widened exactly, and narrowed back", "[subnormals]") {
  Session session;
  ggml_tensor* halves = session.state(GGML_TYPE_F16, 65536);
  session.load();
  std::vector<ggml_fp16_t> all(65536);
  std::iota(all.begin(), all.end(), 0);
  write(halves, all);
  const std::vector<float> wide = session.result(ggml_cast(session.nodes(), halves, GGML_TYPE_F32));
  ggml_tensor* copy = ggml_cont(session.nodes(), halves);
  session.result(copy);
  const std::vector<ggml_fp16_t> narrow = read<ggml_fp16_t>(copy);
  const auto is_right = [&](ggml_fp16_t bits) {
    const float expected = ggml_fp16_to_fp32(bits);
    if (std::isnan(expected)) return std::isnan(wide[bits]) && std::isnan(ggml_fp16_to_fp32(narrow[bits]));
    return std::bit_cast<uint32_t>(wide[bits]) == std::bit_cast<uint32_t>(expected) && narrow[bits] == bits;
  };
  CHECK(std::ranges::count_if(all, is_right) == std::ssize(all));
}

TEST_CASE("Values and scales that are subnormal in f16 pass through a cache", "[subnormals]") {
  constexpr int64_t kWidth = 256;
  const ggml_type type = GENERATE(GGML_TYPE_F16, GGML_TYPE_Q8_0, GGML_TYPE_Q5_1, GGML_TYPE_IQ4_NL);
  CAPTURE(ggml_type_name(type));
  Session session;
  ggml_tensor* rows = session.state(GGML_TYPE_F32, kWidth, 2);
  ggml_tensor* cache = session.state(type, kWidth, 2);
  ggml_tensor* places = session.state(GGML_TYPE_I32, 2);
  session.load();
  const std::vector<float> values = random_values(rows, 4, 2e-5F);
  write(rows, values);
  write(places, std::vector<int32_t>{0, 1});

  ggml_context* c = session.nodes();
  const std::vector<float> found =
      session.result(ggml_get_rows(c, ggml_set_rows(c, cache, rows, places), places));
  CHECK(session.splits() == 1);
  CHECK(found == decoded(cache, read<uint8_t>(cache)));
  CHECK(distance(found, values) < 1.5 * distance(decoded(cache, encoded(cache, values)), values));
}

TEST_CASE("Each quantized type of cache is written as well as ggml writes it, and read bit for bit") {
  constexpr int64_t kWidth = 96;
  constexpr int64_t kRows = 3;
  const ggml_type type = GENERATE(GGML_TYPE_Q4_0, GGML_TYPE_Q4_1, GGML_TYPE_Q5_0, GGML_TYPE_Q5_1,
                                  GGML_TYPE_Q8_0, GGML_TYPE_IQ4_NL);
  CAPTURE(ggml_type_name(type));
  Session session;
  ggml_tensor* rows = session.state(GGML_TYPE_F32, kWidth, kRows);
  ggml_tensor* cache = session.state(type, kWidth, kRows);
  ggml_tensor* places = session.state(GGML_TYPE_I32, kRows);
  session.load();
  std::vector<float> values = random_values(rows, 4, 1);
  // Some types give a block of zeros the scale -0.
  std::fill_n(values.begin(), 32, 0);
  write(rows, values);
  write(places, std::vector<int32_t>{0, 1, 2});

  ggml_context* c = session.nodes();
  const std::vector<float> found =
      session.result(ggml_get_rows(c, ggml_set_rows(c, cache, rows, places), places));
  CHECK(session.splits() == 1);
  const auto bits = [](float x) { return std::bit_cast<uint32_t>(x); };
  CHECK(std::ranges::equal(found, decoded(cache, read<uint8_t>(cache)), {}, bits, bits));
  CHECK(distance(found, values) < 1.1 * distance(decoded(cache, encoded(cache, values)), values));
}

TEST_CASE("Values that lie just between two codes are quantized as ggml quantizes them") {
  constexpr int64_t kWidth = 128;
  constexpr int64_t kRows = 96;
  const char* device = GENERATE("anygemm0", "anygemm1");
  // ggml's Q8_0 breaks ties in another way on each kind of processor.
  const ggml_type type = GENERATE(GGML_TYPE_Q4_0, GGML_TYPE_Q4_1, GGML_TYPE_Q5_0, GGML_TYPE_Q5_1,
                                  GGML_TYPE_IQ4_NL, GGML_TYPE_Q1_0, GGML_TYPE_Q2_0);
  CAPTURE(device, ggml_type_name(type));
  Session session(device);
  ggml_tensor* rows = session.state(GGML_TYPE_F16, kWidth, kRows);
  ggml_tensor* target = session.state(type, kWidth, kRows);
  session.load();
  // Each block spans 32 or 30 steps of its own length, which f16 holds exactly.
  std::vector<float> values(kWidth * kRows);
  for (int i = 0; i < std::ssize(values); ++i) {
    const int reach = 15 + i / 128 % 2;
    const int steps = i % 32 < 2 ? reach - i % 2 * 2 * reach : i * 7 % (2 * reach) - reach;
    const int length = 33 + i / 256;
    values.at(i) = static_cast<float>(steps * length);
  }
  write(rows, encoded(rows, values));
  Bytes expected(ggml_nbytes(target));
  ggml_get_type_traits(type)->from_float_ref(values.data(), expected.data(), std::ssize(values));

  ggml_context* c = session.nodes();
  const std::vector<float> found = session.result(ggml_cast(c, ggml_cpy(c, rows, target), GGML_TYPE_F32));
  CHECK(session.splits() == 1);
  CHECK(read<uint8_t>(target) == expected);
  CHECK(found == decoded(target, expected));
}

TEST_CASE("Rows of weights in every format are gathered as ggml decodes them") {
  constexpr int64_t kWidth = 512;
  const std::vector<int32_t> rows{4, 0, 4, 2};
  int formats = 0;
  for (int number = 0; number < GGML_TYPE_COUNT; ++number) {
    const auto type = static_cast<ggml_type>(number);
    // The others are for the CPU's own activations.
    if (!ggml_is_quantized(type) || ggml_get_type_traits(type)->to_float == nullptr) continue;
    CAPTURE(ggml_type_name(type));
    ++formats;
    Session session;
    ggml_tensor* table = session.weight(type, kWidth, 5);
    ggml_tensor* places = session.state(GGML_TYPE_I32, std::ssize(rows));
    session.load();
    const Bytes bytes = random_bytes(table, 4);
    write(table, bytes);
    write(places, rows);
    const std::vector<float> found = session.result(ggml_get_rows(session.nodes(), table, places));
    CHECK(session.splits() == 1);
    const std::vector<float> all = decoded(table, bytes);
    for (int64_t i = 0; i < std::ssize(rows); ++i)
      CHECK(distance(row_of(found, i, kWidth), row_of(all, rows.at(i), kWidth)) < 1e-7);
  }
  CHECK(formats >= 25);
}

TEST_CASE("What falls to the CPU is named in one warning") {
  Session session;
  ggml_tensor* weights = ggml_set_name(session.weight(GGML_TYPE_Q8_1, 64, 4), "blk.7.odd.weight");
  ggml_tensor* usual = session.weight(GGML_TYPE_Q3_K, 256, 4);
  ggml_tensor* tokens = session.state(GGML_TYPE_F32, 256, 2);
  ggml_context* c = session.nodes();
  ggml_backend_dev_t device = device_named("anygemm0");
  spy().warnings.clear();
  CHECK(ggml_backend_dev_supports_op(device, ggml_mul_mat(c, usual, tokens)));
  CHECK(spy().warnings.empty());

  const ggml_tensor* refused = ggml_mul_mat(c, weights, session.state(GGML_TYPE_F32, 64, 2));
  CHECK_FALSE(ggml_backend_dev_supports_op(device, refused));
  const std::string warning = std::exchange(spy().warnings, {});
  CAPTURE(warning);
  for (const char* words : {"MUL_MAT of q8_1, f32", "'blk.7.odd.weight'", "CPU"})
    CHECK(warning.find(words) != std::string::npos);
  CHECK_FALSE(ggml_backend_dev_supports_op(device, refused));
  CHECK(spy().warnings.empty());
}

TEST_CASE("RoPE turns f16 subnormals", "[subnormals]") {
  const auto run = [](const char* device) {
    Session session(device);
    ggml_tensor* heads = session.state(GGML_TYPE_F16, 64);
    ggml_tensor* position = session.state(GGML_TYPE_I32, 1);
    session.load();
    write(heads, random_bytes(heads, 4, 2e-5F));
    write(position, std::vector<int32_t>{9});
    ggml_tensor* turned = ggml_rope(session.nodes(), heads, position, 64, GGML_ROPE_TYPE_NORMAL);
    return session.result(ggml_cast(session.nodes(), turned, GGML_TYPE_F32));
  };
  CHECK(distance(run("anygemm0"), run("CPU")) < 1e-3);
}

}  // namespace
}  // namespace anygemm::test
