#include "host/ops/update/update.h"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "host/core/arithmetic.h"
#include "host/core/error.h"
#include "host/ops/gemm/cost_model.h"
#include "host/ops/gemm/key_builder.h"
#include "host/ops/gemm/portable.h"
#include "host/plan/plan_builder.h"
#include "host/plan/push.h"

namespace anygemm::host {
namespace {

using std::to_string;

// shaders/update/update.comp
enum class Reach : uint32_t { whole, to_diagonal, from_diagonal };
enum class UpdateWord : uint32_t {
  marks = 0,
  d = 2,
  stride = 4,
  vectors = 6,
  alpha = 22,
  major_count = 24,
  minor_count = 25,
  first_item = 26,
  item_count = 27,
  rank = 28,
  reach = 29,
};
constexpr uint32_t kVectorWords = 4;
constexpr uint32_t kSquareSide = 64;
constexpr uint64_t kItemIterations = 256;

// Portable arithmetic in integer code takes some hundreds of operations for an element, where memory
// would allow some tens.
constexpr double kIntegerPathFactor = 16;
constexpr uint64_t kMaxVectorBytes = uint64_t{1} << 60;

struct Vector {
  Operand operand;
  uint64_t offset;  // In elements, as is the increment.
  uint64_t length;
  int64_t increment;

