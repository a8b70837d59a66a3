#include "host/cpu/portable/epilogue.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "host/cpu/portable/elements.h"
#include "host/cpu/portable/functions.h"
#include "host/cpu/reference/stored.h"
#include "host/ops/gemm/portable.h"

namespace anygemm::host::portable {
namespace {

using Line = std::array<float, kMostBlockSide>;

// An operand of the epilogue, walked in the order in which D's block lies in memory.
struct Walk {
  Type type = Type::f32;
  std::byte* corner = nullptr;  // Null if the problem lacks the operand.
  uint64_t line_stride = 0;
  uint64_t stride = 0;  // Along a line. Zero if one value serves it all.

  explicit operator bool() const { return corner != nullptr; }
  [[nodiscard]] std::byte* line_at(size_t line) const {
    return corner + line * line_stride * element_bytes(type);
  }

  void read(const Kernels& kernels, size_t line, size_t count, Line& out) const {
    if (stride > 1) return widen(kernels, {type, line_at(line), 1, count, stride}, out.data(), 1);
    widen(kernels, {type, line_at(line), stride == 0 ? 1 : count}, out.data(), 0);
    if (stride == 0) std::fill_n(out.begin() + 1, count - 1, out[0]);
  }

  [[nodiscard]] uint32_t word(size_t line, size_t i) const {
    uint32_t value = 0;
    if (corner != nullptr) std::memcpy(&value, line_at(line) + i * stride * sizeof(value), sizeof(value));
    return value;
  }
};

class Epilogue {
 public:
  Epilogue(const Kernels& kernels, const Problem& problem, const Operands& operands, const BlockSums& sums)
      : kernels_(kernels), problem_(problem), operands_(operands), sums_(sums) {
    const MatrixView d = view_of(problem, Operand::d);
    along_rows_ = d.column_stride == 1 && (d.row_stride != 1 || sums.columns.count > 1);
    line_count_ = static_cast<size_t>(along_rows_ ? sums.rows.count : sums.columns.count);
    length_ = static_cast<size_t>(along_rows_ ? sums.columns.count : sums.rows.count);
    sums_line_stride_ = along_rows_ ? sums.row_stride : sums.column_stride;
    sums_stride_ = along_rows_ ? sums.column_stride : sums.row_stride;
    d_ = matrix(Operand::d);
    if (is_used(problem, Operand::c)) c_ = matrix(Operand::c);
    if (problem.bias != Bias::none) {
      bias_ = vector(Operand::bias, problem.bias_type, 0, problem.bias == Bias::per_row);
    }
    if (sums.exact == nullptr) return;
    if (problem.has_a_scales) {
      a_scales_ = vector(Operand::a_scales, Type::f32,
                         matrix_number(problem, operands, Operand::a, sums.batch), true);
    }
    if (problem.has_b_scales) {
      b_scales_ = vector(Operand::b_scales, Type::f32,
                         matrix_number(problem, operands, Operand::b, sums.batch), false);
    }
  }

  void store() const {
    for (size_t line = 0; line < line_count_; ++line) {
      if (d_.type == Type::i32) {
        store_wrapped(line);
      } else {
        store_rounded(line);
      }
    }
  }

 private:
  [[nodiscard]] Walk walk(Type type, std::byte* corner, uint64_t row_stride, uint64_t column_stride) const {
    return along_rows_ ? Walk{type, corner, row_stride, column_stride}
                       : Walk{type, corner, column_stride, row_stride};
  }

  [[nodiscard]] Walk matrix(Operand operand) const {
    const MatrixView view = view_of(problem_, operand);
    return walk(view.type,
                element_at(problem_, operands_, operand, sums_.batch, sums_.rows.first, sums_.columns.first),
                view.row_stride, view.column_stride);
  }

  // Vector `number` of those that the operand holds, with an element for each row or each column of D.
  [[nodiscard]] Walk vector(Operand operand, Type type, uint64_t number, bool per_row) const {
    const uint64_t first =
        per_row ? number * problem_.m + sums_.rows.first : number * problem_.n + sums_.columns.first;
    return walk(type, bytes_at(operands_[operand], first * element_bytes(type)), per_row ? 1 : 0,
                per_row ? 0 : 1);
  }

  void read_scaled_sums(size_t line, Line& x) const {
    const auto alpha = std::bit_cast<float>(nearest_f32_bits(problem_.alpha));
    const size_t first = line * sums_line_stride_;
    if (sums_.exact != nullptr) {
      for (size_t i = 0; i < length_; ++i) {
        x[i] = alpha * static_cast<float>(static_cast<int32_t>(sums_.exact[first + i * sums_stride_]));
      }
    } else if (sums_.totals != nullptr) {
      for (size_t i = 0; i < length_; ++i) x[i] = alpha * sums_.totals[first + i * sums_stride_];
    } else {
      std::fill_n(x.begin(), length_, 0.0F);
    }
  }

  void store_rounded(size_t line) const {
    Line x;
    Line operand;
    const auto combine = [&](const Walk& from, auto operation) {
      if (!from) return;
      from.read(kernels_, line, length_, operand);
      for (size_t i = 0; i < length_; ++i) x[i] = operation(x[i], operand[i]);
    };
    const auto beta = std::bit_cast<float>(nearest_f32_bits(problem_.beta));
    read_scaled_sums(line, x);
    combine(a_scales_, [](float value, float scale) { return value * scale; });
    combine(b_scales_, [](float value, float scale) { return value * scale; });
    combine(c_, [beta](float value, float c) { return value + beta * c; });
    combine(bias_, [](float value, float bias) { return value + bias; });
    if (problem_.activation == Activation::relu) {
      for (size_t i = 0; i < length_; ++i) x[i] = x[i] < 0 ? 0 : x[i];
    }
    if (problem_.activation == Activation::gelu)
      std::transform(x.begin(), x.begin() + length_, x.begin(), gelu);
    if (problem_.activation == Activation::silu)
      std::transform(x.begin(), x.begin() + length_, x.begin(), silu);
    narrow(x.data(), length_, d_.type, d_.line_at(line));
  }

  void store_wrapped(size_t line) const {
    const auto alpha = static_cast<uint32_t>(static_cast<int32_t>(problem_.alpha));
    const auto beta = static_cast<uint32_t>(static_cast<int32_t>(problem_.beta));
    const int32_t least = problem_.activation == Activation::relu ? 0 : INT32_MIN;
    std::array<int32_t, kMostBlockSide> x;
    for (size_t i = 0; i < length_; ++i) {
      const uint32_t sum =
          sums_.exact == nullptr ? 0 : sums_.exact[line * sums_line_stride_ + i * sums_stride_];
      x[i] =
          std::max(static_cast<int32_t>(alpha * sum + beta * c_.word(line, i) + bias_.word(line, i)), least);
    }
    std::memcpy(d_.line_at(line), x.data(), length_ * sizeof(int32_t));
  }

  const Kernels& kernels_;
  const Problem& problem_;
  const Operands& operands_;
  const BlockSums& sums_;
  bool along_rows_;
  size_t line_count_;
  size_t length_;
  size_t sums_line_stride_;
  size_t sums_stride_;
  Walk d_;
  Walk c_;
  Walk bias_;
  Walk a_scales_;
  Walk b_scales_;
};

}  // namespace

void store_block(const Kernels& kernels, const Problem& problem, const Operands& operands,
                 const BlockSums& sums) {
  Epilogue(kernels, problem, operands, sums).store();
}

}  // namespace anygemm::host::portable
