// The cases of attention that the tests share with `anygemm conform`, and random ones.
#pragma once

#include <cstdint>

#include "host/tools/harness/attention_runs.h"
#include "tests/support/device.h"

namespace anygemm::test {

using host::cases::AttentionCase;
using host::cases::describe;
using host::cases::forcing;
using host::cases::kernels_of_family;
using host::cases::ResidentAttention;
using host::cases::run_guarded;
using host::cases::small_attention;

// A valid problem of any types, head sizes, strides, masks and biases, and either level of determinism.
host::Attention random_attention(uint64_t seed, uint64_t most_queries = 24, uint64_t most_keys = 700);

// Forces any legal kernel, perhaps with shared weights or streamed queries, and any split.
host::PlanOptions random_kernel(uint64_t seed, const host::Attention& attention,
                                const host::DeviceFacts& facts);

// Forces a small kernel of each family that the test device has for this problem.
std::vector<host::PlanOptions> small_kernels(const host::Attention& attention, uint32_t split = 1);

// Runs a case on the test device, and fails the running test unless it is right. Returns all of the output's
// bytes.
std::vector<std::byte> checked_output(const AttentionCase& test_case, const host::PlanOptions& options);

}  // namespace anygemm::test
