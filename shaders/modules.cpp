#include "shaders/modules.h"

namespace anygemm::shaders {
namespace {

// Below this a unit is a whole word. Above, it holds an instruction's length in 3 bits and its opcode in 12.
constexpr uint32_t kInstructionFlag = 0x8000;
// The two halves of any other word follow.
constexpr uint32_t kEscape = 0xffff;

}  // namespace

std::vector<uint32_t> expanded(std::u16string_view units) {
  std::vector<uint32_t> words;
  words.reserve(units.size());
  for (size_t at = 0; at < units.size(); ++at) {
    const uint32_t unit = units[at];
    if (unit == kEscape) {
      words.push_back(uint32_t{units[at + 1]} << 16U | units[at + 2]);
      at += 2;
    } else {
      words.push_back(unit < kInstructionFlag ? unit : (unit >> 12U & 7U) << 16U | (unit & 0xfffU));
    }
  }
  return words;
}

std::vector<uint32_t> find_module(std::string_view name) {
  for (const Module& module : modules()) {
    if (module.name == name) return expanded(module.shortened);
  }
  return {};
}

}  // namespace anygemm::shaders
