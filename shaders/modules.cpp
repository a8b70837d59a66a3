#include "shaders/modules.h"

#include <array>

namespace anygemm::shaders {
namespace {

// A word's first byte says how it is written. Below these it is the word itself.
constexpr uint32_t kTwoBytes = 0x80;     // Plus the high byte; the low one follows.
constexpr uint32_t kInstruction = 0xf0;  // Plus an instruction's length; its opcode follows.
constexpr uint32_t kCommon = 0xf8;       // Plus an index into kCommonWords.
constexpr uint32_t kEscape = 0xff;       // Four bytes follow.
constexpr std::array<uint32_t, 7> kCommonWords{0x4003d, 0x3003e, 0x200f8, 0x50041, 0x4003b, 0x200f9, 0x50080};

}  // namespace

std::vector<uint32_t> expanded(std::string_view bytes) {
  std::vector<uint32_t> words;
  words.reserve(bytes.size());
  size_t at = 0;
  const auto next = [&] { return uint32_t{static_cast<unsigned char>(bytes[at++])}; };
  while (at < bytes.size()) {
    uint32_t word = next();
    if (word == kEscape) {
      for (size_t i = 0; i < sizeof word; ++i) word = word << 8U | next();
    } else if (word >= kCommon) {
      word = kCommonWords.at(word - kCommon);
    } else if (word >= kInstruction) {
      word = (word - kInstruction) << 16U | next();
    } else if (word >= kTwoBytes) {
      word = (word - kTwoBytes) << 8U | next();
    }
    words.push_back(word);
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
