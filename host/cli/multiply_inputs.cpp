#include "host/cli/multiply_inputs.h"

#include <cmath>
#include <string>
#include <utility>

#include "host/cli/matmul.h"
#include "host/cli/npy.h"
#include "host/error.h"
#include "host/plan/validate.h"
#include "host/reference/convert.h"
#include "host/reference/product.h"
#include "host/reference/random.h"

namespace anygemm::host {
namespace {

[[noreturn]] void refuse(const std::string& cause) { throw Error(Failure::invalid_argument, cause); }

// An array whose shape is known and whose elements are yet to be read or drawn.
class Source {
 public:
  explicit Source(const std::filesystem::path& file) : reader_(file), info_(reader_->info()) {}
  Source(ArrayInfo info, uint64_t seed) : info_(std::move(info)), bytes_(info_.byte_count()), seed_(seed) {}

  [[nodiscard]] const ArrayInfo& info() const { return info_; }

  Array load(bool as_f64) {
    Array array = reader_ ? reader_->read() : Array{.info = info_, .bytes = std::vector<std::byte>(bytes_)};
    if (!reader_) fill_normal(info_.type, array.bytes, seed_);
    if (as_f64) convert(array, Type::f64);
    return array;
  }

 private:
  std::optional<NpyReader> reader_;
  ArrayInfo info_;
  uint64_t bytes_ = 0;
  uint64_t seed_ = 0;
};

std::pair<Source, Source> open_factors(const MultiplyRequest& request) {
  if (!request.random) {
    if (!request.a || !request.b) refuse("multiply needs two files, A.npy and B.npy, or --random M,N,K");
    return {Source(*request.a), Source(*request.b)};
  }
  const auto [m, n, k] = *request.random;
  const Transposes transposes = request.product.transposes;
  const Type type = request.random_type;
  return {Source({.name = "random A", .type = type, .shape = transposes.a ? Shape{k, m} : Shape{m, k}}, 1),
          Source({.name = "random B", .type = type, .shape = transposes.b ? Shape{n, k} : Shape{k, n}}, 2)};
}

void check_bias(const ArrayInfo& bias, Bias per, const MatmulShape& shape) {
  const bool per_row = per == Bias::per_row;
  const Shape vector{per_row ? shape.m : shape.n};
  if (bias.shape == vector || bias.shape == (per_row ? Shape{shape.m, 1} : Shape{1, shape.n})) return;
  refuse(bias.name + " has the shape " + shape_text(bias.shape) + ", but --bias-per " +
         (per_row ? "row" : "column") + " needs " + shape_text(vector));
}

void check_scalar(const char* flag, double value, bool is_f64) {
  if (is_f64 || std::isfinite(round_to(Type::f32, value))) return;
  refuse(std::string(flag) + " is beyond the range of f32; --out-type f64 computes in f64");
}

}  // namespace

Operands LoadedProduct::operands() const {
  Operands operands;
  operands[Operand::a] = host_span(a.bytes);
  operands[Operand::b] = host_span(b.bytes);
  if (c) operands[Operand::c] = host_span(c->bytes);
  if (bias) operands[Operand::bias] = host_span(bias->bytes);
  operands[Operand::d] = host_span(result.bytes);
  return operands;
}

LoadedProduct load_product(const MultiplyRequest& request) {
  LoadedProduct loaded;
  Problem& problem = loaded.problem;
  problem.alpha = request.alpha;
  problem.beta = request.beta.value_or(request.c ? 1 : 0);
  problem.activation = request.activation;
  problem.narrowing = request.product.narrowing;
  if (problem.beta != 0 && !request.c) refuse("--beta scales C: name its file with --c");

  auto [a, b] = open_factors(request);
  const MatmulShape shape = matmul_shape(a.info(), b.info(), request.product.transposes);
  std::optional<Source> c;
  if (request.c) check_broadcasts_to_result(c.emplace(*request.c).info(), shape);
  if (problem.beta == 0) c.reset();
  std::optional<Source> bias;
  if (request.bias) check_bias(bias.emplace(*request.bias).info(), request.bias_per, shape);

  const bool is_f64 = request.product.out_type == Type::f64 || a.info().type == Type::f64 ||
                      b.info().type == Type::f64 || (c && c->info().type == Type::f64) ||
                      (bias && bias->info().type == Type::f64);
  check_scalar("--alpha", problem.alpha, is_f64);
  check_scalar("--beta", problem.beta, is_f64);
  validate(Problem{.m = shape.m, .n = shape.n, .k = shape.k, .batch_count = {0, 0}});
  loaded.result.info = {.name = "the result",
                        .type = is_f64 ? Type::f64 : request.product.out_type.value_or(Type::f32),
                        .shape = shape.result()};
  loaded.result.bytes.resize(loaded.result.info.byte_count());

  loaded.a = a.load(is_f64);
  loaded.b = b.load(is_f64);
  if (c) loaded.c = c->load(is_f64);
  if (bias) {
    problem.bias = request.bias_per;
    problem.bias_type = loaded.bias.emplace(bias->load(is_f64)).info.type;
  }
  lay_out(shape, loaded.a, loaded.b, loaded.c ? &*loaded.c : nullptr, loaded.result.info.type, problem);
  validate(problem);
  return loaded;
}

}  // namespace anygemm::host
