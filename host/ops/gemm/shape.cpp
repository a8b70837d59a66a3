#include "host/ops/gemm/shape.h"

#include <algorithm>
#include <limits>
#include <set>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/core/text.h"
#include "host/ops/gemm/validate.h"
#include "host/ops/tuning/distance.h"

namespace anygemm::host {
namespace {

using std::to_string;

constexpr std::array<std::string_view, 3> kFormNames{"along", "across", "packed"};
constexpr std::array<std::string_view, 3> kLevelNames{"run", "batch", "portable"};
constexpr std::array<std::string_view, 2> kOutputLayouts{"columns", "rows"};
constexpr std::array<std::string_view, 4> kNarrowingNames{"f16", "bf16", "int8", "f16-pairs"};
constexpr std::array kNarrowings{&Narrowing::f16, &Narrowing::bf16, &Narrowing::int8, &Narrowing::f16_pairs};
constexpr std::string_view kUnaligned = "unaligned";
constexpr uint64_t kAlignedElements = 16;
constexpr uint32_t kUsualGroupSize = 128;

InputShape input_shape_of(const Storage& input) {
  if (input.packing != Packing::none && input.packing != Packing::plain)
    return {input.type, InputForm::packed};
  return {input.type, input.is_row_major ? InputForm::along_k : InputForm::across_k, input.is_unaligned()};
}

// `matrices` are the distinct ones along the inner batch axis.
MatrixDesc input_desc(const InputShape& input, Layout along_k, uint64_t rows, uint64_t k, uint64_t matrices) {
  const bool is_across = input.form == InputForm::across_k;
  uint64_t leading = is_across ? rows : k;
  if (!is_quantized(input.type))
    leading = input.is_unaligned ? leading | 1U : round_up(leading, kAlignedElements);
  const uint64_t elements = saturating_multiply(leading, is_across ? k : rows);
  const Layout across_k = along_k == Layout::row_major ? Layout::column_major : Layout::row_major;
  return {.type = input.type,
          .layout = is_across ? across_k : along_k,
          .leading_dimension = leading,
          .batch_stride = {elements, saturating_multiply(elements, matrices)}};
}

std::string input_text(const InputShape& input) {
  std::string text(info(input.type).name);
  if (input.form != InputForm::along_k)
    text.append(":").append(kFormNames.at(static_cast<size_t>(input.form)));
  if (input.is_unaligned) text.append(":").append(kUnaligned);
  return text;
}

// One word of a shape's text.
class ShapeWord {
 public:
  explicit ShapeWord(std::string_view word) : word_(word) {}

  void read_into(GemmShape& shape, std::string_view name, std::string_view value) const {
    if (name == "a" || name == "b") {
      (name == "a" ? shape.a : shape.b) = input(parts_of(value, ":"));
    } else if (name == "d") {
      const std::vector<std::string_view> parts = parts_of(value, ":");
      if (parts.size() > 2) refuse();
      shape.d_type = type(parts[0]);
      shape.d_is_row_major = parts.size() == 2 && index(parts[1], kOutputLayouts) == 1;
    } else if (name == "narrowing") {
      for (const std::string_view part : parts_of(value, ","))
        shape.narrowing.*kNarrowings.at(index(part, kNarrowingNames)) = true;
    } else if (name == "level") {
      shape.determinism = static_cast<Determinism>(index(value, kLevelNames));
    } else if (name == "batches") {
      shape.batch_count = counts<2>(value);
    } else if (name == "experts") {
      shape.experts = counts<1>(value)[0];
    } else {
      refuse();
    }
  }

  template <size_t Count>
  [[nodiscard]] std::array<uint64_t, Count> counts(std::string_view text) const {
    const std::vector<std::string_view> parts = parts_of(text, "x");
    if (parts.size() != Count) refuse();
    std::array<uint64_t, Count> values{};
    for (size_t i = 0; i < Count; ++i) {
      values.at(i) = number_in<uint64_t>(parts[i]).value_or(0);
      if (values.at(i) == 0) refuse();
    }
    return values;
  }

  [[noreturn]] void refuse() const {
    constexpr size_t kMostShown = 60;
    throw Error(Failure::invalid_argument,
                "'" + on_one_line(std::string(word_.substr(0, kMostShown))) +
                    "' does not belong in a shape such as '4096x32x4096 a=q4_k:packed b=f32 narrowing=f16'");
  }

 private:
  template <size_t Count>
  [[nodiscard]] size_t index(std::string_view name, const std::array<std::string_view, Count>& names) const {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) refuse();
    return static_cast<size_t>(found - names.begin());
  }

  [[nodiscard]] Type type(std::string_view name) const {
    const std::optional<Type> found = type_named(name);
    if (!found) refuse();
    return *found;
  }

  [[nodiscard]] InputShape input(std::vector<std::string_view> parts) const {
    InputShape result{.type = type(parts[0]), .is_unaligned = parts.back() == kUnaligned};
    if (result.is_unaligned) parts.pop_back();
    if (parts.size() > 2) refuse();
    if (parts.size() == 2) result.form = static_cast<InputForm>(index(parts[1], kFormNames));
    return result;
  }