  // From the element at the lowest address to the one at the highest.
  [[nodiscard]] uint64_t span() const { return saturating_multiply(length - 1, stride()); }
  [[nodiscard]] uint64_t stride() const {
    const auto bits = static_cast<uint64_t>(increment);
    return increment < 0 ? 0 - bits : bits;
  }
};

// The factors of one outer product: for the rows, and for the columns.
using Term = std::pair<Vector, Vector>;

[[noreturn]] void refuse(const std::string& fault) { throw Error(Failure::invalid_argument, fault); }

bool is_symmetric(const Update& update) { return update.triangle != Triangle::both; }
bool reads_y(const Update& update) { return !is_symmetric(update) || update.rank == 2; }
bool ends_at_diagonal(const Update& update) {
  return (update.layout == Layout::row_major) == (update.triangle == Triangle::lower);
}

// A GEMM with the update's D and alpha, whose checks and sizes serve the update too.
Problem gemm_like(const Update& update) {
  const MatrixDesc input{.type = update.type};
  return {.m = update.m,
          .n = update.n,
          .k = 1,
          .a = input,
          .b = input,
          .d = {.type = update.type, .layout = update.layout, .leading_dimension = update.leading_dimension},
          .alpha = update.alpha,
          .determinism = update.determinism};
}

void check_update(const Update& update, const DeviceFacts& facts) {
  if (update.type != Type::f32 && update.type != Type::f64)
    refuse("type is " + std::string(info(update.type).name) + "; an update takes f32 or f64");
  if (update.rank != 1 && update.rank != 2)
    refuse("rank is " + to_string(update.rank) + "; it must be 1 or 2");
  if (is_symmetric(update) && update.m != update.n)
    refuse("m is " + to_string(update.m) + " and n is " + to_string(update.n) +
           "; a triangle needs them equal");
  if (update.x_increment == 0) refuse("x_increment is 0");
  if (update.y_increment == 0 && reads_y(update)) refuse("y_increment is 0");
  validate(gemm_like(update));
  if (update.type == Type::f64 && !facts.float64)
    throw Error(Failure::unsupported, "f64 needs the device feature shaderFloat64");
}

std::vector<Term> terms_of(const Update& update) {
  const Vector x{Operand::a, 0, update.m, update.x_increment};
  const Vector y{Operand::b, 0, update.n, update.y_increment};
  if (update.rank == 1) return {{x, is_symmetric(update) ? x : y}};
  if (is_symmetric(update)) return {{x, y}, {y, x}};
  return {{x, y},
          {{Operand::a, update.u_offset, update.m, update.x_increment},
           {Operand::b, update.v_offset, update.n, update.y_increment}}};
}

OperandNeeds needs_of(const Update& update) {
  OperandNeeds needs = operand_needs(gemm_like(update));
  const auto bytes_of_operand = [&](Operand operand) -> uint64_t& {
    return needs.bytes.at(static_cast<size_t>(operand));
  };
  const uint64_t size = element_bytes(update.type);
  bytes_of_operand(Operand::a) = bytes_of_operand(Operand::b) = 0;
  for (const Term& term : terms_of(update)) {
    for (const Vector& vector : {term.first, term.second}) {
      const uint64_t elements = saturating_add(saturating_add(vector.offset, vector.span()), 1);
      const uint64_t bytes = saturating_multiply(elements, size);
      if (bytes > kMaxVectorBytes) {
        refuse(vector.operand == Operand::a ? "x's size overflows: check x_increment and u_offset"
                                            : "y's size overflows: check y_increment and v_offset");
      }
      bytes_of_operand(vector.operand) = std::max(bytes_of_operand(vector.operand), bytes);
      // The last term has u and v, whose offsets repeat x and y.
      needs.matrix_axes.at(static_cast<size_t>(vector.operand)) =
          axes_with_gaps(size, {{{vector.stride() * size, vector.length}, {vector.offset * size, 2}}});
    }
  }
  if (is_symmetric(update)) {
    needs.triangle = {.stride = std::max(update.leading_dimension, update.m) * size,
                      .side = static_cast<uint32_t>(update.m),
                      .element_bytes = static_cast<uint8_t>(size),
                      .ends_at_diagonal = ends_at_diagonal(update)};
  }
  return needs;
}

Dispatch arguments_of(const Update& update, uint64_t first_item, uint64_t items) {
  const uint64_t bytes = element_bytes(update.type);
  const bool is_row_major = update.layout == Layout::row_major;
  const MatrixView d = view_of(gemm_like(update), Operand::d);
  Push push(UpdateWord::marks);
  push.address(UpdateWord::d, Operand::d);
  push.wide(UpdateWord::stride, (is_row_major ? d.row_stride : d.column_stride) * bytes);
  auto word = static_cast<uint32_t>(UpdateWord::vectors);
  for (Term term : terms_of(update)) {
    if (!is_row_major) std::swap(term.first, term.second);
    for (const Vector& vector : {term.first, term.second}) {
      push.address(word, vector.operand,
                   (vector.offset + (vector.increment < 0 ? vector.span() : 0)) * bytes);
      push.wide(word + 2, static_cast<uint64_t>(vector.increment) * bytes);
      word += kVectorWords;
    }
  }
  push.wide(UpdateWord::alpha, update.type == Type::f64 ? std::bit_cast<uint64_t>(update.alpha)
                                                        : nearest_f32_bits(update.alpha));
  push.word(UpdateWord::major_count, is_row_major ? update.m : update.n);
  push.word(UpdateWord::minor_count, is_row_major ? update.n : update.m);
  push.word(UpdateWord::rank, update.rank);
  const Reach reach = ends_at_diagonal(update) ? Reach::to_diagonal : Reach::from_diagonal;
  push.word(UpdateWord::reach, static_cast<uint32_t>(is_symmetric(update) ? reach : Reach::whole));
  push.word(UpdateWord::first_item, first_item);
  push.word(UpdateWord::item_count, items);
  return push.take();
}

uint64_t item_count(const Update& update) {
  const uint64_t down = divide_up(update.m, kSquareSide);
  const uint64_t across = divide_up(update.n, kSquareSide);
  const uint64_t items = is_symmetric(update) ? divide_up(down, 2) * (across + 1) : down * across;
  if (items > UINT32_MAX) throw Error(Failure::unsupported, "d is too large to update in one plan");
  return items;
}

}  // namespace

Plan make_update_plan(const Update& update, const DeviceFacts& facts, const PlanOptions& options) {
  check_update(update, facts);
  validate(options);
  const bool is_portable = update.determinism == Determinism::portable;
  const std::string module =
      "update_" + std::string(info(update.type).name) + (is_portable ? "_portable" : "");
  if (!is_used(gemm_like(update), Operand::a)) return {.kernel = module};

  const OperandNeeds needs = needs_of(update);
  const Target target(facts);
  KeyBuilder key(module, kPassThreads);
  key.set(Constant::tile_m, kSquareSide);
  key.set(Constant::canonical_results, update.determinism != Determinism::run);
  key.set(Constant::rounds_to_nearest, is_portable && facts.rounds_to_nearest);
  const double square_bytes = 2.0 * kSquareSide * kSquareSide * element_bytes(update.type);
  const double memory_rate = target.quirks.memory_bytes_per_second_per_unit * target.compute_units();
  const PackPass pass{.pipeline = key.take(),
                      .items = item_count(update),
                      .item_seconds = square_bytes / memory_rate * (is_portable ? kIntegerPathFactor : 1)};

  const auto seconds = [&](uint64_t count) { return pack_seconds(pass, count); };
  const auto arguments = [&](uint64_t first, uint64_t count) { return arguments_of(update, first, count); };
  Plan plan = PlanBuilder::build(target, options, 0, [&](PlanBuilder& builder) {
    builder.add_items(pass.pipeline, {.count = pass.items,
                                      .workgroup_cap = builder.pass_workgroup_cap(),
                                      .item_iterations = kItemIterations,
                                      .seconds = seconds,
                                      .arguments = arguments,
                                      .are_tiles = true});
  });
  plan.kernel = module;
  plan.tile = {kSquareSide, kSquareSide, update.rank};
  plan.needs = needs;
  return plan;
}

}  // namespace anygemm::host
