#include "bench/suites.h"

namespace anygemm::bench {
namespace {

using host::Layout;
using host::Type;

Case product(Type type, uint64_t m, uint64_t n, uint64_t k) {
  return {.m = m, .n = n, .k = k, .a_type = type, .b_type = type};
}

Case cube(Type type, uint64_t size) { return product(type, size, size, size); }

void add_other_transposes(std::vector<Case>& cases, const Case& original) {
  for (const Layout a : {Layout::row_major, Layout::column_major}) {
    for (const Layout b : {Layout::column_major, Layout::row_major}) {
      Case transposed = original;
      transposed.a_layout = a;
      transposed.b_layout = b;
      if (transposed != original) cases.push_back(transposed);
    }
  }
}

std::vector<Case> dense() {
  std::vector<Case> cases{
      cube(Type::f16, 4096),
      cube(Type::f16, 8192),
      cube(Type::bf16, 4096),
      cube(Type::bf16, 8192),
      cube(Type::f16, 1024),
      product(Type::f16, 4095, 4097, 4093),
      product(Type::f16, 4096, 1, 14336),
      product(Type::f16, 4096, 8, 14336),
      product(Type::f16, 4096, 32, 14336),
      cube(Type::f32, 4096),
      cube(Type::f32, 8192),
  };
  add_other_transposes(cases, cube(Type::f16, 4096));
  add_other_transposes(cases, cube(Type::f32, 4096));
  return cases;
}

std::vector<Case> small() {
  return {cube(Type::f16, 128), product(Type::bf16, 127, 129, 125), product(Type::f16, 256, 1, 512),
          cube(Type::f32, 128)};
}

// Cases with the same weights are neighbours, so that those are made and uploaded once.
void add_layer(std::vector<Case>& cases, Case layer, std::initializer_list<uint64_t> token_counts) {
  layer.b_type = Type::f32;
  layer.packed = true;
  layer.narrowing = {"f16"};
  for (const uint64_t tokens : token_counts) {
    layer.n = tokens;
    cases.push_back(layer);
  }
}

// The four projections of Llama-3-8B.
std::vector<Case> quantized() {
  std::vector<Case> cases;
  for (const Type type : {Type::q4_0, Type::q4_k, Type::q6_k, Type::q8_0}) {
    for (const Case& layer :
         {Case{.m = 4096, .k = 4096, .a_type = type}, Case{.m = 1024, .k = 4096, .a_type = type},
          Case{.m = 14336, .k = 4096, .a_type = type}, Case{.m = 4096, .k = 14336, .a_type = type}}) {
      add_layer(cases, layer, {1, 2, 4, 8, 16, 32, 64, 128, 512, 2048});
    }
  }
  return cases;
}

// The gate and up projections of Qwen3-30B-A3B.
std::vector<Case> experts() {
  std::vector<Case> cases;
  add_layer(cases, {.m = 768, .k = 2048, .a_type = Type::q4_k, .experts = 128, .used = 8}, {1, 32, 512});
  return cases;
}

std::vector<Case> other_models() {
  const std::vector<Case> layers{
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
  std::vector<Case> cases;
  for (const Case& layer : layers) add_layer(cases, layer, {3, 17, 100, 777});
  return cases;
}

std::vector<Case> int8() {
  Case square = cube(Type::i8, 4096);
  square.d_type = Type::i32;
  std::vector<Case> cases{square, square};
  cases.front().packed = true;
  add_other_transposes(cases, square);
  return cases;
}

std::vector<Case> cpu() {
  std::vector<Case> cases{cube(Type::f32, 1024), cube(Type::f32, 128), product(Type::f32, 4096, 1, 4096),
                          product(Type::f32, 4096, 8, 4096), cube(Type::f16, 1024)};
  add_layer(cases, {.m = 4096, .k = 4096, .a_type = Type::q4_k}, {1, 32});
  return cases;
}

}  // namespace

std::map<std::string, std::vector<Case>> suites() {
  return {{"dense", dense()},     {"small", small()}, {"quantized", quantized()},
          {"experts", experts()}, {"int8", int8()},   {"other-models", other_models()},
          {"cpu", cpu()}};
}

}  // namespace anygemm::bench
