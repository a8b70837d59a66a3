#include "tests/plan/spirv_reader.h"

#include <map>
#include <span>
#include <vector>

#include "host/spirv/instructions.h"
#include "host/spirv/module_store.h"
#include "host/spirv/prune.h"
#include "host/spirv/rewrites.h"

namespace anygemm::test {

using spirv::Op;

ShaderNeeds needs_of(const host::PipelineKey& pipeline) {
  constexpr uint32_t kWorkgroupStorage = 4;
  constexpr uint32_t kShaderCapability = 1;
  constexpr uint32_t kDeviceAddressCapability = 5347;
  constexpr uint32_t kRoundingCapability = 4467;
  // Pruning is slow, and drops no capability of any other module. Unpacking is slow too.
  static std::map<std::string, std::vector<uint32_t>> unpacked;
  std::vector<uint32_t>& whole = unpacked[pipeline.module];
  if (whole.empty()) whole = spirv::find_module(spirv::library_modules(), pipeline.module).unpack();
  std::vector<uint32_t> module = whole;
  if (pipeline.module.ends_with("_portable")) module = spirv::prune(module, pipeline.constants);
  if (pipeline.drops_rounding_mode) module = spirv::without_float_control(module, spirv::kRoundToNearestEven);
  const spirv::Values values = spirv::constant_values(module, pipeline.constants);
  std::vector<uint64_t> type_bytes(values.size());
  ShaderNeeds needs;
  for (const spirv::Instruction& words : spirv::instructions_of(module)) {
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
