// Attention on forced kernels. `anygemm conform` checks each of its features.
#include "tests/support/attention.h"

#include <catch2/catch_test_macros.hpp>

#include "host/cpu/reference/random.h"
#include "host/ops/attention/planner.h"

namespace anygemm::test {
namespace {

using namespace host;

void check_random_attention(uint64_t seed) {
  CAPTURE(seed);
  Random random(seed, 2);
  const Attention attention = random_attention(seed);
  const AttentionCase test_case(attention, {.seed = seed, .is_misaligned = random.one_in(4)});
  PlanOptions options = random_kernel(seed, attention, device().facts());
  const std::vector<std::byte> expected = checked_output(test_case, options);

  const Plan whole = make_attention_plan(attention, device().facts(), options);
  options.slice_seconds = whole.seconds / 40;
  options.load_percent = random.one_in(4) ? 30 : 100;
  if (random.one_in(2))
    options.workspace_limit =
        least_workspace_bytes(attention, device().facts(), options) * (1 + random.below(4));
  CHECK((run_guarded(device(), test_case, options).bytes == expected));
}

TEST_CASE("random attentions are right, and no limit changes their bits", "[device][wide]") {
  for (uint64_t seed = 1; seed <= 3; ++seed) check_random_attention(seed);
}

TEST_CASE("many more random attentions are right", "[device][exhaustive]") {
  for (uint64_t seed = 4; seed <= 100; ++seed) check_random_attention(seed);
}

TEST_CASE("every candidate kernel of attention is right", "[device][exhaustive]") {
  // These values are wide enough for every number of subgroups along them.
  const auto attention_with = [](uint64_t queries) {
    return small_attention(queries, 264, Type::f16, 64, 128);
  };
  for (const AttentionKernel& kernel : attention_kernels(attention_with(1), Target(device().facts())))
    checked_output(AttentionCase(attention_with((kernel.rows() / 3) + 1)), forcing(kernel, 2));
}

// Every key has the same weight, so a loop that ends early shows.
AttentionCase with_even_weights(Attention attention) {
  attention.scale = 0;
  attention.has_mask = false;
  return AttentionCase(attention);
}

TEST_CASE("thousands of keys are right where the driver caps loops", "[device][loop-cap][wide]") {
  // The time budget is so large that only the driver's limit cuts the work.
  DeviceOptions options = device_options();
  options.submission_seconds = 600;
  Device patient(options);
  Attention long_chunks = small_attention(1, 40'000, Type::f16, 16, 16);
  long_chunks.heads = long_chunks.key_heads = 1;
  long_chunks = with_dense_strides(long_chunks);
  const Attention many_items = small_attention(150, 300, Type::f16, 16, 16);

  for (PlanOptions kernel : small_kernels(long_chunks)) {
    for (const uint32_t load_percent : {100U, 1U}) {
      kernel.load_percent = load_percent;
      const Attention& attention = load_percent == 100 ? long_chunks : many_items;
      for (const AttentionCase& test_case : {with_even_weights(attention), AttentionCase(attention)})
        check_passed(test_case.verdict(run_guarded(patient, test_case, kernel)));
    }
  }
}

}  // namespace
}  // namespace anygemm::test
