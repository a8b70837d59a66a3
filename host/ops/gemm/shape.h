#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

#include "host/ops/gemm/gemm.h"
#include "host/ops/gemm/problem.h"

// The shape of a GEMM: the key by which tuning tables list kernels, and how far apart two keys are.
namespace anygemm::host {

enum class InputForm { along_k, across_k, packed };

struct InputShape {
  Type type = Type::f32;
  InputForm form = InputForm::along_k;
  bool is_unaligned = false;  // Its rows or columns do not all start on 16 bytes.
  auto operator<=>(const InputShape&) const = default;
};

// All that decides which kernel is fastest for a GEMM, as the kernels see it. Tuning tables, the tuner's
// journal and logs of shapes hold it as one line of text; docs/tuning.md has the grammar.
struct GemmShape {
  InputShape a;
  InputShape b;
  Type d_type = Type::f32;
  bool d_is_row_major = false;
  Narrowing narrowing;
  Determinism determinism = Determinism::run;
  uint64_t experts = 0;
  std::array<uint64_t, 2> batch_count{1, 1};
  uint64_t m = 0;
  uint64_t k = 0;
  uint64_t n = 0;
  auto operator<=>(const GemmShape&) const = default;
};

GemmShape shape_of(const Gemm& gemm);
// A problem of that shape, with its inputs as they are before any packing.
Problem plain_problem_of(const GemmShape& shape);

std::string text_of(const GemmShape& shape);
// The text without the sides: what a kernel's pipelines depend on.
std::string kind_of(const GemmShape& shape);
// Throws an Error that names the word at fault, or says why no GEMM has that shape.
GemmShape parse_shape(std::string_view text);

// Whether the same GEMM has the same kernels to choose from at `level`. An i8 GEMM has them at every level.
bool shares_kernels_with(const GemmShape& shape, Determinism level);

// How unlike two shapes are, in doublings of their sides. Infinite if what is fast on one says nothing of the
// other.
double distance_between(const GemmShape& x, const GemmShape& y);

}  // namespace anygemm::host
