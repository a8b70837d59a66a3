// The shaders as drivers get them, for pipelines that no software driver runs too.
#include "shaders/prune.h"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <set>

#include "host/plan/planner.h"
#include "shaders/modules.h"
#include "shaders/spirv.h"
#include "tests/kernels/harness.h"
#include "tests/plan/samples.h"

namespace anygemm::test {
namespace {

using namespace host;

using Constants = std::vector<uint32_t>;

std::map<std::string, std::set<Constants>> pipelines_by_module() {
  std::map<std::string, std::set<Constants>> pipelines;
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

bool has_entry_function(std::span<const uint32_t> module) {
  const std::vector<shaders::Instruction> all = shaders::instructions_of(module);
  const auto entry = std::find_if(all.begin(), all.end(), [](const shaders::Instruction& words) {
    return words.op() == shaders::Op::entry_point;
  });
  return entry != all.end() && std::any_of(all.begin(), all.end(), [&](const shaders::Instruction& words) {
           return words.op() == shaders::Op::function && words[1] == (*entry)[1];
         });
}

// spirv-val prints its objections itself.
bool passes_spirv_val(std::span<const uint32_t> module) {
  const std::filesystem::path file =
      std::filesystem::temp_directory_path() / ("anygemm-" + std::to_string(std::random_device()()) + ".spv");
  std::ofstream(file, std::ios::binary)
      .write(reinterpret_cast<const char*>(module.data()), static_cast<std::streamsize>(module.size_bytes()));
  const std::string command =
      '"' + std::string(ANYGEMM_SPIRV_VAL) + "\" --target-env vulkan1.2 \"" + file.string() + '"';
  const int status = std::system(command.c_str());
  std::filesystem::remove(file);
  return status == 0;
}

TEST_CASE("pruned shaders are smaller, and still valid", "[plan]") {
  constexpr size_t kSamplesOfModule = 4;
  for (const auto& [name, variants] : pipelines_by_module()) {
    const std::vector<uint32_t> module = shaders::find_module(name);
    std::vector<Constants> samples;
    std::sample(variants.begin(), variants.end(), std::back_inserter(samples), kSamplesOfModule,
                std::mt19937(1));
    const bool is_product = name.starts_with("scalar") || name.starts_with("vector") ||
                            name.starts_with("dot") || name.starts_with("matrix");
    for (const Constants& constants : samples) {
      CAPTURE(name, constants);
      const std::vector<uint32_t> pruned = shaders::prune(module, constants);
      CHECK(pruned.size() + (is_product ? 1 : 0) <= module.size());
      CHECK(has_entry_function(pruned));
      CHECK(passes_spirv_val(pruned));
    }
  }
}

}  // namespace
}  // namespace anygemm::test
