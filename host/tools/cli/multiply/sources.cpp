#include "host/tools/cli/multiply/sources.h"

#include <string>
#include <utility>

#include "host/cpu/reference/fill.h"
#include "host/ops/gemm/validate.h"
#include "host/tools/cli/arrays/matmul.h"
#include "host/tools/cli/synthetic_problem.h"

namespace anygemm::host {
namespace {

Sources random_sources(const MultiplyRequest& request, const std::array<uint64_t, 3>& sizes) {
  const GemmFlags& options = request.gemm;
  const Problem problem = synthetic_problem({.gemm = options, .sizes = sizes, .type = request.random_type});
  validate(Problem{.k = problem.k,
                   .a = {.type = problem.a.type},
                   .b = {.type = problem.b.type},
                   .d = {.type = default_result_type(problem.a.type)},
                   .groups = problem.groups});
  const auto [m, n, k] = sizes;
  const auto generated = [](const char* name, Type type, Shape shape, bool is_bytes = false) {
    return Source({.name = std::string("random ") + name,
                   .type = type,
                   .shape = std::move(shape),
                   .is_bytes = is_bytes});
  };
  const auto for_each_expert = [&](Shape shape) {
    if (options.experts) shape.insert(shape.begin(), options.experts->count);
    return shape;
  };
  const uint64_t a_length = k / info(problem.a.type).length;
  const bool b_has_rows_along_k = options.transposes.b || options.experts;
  Sources sources{
      .a = generated("A", problem.a.type,
                     for_each_expert(options.transposes.a ? Shape{a_length, m} : Shape{m, a_length})),
      .b = generated("B", problem.b.type, b_has_rows_along_k ? Shape{n, k} : Shape{k, n})};
  if (options.experts) sources.ids = generated("ids", Type::i32, {n, options.experts->used});
  if (is_groupwise(problem.a.type)) {
    const Shape shape = for_each_expert({problem.groups.array_rows(m), group_count(problem)});
    sources.a_scales = generated("scales", problem.groups.scale_type, shape);
    if (problem.groups.has_zeros) sources.a_zeros = generated("zero points", Type::i8, shape, true);
  }
  if (problem.has_a_scales) sources.a_scales = generated("scales of A", Type::f32, for_each_expert({m}));
  if (problem.has_b_scales) sources.b_scales = generated("scales of B", Type::f32, {n});
  return sources;
}

Sources file_sources(const MultiplyRequest& request) {
  if (!request.a || !request.b) refuse("multiply needs two files, A.npy and B.npy, or --random M,N,K");
  Sources sources{.a = Source(*request.a), .b = Source(*request.b)};
  if (request.gemm.a_format) sources.a.read_as_blocks(*request.gemm.a_format);
  if (sources.a.info().is_bytes)
    refuse(sources.a.info().name + " is uint8; name the format of its blocks with --a-format");
  return sources;
}

}  // namespace

Source::Source(ArrayInfo generated) : info_(std::move(generated)) { static_cast<void>(info_.byte_count()); }

void Source::read_as_blocks(Type format) {
  const TypeInfo& block = host::info(format);
  const std::string name(block.name);
  if (!info_.is_bytes || info_.shape.empty()) {
    refuse(info_.name + " is " + std::string(info_.type_name()) + " " + shape_text(info_.shape) +
           ", but --a-format " + name + " takes uint8 of the shape (M, bytes in a row)");
  }
  if (info_.shape.back() % block.bytes != 0) {
    refuse(info_.name + ": a row of " + std::to_string(info_.shape.back()) +
           " bytes is not a whole number of " + name + " blocks, which hold " + std::to_string(block.length) +
           " weights in " + std::to_string(block.bytes) + " bytes");
  }
  info_.shape.back() /= block.bytes;
  info_.type = format;
  info_.is_bytes = info_.fortran_order = false;
}

Array Source::load(const Problem& problem, Operand operand) {
  if (!reader_) {
    Array array{.info = info_, .bytes = std::vector<std::byte>(info_.byte_count())};
    fill_operand(problem, operand, array.bytes, 1 + static_cast<uint64_t>(operand));
    return array;
  }
  Array array = reader_->read();
  if (is_quantized(info_.type)) {
    broadcast(array, array.info.shape);
    array.info = info_;
  }
  return array;
}

Sources open_sources(const MultiplyRequest& request) {
  if (request.gemm.a_format && request.gemm.transposes.a) {
    refuse("--trans-a does not go with --a-format: blocks lie along the rows of A");
  }
  Sources sources = request.random ? random_sources(request, *request.random) : file_sources(request);
  const auto open = [](const std::optional<std::filesystem::path>& file, std::optional<Source>& source) {
    if (file) source.emplace(*file);
  };
  open(request.c, sources.c);
  open(request.bias, sources.bias);
  open(request.a_scales, sources.a_scales);
  open(request.a_zeros, sources.a_zeros);
  open(request.b_scales, sources.b_scales);
  open(request.ids, sources.ids);
  return sources;
}

}  // namespace anygemm::host
