#include "tests/api/fixture.h"

#include <catch2/catch_test_macros.hpp>

#include "tests/support/device.h"

namespace anygemm::test {
namespace {

using host::Operand;

anygemm_device_options on_test_device(anygemm_device_options options, host::DeviceOptions& shared) {
  options.device = shared.device.c_str();
  options.disk_cache = options.cache_directory != nullptr ? 1 : 0;
  options.ignore_user_limits = 1;
  options.validation = static_cast<uint32_t>(shared.instance.validation);
  if (options.log != nullptr) return options;
  options.log_user = &shared.instance.log;
  options.log = [](void* log, uint32_t severity, const char* message) {
    // The next kernel would hide it.
    if (std::string_view(message).find("failed its self-test") != std::string_view::npos)
      severity = ANYGEMM_LOG_ERROR;
    (*static_cast<host::Log*>(log))(static_cast<host::Severity>(severity), message);
  };
  return options;
}

anygemm_matrix public_matrix(const host::MatrixDesc& desc) {
  return {.type = static_cast<anygemm_type>(desc.type),
          .layout = static_cast<uint32_t>(desc.layout),
          .transposed = desc.transposed ? 1U : 0U,
          .packing = static_cast<uint32_t>(desc.packing),
          .leading_dimension = desc.leading_dimension,
          .batch_stride = {desc.batch_stride[0], desc.batch_stride[1]},
          .batch_divisor = {desc.batch_divisor[0], desc.batch_divisor[1]}};
}

}  // namespace

ApiFixture::ApiFixture(anygemm_device_options options)
    : shared_options_(device_options()), device(on_test_device(options, shared_options_)) {}

void ApiFixture::check_refusal(anygemm_status status, const std::string& words, anygemm_status expected) {
  check_failure(status, error, expected, words);
  error = {};
}

void ApiFixture::check_on_host_memory(const Case& test_case) {
  std::vector<std::byte> d = test_case.bytes(Operand::d);
  device.multiply(public_problem(test_case.problem()), public_host_operands(test_case, d));
  check_passed(test_case.verdict(d));
}

namespace {

anygemm_tensor public_tensor(const host::TensorDesc& tensor) {
  return {.type = static_cast<anygemm_type>(tensor.type),
          .element_stride = tensor.element_stride,
          .row_stride = tensor.row_stride,
          .head_stride = tensor.head_stride,
          .batch_stride = tensor.batch_stride};
}

}  // namespace

anygemm_attention public_attention(const host::Attention& attention) {
  const auto flag = [](bool is_set, uint32_t bit) { return is_set ? bit : 0; };
  return {.struct_size = sizeof(anygemm_attention),
          .flags = flag(attention.is_causal, ANYGEMM_ATTENTION_CAUSAL) |
                   flag(attention.has_mask, ANYGEMM_ATTENTION_WITH_MASK) |
                   flag(attention.has_sinks, ANYGEMM_ATTENTION_WITH_SINKS),
          .batches = attention.batches,
          .queries = attention.queries,
          .keys = attention.keys,
          .heads = attention.heads,
          .key_heads = attention.key_heads,
          .key_dim = attention.key_dim,
          .value_dim = attention.value_dim,
          .q = public_tensor(attention.q),
          .k = public_tensor(attention.k),
          .v = public_tensor(attention.v),
          .mask = public_tensor(attention.mask),
          .output = public_tensor(attention.output),
          .mask_heads = attention.mask_heads,
          .mask_batches = attention.mask_batches,
          .first_position = attention.first_position,
          .window = attention.window,
          .scale = attention.scale,
          .soft_cap = attention.soft_cap,
          .max_bias = attention.max_bias,
          .narrowing = flag(attention.narrowing.f16, ANYGEMM_NARROW_TO_F16) |
                       flag(attention.narrowing.bf16, ANYGEMM_NARROW_TO_BF16),
          .determinism = static_cast<uint32_t>(attention.determinism)};
}

anygemm_problem public_problem(const host::Problem& problem) {
  anygemm_problem result = anygemm_problem_init(ANYGEMM_F32, problem.m, problem.n, problem.k);
  std::ranges::copy(problem.batch_count, std::begin(result.batch_count));
  result.a = public_matrix(problem.a);
  result.b = public_matrix(problem.b);
  result.c = public_matrix(problem.c);
  result.d = public_matrix(problem.d);
  result.alpha = problem.alpha;
  result.beta = problem.beta;
  result.bias = static_cast<uint32_t>(problem.bias);
  result.bias_type = static_cast<anygemm_type>(problem.bias_type);
  result.activation = static_cast<uint32_t>(problem.activation);
  if (problem.narrowing.f16) result.narrowing |= ANYGEMM_NARROW_TO_F16;
  if (problem.narrowing.bf16) result.narrowing |= ANYGEMM_NARROW_TO_BF16;
  if (problem.narrowing.int8) result.narrowing |= ANYGEMM_NARROW_TO_INT8;
  if (problem.has_a_scales) result.side_arrays |= ANYGEMM_WITH_A_SCALES;
  if (problem.has_b_scales) result.side_arrays |= ANYGEMM_WITH_B_SCALES;
  if (is_groupwise(problem.a.type)) {
    if (problem.groups.has_zeros) result.side_arrays |= ANYGEMM_WITH_A_ZEROS;
    result.group_size = problem.groups.size;
    result.group_rows = problem.groups.rows;
    result.group_scale_type = static_cast<anygemm_type>(problem.groups.scale_type);
  }
  result.experts = problem.routing.experts;
  std::ranges::copy(problem.routing.id_stride, std::begin(result.id_stride));
  result.b_period = problem.routing.b_period;
  result.determinism = static_cast<uint32_t>(problem.determinism);
  return result;
}

anygemm_host_operands public_host_operands(const Case& test_case, std::vector<std::byte>& d_bytes) {
  const host::Operands spans = test_case.host_operands(d_bytes);
  const auto first = [&](Operand operand) { return &test_case.bytes(operand).at(test_case.offset(operand)); };
  anygemm_host_operands operands = anygemm_host_operands_init(
      first(Operand::a), spans[Operand::a].bytes, first(Operand::b), spans[Operand::b].bytes,
      &d_bytes.at(test_case.offset(Operand::d)), spans[Operand::d].bytes);
  operands.c = test_case.options().d_is_c ? static_cast<const void*>(operands.d) : first(Operand::c);
  operands.c_bytes = spans[Operand::c].bytes;
  const auto set = [&](Operand operand, const void*& pointer, uint64_t& bytes) {
    bytes = spans[operand].bytes;
    if (bytes != 0) pointer = first(operand);
  };
  set(Operand::bias, operands.bias, operands.bias_bytes);
  set(Operand::a_scales, operands.a_scales, operands.a_scales_bytes);
  set(Operand::a_zeros, operands.a_zeros, operands.a_zeros_bytes);
  set(Operand::b_scales, operands.b_scales, operands.b_scales_bytes);
  set(Operand::ids, operands.ids, operands.ids_bytes);
  return operands;
}

CaseInBuffers::CaseInBuffers(Device& device, const Case& test_case, uint64_t workspace_bytes)
    : device_(device) {
  for (const Operand operand : kCaseOperands) {
    buffers_.emplace(operand, device.allocate(test_case.bytes(operand).size()));
  }
  upload(test_case);
  const host::Operands spans =
      test_case.operands_at([&](Operand operand) { return buffers_.at(operand).span().address; });
  const auto span = [&](Operand operand) {
    return anygemm_span{spans[operand].address, spans[operand].bytes};
  };
  operands.a = span(Operand::a);
  operands.b = span(Operand::b);
  operands.c = span(Operand::c);
  operands.d = span(Operand::d);
  operands.bias = span(Operand::bias);
  operands.a_scales = span(Operand::a_scales);
  operands.a_zeros = span(Operand::a_zeros);
  operands.b_scales = span(Operand::b_scales);
  operands.ids = span(Operand::ids);
  if (workspace_bytes == 0) return;
  operands.workspace =
      buffers_.emplace(Operand::workspace, device.allocate(workspace_bytes)).first->second.span();
}

void CaseInBuffers::upload(const Case& test_case) {
  for (const Operand operand : kCaseOperands) {
    device_.upload(buffers_.at(operand), 0, test_case.bytes(operand).data(), test_case.bytes(operand).size());
  }
}

std::vector<std::byte> CaseInBuffers::download(Operand operand) const {
  const Buffer& buffer = buffers_.at(operand);
  std::vector<std::byte> bytes(buffer.span().bytes);
  device_.download(buffer, 0, bytes.data(), bytes.size());
  return bytes;
}

void check_failure(anygemm_status status, const anygemm_error& error, anygemm_status expected,
                   const std::string& words) {
  const std::string message(&error.message[0]);
  CAPTURE(words, message);
  CHECK(status == expected);
  CHECK(error.status == expected);
  CHECK(message.find(words) != std::string::npos);
}

}  // namespace anygemm::test
