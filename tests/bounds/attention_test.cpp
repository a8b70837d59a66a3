// That attention reads and writes nothing outside its operands and its workspace.
#include "tests/support/attention.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <map>

#include "host/ops/attention/planner.h"
#include "tests/bounds/exact_buffer.h"

namespace anygemm::test {
namespace {

using namespace host;

// With each operand in a buffer of its own size. Those that must not be read have none.
void run_exactly(const AttentionCase& test_case, const PlanOptions& options) {
  const CompiledPlan compiled = device().prepare(test_case.attention(), options);
  INFO(compiled.plan().kernel << " on " << describe(test_case.attention()));
  std::map<Operand, ExactBuffer> buffers;
  Operands operands;
  for (const Operand operand : cases::kAttentionOperands) {
    const uint64_t bytes = extent_bytes(test_case.attention(), operand);
    if (bytes == 0) continue;
    const uint64_t offset = test_case.offset(operand);
    const ExactBuffer& buffer = buffers.try_emplace(operand, device(), bytes, offset % 16).first->second;
    std::ranges::copy(std::span(test_case.bytes(operand)).subspan(offset, bytes), buffer.contents().begin());
    operands[operand] = buffer.span();
  }
  ExactBuffer workspace(device(), compiled.plan().workspace_bytes);
  workspace.protect_next_page();
  operands[Operand::workspace] = workspace.span();
  device().run(compiled, operands);

  cases::Output output{.bytes = test_case.bytes(Operand::d)};
  std::ranges::copy(buffers.at(Operand::d).contents(), &output.bytes.at(test_case.offset(Operand::d)));
  check_passed(test_case.verdict(output));
}

// Whole, and then a step at a time in the least workspace.
void run_in_both_ways(const AttentionCase& test_case, PlanOptions options) {
  run_exactly(test_case, options);
  options.slice_seconds = 1e-9;
  options.workspace_limit = least_workspace_bytes(test_case.attention(), device().facts(), options);
  run_exactly(test_case, options);
}

TEST_CASE("attention stays within ragged operands and its workspace", "[.bounds]") {
  // Rows that start on 16 bytes are read 16 bytes at a time, and the last is not padded.
  Attention aligned = small_attention(3, 75, Type::f16, 40, 24);
  aligned.mask.row_stride = 80;
  Attention narrow = aligned;
  narrow.has_sinks = true;
  narrow.output.type = Type::f16;
  // A pass reads this mask.
  Attention long_mask = small_attention(17, 6403, Type::f16, 40, 24);
  long_mask.heads = long_mask.key_heads = 1;
  long_mask = with_dense_strides(long_mask);
  long_mask.mask.row_stride = 6408;
  long_mask.scale = 0;

  for (const PlanOptions& kernel : small_kernels(aligned)) {
    run_in_both_ways(AttentionCase(aligned), kernel);
    run_exactly(AttentionCase(small_attention(3, 0, Type::f16, 40, 24)), kernel);
  }
  for (const PlanOptions& kernel : small_kernels(aligned, 2))
    run_in_both_ways(AttentionCase(narrow, {.is_misaligned = true}), kernel);
  run_exactly(AttentionCase(long_mask), small_kernels(long_mask).back());
}

TEST_CASE("attention stays within odd heads and quantized blocks", "[.bounds]") {
  Attention five_bits = small_attention(3, 75, Type::q5_0, 32, 96);
  five_bits.v.type = Type::q8_0;
  for (const Attention& attention : {small_attention(3, 75, Type::f16, 45, 19), five_bits}) {
    for (const PlanOptions& kernel : small_kernels(attention)) {
      for (const bool is_misaligned : {false, true})
        run_exactly(AttentionCase(attention, {.is_misaligned = is_misaligned}), kernel);
    }
  }
}

TEST_CASE("streamed queries stay within the workspace", "[.bounds]") {
  require(Feature::matrix_f16);
  const Attention attention = small_attention(7, 40, Type::q4_1);
  AttentionKernel kernel = cases::small_kernel(kernels_of_family(true, attention, device().facts()));
  kernel.resident_fragments = 0;
  run_in_both_ways(AttentionCase(attention), forcing(kernel));
}

}  // namespace
}  // namespace anygemm::test
