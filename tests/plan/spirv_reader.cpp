#include "tests/plan/spirv_reader.h"

#include <span>
#include <stdexcept>
#include <vector>

#include "shaders/modules.h"
#include "shaders/prune.h"
#include "shaders/spirv.h"

namespace anygemm::test {

using shaders::Op;

ShaderNeeds needs_of(const host::PipelineKey& pipeline) {
  constexpr uint32_t kWorkgroupStorage = 4;
  constexpr uint32_t kShaderCapability = 1;
  constexpr uint32_t kDeviceAddressCapability = 5347;
  constexpr uint32_t kRoundingCapability = 4467;
  std::vector<uint32_t> module = shaders::find_module(pipeline.module);
  if (module.empty()) throw std::runtime_error("no module named " + pipeline.module);
  // Pruning is slow, and drops no capability of any other module.
  if (pipeline.module.ends_with("_portable")) module = shaders::prune(module, pipeline.constants);
  const shaders::Values values = shaders::constant_values(module, pipeline.constants);
  std::vector<uint64_t> type_bytes(values.size());
  ShaderNeeds needs;
  for (const shaders::Instruction& words : shaders::instructions_of(module)) {
    const Op op = words.op();
    if (op == Op::function) break;
    if (op == Op::capability && words[0] != kShaderCapability && words[0] != kDeviceAddressCapability)
      (words[0] == kRoundingCapability ? needs.rounding_mode : needs.beyond_baseline) = true;
    if (op == Op::type_int || op == Op::type_float) type_bytes.at(words[0]) = words[1] / 8;
    if (op == Op::type_vector) type_bytes.at(words[0]) = type_bytes.at(words[1]) * words[2];
    if (op == Op::type_array) type_bytes.at(words[0]) = type_bytes.at(words[1]) * values.at(words[2]).value();
    if (op == Op::type_pointer) type_bytes.at(words[0]) = type_bytes.at(words[2]);
    if (op == Op::variable && words[2] == kWorkgroupStorage) needs.shared_bytes += type_bytes.at(words[0]);
  }
  return needs;
}

}  // namespace anygemm::test
