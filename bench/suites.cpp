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

}  // namespace

std::map<std::string, std::vector<Case>> suites() { return {{"dense", dense()}, {"small", small()}}; }

}  // namespace anygemm::bench