  std::string_view word_;
};

}  // namespace

GemmShape shape_of(const Gemm& gemm) {
  return {.a = input_shape_of(gemm.a),
          .b = input_shape_of(gemm.b),
          .d_type = gemm.d.type,
          .d_is_row_major = gemm.d.is_row_major,
          .narrowing = gemm.narrowing,
          .determinism = gemm.determinism,
          .experts = gemm.routing.experts,
          .batch_count = gemm.batch_count,
          .m = gemm.m,
          .k = gemm.k,
          .n = gemm.n};
}

Problem plain_problem_of(const GemmShape& shape) {
  const uint64_t inner = shape.batch_count[0];
  const uint64_t outputs = saturating_multiply(shape.m, shape.n);
  Problem problem{.m = shape.m,
                  .n = shape.n,
                  .k = shape.k,
                  .batch_count = shape.batch_count,
                  .a = input_desc(shape.a, Layout::row_major, shape.m, shape.k, inner),
                  .b = input_desc(shape.b, Layout::column_major, shape.n, shape.k, inner),
                  .d = {.type = shape.d_type,
                        .layout = shape.d_is_row_major ? Layout::row_major : Layout::column_major,
                        .batch_stride = {outputs, saturating_multiply(outputs, inner)}},
                  .narrowing = shape.narrowing,
                  .determinism = shape.determinism};
  if (is_groupwise(shape.a.type))
    problem.groups.size = shape.k % kUsualGroupSize == 0 ? kUsualGroupSize : info(shape.a.type).length;
  if (shape.experts != 0) {
    problem.routing = {.experts = shape.experts, .id_stride = {1, inner}};
    // A token's experts share its activations.
    problem.b.batch_stride = {0, problem.b.batch_stride[0]};
  }
  return problem;
}

std::string kind_of(const GemmShape& shape) {
  std::string text = "a=";
  text.append(input_text(shape.a)).append(" b=").append(input_text(shape.b));
  text.append(" d=").append(info(shape.d_type).name).append(shape.d_is_row_major ? ":rows" : "");
  std::string_view separator = " narrowing=";
  for (size_t i = 0; i < kNarrowings.size(); ++i) {
    if (shape.narrowing.*kNarrowings.at(i))
      text.append(std::exchange(separator, ",")).append(kNarrowingNames.at(i));
  }
  if (shape.determinism != Determinism::run)
    text.append(" level=").append(kLevelNames.at(static_cast<size_t>(shape.determinism)));
  return text;
}

std::string text_of(const GemmShape& shape) {
  std::string text =
      to_string(shape.m) + "x" + to_string(shape.n) + "x" + to_string(shape.k) + " " + kind_of(shape);
  if (shape.batch_count != std::array<uint64_t, 2>{1, 1})
    text += " batches=" + to_string(shape.batch_count[0]) + "x" + to_string(shape.batch_count[1]);
  if (shape.experts != 0) text += " experts=" + to_string(shape.experts);
  return text;
}

GemmShape parse_shape(std::string_view text) {
  std::vector<std::string_view> words = parts_of(trimmed(text), " \t");
  const auto [m, n, k] = ShapeWord(words[0]).counts<3>(words[0]);
  GemmShape shape{.m = m, .k = k, .n = n};
  words[0] = {};
  std::set<std::string_view> names;
  for (const std::string_view word : words) {
    if (word.empty()) continue;
    const std::vector<std::string_view> sides = parts_of(word, "=");
    if (sides.size() != 2 || !names.insert(sides[0]).second) ShapeWord(word).refuse();
    ShapeWord(word).read_into(shape, sides[0], sides[1]);
  }
  if (!names.contains("b") && !is_quantized(shape.a.type)) shape.b.type = shape.a.type;
  if (!names.contains("d") && shape.a.type == Type::f64) shape.d_type = Type::f64;
  if (!names.contains("d") && shape.a.type == Type::i8) shape.d_type = Type::i32;
  validate(plain_problem_of(shape));
  return shape;
}

bool shares_kernels_with(const GemmShape& shape, Determinism level) {
  return shape.determinism == level || shape.a.type == Type::i8;
}

double distance_between(const GemmShape& x, const GemmShape& y) {
  if (x.a != y.a || x.b != y.b || !shares_kernels_with(x, y.determinism) ||
      (x.experts == 0) != (y.experts == 0))
    return std::numeric_limits<double>::infinity();
  double distance = doublings(x.m, y.m) + doublings(x.n, y.n) + doublings(x.k, y.k) +
                    doublings(saturating_multiply(x.batch_count[0], x.batch_count[1]),
                              saturating_multiply(y.batch_count[0], y.batch_count[1]));
  if (x.experts != 0) distance += doublings(x.experts, y.experts);
  const bool is_alike = x.narrowing == y.narrowing && x.d_type == y.d_type &&
                        x.d_is_row_major == y.d_is_row_major && x.determinism == y.determinism;
  return is_alike ? distance : distance + kSmallDifference;
}

}  // namespace anygemm::host
