// The shaders as drivers get them, for pipelines that no software driver runs too.
#include "host/spirv/prune.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <map>
#include <random>
#include <set>

#include "host/ops/gemm/planner.h"
#include "host/spirv/inspection.h"
#include "host/spirv/instructions.h"
#include "host/spirv/module_store.h"
#include "tests/device/saved_devices.h"
#include "tests/plan/samples.h"
#include "tests/plan/spirv_tools.h"
#include "tests/support/case.h"

namespace anygemm::test {
namespace {

using namespace host;

using Constants = std::vector<uint32_t>;

const std::map<std::string, std::set<Constants>>& pipelines_by_module() {
  static std::map<std::string, std::set<Constants>> pipelines;
  if (!pipelines.empty()) return pipelines;
  const auto note = [&](const Plan& plan) {
    for (const PipelineKey& key : plan.pipelines) pipelines[key.module].insert(key.constants);
  };
  for (const DeviceFacts& facts : saved_devices()) {
    for (const Problem& problem : varied_problems()) note(make_plan(problem, facts));
    for_each_inference_plan(facts, note);
    for_each_ordered_plan(facts, note);
    if (!facts.float64) continue;
    for (const char* family : {"scalar", "vector"})
      note(make_plan(dense_problem(8, 8, 100'000, Type::f64), facts, {.forced_kernel = family}));
  }
  return pipelines;
}

TEST_CASE("pruned shaders are smaller, and still valid", "[plan]") {
  constexpr size_t kSamplesOfModule = 4;
  for (const auto& [name, variants] : pipelines_by_module()) {
    const std::vector<uint32_t> module = spirv::find_module(spirv::library_modules(), name).unpack();
    CHECK(spirv::inspect(module).is_prunable);
    std::vector<Constants> samples;
    std::sample(variants.begin(), variants.end(), std::back_inserter(samples), kSamplesOfModule,
                std::mt19937(1));
    const bool is_gemm = name.starts_with("scalar") || name.starts_with("vector") ||
                         name.starts_with("dot") || name.starts_with("matrix");
    for (const Constants& constants : samples) {
      CAPTURE(name, constants);
      const std::vector<uint32_t> pruned = spirv::prune(module, constants);
      CHECK(pruned.size() + (is_gemm ? 1 : 0) <= module.size());
      CHECK(passes_spirv_val(pruned));
    }
  }
}

TEST_CASE("modules with line numbers and named blocks stay valid too", "[plan]") {
  using spirv::first_word;
  using spirv::Op;
  constexpr auto kString = static_cast<Op>(7);
  const std::vector<uint32_t> plain = spirv::find_module(spirv::library_modules(), "reduce_f32").unpack();
  const std::vector<spirv::Instruction> all = spirv::instructions_of(plain);
  std::vector<uint32_t> module(plain.begin(), plain.begin() + spirv::kHeaderWords);
  const uint32_t file = module[spirv::kIdBoundWord]++;
  const auto first_decoration = std::ranges::find(all, Op::decorate, &spirv::Instruction::op);
  for (const spirv::Instruction& instruction : all) {
    if (&instruction == &*first_decoration) {
      module.insert(module.end(), {first_word(kString, 2), file, 'f'});
      for (const spirv::Instruction& label : all) {
        if (label.op() == Op::label) module.insert(module.end(), {first_word(Op::name, 2), label[0], 'b'});
      }
    }
    if (instruction.op() == Op::function) module.insert(module.end(), {first_word(Op::line, 3), file, 1, 1});
    module.insert(module.end(), instruction.words.begin(), instruction.words.end());
  }
  REQUIRE(passes_spirv_val(module));
  REQUIRE(spirv::inspect(module).is_prunable);
  CHECK(passes_spirv_val(spirv::prune(module, Constants(64))));
}

TEST_CASE("modules that an optimiser has put in SSA form stay valid too", "[plan]") {
  const auto& pipelines = pipelines_by_module();
  for (const char* name : {"quantize", "reduce_f32", "vector_f32"}) {
    const spirv::InspectedModule module =
        spirv::inspect(optimised(spirv::find_module(spirv::library_modules(), name).unpack()));
    REQUIRE(module.is_prunable);
    for (const Constants& constants : {*pipelines.at(name).begin(), *pipelines.at(name).rbegin()}) {
      CAPTURE(name, constants);
      CHECK(passes_spirv_val(spirv::prune(module.words, constants)));
    }
  }
}

}  // namespace
}  // namespace anygemm::test
