// Tests that the CPU's portable GEMM gives the committed hashes.
#include <catch2/catch_test_macros.hpp>
#include <cfenv>
#include <iostream>
#include <string>
#include <vector>

#include "host/cpu/portable/cases.h"
#include "host/cpu/portable/gemm.h"
#include "host/cpu/portable/processor.h"
#include "tests/portable/hostile_modes.h"

namespace anygemm::test {
namespace {

using host::CpuOptions;
using host::PortableCase;
using host::VectorWidth;

uint64_t hash_on_cpu(const PortableCase& test_case, const CpuOptions& options) {
  std::vector<std::byte> d = test_case.bytes(host::Operand::d);
  portable_gemm(test_case.problem, test_case.host_operands(d), options);
  return output_hash(test_case.problem, d);
}

TEST_CASE("The CPU gives the committed hashes at each vector width and thread count", "[portable]") {
  std::vector<VectorWidth> widths;
  std::string skipped;
  for (const VectorWidth width : host::kVectorWidths) {
    if (cpu_has(width)) widths.push_back(width);
    const bool is_for_this_processor = width == VectorWidth::neon ? ANYGEMM_NEON : ANYGEMM_X86;
    if (!cpu_has(width) && is_for_this_processor) skipped += " " + std::string(width_name(width));
  }
  if (!skipped.empty()) std::cerr << "Vector widths skipped, as this CPU lacks them:" << skipped << '\n';
  REQUIRE(widths.size() >= (ANYGEMM_X86 || ANYGEMM_NEON ? 2 : 1));
  const std::vector<std::string> names = host::portable_case_names();
  REQUIRE(names.size() > 300);
  for (const std::string& name : names) {
    const PortableCase test_case = host::portable_case(name);
    for (const VectorWidth width : widths) {
      for (const uint32_t threads : {1U, 2U, 5U}) {
        CAPTURE(name, width_name(width), threads);
        CHECK(hash_on_cpu(test_case, {threads, width, true}) == test_case.expected_hash);
      }
    }
  }
}

TEST_CASE("The host's rounding, flush flags and traps change no hash, and are left as they were",
          "[portable]") {
  for (const std::string& name : host::portable_case_names()) {
    const PortableCase test_case = host::portable_case(name);
    for (const int rounding : {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO}) {
      uint64_t hash = 0;
      bool restored = false;
      {
        const HostileModes modes(rounding);
        const uint64_t before = HostileModes::state();
        hash = hash_on_cpu(test_case, {.thread_count = 3, .splits_finely = true});
        restored = HostileModes::state() == before;
      }
      CAPTURE(name, rounding);
      CHECK(hash == test_case.expected_hash);
      CHECK(restored);
    }
  }
}

}  // namespace
}  // namespace anygemm::test
