#include "bench/cases/suites.h"

#include <array>
#include <cmath>

#include "bench/cases/attention_suites.h"
#include "bench/cases/short_suite.h"
#include "host/core/arithmetic.h"
#include "host/cpu/reference/random.h"

namespace anygemm::bench {
namespace {

using host::Layout;
using host::Type;

GemmCase gemm(Type type, uint64_t m, uint64_t n, uint64_t k) {
  return {.m = m, .n = n, .k = k, .a_type = type, .b_type = type};
}

GemmCase cube(Type type, uint64_t size) { return gemm(type, size, size, size); }

void add_other_transposes(std::vector<GemmCase>& cases, const GemmCase& original) {
  for (const Layout a : {Layout::row_major, Layout::column_major}) {
    for (const Layout b : {Layout::column_major, Layout::row_major}) {
      GemmCase transposed = original;
      transposed.a_layout = a;
      transposed.b_layout = b;
      if (transposed != original) cases.push_back(transposed);
    }
  }
}

std::vector<GemmCase> dense() {
  std::vector<GemmCase> cases{
      cube(Type::f16, 4096),           cube(Type::f16, 8192),           cube(Type::bf16, 4096),
      cube(Type::bf16, 8192),          cube(Type::f16, 1024),           gemm(Type::f16, 4095, 4097, 4093),
      gemm(Type::f16, 4096, 1, 14336), gemm(Type::f16, 4096, 8, 14336), gemm(Type::f16, 4096, 32, 14336),
      cube(Type::f32, 4096),           cube(Type::f32, 8192),
  };
  add_other_transposes(cases, cube(Type::f16, 4096));
  add_other_transposes(cases, cube(Type::f32, 4096));
  return cases;
}

std::vector<GemmCase> small() {
  return {cube(Type::f16, 128), gemm(Type::bf16, 127, 129, 125), gemm(Type::f16, 256, 1, 512),
          cube(Type::f32, 128)};
}

// Cases with the same weights are neighbours, so that those are made and uploaded once.
void add_layer(std::vector<GemmCase>& cases, GemmCase layer, std::initializer_list<uint64_t> token_counts) {
  layer.b_type = Type::f32;
  layer.packed = true;
  layer.narrowing = {"f16"};
  for (const uint64_t tokens : token_counts) {
    layer.n = tokens;
    cases.push_back(layer);
  }
}

// The four projections of Llama-3-8B.
std::vector<GemmCase> quantized() {
  std::vector<GemmCase> cases;
  for (const Type type : {Type::q4_0, Type::q4_k, Type::q6_k, Type::q8_0}) {
    for (const GemmCase& layer :
         {GemmCase{.m = 4096, .k = 4096, .a_type = type}, GemmCase{.m = 1024, .k = 4096, .a_type = type},
          GemmCase{.m = 14336, .k = 4096, .a_type = type}, GemmCase{.m = 4096, .k = 14336, .a_type = type}}) {
      add_layer(cases, layer, {1, 2, 4, 8, 16, 32, 64, 128, 512, 2048});
    }
  }
  return cases;
}

// The gate and up projections of Qwen3-30B-A3B.
std::vector<GemmCase> experts() {
  std::vector<GemmCase> cases;
  add_layer(cases, {.m = 768, .k = 2048, .a_type = Type::q4_k, .experts = 128, .used = 8}, {1, 32, 512});
  return cases;
}

std::vector<GemmCase> other_models() {
  const std::vector<GemmCase> layers{
      {.m = 18944, .k = 3584, .a_type = Type::q4_k},                   // Qwen2.5-7B
      {.m = 3584, .k = 18944, .a_type = Type::q6_k},                   // Qwen2.5-7B
      {.m = 4864, .k = 896, .a_type = Type::q5_0},                     // Qwen2.5-0.5B
      {.m = 11008, .k = 4096, .a_type = Type::q4_0},                   // Llama-2-7B
      {.m = 2048, .k = 8192, .a_type = Type::q8_0},                    // Llama-3.2-1B
      {.m = 9216, .k = 3072, .a_type = Type::q5_k},                    // Phi-3-mini
      {.m = 2304, .k = 9216, .a_type = Type::iq4_nl},                  // Gemma-2-2B
      {.m = 8192, .k = 8192, .a_type = Type::iq4_xs},                  // Llama-3-70B
      {.m = 2880, .k = 2880, .a_type = Type::mxfp4},                   // gpt-oss
      {.m = 13824, .k = 5120, .a_type = Type::w4, .has_zeros = true},  // Llama-2-13B
      {.m = 5120, .k = 5120, .a_type = Type::w8},                      // Llama-2-13B
  };
  std::vector<GemmCase> cases;
  for (const GemmCase& layer : layers) add_layer(cases, layer, {3, 17, 100, 777});
  return cases;
}

std::vector<GemmCase> int8() {
  GemmCase square = cube(Type::i8, 4096);
  square.d_type = Type::i32;
  std::vector<GemmCase> cases{square, square};
  cases.front().packed = true;
  add_other_transposes(cases, square);
  return cases;
}

// Small and large GEMMs of true f32, and large ones as split-f16.
std::vector<GemmCase> single_precision() {
  std::vector<GemmCase> cases;
  for (uint64_t size = 128; size <= 8192; size *= 2) cases.push_back(cube(Type::f32, size));
  for (const uint64_t size : {4096, 8192})
    cases.emplace_back(cube(Type::f32, size)).narrowing = {"f16-pairs"};
  return cases;
}

// Every case may round what ggml-vulkan rounds, and half are in the one layout that it takes.
GemmCase random_case(host::Random random) {
  constexpr std::array kDense{Type::f32, Type::f16, Type::bf16};
  constexpr std::array kQuantized{Type::q4_0, Type::q5_0,   Type::q8_0,   Type::q4_k, Type::q5_k,
                                  Type::q6_k, Type::iq4_nl, Type::iq4_xs, Type::mxfp4};
  // From 1 to 8192. The root favours large sides, or most GEMMs would be over in a launch.
  const auto side = [&] {
    return static_cast<uint64_t>(std::llround(std::exp2(13 * std::sqrt(random.uniform()))));
  };
  const auto layout = [&] { return random.one_in(2) ? Layout::row_major : Layout::column_major; };
  const Type type = random.one_in(2) ? kDense.at(random.below(kDense.size()))
                                     : kQuantized.at(random.below(kQuantized.size()));
  GemmCase drawn{.m = side(), .n = side(), .k = side(), .a_type = type, .b_type = type};
  if (random.one_in(2)) {
    drawn.a_layout = host::is_quantized(type) ? Layout::row_major : layout();
    drawn.b_layout = layout();
    drawn.d_layout = layout();
  }
  if (type == Type::f32 || host::is_quantized(type)) drawn.narrowing = {"f16"};
  if (!host::is_quantized(type)) return drawn;
  drawn.k = host::round_up(drawn.k, host::info(type).length);
  drawn.b_type = Type::f32;
  drawn.packed = true;
  return drawn;
}

std::vector<GemmCase> random_cases() {
  constexpr uint64_t kCount = 200;
  constexpr uint64_t kSeed = 1;
  std::vector<GemmCase> cases;
  cases.reserve(kCount);
  for (uint64_t index = 0; index < kCount; ++index) cases.push_back(random_case({kSeed, index}));
  return cases;
}

std::vector<GemmCase> cpu() {
  std::vector<GemmCase> cases{cube(Type::f32, 1024), cube(Type::f32, 128), gemm(Type::f32, 4096, 1, 4096),
                              gemm(Type::f32, 4096, 8, 4096), cube(Type::f16, 1024)};
  add_layer(cases, {.m = 4096, .k = 4096, .a_type = Type::q4_k}, {1, 32});
  return cases;
}

std::vector<BenchCase> short_at_full_size() {
  std::vector<BenchCase> cases;
  for (const ShortCase& subject : short_suite()) cases.push_back(subject.sizes.back());
  return cases;
}

template <typename Operation>
std::vector<BenchCase> cases_of(const std::vector<Operation>& operations) {
  std::vector<BenchCase> cases;
  cases.reserve(operations.size());
  for (const Operation& operation : operations) cases.push_back({.operation = operation});
  return cases;
}

}  // namespace

std::map<std::string, std::vector<BenchCase>> suites() {
  return {{"dense", cases_of(dense())},
          {"small", cases_of(small())},
          {"report", short_at_full_size()},
          {"quantized", cases_of(quantized())},
          {"experts", cases_of(experts())},
          {"int8", cases_of(int8())},
          {"other-models", cases_of(other_models())},
          {"cpu", cases_of(cpu())},
          {"f32", cases_of(single_precision())},
          {"random", cases_of(random_cases())},
          {"attention", cases_of(attention_suite())},
          {"attention-range", cases_of(attention_range_suite())}};
}

}  // namespace anygemm::bench
