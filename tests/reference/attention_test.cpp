// Attention's reference against the textbook formula, and that its check finds what a kernel could get wrong.
#include "tests/support/attention.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <functional>
#include <limits>

#include "host/cpu/reference/attention.h"
#include "host/cpu/reference/convert.h"
#include "host/cpu/reference/formats.h"
#include "host/cpu/reference/gemm.h"

namespace anygemm::test {
namespace {

using namespace host;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Operands operands_of(const AttentionCase& test_case) {
  return test_case.operands_at([&](Operand operand) { return host_span(test_case.bytes(operand)).address; });
}

double element(const AttentionCase& test_case, Operand operand, const TensorRow& at, uint64_t column) {
  const TensorDesc& tensor = tensor_of(test_case.attention(), operand);
  const TypeInfo& type = info(tensor.type);
  const uint64_t index = (at.batch * tensor.batch_stride) + (at.head * tensor.head_stride) +
                         (at.row * tensor.row_stride) + (column * tensor.element_stride);
  const std::byte* block =
      &test_case.bytes(operand).at(test_case.offset(operand) + (index / type.length * type.bytes));
  if (!is_quantized(tensor.type)) return load_element(tensor.type, block);
  return weight_format(tensor.type)
      .dequantize(reinterpret_cast<const uint8_t*>(block), 0)
      .weight(index % type.length);
}

// As in the paper on ALiBi, and in ggml.
double alibi_slope(const Attention& attention, uint64_t head) {
  const double whole = std::pow(2, std::floor(std::log2(static_cast<double>(attention.heads))));
  const auto number = static_cast<double>(head);
  return number < whole ? std::pow(std::pow(2, -attention.max_bias / whole), number + 1)
                        : std::pow(std::pow(2, -attention.max_bias / 2 / whole), (2 * (number - whole)) + 1);
}

// The sum of exp(score) * value over the sum of exp(score), with no care for range.
std::vector<double> naive_row(const AttentionCase& test_case, const TensorRow& query) {
  const Attention& attention = test_case.attention();
  std::vector<double> sums(attention.value_dim);
  double total = 0;
  if (attention.has_sinks)
    total = std::exp(load_element(
        Type::f32, &test_case.bytes(Operand::sinks).at(test_case.offset(Operand::sinks) + (4 * query.head))));
  for (uint64_t key = 0; key < attention.keys; ++key) {
    const double ahead = static_cast<double>(key) -
                         static_cast<double>(attention.first_position + static_cast<int64_t>(query.row));
    if (attention.is_causal && ahead > 0) continue;
    if (attention.window != 0 && std::abs(ahead) >= static_cast<double>(attention.window)) continue;
    const TensorRow cell{query.batch, query.head * attention.key_heads / attention.heads, key};
    double score = 0;
    for (uint64_t d = 0; d < attention.key_dim; ++d)
      score += attention.scale * element(test_case, Operand::a, query, d) *
               element(test_case, Operand::b, cell, d);
    if (attention.soft_cap != 0) score = attention.soft_cap * std::tanh(score / attention.soft_cap);
    if (attention.has_mask) {
      const TensorRow line{query.batch % attention.mask_batches, query.head % attention.mask_heads,
                           query.row};
      score += alibi_slope(attention, query.head) * element(test_case, Operand::mask, line, key);
    } else if (attention.max_bias != 0) {
      score -= alibi_slope(attention, query.head) * std::abs(ahead);
    }
    total += std::exp(score);
    for (uint64_t c = 0; c < sums.size(); ++c)
      sums[c] += std::exp(score) * element(test_case, Operand::c, cell, c);
  }
  for (double& sum : sums) sum = total == 0 ? 0 : sum / total;
  return sums;
}

using RowMaker = std::function<std::vector<double>(const TensorRow&)>;

// What a device would leave that computed these rows.
cases::Output output_with(const AttentionCase& test_case, const RowMaker& make_row) {
  const TensorDesc& tensor = test_case.attention().output;
  cases::Output output{.bytes = test_case.bytes(Operand::d)};
  for_each_row(test_case.attention(), Operand::d, [&](const TensorRow& row, uint64_t at) {
    std::byte* next = &output.bytes.at(test_case.offset(Operand::d) + at);
    for (const double value : make_row(row)) {
      store_element(tensor.type, value, next);
      next += bytes_of(tensor.type, tensor.element_stride);
    }
  });
  return output;
}

RowMaker exact_rows(const AttentionCase& test_case) {
  return [&test_case](const TensorRow& row) {
    return exact_attention_values(test_case.attention(), operands_of(test_case),
                                  {row.batch, row.head, row.row});
  };
}

RowMaker changed(const RowMaker& make_row, const std::function<double(double)>& change) {
  return [=](const TensorRow& row) {
    std::vector<double> values = make_row(row);
    std::ranges::transform(values, values.begin(), change);
    return values;
  };
}

// Whether some element is outside its bound, whatever the RMS error is.
bool is_caught(const AttentionCase& test_case, const RowMaker& make_row) {
  return !test_case.verdict(output_with(test_case, make_row)).check.passed();
}

TEST_CASE("attention's reference agrees with the textbook formula", "[reference]") {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    const AttentionCase test_case(random_attention(seed, 6, 150), {.seed = seed});
    double worst = 0;
    const cases::Output output = output_with(test_case, [&](const TensorRow& row) {
      std::vector<double> naive = naive_row(test_case, row);
      const std::vector<double> exact = exact_rows(test_case)(row);
      for (size_t c = 0; c < naive.size(); ++c) worst = std::max(worst, std::abs(naive[c] - exact[c]));
      return naive;
    });
    CAPTURE(seed);
    CHECK(worst < 1e-12);
    check_passed(test_case.verdict(output));
  }
}

TEST_CASE("the check of attention catches what a kernel could get wrong", "[reference]") {
  // Each is as loose as its type gets, as narrowing is allowed.
  for (const Type type : {Type::f32, Type::f16, Type::bf16, Type::q8_0, Type::q4_1}) {
    Attention attention = small_attention(13, 264, type);
    attention.has_sinks = true;
    attention.soft_cap = 20;
    attention.max_bias = 8;
    const AttentionCase test_case(attention);
    const RowMaker right = exact_rows(test_case);
    CAPTURE(info(type).name);
    check_passed(test_case.verdict(output_with(test_case, right)));

    // The roundings of these two types, all at their worst, can cover one light key.
    const uint64_t together = type == Type::bf16 || type == Type::q4_1 ? 8 : 1;
    for (const uint64_t dropped : {0U, 63U, 263U}) {
      AttentionCase without_key = test_case;
      without_key.change(Operand::mask, [&](const TensorRow&, uint64_t key, double bias) {
        return key / together == dropped / together ? -kInfinity : bias;
      });
      CAPTURE(dropped);
      CHECK(is_caught(test_case, exact_rows(without_key)));
    }
    const auto catches = [&](void (*spoil)(Attention&)) {
      Attention other = attention;
      spoil(other);
      const AttentionCase other_case(other);
      return is_caught(test_case, exact_rows(other_case));
    };
    CHECK(catches([](Attention& other) { other.has_sinks = false; }));
    CHECK(catches([](Attention& other) { other.soft_cap = 0; }));
    CHECK(catches([](Attention& other) { other.max_bias = 4; }));
    CHECK(catches([](Attention& other) { other.is_causal = true; }));
    // One row has its neighbour's head.
    CHECK(is_caught(test_case, [&](TensorRow row) {
      if (row.head == 3 && row.row == 12) row.head = 2;
      return right(row);
    }));
    CHECK(is_caught(test_case, changed(right, [](double) { return 0.0; })));
    CHECK(!test_case.verdict({.bytes = test_case.bytes(Operand::d)}).check.passed());
  }
}

TEST_CASE("a small error in every element of attention fails the RMS limit", "[reference]") {
  const AttentionCase test_case(small_attention(13, 264));
  const Verdict verdict = test_case.verdict(
      output_with(test_case, changed(exact_rows(test_case), [](double x) { return x * 1.004; })));
  CHECK(!verdict.passed);
  CHECK(verdict.message.find("RMS error is above") != std::string::npos);
}

TEST_CASE("a write between attention's results is caught", "[reference]") {
  Attention attention = small_attention(2, 20);
  attention.output.row_stride += 1;
  const AttentionCase test_case(attention);
  cases::Output output = output_with(test_case, exact_rows(test_case));
  check_passed(test_case.verdict(output));
  output.bytes.at(test_case.offset(Operand::d) + (4 * attention.heads * attention.value_dim)) = std::byte{0};
  CHECK(!test_case.verdict(output).passed);
}

TEST_CASE("attention's bound holds a result among its values, however large the scores", "[reference]") {
  Attention attention = small_attention(2, 100);
  attention.scale = 1e30;
  const AttentionCase test_case(attention);
  const RowMaker right = exact_rows(test_case);
  CHECK(!is_caught(test_case, right));
  CHECK(is_caught(test_case, changed(right, [](double x) { return x + 20; })));
}

TEST_CASE("a row of attention must be zero if it sees nothing, and not finite if its value is not",
          "[reference]") {
  AttentionCase test_case(small_attention(2, 20));
  SECTION("all keys are hidden") {
    test_case.change(Operand::mask, [](const TensorRow&, uint64_t, double) { return -kInfinity; });
    CHECK(!is_caught(test_case, changed(exact_rows(test_case), [](double) { return 0.0; })));
    CHECK(is_caught(test_case, changed(exact_rows(test_case), [](double) { return 1e-30; })));
  }
  SECTION("one value is infinite") {
    test_case.change(Operand::c, [](const TensorRow& row, uint64_t column, double x) {
      return row.row == 5 && column == 1 ? kInfinity : x;
    });
    CHECK(!is_caught(test_case, changed(exact_rows(test_case), [](double) { return std::nan(""); })));
    CHECK(is_caught(test_case,
                    changed(exact_rows(test_case), [](double x) { return std::isfinite(x) ? x : 0; })));
  }
}

TEST_CASE("a sample of attention's rows has the last one, and is described as a sample", "[reference]") {
  // Each query sees one key, so the reference is quick although the problem is large.
  Attention attention = small_attention(40, 3000, Type::f16, 1024, 1024);
  attention.has_mask = false;
  attention.window = 1;
  attention.k.row_stride = attention.v.row_stride = 0;
  const AttentionCase test_case(attention);
  cases::Output output = output_with(test_case, exact_rows(test_case));
  Operands operands = operands_of(test_case);
  operands[Operand::d].address = host_span(output.bytes).address + test_case.offset(Operand::d);

  const CheckResult result = check_attention(attention, operands, {.coverage = Coverage::screened});
  REQUIRE(result.compared < result.elements);
  CHECK(host::describe(result).starts_with("passed: " + std::to_string(result.compared) + " of " +
                                           std::to_string(result.elements) + " elements compared;"));
  store_element(Type::f32, 100,
                &output.bytes.at(test_case.offset(Operand::d) + operands[Operand::d].bytes - 4));
  CHECK(check_attention(attention, operands, {.coverage = Coverage::screened}).failures == 1);
}

}  // namespace
}  // namespace anygemm::test
