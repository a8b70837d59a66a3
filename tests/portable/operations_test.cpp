// Tests anygemm_attend_cpu and anygemm_apply_cpu against the committed hashes.
#include <anygemm.hpp>
#include <catch2/catch_test_macros.hpp>
#include <cfenv>
#include <map>

#include "host/core/hash.h"
#include "host/cpu/portable/operation_cases.h"
#include "tests/api/fixture.h"

namespace anygemm::test {
namespace {

using host::Operand;

uint64_t attention_hash(const host::CaseLine& line, uint32_t threads) {
  auto bytes = host::attention_operands_of(line);
  const auto span = [&](Operand operand) {
    std::vector<std::byte>& own = bytes.at(static_cast<size_t>(operand));
    return anygemm_span{std::bit_cast<uintptr_t>(own.data()), own.size()};
  };
  anygemm_operands operands = anygemm_operands_init();
  operands.a = span(Operand::a);
  operands.b = span(Operand::b);
  operands.c = span(Operand::c);
  operands.d = span(Operand::d);
  operands.mask = span(Operand::mask);
  operands.sinks = span(Operand::sinks);
  attend_cpu(public_attention(host::attention_of(line)), operands, threads);
  return host::checksum(bytes.at(static_cast<size_t>(Operand::d)));
}

TEST_CASE("the CPU gives the hashes of attention and the functions, in any rounding mode", "[portable]") {
  const std::map<std::string_view, uint32_t> functions{
      {"exp", ANYGEMM_FUNCTION_EXP},           {"sigmoid", ANYGEMM_FUNCTION_SIGMOID},
      {"tanh", ANYGEMM_FUNCTION_TANH},         {"silu", ANYGEMM_FUNCTION_SILU},
      {"gelu", ANYGEMM_FUNCTION_GELU},         {"gelu-tanh", ANYGEMM_FUNCTION_GELU_TANH},
      {"rms-norm", ANYGEMM_FUNCTION_RMS_NORM}, {"layer-norm", ANYGEMM_FUNCTION_LAYER_NORM},
      {"softmax", ANYGEMM_FUNCTION_SOFTMAX}};
  size_t checked = 0;
  for (const host::CaseLine& line : host::operation_cases()) {
    CAPTURE(line.name);
    if (line.part("op", 0) == "attention") {
      CHECK(attention_hash(line, static_cast<uint32_t>(++checked % 3)) == line.hash);
    } else if (const auto function = functions.find(line.part("op", 0)); function != functions.end()) {
      const uint64_t rows = line.count("shape", 0);
      const uint64_t columns = line.count("shape", 1);
      std::vector<float> x;
      for (const uint32_t bits : line.draw("x", host::Type::f32, rows, columns))
        x.push_back(std::bit_cast<float>(bits));
      const double epsilon = line.scalar("epsilon");
      std::fesetround(++checked % 2 == 0 ? FE_UPWARD : FE_TONEAREST);
      apply_cpu(function->second, x.data(), x.data(), rows, columns, epsilon);
      std::fesetround(FE_TONEAREST);
      CHECK(host::checksum(std::as_bytes(std::span(x))) == line.hash);
    }
  }
  CHECK(checked >= 30);
}

TEST_CASE("the CPU's operations name what they refuse", "[portable]") {
  std::array<float, 8> x{};
  anygemm_error error;
  const auto check = [&](anygemm_status status, const std::string& words) {
    check_failure(status, error, ANYGEMM_INVALID_ARGUMENT, words);
  };
  check(anygemm_apply_cpu(11, x.data(), x.data(), 1, 4, 0, &error), "function is 11");
  check(anygemm_apply_cpu(ANYGEMM_FUNCTION_EXP, nullptr, x.data(), 1, 4, 0, &error), "null");
  check(anygemm_apply_cpu(ANYGEMM_FUNCTION_EXP, x.data(), &x[1], 1, 4, 0, &error), "overlap");
  check(anygemm_apply_cpu(ANYGEMM_FUNCTION_RMS_NORM, x.data(), x.data(), 1, 4, -1, &error), "epsilon");
  const anygemm_attention attention = anygemm_attention_init(ANYGEMM_F16, 1, 4, 1, 1, 8, 8);
  const anygemm_operands none = anygemm_operands_init();
  check(anygemm_attend_cpu(nullptr, &none, 1, &error), "attention is null");
  check(anygemm_attend_cpu(&attention, &none, 1, &error), "q");
}

}  // namespace
}  // namespace anygemm::test
